"""The decoders that turn a network's outputs into trees, by the name on the model's card."""

from collections.abc import Callable

import numpy as np

from skyleaf.inference import blobs, rays, yolo
from skyleaf.inference.found import Found
from skyleaf.inference.model import Card

Decoder = Callable[[list[np.ndarray], Card, float], Found]
"""Takes the outputs for a window, the card and a threshold; gives valid polygons in the window's pixels."""

DECODERS: dict[str, Decoder] = {"rays": rays.decode, "yolo": yolo.decode, "pixels": blobs.decode}
