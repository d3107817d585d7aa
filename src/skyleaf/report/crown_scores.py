"""The part of a report that shows how well crowns were found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely

from skyleaf.report import pictures
from skyleaf.report.page import Page, new_figure
from skyleaf.scoring import objects
from skyleaf.scoring.compared import Compared
from skyleaf.scoring.curves import curve
from skyleaf.scoring.matching import Rule
from skyleaf.sources.scene import Scene

_MEASURES = {
    "labelled": "Labelled crowns",
    "found": "Crowns found",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "image_precision": "Precision, mean of images",
    "image_recall": "Recall, mean of images",
    "image_f1": "F1, mean of images",
    "map50": "mAP@0.5",
    "count_error": "Count error, as a share",
    "count_mae": "Count error an image, in trees",
    "image_area_r2": "R² of crown area, per image",
    "tree_area_r2": "R² of crown area, per matched tree",
}
_RULES = {"box": "By boxes (IoU > 0.4)", "outline": "By outlines (IoU ≥ 0.5)"}
_KEY = "Labels are in cyan, and the model's crowns in yellow."


def add_crown_scores(
    page: Page,
    summary: dict[str, Any],
    images: Sequence[Compared],
    scenes: Sequence[Scene],
    areas: Sequence[shapely.Geometry],
    rule: Rule,
) -> None:
    threshold = summary["threshold"]
    columns = {
        title: pd.Series([summary[kind][key] for key in _MEASURES], dtype=object)
        for kind, title in _RULES.items()
        if kind in summary
    }
    page.heading(f"Scores at a threshold of {threshold:g}")
    page.table(pd.DataFrame({"Measure": list(_MEASURES.values()), **columns}))
    if "classes" in summary:
        page.table(pd.DataFrame([{"class": name, **row} for name, row in summary["classes"].items()]))
    page.figure(_figure(images, threshold, rule))
    add_errors(page, images, scenes, areas, rule, threshold)


def add_errors(
    page: Page,
    images: Sequence[Compared],
    scenes: Sequence[Scene],
    areas: Sequence[shapely.Geometry],
    rule: Rule,
    threshold: float,
) -> None:
    """The fullest image, the surest false finds and the largest misses."""

    def layers(index: int) -> pictures.Layers:
        image, to_map = images[index], scenes[index].grid.ground.from_metres
        found = image.found[image.scores >= threshold]
        ground = np.array([areas[index]])
        return [
            (ground, pictures.WHITE),
            (to_map(image.truth), pictures.CYAN),
            (to_map(found), pictures.YELLOW),
        ]

    fullest = int(np.argmax([len(image.truth) for image in images]))
    caption = f"{images[fullest].name}. {_KEY} Only the ground in the white outline is scored."
    page.image(pictures.scene_picture(scenes[fullest], layers(fullest)), caption)
    worst = objects.worst_errors(images, threshold, rule, most=10)
    for title, mistakes in zip(("Surest false finds", "Largest misses"), worst, strict=True):
        crops = []
        for index, geometry, label, score in mistakes:
            subject = scenes[index].grid.ground.from_metres(geometry)
            detail = f"{geometry.area:.1f} m²" if np.isnan(score) else f"score {score:.2f}"
            crops.append((pictures.close_up(scenes[index], subject, layers(index)), f"{label}, {detail}"))
        page.heading(title).text(_KEY if crops else "None.").gallery(crops)


def _figure(images: Sequence[Compared], threshold: float, rule: Rule) -> Any:
    figure = new_figure(8, 3.4)
    left, right = figure.subplots(1, 2)
    points = curve(images, rule)
    left.plot(points.thresholds, points.precision, label="precision")
    left.plot(points.thresholds, points.recall, label="recall")
    left.axvline(threshold, color="grey", linestyle=":")
    left.set(xlabel="Threshold", ylim=(0, 1.02))
    left.legend()
    right.scatter(*objects.matched_areas_m2(images, threshold, rule).T, s=8, alpha=0.5)
    right.axline((0, 0), slope=1, color="grey", linewidth=1)
    right.set(xlabel="Labelled crown (m²)", ylabel="Found crown (m²)")
    return figure
