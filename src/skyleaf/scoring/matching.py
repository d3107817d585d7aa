"""One-to-one matching of found objects to labelled ones."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from skyleaf.scoring.ratios import ratio

UNMATCHED = -1


@dataclass(frozen=True)
class Rule:
    """When a find may match a label.

    `box`: their bounding boxes have an IoU over `iou`. `outline`: their outlines have at least that IoU.
    `centre`: the find's centre lies in the label. With `by_class`, their classes must agree too.
    """

    kind: Literal["box", "outline", "centre"]
    iou: float = 0.0
    by_class: bool = False


BOX = Rule("box", 0.4)  # The convention of the NEON crown benchmark.
OUTLINE = Rule("outline", 0.5)
CENTRE = Rule("centre")


@dataclass(frozen=True)
class Pairs:
    """Candidate matches: indices of finds and labels, and how well each pair fits (higher is better)."""

    found: np.ndarray
    truth: np.ndarray
    fit: np.ndarray

    def where(self, keep: np.ndarray) -> "Pairs":
        return Pairs(self.found[keep], self.truth[keep], self.fit[keep])


def match(
    found: np.ndarray, truth: np.ndarray, rule: Rule = BOX, scores: np.ndarray | None = None
) -> np.ndarray:
    """For each of the `found` geometries, the index of its label in `truth`, or UNMATCHED."""
    found, truth = np.asarray(found, object), np.asarray(truth, object)
    return assign(
        candidates(found, truth, rule), np.ones(len(found)) if scores is None else np.asarray(scores)
    )


def candidates(
    found: np.ndarray, truth: np.ndarray, rule: Rule, truth_is_box: np.ndarray | None = None
) -> Pairs:
    """Every pair that the rule allows, classes aside. A label that is only a box is compared by box."""
    if rule.kind == "centre":
        points = centres(found)
        rows, columns = shapely.STRtree(truth).query(points, "intersects")
        return Pairs(rows, columns, -shapely.distance(points[rows], shapely.centroid(truth)[columns]))
    rows, columns = shapely.STRtree(truth).query(found)
    shared, box_iou = _box_overlap(shapely.bounds(found)[rows], shapely.bounds(truth)[columns])
    if rule.kind == "box":
        return Pairs(rows, columns, box_iou).where(box_iou > rule.iou)
    boxed = np.zeros(len(rows), bool) if truth_is_box is None else truth_is_box[columns]
    areas = np.stack([shapely.area(found)[rows], shapely.area(truth)[columns]])
    # Outlines cannot share more than their boxes do, which spares most of the costly intersections.
    exact = ~boxed & (np.minimum(shared, areas.min(axis=0)) >= rule.iou * areas.max(axis=0) * 0.999)
    overlap = shapely.area(shapely.intersection(found[rows[exact]], truth[columns[exact]]))
    iou = np.where(boxed, box_iou, 0.0)
    iou[exact] = ratio(overlap, areas.sum(axis=0)[exact] - overlap)
    return Pairs(rows, columns, iou).where((iou >= rule.iou) & (iou > 0))


def assign(pairs: Pairs, scores: np.ndarray) -> np.ndarray:
    """Each find in turn, surest first, takes its best free label.

    Dropping the finds under any score leaves the others' matches as they are, so one pass gives the
    whole precision-recall curve.
    """
    order = np.lexsort((-pairs.fit, -scores[pairs.found]))
    matches, taken = [UNMATCHED] * len(scores), set()
    for found, truth in zip(pairs.found[order].tolist(), pairs.truth[order].tolist(), strict=True):
        if matches[found] == UNMATCHED and truth not in taken:
            matches[found] = truth
            taken.add(truth)
    return np.array(matches, int)


def centres(geometries: np.ndarray) -> np.ndarray:
    """Each geometry's centroid or, where that is outside it (a crescent), a point inside."""
    points = shapely.centroid(geometries)
    outside = ~shapely.intersects(geometries, points)
    points[outside] = shapely.point_on_surface(geometries[outside])
    return points


def _box_overlap(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shared area and the IoU of pairs of (left, bottom, right, top) bounds."""
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    shared = sides.clip(0).prod(axis=1)
    total = sum((box[:, 2:] - box[:, :2]).prod(axis=1) for box in (first, second))
    return shared, ratio(shared, total - shared)
