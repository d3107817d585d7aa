"""Scoring a health model by trees, by chips and by pixels. A find is right if its centre is in a label."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skyleaf.features.stands import M2_PER_HA
from skyleaf.inference.blobs import LEAST_SCORE, Rules
from skyleaf.inference.model import Model
from skyleaf.report import class_scores, crown_scores
from skyleaf.report.page import Page
from skyleaf.scoring import objects
from skyleaf.scoring.chips import CHIP_M, chip_confusion
from skyleaf.scoring.compared import Compared, classes
from skyleaf.scoring.curves import best_threshold
from skyleaf.scoring.matching import CENTRE
from skyleaf.sources.dataset import Sample
from skyleaf.sources.scene import Scene
from skyleaf.workflows.assess_classes import ClassAssessment, assess_classes
from skyleaf.workflows.assess_crowns import compare

RECALL_WEIGHT = 2.0  # A missed tree spreads the disease; a false alarm costs a look.
_SPLIT_MUST_GAIN = 0.005


@dataclass(frozen=True)
class HealthAssessment:
    samples: list[Sample]
    scenes: list[Scene]
    images: list[Compared]
    threshold: float
    split: bool
    pixels: ClassAssessment

    @property
    def options(self) -> dict[str, Any]:
        """What a card needs, beside the threshold, to score like this."""
        return {"split": self.split, "pixel_threshold": self.pixels.threshold}

    @property
    def merit(self) -> float:
        return _f2(self.images, self.threshold)

    @cached_property
    def summary(self) -> dict[str, Any]:
        areas_m2 = self.pixels_m2
        return {
            "threshold": self.threshold,
            "trees": tree_figures(self.images, self.threshold, sum(areas_m2)),
            "chips": {"chip_m": CHIP_M, **chip_confusion(self.images, areas_m2, self.threshold).detection()},
            "pixels": self.pixels.summary,
        }

    @property
    def pixels_m2(self) -> list[float]:
        """Each image's labelled ground, without what holds no data."""
        pairs = zip(self.pixels.images, self.samples, strict=True)
        return [float(image.joint.sum()) * sample.raster.grid.gsd_m**2 for image, sample in pairs]

    @property
    def per_image(self) -> pd.DataFrame:
        table = pd.DataFrame(objects.per_image(self.images, self.threshold, CENTRE))
        return table.assign(pixel_iou=self.pixels.per_image["pixel_iou"])

    def headline(self) -> str:
        trees = self.summary["trees"]
        if not trees["labelled"]:
            return "{found:,} false trees on {labelled_ha:,.2f} ha without labels.".format(**trees)
        return (
            "Found {matched:,} of {labelled:,} labelled trees (recall {recall:.3f}, F1 {f1:.3f}), with "
            "{false_per_ha:.2f} false a hectare; pixel IoU {iou:.3f}."
        ).format(**trees, iou=self.summary["pixels"]["iou"])

    def add_to(self, page: Page) -> None:
        class_scores.add_health_scores(page, self.summary, self.images)
        crown_scores.add_errors(
            page, self.images, self.scenes, [s.area for s in self.samples], CENTRE, self.threshold
        )
        page.heading("Each image").table(self.per_image)


def assess_health(model: Model, samples: list[Sample], threshold: float | None) -> HealthAssessment:
    """Without a `threshold`, find the one with the best F2, and whether splitting touching crowns helps."""
    scenes, rules = [model.scene(s.raster, s.bands) for s in samples], Rules.of(model.card)
    pixels = assess_classes(model, samples, threshold and (rules.pixel_threshold or threshold))
    options = []
    for split in (rules.split,) if threshold else (False, True):
        variant = model.with_card(options=model.card.options | {"split": split})
        floor = min(LEAST_SCORE, threshold or 1)
        images = [compare(variant, *pair, floor) for pair in zip(scenes, samples, strict=True)]
        chosen = threshold or recall_threshold(images)
        options.append(HealthAssessment(samples, scenes, images, chosen, split, pixels))
    return max(options, key=lambda option: option.merit - _SPLIT_MUST_GAIN * option.split)


def recall_threshold(images: list[Compared]) -> float:
    return round(max(LEAST_SCORE, best_threshold(images, CENTRE, RECALL_WEIGHT, default=0.3)), 3)


def tree_figures(images: list[Compared], threshold: float, area_m2: float) -> dict[str, Any]:
    """Counts and scores whatever the class; `recall_by_label` is of finding each class's trees at all."""
    counts = objects.count(images, CENTRE, threshold)
    labels = np.concatenate([image.truth_labels for image in images])
    hit = np.concatenate([np.isin(np.arange(len(i.truth)), i.matches(CENTRE, threshold)) for i in images])
    return {
        **counts.figures(),
        "f2": _f2(images, threshold),
        "users_accuracy": counts.precision,
        "producers_accuracy": counts.recall,
        "false_alarms": counts.found - counts.matched,
        "misses": counts.labelled - counts.matched,
        "labelled_ha": area_m2 / M2_PER_HA,
        "false_per_ha": (counts.found - counts.matched) / (area_m2 or np.nan) * M2_PER_HA,
        "recall_by_label": {name: float(hit[labels == name].mean()) for name in classes(images)},
    }


def _f2(images: list[Compared], threshold: float) -> float:
    labelled, found, matched = objects.count(images, CENTRE, threshold)
    return (1 + RECALL_WEIGHT**2) * matched / max(1, RECALL_WEIGHT**2 * labelled + found)
