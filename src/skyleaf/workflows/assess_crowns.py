"""Scoring a crown model: the survey's own engine, on labelled ground."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skyleaf.inference.model import Model
from skyleaf.inference.survey import find_trees
from skyleaf.report.crown_scores import add_crown_scores
from skyleaf.report.page import Page
from skyleaf.scoring import objects
from skyleaf.scoring.compared import Compared
from skyleaf.scoring.curves import best_threshold
from skyleaf.scoring.matching import BOX, OUTLINE, Rule
from skyleaf.sources.dataset import Sample
from skyleaf.sources.scene import Scene

_LEAST_SCORE = 0.08  # The precision-recall curve is followed down to here.
_COUNT_COST = 0.15
_FEW_MATCHES = 10


@dataclass(frozen=True)
class CrownAssessment:
    samples: list[Sample]
    scenes: list[Scene]
    images: list[Compared]
    rule: Rule
    threshold: float

    @cached_property
    def summary(self) -> dict[str, Any]:
        return {"threshold": self.threshold, **objects.summarise(self.images, self.threshold)}

    @property
    def merit(self) -> float:
        return float(np.nan_to_num(objects.count(self.images, self.rule, self.threshold).f1))

    @property
    def per_image(self) -> pd.DataFrame:
        return pd.DataFrame(objects.per_image(self.images, self.threshold, self.rule))

    def headline(self) -> str:
        counts = objects.count(self.images, self.rule, self.threshold)
        return (
            f"{self.rule.kind.capitalize()} F1 {counts.f1:.3f} (precision {counts.precision:.3f}, "
            f"recall {counts.recall:.3f}) on {counts.labelled:,} labelled crowns."
        )

    def add_to(self, page: Page) -> None:
        add_crown_scores(
            page, self.summary, self.images, self.scenes, [s.area for s in self.samples], self.rule
        )
        page.heading("Each image").table(self.per_image)


def assess_crowns(model: Model, samples: list[Sample], threshold: float | None) -> CrownAssessment:
    """Judge by outlines where every labelled image has them, else by boxes."""
    scenes = [model.scene(sample.raster, sample.bands) for sample in samples]
    floor = min(_LEAST_SCORE, threshold or 1)
    images = [compare(model, scene, sample, floor) for scene, sample in zip(scenes, samples, strict=True)]
    rule = OUTLINE if all(image.has_outlines for image in images if len(image.truth)) else BOX
    if not threshold:
        threshold = round(max(floor, best_threshold(images, rule, default=0.3, count_cost=_COUNT_COST)), 3)
    return CrownAssessment(samples, scenes, images, rule, threshold)


def true_to_size(model: Model, samples: list[Sample]) -> Model:
    """The model with outlines scaled to the area of the labels that they match."""
    found = assess_crowns(model, samples, None)
    areas = objects.matched_areas_m2(found.images, found.threshold)
    if not len(areas):
        return model
    trust = len(areas) / (len(areas) + _FEW_MATCHES)
    scale = model.card.outline_scale * np.divide(*areas.sum(axis=0)) ** (trust / 2)
    return model.with_card(outline_scale=round(float(np.clip(scale, 0.8, 1.25)), 3))


def compare(model: Model, scene: Scene, sample: Sample, threshold: float) -> Compared:
    """What a model finds on a sample's labelled ground, beside its labels."""
    found = find_trees(model, scene, threshold, sample.area)
    sample.raster.close()
    labels = np.array(model.card.classes)[found.classes]
    return Compared.on(sample, scene.grid.ground.from_metres(found.shapes), labels, found.scores)
