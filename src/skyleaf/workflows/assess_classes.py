"""Scoring a class map: the mapping engine itself, on labelled ground."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.inference.class_task import class_tiles, unpacked
from skyleaf.inference.compute import HERE
from skyleaf.inference.ledger import run_tiles
from skyleaf.inference.model import Model
from skyleaf.inference.tally_task import TallyTask, TileTally
from skyleaf.report import class_scores
from skyleaf.report.class_map import BACKGROUND
from skyleaf.report.page import Page
from skyleaf.scoring.pixels import Confusion
from skyleaf.sources.dataset import Sample
from skyleaf.workflows.pixel_inputs import check_like_training

RIGHT_IOU = 0.6  # The rice yield paper's rule for a plot.
_THRESHOLDS = tuple(step / 20 for step in range(1, 20))
_FLAT = 0.003
_WORST_SPOTS = 8


@dataclass(frozen=True)
class Tallied:
    """One image's counts, as `TileTally` describes them, summed over its tiles."""

    name: str
    joint: np.ndarray
    sizes: np.ndarray
    inside: np.ndarray
    spilt: np.ndarray

    def counts(self, level: int) -> np.ndarray:
        counts = self.joint[..., level:].sum(axis=2)
        counts[:, 0] = self.joint[..., :level].sum(axis=(1, 2))
        return counts

    def label_ious(self, level: int) -> np.ndarray:
        inside, spilt = (counts[self.sizes > 0, level:].sum(axis=1) for counts in (self.inside, self.spilt))
        return inside / (self.sizes[self.sizes > 0] + spilt)


@dataclass(frozen=True)
class ClassAssessment:
    """Scores at the `level`-th of `thresholds`, counted from 1. With `as_one`, classes count as one."""

    classes: tuple[str, ...]
    images: list[Tallied]
    spots: list[tuple[str, TileTally]]
    thresholds: tuple[float, ...]
    as_one: bool
    level: int = 1

    @property
    def threshold(self) -> float:
        return self.thresholds[self.level - 1]

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(np.sum([image.counts(self.level) for image in self.images], axis=0))

    @property
    def merit(self) -> float:
        return float(np.nan_to_num(self._iou(self.confusion)))

    @cached_property
    def summary(self) -> dict[str, Any]:
        if self.as_one:
            return {"threshold": self.threshold, **self.confusion.detection()}
        ious = np.concatenate([image.label_ious(self.level) for image in self.images])
        return {
            "threshold": self.threshold,
            **self.confusion.figures([BACKGROUND, *self.classes]),
            "plots": len(ious),
            "plots_right": float(np.mean(ious > RIGHT_IOU)) if len(ious) else np.nan,
        }

    @property
    def per_image(self) -> pd.DataFrame:
        each = [Confusion(image.counts(self.level)) for image in self.images]
        columns = {
            "image": [image.name for image in self.images],
            "pixel_iou" if self.as_one else "mean_iou": list(map(self._iou, each)),
            "overall_accuracy": [(one.merged() if self.as_one else one).overall_accuracy for one in each],
        }
        return pd.DataFrame(columns)

    def headline(self) -> str:
        return (
            "Mean IoU {mean_iou:.3f}, background included (precision {mean_precision:.3f}, "
            "recall {mean_recall:.3f}, F1 {mean_f1:.3f})."
        ).format(**self.summary)

    def add_to(self, page: Page) -> None:
        class_scores.add_class_scores(page, self.summary)
        class_scores.add_worst_spots(page, self.spots, self.classes, self.level)
        page.heading("Each image").table(self.per_image)

    def at_best_level(self) -> "ClassAssessment":
        """Of the thresholds that score about the best, the one nearest to a half."""
        options = [replace(self, level=level + 1) for level in range(len(self.thresholds))]
        best = max(option.merit for option in options)
        return min((o for o in options if o.merit >= best - _FLAT), key=lambda o: abs(o.threshold - 0.5))

    def _iou(self, confusion: Confusion) -> float:
        return float(confusion.merged().iou[1]) if self.as_one else confusion.mean(confusion.iou)


def assess_classes(model: Model, samples: list[Sample], threshold: float | None) -> ClassAssessment:
    """Compare pixels on each raster's own grid. For a health model, any class matches any label."""
    thresholds, values = (threshold,) if threshold else _THRESHOLDS, _class_values(model, samples)
    images, spots = [], []
    for sample in samples:
        tiles = _tally(model, sample, thresholds, values)
        images.append(_summed(tiles, sample, 1 + len(model.card.classes), len(thresholds) + 1))
        spots += [(sample.raster.name, tile) for tile in tiles if tile.wrong > 0]
        spots = sorted(spots, key=lambda spot: -spot[1].wrong)[:_WORST_SPOTS]
    as_one = model.card.task == "health"
    return ClassAssessment(model.card.classes, images, spots, thresholds, as_one).at_best_level()


def _class_values(model: Model, samples: list[Sample]) -> dict[str, int]:
    known = [name.casefold() for name in model.card.classes]
    names = sorted({name for sample in samples for name in sample.labels["label"]})
    strange = [name for name in names if name.casefold() not in known]
    if strange and model.card.task == "classes" and not len(names) == len(known) == 1:
        raise SkyleafError(
            f"{samples[0].raster.name}: the labels have classes {', '.join(strange[:10])}, and the model "
            f"maps {', '.join(model.card.classes)}; rename them, with `classes` in a TOML list."
        )
    return {name: 1 if name in strange else 1 + known.index(name.casefold()) for name in names}


def _tally(
    model: Model, sample: Sample, thresholds: tuple[float, ...], values: dict[str, int]
) -> list[TileTally]:
    scene, grid, labels = model.scene(sample.raster, sample.bands), sample.raster.grid, sample.labels
    check_like_training(model, scene, sample.bands)
    task = TallyTask(
        model,
        [scene],
        thresholds,
        grid.to_pixels(sample.area),
        grid.to_pixels(labels.geometry.to_numpy()),
        np.array([values[name] for name in labels["label"]], int),
        labels["is_box"].to_numpy(bool),
        1 + len(model.card.classes),
    )
    tiles = class_tiles([scene], model.card, sample.area)
    with run_tiles(task, tiles, HERE) as ledger:
        results = [TileTally(*unpacked(stored)) for index in range(len(tiles)) if (stored := ledger[index])]
    sample.raster.close()
    return results


def _summed(tiles: list[TileTally], sample: Sample, count: int, depth: int) -> Tallied:
    joint, sizes = np.zeros((count, count, depth), int), np.zeros(len(sample.labels), int)
    inside, spilt = np.zeros((2, len(sizes), depth), int)
    for tile in tiles:
        joint += tile.joint
        for total, part in ((sizes, tile.sizes), (inside, tile.inside), (spilt, tile.spilt)):
            total[tile.labels] += part
    return Tallied(sample.raster.name, joint, sizes, inside, spilt)
