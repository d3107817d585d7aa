"""Decoding YOLOv8-style segmentation networks, with no cap on the trees of a tile.

The first output is (4 + classes + 32, anchors): a box's centre and size in pixels, class scores, and
the coefficients of the second output, 32 mask prototypes at a quarter of the resolution.
"""

from typing import Any

import cv2
import numpy as np
import shapely

from skyleaf.inference.found import Found, suppress
from skyleaf.inference.model import Card
from skyleaf.sources.tracing import largest_outline
from skyleaf.sources.windows import Window

ARCHS = ("yolov8s-seg", "yolov8s-seg-ema", "yolov8s-seg-cbam", "yolov8s-seg-eca", "yolov5s-seg")
CARD: dict[str, Any] = {"decoder": "yolo", "tile_px": 640, "margin_px": 64, "input_divisor": 255}
MASK_STRIDE = 4


def decode(outputs: list[np.ndarray], card: Card, threshold: float) -> Found:
    anchors, prototypes = sorted(outputs, key=np.ndim)
    scores = anchors[4 : 4 + len(card.classes)]
    sure = anchors[:, scores.max(axis=0) >= threshold].T
    boxes = np.hstack([sure[:, :2] - sure[:, 2:4] / 2, sure[:, :2] + sure[:, 2:4] / 2])
    scores = sure[:, 4 : 4 + len(card.classes)]
    kept = suppress(boxes, scores.max(axis=1))
    shapes = [_outline(prototypes, sure[row, -len(prototypes) :], boxes[row]) for row in kept]
    found = Found(
        np.array(shapes, object), scores[kept].max(axis=1).astype(float), scores[kept].argmax(axis=1)
    )
    return found[shapely.area(found.shapes) > 0]


def _outline(prototypes: np.ndarray, coefficients: np.ndarray, box: np.ndarray) -> shapely.Polygon:
    """Only the box's part of the mask is computed, which is what makes dense tiles cheap."""
    cells = Window(*map(int, box // MASK_STRIDE)).grown(2).clipped(*prototypes.shape[:0:-1])
    if cells.is_empty:
        return shapely.Polygon()
    logits = np.tensordot(coefficients, prototypes[:, cells.top : cells.bottom, cells.left : cells.right], 1)
    mask = cv2.resize(logits, None, fx=MASK_STRIDE, fy=MASK_STRIDE) > 0
    return largest_outline(mask, shapely.box(*box), np.multiply(cells[:2], MASK_STRIDE))
