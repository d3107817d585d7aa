"""`skyleaf corrected`: a survey's files and totals, with the corrections of the review page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features.stands import Stands
from skyleaf.paths import PathLike
from skyleaf.report import pictures
from skyleaf.report.crew_list import CrewList, crew_columns
from skyleaf.report.edits import REJECTED, Review
from skyleaf.report.exports.writers import write_vector
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.report.saved_survey import TREES, SavedSurvey
from skyleaf.report.site_check import describe, site_check
from skyleaf.report.styles import style_layer
from skyleaf.report.tree_files import write_trees
from skyleaf.report.waypoints import write_waypoints
from skyleaf.sources.vectors import layer_names, read_features
from skyleaf.workflows.biomass import Biomass, BiomassEstimate
from skyleaf.workflows.survey import with_columns


@dataclass(repr=False)
class Corrected(Result):
    """The corrected `trees` and `plots`; `layers` has the surveyed and checked ground, and rejected trees."""

    command = "corrected"
    trees: gpd.GeoDataFrame
    plots: gpd.GeoDataFrame | None
    layers: dict[str, gpd.GeoDataFrame]
    biomass: BiomassEstimate | None

    def headline(self) -> str:
        parts = [
            "{tree_count:,} trees after corrections; the model found {found_count:,}.".format(**self.summary)
        ]
        if estimate := describe(self.summary["site_check"]).get("estimated trees"):
            parts.append(f"The random squares put the true count at {estimate}.")
        return " ".join([*parts, self.biomass.headline()] if self.biomass else parts)

    def write(self, folder: Path) -> None:
        write_trees(self.trees, folder, append=False)
        write_vector(self.trees, folder / "trees", "geojson")
        style_layer(folder / TREES, "trees", classes=list(self.summary["counts_by_label"]))
        colours = {"checked": pictures.CYAN, REJECTED: pictures.CLASS_COLOURS["red"]}
        for name, layer in self.layers.items():
            write_layer(layer, folder / TREES, name)
            style_layer(folder / TREES, name, colour=colours.get(name, pictures.WHITE))
        if self.plots is not None:
            write_layer(self.plots, folder / TREES, "plots")
            style_layer(folder / TREES, "plots", caption="plot_id")
            write_csv(self.plots, folder / "plots.csv")
        if self.summary["survey_command"] == "health":
            write_waypoints(self.trees, folder)
        if self.biomass:
            self.biomass.write(folder)

    def page(self) -> Page:
        summary, check = self.summary, self.summary["site_check"]
        totals = {"trees": summary["tree_count"], "trees per ha": summary["trees_per_ha"]}
        totals |= {"crown area, m²": summary["crown_area_m2"], "cover, %": 100 * summary["cover"]}
        page = Page("Corrected survey", self.headline()).totals(totals)
        page.table(pd.DataFrame(summary["counts_by_label"].items(), columns=["class", "trees"]))
        page.heading("Review").table(pd.DataFrame(summary["review"].items(), columns=["verdict", "trees"]))
        page.heading("The model on this site").totals(describe(check)).notes(filter(None, [check["note"]]))
        if "count" in check:
            page.text(
                "From {squares} random squares with {trees:,} trees, with 95% intervals.".format(**check)
            )
        if self.biomass:
            self.biomass.add_to(page)
        if self.plots is not None:
            page.heading("Plots").table(self.plots.drop(columns="geometry"))
        return page


def corrected(folder: PathLike, *, threshold: float | None = None) -> Corrected:
    """The survey in a result folder as it stands after review, with the site's own accuracy.

    Trees that nobody has looked at are left out if they score under `threshold`.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise SkyleafError(f"--threshold {threshold}: give a score from 0 to 1.")
    review = Review(survey := SavedSurvey(folder))
    threshold, plots, weigher = threshold or 0, _plots(survey), _weigher(survey)
    trees, estimate = _with_current_columns(review.trees(threshold), survey, plots), None
    totals, per_plot = _stands(trees, survey, plots)
    if weigher:
        trees = weigher.add_columns(trees)
        points = trees.set_geometry(gpd.points_from_xy(trees["x"], trees["y"], crs=trees.crs))
        estimate = weigher.estimate(points, survey.surveyed, plots)
        totals, per_plot = totals | estimate.summary, pd.concat([per_plot, estimate.plot_columns], axis=1)
    summary = {
        **totals,
        "counts_by_label": {name: int((trees["label"] == name).sum()) for name in review.classes},
        "found_count": len(survey.trees),
        "review": {**trees["review"].value_counts().to_dict(), REJECTED: int(review.is_rejected.sum())},
        "site_check": site_check(review, threshold),
        **_record(survey, threshold),
    }
    plots = None if plots is None else with_columns(plots, per_plot)
    return Corrected(summary, trees, plots, _layers(review), estimate)


def _stands(
    trees: gpd.GeoDataFrame, survey: SavedSurvey, plots: gpd.GeoDataFrame | None
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The totals, and a row a plot."""
    crowns = survey.ground.to_metres(trees.geometry.to_numpy())
    stands = Stands(None if plots is None else survey.ground.to_metres(plots.geometry.to_numpy()))
    stands.add(crowns, _canopy(crowns), survey.surveyed_m)
    table = stands.per_plot()
    if plots is not None and len(kinds := trees.groupby("label")) > 1:
        for name, kind in kinds:
            zones = plots.sindex.query(shapely.centroid(kind.geometry.to_numpy()), "intersects")[1]
            table[f"count_{name}"] = table["tree_count"] * 0 + np.bincount(zones, minlength=len(plots))
    return stands.total(), table


def _with_current_columns(
    trees: gpd.GeoDataFrame, survey: SavedSurvey, plots: gpd.GeoDataFrame | None
) -> gpd.GeoDataFrame:
    """A health survey's plot of each tree, and what the crew has written since in either of its files."""
    if survey.summary["command"] != "health":
        return trees
    listed = CrewList.read(survey.folder).trees.set_index("tree_id")
    trees = trees.assign(**{name: trees["tree_id"].map(listed[name]) for name in crew_columns(listed)})
    if plots is not None:
        rows, zones = plots.sindex.query(shapely.centroid(trees.geometry.to_numpy()), "intersects")
        trees.loc[rows, "plot_id"] = plots["plot_id"].to_numpy()[zones]
    return trees


def _weigher(survey: SavedSurvey) -> Biomass | None:
    """The survey's own means of weighing trees, if it had any."""
    summary = survey.summary
    if "biomass" not in summary or survey.surveyed.is_empty:
        return None
    model, chm, dsm, dtm = [
        (summary["inputs"].get(name) or {}).get("path") for name in ("biomass", "chm", "dsm", "dtm")
    ]
    return Biomass.prepare(survey.grid, model, chm, dsm, dtm, summary["settings"]["tree_group"])


def _record(survey: SavedSurvey, threshold: float) -> dict[str, Any]:
    summary = survey.summary
    return {
        "survey_command": summary.get("survey_command", summary["command"]),
        "settings": summary["settings"] | {"threshold": max(threshold, summary["settings"]["threshold"])},
        "inputs": summary["inputs"] | {"survey": str(survey.folder.resolve())},
        "model": summary["model"],
    }


def _plots(survey: SavedSurvey) -> gpd.GeoDataFrame | None:
    """With the user's own columns, which come before the survey's figures."""
    if "plots" not in layer_names(survey.folder / TREES):
        return None
    plots = read_features(survey.folder / TREES, ["plots"])
    return plots[[*plots.columns[: plots.columns.get_loc("tree_count")], "geometry"]]


def _canopy(crowns: np.ndarray) -> np.ndarray:
    """Each crown without what earlier ones cover; unlike a union, this takes no longer in closed forest."""
    later, earlier = shapely.STRtree(crowns).query(crowns, "intersects")
    pairs, parts = pd.DataFrame({"later": later, "earlier": earlier})[later > earlier], crowns.copy()
    for _, turn in pairs.groupby(pairs.groupby("later").cumcount()):
        rows = turn["later"].to_numpy()
        parts[rows] = shapely.difference(parts[rows], crowns[turn["earlier"]])
    return parts


def _layers(review: Review) -> dict[str, gpd.GeoDataFrame]:
    crs, areas = review.survey.crs, review.areas
    random = {"random": [bool(area.side_m) for area in areas]}
    layers = {
        "surveyed": gpd.GeoDataFrame(geometry=[review.survey.surveyed], crs=crs),
        "checked": gpd.GeoDataFrame(random, geometry=[area.outline for area in areas], crs=crs),
        REJECTED: review.changed[review.is_rejected],
    }
    return {name: layer for name, layer in layers.items() if len(layer)}
