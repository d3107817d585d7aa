"""Picking out things of a named colour in a photo."""

import cv2
import numpy as np
from PIL import ImageColor

from skyleaf.errors import SkyleafError

_HUE_REACH_DEG = 16


def parse_colour(colour: str) -> np.ndarray:
    """The hue (degrees), saturation and value (0 to 1) of a name such as red, or a code such as #ff8000."""
    try:
        return hsv(np.array([[ImageColor.getrgb(colour)[:3]]], np.uint8))[0, 0]
    except ValueError:
        raise SkyleafError(
            f"'{colour}' is not a colour; give a name such as red, or a code such as #ff8000."
        ) from None


def hsv(rgb: np.ndarray) -> np.ndarray:
    """Hue in degrees, saturation and value from 0 to 1, of a uint8 picture."""
    return cv2.cvtColor(rgb * np.float32(1 / 255), cv2.COLOR_RGB2HSV)


def hue_gap_deg(picture: np.ndarray, hue_deg: float) -> np.ndarray:
    """Distance round the colour circle, on which red lies on both sides of zero."""
    gap = np.abs(picture[..., 0] - hue_deg)
    return np.minimum(gap, 360 - gap)


def coloured(picture: np.ndarray) -> np.ndarray:
    """The pixels of an `hsv` picture that are far enough from grey for their hue to mean something."""
    return (picture[..., 1] > 0.18) & (picture[..., 1] * picture[..., 2] > 0.05)


def of_colour(picture: np.ndarray, colour: str, least_saturation: float = 0.25) -> np.ndarray:
    """The pixels of an `hsv` picture that have the colour, in sun or in shade."""
    hue, saturation, value = parse_colour(colour)
    if saturation < 0.2:
        return picture[..., 2] < 0.16 if value < 0.5 else (picture[..., 2] > 0.85) & (picture[..., 1] < 0.12)
    reach = _HUE_REACH_DEG * (2.5 if 90 < hue < 330 else 1)  # Soil, straw and leaves crowd the warm hues.
    return (
        (hue_gap_deg(picture, hue) < reach) & (picture[..., 1] > least_saturation) & (picture[..., 2] > 0.2)
    )


def of_hues(picture: np.ndarray, hues_deg: tuple[float, float]) -> np.ndarray:
    return coloured(picture) & (picture[..., 0] >= hues_deg[0]) & (picture[..., 0] <= hues_deg[1])


def otsu(values: np.ndarray, top: float) -> float:
    """Otsu's threshold of values from 0 to `top`; amid an empty stretch, the middle of it."""
    levels = (values.reshape(1, -1) * (255 / top)).clip(0, 255).astype(np.uint8)
    low, high = (cv2.threshold(side, 0, 1, cv2.THRESH_OTSU)[0] for side in (levels, 255 - levels))
    return (low + 256 - high) / 2 * top / 255
