"""How well objects were found, over many images. A figure that the data cannot give is NaN."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import shapely

from skyleaf.scoring.compared import Compared, classes, of_class
from skyleaf.scoring.curves import average_precision, curve, mean_average_precision
from skyleaf.scoring.matching import BOX, OUTLINE, UNMATCHED, Rule
from skyleaf.scoring.ratios import known_mean, r2, share


class Counts(NamedTuple):
    """How many objects were `labelled`, `found`, and both."""

    labelled: int
    found: int
    matched: int

    @property
    def precision(self) -> float:
        return share(self.matched, self.found)

    @property
    def recall(self) -> float:
        return share(self.matched, self.labelled)

    @property
    def f1(self) -> float:
        return share(2 * self.matched, self.labelled + self.found)

    def figures(self) -> dict[str, float]:
        return {**self._asdict(), "precision": self.precision, "recall": self.recall, "f1": self.f1}


class Mistake(NamedTuple):
    """A false find or a missed label; `image` is an index, and `score` is NaN for a miss."""

    image: int
    geometry: shapely.Geometry
    label: str
    score: float


def count(
    images: Iterable[Compared], rule: Rule = BOX, threshold: float = 0.0, label: str | None = None
) -> Counts:
    """Counts pooled over images, of every class or (meant for a rule `by_class`) of one."""
    total = np.zeros(3, int)
    for image in images:
        labelled, kept = (
            of_class(image.truth_labels, label),
            of_class(image.found_labels, label) & (image.scores >= threshold),
        )
        total += labelled.sum(), kept.sum(), (image.matches(rule, threshold)[kept] != UNMATCHED).sum()
    return Counts(*total.tolist())


def score(images: Sequence[Compared], threshold: float = 0.0, rule: Rule = BOX) -> dict[str, float]:
    """Every figure under one rule. Give the finds under `threshold` too: mAP needs the whole curve.

    `image_*` are means over images. `count_error` is the total's signed error as a share of the labelled
    total, and `count_mae` the mean absolute error an image, in objects.
    """
    each = [count([image], rule, threshold) for image in images]
    pooled = Counts(*np.sum([(0, 0, 0), *each], axis=0).tolist())
    at_half = rule if rule.kind == "centre" else replace(rule, iou=0.5)
    return {
        **pooled.figures(),
        "image_precision": known_mean(counts.precision for counts in each),
        "image_recall": known_mean(counts.recall for counts in each),
        "image_f1": known_mean(counts.f1 for counts in each),
        "map50": mean_average_precision(images, at_half),
        "count_error": share(pooled.found - pooled.labelled, pooled.labelled),
        "count_mae": known_mean(abs(counts.found - counts.labelled) for counts in each),
        "image_area_r2": _area_r2(image_areas_m2(images, threshold)),
        "tree_area_r2": _area_r2(matched_areas_m2(images, threshold, rule)),
    }


def summarise(images: Sequence[Compared], threshold: float = 0.0) -> dict[str, Any]:
    """`score` by `box` and, over the images labelled with outlines, by `outline`, whatever the class.

    Where there are several classes, `by_class` has the same with classes agreeing, and `classes` each one's.
    """
    outlined = [image for image in images if image.has_outlines or not len(image.truth)]
    views = {"box": (images, BOX)}
    if any(image.has_outlines for image in images):
        views["outline"] = (outlined, OUTLINE)
    summary: dict[str, Any] = {name: score(part, threshold, rule) for name, (part, rule) in views.items()}
    if len(labels := classes(images)) > 1:
        summary["by_class"] = {
            name: score(part, threshold, replace(rule, by_class=True)) for name, (part, rule) in views.items()
        }
        summary["classes"] = {label: class_score(images, label, threshold) for label in labels}
    return summary


def class_score(
    images: Sequence[Compared], label: str, threshold: float = 0.0, rule: Rule = BOX
) -> dict[str, float]:
    rule = replace(rule, by_class=True)
    ap50 = average_precision(curve(images, replace(rule, iou=0.5), label))
    return {**count(images, rule, threshold, label).figures(), "ap50": ap50}


def per_image(images: Sequence[Compared], threshold: float = 0.0, rule: Rule = BOX) -> list[dict[str, Any]]:
    """A row an image, with its counts, scores and crown areas."""
    return [
        {
            "image": image.name,
            **count([image], rule, threshold).figures(),
            "labelled_m2": labelled,
            "found_m2": found,
        }
        for image, (labelled, found) in zip(images, image_areas_m2(images, threshold).tolist(), strict=True)
    ]


def image_areas_m2(images: Sequence[Compared], threshold: float = 0.0) -> np.ndarray:
    """Labelled and found total area, (images, 2). Where labels are boxes, finds count by their boxes too."""
    totals = []
    for image in images:
        found = image.found[image.scores >= threshold]
        as_boxes = len(image.truth) > 0 and not image.has_outlines
        totals.append((shapely.area(image.truth).sum(), _areas(found, np.full(len(found), as_boxes)).sum()))
    return np.reshape(totals, (-1, 2))


def matched_areas_m2(images: Sequence[Compared], threshold: float = 0.0, rule: Rule = BOX) -> np.ndarray:
    """Labelled and found area of each match, (matches, 2); a box is compared with the find's box."""
    areas = [np.zeros((0, 2))]
    for image in images:
        matches = image.matches(rule, threshold)
        found, truth = image.found[matches != UNMATCHED], matches[matches != UNMATCHED]
        areas.append(
            np.column_stack([shapely.area(image.truth[truth]), _areas(found, image.truth_is_box[truth])])
        )
    return np.concatenate(areas)


def worst_errors(
    images: Sequence[Compared], threshold: float = 0.0, rule: Rule = BOX, most: int = 12
) -> tuple[list[Mistake], list[Mistake]]:
    """The surest false finds, and the largest labels that were missed."""
    false, missed = [], []
    for index, image in enumerate(images):
        matches = image.matches(rule, threshold)
        for row in np.flatnonzero((matches == UNMATCHED) & (image.scores >= threshold)):
            false.append(Mistake(index, image.found[row], image.found_labels[row], float(image.scores[row])))
        for row in np.setdiff1d(np.arange(len(image.truth)), matches):
            missed.append(Mistake(index, image.truth[row], image.truth_labels[row], math.nan))
    false.sort(key=lambda mistake: -mistake.score)
    missed.sort(key=lambda mistake: -mistake.geometry.area)
    return false[:most], missed[:most]


def _areas(shapes: np.ndarray, as_box: np.ndarray) -> np.ndarray:
    return shapely.area(np.where(as_box, shapely.envelope(shapes), shapes))


def _area_r2(pairs: np.ndarray) -> float:
    return r2(*pairs.T) if len(pairs) > 2 else math.nan
