"""A class model with known answers, which needs no training, and scenes for it."""

import cv2
import numpy as np
import pytest
import shapely

from skyleaf.inference.model import Card, Model
from tests.support import ORIGIN

GREEN, RED, BLUE = (40, 120, 40), (200, 80, 40), (40, 80, 200)


def colour_model(task="health", classes=("sick", "dead"), **fields):
    """Red pixels are the first class, blue ones the second, and green ones background."""
    onnx = pytest.importorskip("onnx")
    helper, floats = onnx.helper, onnx.TensorProto.FLOAT
    weights = np.float32([[0, 0, 0], [0.1, 0, 0], [0, 0, 0.1]])[..., None, None]
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["image", "w", "b"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["p"], axis=1),
        ],
        "colours",
        [helper.make_tensor_value_info("image", floats, [1, 3, "height", "width"])],
        [helper.make_tensor_value_info("p", floats, [1, 3, "height", "width"])],
        [
            onnx.numpy_helper.from_array(weights, "w"),
            onnx.numpy_helper.from_array(np.float32([0, -12, -12]), "b"),
        ],
    )
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    fields = {"gsd_m": 0.1, "tile_px": 320, "margin_px": 32, **fields}
    return Model(
        Card(task=task, arch="colours", decoder="pixels", classes=classes, **fields),
        network.SerializeToString(),
    )


def forest(trees, width=600, height=500):
    """Green ground with (column, row, radius[, colour]) discs."""
    image = np.full((height, width, 3), GREEN, np.uint8)
    for column, row, radius, *colour in trees:
        cv2.circle(image, (column, row), radius, colour[0] if colour else RED, -1)
    return image


def on_map(shape, gsd=0.1):
    """From the pixels of a raster that `write_raster` wrote, to its map."""
    return shapely.transform(shape, lambda points: points * (gsd, -gsd) + ORIGIN)
