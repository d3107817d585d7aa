"""Precision and recall over all thresholds, and the threshold to keep."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skyleaf.scoring.compared import Compared, classes, of_class
from skyleaf.scoring.matching import BOX, UNMATCHED, Rule
from skyleaf.scoring.ratios import known_mean

_FLAT = 0.005


class Curve(NamedTuple):
    """Precision and recall when the finds with at least each of `thresholds` (falling) are kept."""

    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray


def curve(images: Sequence[Compared], rule: Rule = BOX, label: str | None = None) -> Curve:
    chosen = [(image, of_class(image.found_labels, label)) for image in images]
    scores = np.concatenate([[], *(image.scores[keep] for image, keep in chosen)])
    hits = np.concatenate(
        [[], *(image.matches(rule, -math.inf)[keep] != UNMATCHED for image, keep in chosen)]
    )
    labelled = sum(of_class(image.truth_labels, label).sum() for image in images)
    order = np.argsort(-scores)
    # Equal scores are kept or dropped together.
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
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
    return known_mean(
        average_precision(curve(images, rule, label)) for label in (labels if rule.by_class else [None])
    )


def best_threshold(
    images: Sequence[Compared],
    rule: Rule = BOX,
    beta: float = 1.0,
    default: float = 0.5,
    count_cost: float = 0,
) -> float:
    """The least score to keep for the best F-beta (recall counts `beta` times as much as precision).

    It is the middle of the range that comes within 0.005 of the best, which carries over to new images
    better than the peak does; or `default` if nothing matches. `count_cost` times the count's relative
    error is taken off first, so that of two thresholds about as good, the one that counts right is kept.
    """
    thresholds, precision, recall = curve(images, rule)
    if not recall.any():
        return default
    merit = (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-12)
    merit -= count_cost * np.abs(recall / np.maximum(precision, 1e-12) - 1)
    peak, worse = merit.argmax(), np.flatnonzero(merit < merit.max() - _FLAT)
    first, end = worse[worse < peak].max(initial=-1) + 1, worse[worse > peak].min(initial=len(merit))
    lowest = thresholds[end] if end < len(merit) else thresholds[-1] / 2
    return float((thresholds[first] + lowest) / 2)
