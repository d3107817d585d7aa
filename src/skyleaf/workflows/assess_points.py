"""Scoring a survey against GPS points of trees that were visited on the ground."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.inference.compute import HERE
from skyleaf.paths import PathLike
from skyleaf.report import pictures
from skyleaf.report.health_page import crop
from skyleaf.report.page import Page
from skyleaf.scoring.matching import UNMATCHED, Pairs, assign
from skyleaf.sources.labels import read_points
from skyleaf.workflows.survey import Site, Surveyed, survey

GPS_ERROR_M = 3.0
_MOST_PICTURES = 24


@dataclass(frozen=True)
class PointAssessment:
    """`per_image` has a row for each of the `points` on surveyed ground; `outside` counts the others.

    Points are a sample of the trees, so they measure misses, but not false alarms.
    """

    surveyed: Surveyed
    points: np.ndarray
    per_image: pd.DataFrame
    outside: int
    reach_m: float
    threshold: float

    @property
    def notes(self) -> list[str]:
        return [f"{self.outside:,} points lie off the imagery, and were left out."] if self.outside else []

    @property
    def merit(self) -> float:
        return float(self.per_image["found"].mean())

    @cached_property
    def summary(self) -> dict[str, Any]:
        table = self.per_image
        figures = {
            "visited": len(table),
            "found": int(table["found"].sum()),
            "producers_accuracy": self.merit,
        }
        figures |= {"misses": int((~table["found"]).sum()), "median_distance_m": table["distance_m"].median()}
        return {"threshold": self.threshold, "points": figures | {"reach_m": self.reach_m}}

    def headline(self) -> str:
        text = "{found:,} of {visited:,} ground points have a found tree within {reach_m:g} m."
        return text.format(**self.summary["points"])

    def add_to(self, page: Page) -> None:
        page.text(
            "Ground points measure misses. They cannot measure false alarms: that takes labelled ground."
        )
        site, missed = self.surveyed.site, np.flatnonzero(~self.per_image["found"])[:_MOST_PICTURES]
        ground, trees = site.grid.ground, self.surveyed.trees.geometry.to_numpy()
        rings = ground.from_metres(shapely.buffer(ground.to_metres(self.points), self.reach_m))
        layers = [(rings, pictures.CYAN), (trees, pictures.YELLOW)]
        crops = [
            (crop(site.scenes, rings[row], layers), f"point {self.per_image['point'].iloc[row]}")
            for row in missed
        ]
        page.heading("Misses").text("Points are in cyan, and found trees in yellow." if crops else "None.")
        page.gallery(crops).heading("Each point").table(self.per_image)


def assess_points(site: Site, path: PathLike, reach_m: float | None, threshold: float) -> PointAssessment:
    """Match points and trees one to one, nearest first."""
    reach_m = GPS_ERROR_M if reach_m is None else reach_m
    if site.model.card.task == "classes" or not 0 < reach_m <= 100:
        raise SkyleafError(f"{path}: needs a crown or health model, and a --point-radius of up to 100 m.")
    points = read_points(path, site.grid)
    surveyed, ground = survey(site, threshold, HERE, False), site.grid.ground
    on = points[points.intersects(surveyed.ground)]
    if on.empty:
        raise SkyleafError(
            f"{path}: none of its points lies on valid pixels; check that it is for this site."
        )
    spots, trees = (ground.to_metres(layer.geometry.to_numpy()) for layer in (on, surveyed.trees))
    rows, columns = shapely.STRtree(trees).query(spots, "dwithin", reach_m)
    pairs = Pairs(rows, columns, -shapely.distance(spots[rows], shapely.centroid(trees[columns])))
    matches = assign(pairs, np.ones(len(spots)))
    table = pd.DataFrame({"point": on.index + 1, "label": list(on["label"]), "found": matches != UNMATCHED})
    table["tree_id"] = surveyed.trees["tree_id"].astype("Int64").reindex(matches).array
    table["distance_m"] = shapely.distance(spots, shapely.centroid(np.array([*trees, None])[matches])).round(
        2
    )
    return PointAssessment(surveyed, on.geometry.to_numpy(), table, len(points) - len(on), reach_m, threshold)
