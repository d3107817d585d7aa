"""Scores of class maps. Class 0 is the background; a figure that the data cannot give is NaN."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from rasterio.features import rasterize

from skyleaf.scoring.ratios import ratio

UNKNOWN = 255
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


def paint(shapes: np.ndarray, values: np.ndarray, is_box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Labels, given in pixels, as a uint8 map of (height, width); smaller ones lie on top.

    A box marks the ellipse in it, and leaves its corners UNKNOWN.
    """
    low, high = np.hsplit(shapely.bounds(shapes[is_box]), 2)
    solid = shapes.copy()
    solid[is_box] = shapely.polygons((low + high)[:, None] / 2 + (high - low)[:, None] / 2 * _CIRCLE)
    order = np.argsort(-shapely.area(solid), kind="stable")
    layers = [*((box, UNKNOWN) for box in shapes[is_box]), *zip(solid[order], values[order], strict=True)]
    return rasterize(layers, size, dtype="uint8") if layers else np.zeros(size, np.uint8)


@dataclass(frozen=True)
class Confusion:
    """`counts[labelled class, mapped class]`, of pixels or of chips."""

    counts: np.ndarray

    @classmethod
    def of_two(cls, hits: int, false_alarms: int, misses: int, rejections: int) -> "Confusion":
        return cls(np.array([[rejections, false_alarms], [misses, hits]]))

    def merged(self) -> "Confusion":
        """The background against all other classes together."""
        return Confusion(np.add.reduceat(np.add.reduceat(self.counts, [0, 1], axis=0), [0, 1], axis=1))

    @property
    def users_accuracy(self) -> np.ndarray:
        """Precision, for each class."""
        return ratio(self.counts.diagonal(), self.counts.sum(axis=0))

    @property
    def producers_accuracy(self) -> np.ndarray:
        """Recall, for each class."""
        return ratio(self.counts.diagonal(), self.counts.sum(axis=1))

    @property
    def f1(self) -> np.ndarray:
        return ratio(2 * self.counts.diagonal(), self.counts.sum(axis=0) + self.counts.sum(axis=1))

    @property
    def iou(self) -> np.ndarray:
        return self.f1 / (2 - self.f1)

    @property
    def overall_accuracy(self) -> float:
        return float(ratio(self.counts.trace(), self.counts.sum()))

    @property
    def kappa(self) -> float:
        """Cohen's (1960): the agreement beyond what the class totals give by chance."""
        shares = ratio(self.counts, self.counts.sum())
        chance = shares.sum(axis=0) @ shares.sum(axis=1)
        return float(ratio(self.overall_accuracy - chance, 1 - chance))

    def mean(self, figure: np.ndarray) -> float:
        """The mean of a figure over the classes that are labelled or mapped, the background included."""
        present = ~np.isnan(self.f1)
        return float(np.nan_to_num(figure[present]).mean()) if present.any() else math.nan

    def figures(self, classes: Sequence[str]) -> dict[str, Any]:
        """Every figure; `classes` name the rows, from the background on."""
        each = {
            "iou": self.iou,
            "precision": self.users_accuracy,
            "recall": self.producers_accuracy,
            "f1": self.f1,
        }
        return {
            **{f"mean_{name}": self.mean(values) for name, values in each.items()},
            "overall_accuracy": self.overall_accuracy,
            "kappa": self.kappa,
            "classes": {
                label: {name: float(values[index]) for name, values in each.items()}
                for index, label in enumerate(classes)
            },
            "confusion": self.counts.tolist(),
        }

    def detection(self) -> dict[str, Any]:
        """The figures of finding any class at all."""
        two = self.merged()
        (rejections, false_alarms), (misses, hits) = two.counts.tolist()
        return {
            "hits": hits,
            "false_alarms": false_alarms,
            "misses": misses,
            "true_negatives": rejections,
            "users_accuracy": float(two.users_accuracy[1]),
            "producers_accuracy": float(two.producers_accuracy[1]),
            "iou": float(two.iou[1]),
            "overall_accuracy": two.overall_accuracy,
            "kappa": two.kappa,
        }
