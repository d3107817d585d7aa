"""Objects that a decoder found, and which of them are the same object."""

from dataclasses import dataclass

import numpy as np
import shapely

_SAME_IOU, _SAME_INSIDE = 0.4, 0.7


@dataclass(frozen=True)
class Found:
    """Polygons with their scores and class indices, one entry an object."""

    shapes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray

    @classmethod
    def nothing(cls) -> "Found":
        return cls(np.empty(0, object), np.empty(0), np.empty(0, int))

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, rows: np.ndarray) -> "Found":
        return Found(self.shapes[rows], self.scores[rows], self.classes[rows])


def same_pairs(first: np.ndarray, second: np.ndarray, leeway: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the pairs of (n, 4) boxes that overlap too much, or nest too far, to be two trees.

    With a `leeway` under 1, that share of the usual overlap is already too much.
    """
    i, j = shapely.STRtree(shapely.box(*second.T)).query(shapely.box(*first.T))
    a, b = first[i], second[j]
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).prod(axis=1)
    area_a, area_b = ((box[:, 2:] - box[:, :2]).prod(axis=1) for box in (a, b))
    most = np.minimum(_SAME_IOU * (area_a + area_b - shared), _SAME_INSIDE * np.minimum(area_a, area_b))
    same = shared > leeway * most
    return i[same], j[same]


def suppress(boxes: np.ndarray, scores: np.ndarray, leeway: float = 1) -> np.ndarray:
    """The indices of the boxes that no surer one repeats, surest first."""
    order = np.argsort(-scores, kind="stable")
    surer, other = same_pairs(boxes[order], boxes[order], leeway)
    kept = [True] * len(order)
    for i, j in zip(surer[surer < other].tolist(), other[surer < other].tolist(), strict=True):
        if kept[i]:
            kept[j] = False
    return order[np.array(kept, bool)]
