"""A site's own precision, recall and tree count, from the random squares that were checked on it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from skyleaf.report.edits import Review
from skyleaf.scoring.audit import LEAST_SQUARES, Audit, Estimate
from skyleaf.scoring.matching import BOX, UNMATCHED, match
from skyleaf.scoring.squares import random_squares, suitable_side_m

_USUAL_CROWN_M = 5.0
_SLIVER = 0.01


def next_square(review: Review) -> tuple[shapely.Geometry, float] | None:
    """The first random square that is not yet checked as one, in map coordinates, and the grid's side."""
    survey, done = review.survey, [area for area in review.areas if area.side_m]
    side_m = done[0].side_m if done and done[0].side_m else _new_side_m(review)
    taken, trained = survey.ground.to_metres(
        np.array([shapely.union_all([area.outline for area in done]), review.trained])
    )
    for square in random_squares(survey.surveyed_m, side_m):
        is_new = square.difference(taken).area > square.area / 2
        if is_new and square.difference(trained).area > _SLIVER * square.area:
            return survey.ground.from_metres(square), side_m
    return None


def site_check(review: Review, threshold: float = 0.0) -> dict[str, Any]:
    """`squares` that count and a `note`; with enough of them, `precision`, `recall` and `count` too.

    Each figure has a `value`, and the `lower` and `upper` ends of its 95% interval.
    """
    drawn = [area.outline for area in review.areas if area.side_m]
    parts = [square.difference(review.trained) for square in drawn]
    squares = [part for part, whole in zip(parts, drawn, strict=True) if part.area > _SLIVER * whole.area]
    trained_on = len(drawn) - len(squares)
    note = f"{trained_on} square(s) that the model was trained on do not count. " if trained_on else ""
    if drawn and _trained_elsewhere(review):
        note = "The model was trained on this mosaic, on ground that this folder has no record of."
        return {"squares": 0, "note": note}
    if len(squares) < LEAST_SQUARES:
        note += f"Check {LEAST_SQUARES - len(squares)} more random square(s) for a first estimate."
        return {"squares": len(squares), "note": note}
    return {"squares": len(squares), **_figures(review, np.array(squares), threshold), "note": note.strip()}


def describe(check: dict[str, Any]) -> dict[str, str]:
    """A site check's figures as text, by caption."""
    forms = {
        "count": ("estimated trees", ",.0f"),
        "precision": ("precision", ".2f"),
        "recall": ("recall", ".2f"),
    }
    return {
        caption: "{value:{0}} ({lower:{0}} to {upper:{0}})".format(form, **check[key])
        for key, (caption, form) in forms.items()
        if check.get(key)
    }


def _figures(review: Review, squares: np.ndarray, threshold: float) -> dict[str, Any]:
    survey, truth = review.survey, review.kept.geometry.to_numpy()
    scores, rows = survey.trees.column("score"), review.rows_near(review.checked)
    rows = rows[~(scores[rows] < threshold)]
    found = survey.trees.outlines(rows)
    matches = match(found, truth, BOX, scores[rows])
    hit, true_centres, centres = matches != UNMATCHED, shapely.centroid(truth), shapely.centroid(found)
    centres[hit] = true_centres[matches[hit]]  # A find counts where its tree does, so edges make no errors.
    counts = (_count_in(squares, points) for points in (true_centres, centres, centres[hit]))
    audit = Audit(survey.ground.area_m2(squares), *counts)
    known, found_there = (shapely.intersects(review.checked, at).sum() for at in (true_centres, centres))
    rest = audit.count(
        np.sum(~(scores < threshold)) - found_there,
        survey.ground.area_m2(survey.surveyed.difference(review.checked)),
    )
    estimates = {
        "precision": audit.precision(),
        "recall": audit.recall(),
        "count": Estimate(*(float(known + end) for end in rest)),
    }
    figures = {name: estimate and estimate._asdict() for name, estimate in estimates.items()}
    return {"trees": int(audit.true.sum()), **figures}


def _count_in(squares: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.bincount(shapely.STRtree(squares).query(points, "intersects")[1], minlength=len(squares))


def _new_side_m(review: Review) -> float:
    """From the model's trees and the drawn ones, which tell their size where the model found none."""
    survey = review.survey
    sizes = np.append(survey.trees.column("diameter_m")[review.open], review.kept["diameter_m"])
    crown_m = float(np.nanmedian(sizes)) if len(sizes) else _USUAL_CROWN_M
    return suitable_side_m(survey.surveyed_m.area, len(sizes), crown_m)


def _trained_elsewhere(review: Review) -> bool:
    """Whether the model's card lists one of these rasters, though it was not retrained in this folder."""
    summary, listed = review.survey.summary, []
    with suppress(OSError, ValueError, KeyError):
        card = json.loads(Path(summary["model"]["name"], "card.json").read_bytes())
        listed = card["training"]["raster_digests"]
    digests = [raster.get("digest", "") for raster in summary["inputs"]["rasters"]]
    return review.trained.is_empty and any(digest.startswith(tuple(listed)) for digest in digests)
