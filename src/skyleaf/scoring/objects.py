"""How well objects were found, over many images. A figure that the data cannot give is NaN."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely

from skyleaf.scoring.matching import BOX, OUTLINE, UNMATCHED, Pairs, Rule, assign, candidates, centres

if TYPE_CHECKING:
    from skyleaf.sources.dataset import Sample

_FLAT = 0.005


@dataclass(frozen=True, eq=False)
class Compared:
    """One image's labels and finds: arrays of valid geometries in ground metres, and of class names."""

    name: str
    truth: np.ndarray
    truth_labels: np.ndarray
    truth_is_box: np.ndarray
    found: np.ndarray
    found_labels: np.ndarray
    scores: np.ndarray
    _pairs: dict[Rule, Pairs] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        kinds = {"truth_is_box": bool, "scores": float}
        for name in ("truth", "truth_labels", "truth_is_box", "found", "found_labels", "scores"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), kinds.get(name, object)))

    @classmethod
    def on(cls, sample: "Sample", found: Any, labels: Any, scores: Any) -> "Compared":
        """From finds in a sample's map coordinates, keeping only what is on its labelled ground.

        A find across the ground's edge is kept where its label is, so the edge makes no false errors.
        """
        truth, found = sample.labels.geometry.to_numpy(), np.asarray(found, object)
        metres = sample.raster.grid.ground.to_metres
        shapely.prepare(sample.area)
        counted, kept = (shapely.intersects(sample.area, centres(shapes)) for shapes in (truth, found))
        matches = assign(candidates(found, truth, BOX), np.asarray(scores, float))
        kept[matches != UNMATCHED] = counted[matches[matches != UNMATCHED]]
        return cls(
            sample.raster.name,
            truth=metres(truth[counted]),
            truth_labels=sample.labels.label.to_numpy()[counted],
            truth_is_box=sample.labels.is_box.to_numpy()[counted],
            found=metres(found[kept]),
            found_labels=np.asarray(labels)[kept],
            scores=np.asarray(scores)[kept],
        )

    @property
    def has_outlines(self) -> bool:
        """Whether most of its labels are outlines."""
        return 2 * self.truth_is_box.sum() < len(self.truth)

    def matches(self, rule: Rule = BOX, threshold: float = 0.0) -> np.ndarray:
        """For each find, its label's index; UNMATCHED if it has none, or scores under `threshold`."""
        shape_rule = replace(rule, by_class=False)
        if shape_rule not in self._pairs:
            self._pairs[shape_rule] = candidates(self.found, self.truth, rule, self.truth_is_box)
        pairs = self._pairs[shape_rule]
        if rule.by_class:
            pairs = pairs.where(self.found_labels[pairs.found] == self.truth_labels[pairs.truth])
        return assign(pairs.where(self.scores[pairs.found] >= threshold), self.scores)


class Counts(NamedTuple):
    """How many objects were `labelled`, `found`, and both."""

    labelled: int
    found: int
    matched: int

    @property
    def precision(self) -> float:
        return _share(self.matched, self.found)

    @property
    def recall(self) -> float:
        return _share(self.matched, self.labelled)

    @property
    def f1(self) -> float:
        return _share(2 * self.matched, self.labelled + self.found)

    def figures(self) -> dict[str, float]:
        return {**self._asdict(), "precision": self.precision, "recall": self.recall, "f1": self.f1}


class Curve(NamedTuple):
    """Precision and recall when the finds with at least each of `thresholds` (falling) are kept."""

    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray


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
            _of(image.truth_labels, label),
            _of(image.found_labels, label) & (image.scores >= threshold),
        )
        total += labelled.sum(), kept.sum(), (image.matches(rule, threshold)[kept] != UNMATCHED).sum()
    return Counts(*total.tolist())


def curve(images: Sequence[Compared], rule: Rule = BOX, label: str | None = None) -> Curve:
    chosen = [(image, _of(image.found_labels, label)) for image in images]
    scores = np.concatenate([[], *(image.scores[keep] for image, keep in chosen)])
    hits = np.concatenate(
        [[], *(image.matches(rule, -math.inf)[keep] != UNMATCHED for image, keep in chosen)]
    )
    labelled = sum(_of(image.truth_labels, label).sum() for image in images)
    order = np.argsort(-scores)
    last = np.flatnonzero(
        np.diff(scores[order], append=-np.inf)
    )  # Equal scores are kept or dropped together.
    matched = np.cumsum(hits[order])[last]
    return Curve(scores[order][last], matched / (last + 1), matched / max(labelled, 1))


def average_precision(points: Curve) -> float:
    """The area under the precision envelope, at every recall (Pascal VOC from 2010 on)."""
    envelope = np.maximum.accumulate(points.precision[::-1])[::-1]
    return float(np.diff(points.recall, prepend=0) @ envelope)


def mean_average_precision(images: Sequence[Compared], rule: Rule) -> float:
    """The mean over the labelled classes; or, for a rule that is not `by_class`, of all as one class."""
    if not (labels := classes(images)):
        return math.nan
    return _mean(
        average_precision(curve(images, rule, label)) for label in (labels if rule.by_class else [None])
    )


def best_threshold(
    images: Sequence[Compared], rule: Rule = BOX, beta: float = 1.0, default: float = 0.5
) -> float:
    """The least score to keep for the best F-beta (recall counts `beta` times as much as precision).

    It is the middle of the range that comes within 0.005 of the best, which carries over to new images
    better than the peak does; or `default` if nothing matches.
    """
    thresholds, precision, recall = curve(images, rule)
    if not recall.any():
        return default
    merit = (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-12)
    peak, worse = merit.argmax(), np.flatnonzero(merit < merit.max() - _FLAT)
    first, end = worse[worse < peak].max(initial=-1) + 1, worse[worse > peak].min(initial=len(merit))
    lowest = thresholds[end] if end < len(merit) else thresholds[-1] / 2
    return float((thresholds[first] + lowest) / 2)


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
        "image_precision": _mean(counts.precision for counts in each),
        "image_recall": _mean(counts.recall for counts in each),
        "image_f1": _mean(counts.f1 for counts in each),
        "map50": mean_average_precision(images, at_half),
        "count_error": _share(pooled.found - pooled.labelled, pooled.labelled),
        "count_mae": _mean(abs(counts.found - counts.labelled) for counts in each),
        "image_area_r2": _r2(image_areas_m2(images, threshold)),
        "tree_area_r2": _r2(matched_areas_m2(images, threshold, rule)),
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


def classes(images: Iterable[Compared]) -> list[str]:
    """The classes that have labels."""
    return sorted({label for image in images for label in image.truth_labels})


def _of(labels: np.ndarray, label: str | None) -> np.ndarray:
    return np.ones(len(labels), bool) if label is None else labels == label


def _areas(shapes: np.ndarray, as_box: np.ndarray) -> np.ndarray:
    return shapely.area(np.where(as_box, shapely.envelope(shapes), shapes))


def _r2(pairs: np.ndarray) -> float:
    """About the 1:1 line, so that a bias counts against it."""
    observed, predicted = pairs.T
    return (
        1 - _share(np.sum((observed - predicted) ** 2), len(observed) * observed.var())
        if len(pairs) > 2
        else math.nan
    )


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole > 1e-12 else math.nan


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return _share(sum(known), len(known))
