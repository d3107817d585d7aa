"""`skyleaf health`."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features.density import Density, density
from skyleaf.inference.blobs import Rules
from skyleaf.inference.compute import HERE, Compute
from skyleaf.inference.executors import warm_up
from skyleaf.inference.model import Model
from skyleaf.paths import PathLike, Paths
from skyleaf.report import crew_list, health_page
from skyleaf.report.crew_list import STATUS, CrewList
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.folder import SUMMARY, claim
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.report.waypoints import write_waypoints
from skyleaf.sources import vectors
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.identity import identify
from skyleaf.workflows.follow_up import CHANGES, TreeList
from skyleaf.workflows.pixel_inputs import check_like_training
from skyleaf.workflows.survey import Site, Surveyed, survey, with_columns


@dataclass(repr=False)
class Health(Result):
    """The sick and dead trees of a survey."""

    command = "health"
    surveyed: Surveyed
    listed: TreeList

    @property
    def trees(self) -> gpd.GeoDataFrame:
        """A row a tree, in the first raster's CRS."""
        return self.listed.trees

    @property
    def gone(self) -> gpd.GeoDataFrame:
        """Earlier trees that were not found again."""
        return self.listed.gone

    @property
    def plots(self) -> gpd.GeoDataFrame | None:
        return self.surveyed.plots

    @cached_property
    def density(self) -> Density:
        centres = shapely.centroid(self.trees.geometry.to_numpy())
        return density(centres, self.surveyed.ground, self.surveyed.site.grid)

    def headline(self) -> str:
        if not self.summary["surveyed_ha"]:
            return "0 trees: the raster holds no valid pixels."
        text = "{tree_count:,} sick or dead trees on {surveyed_ha:,.2f} ha".format(**self.summary)
        changes = ", ".join(f"{count:,} {name}" for name, count in self.summary.get("changes", {}).items())
        return f"{text}: {changes}." if changes else f"{text}."

    def save(self, folder: PathLike) -> Path:
        """Write the result. Where it replaces one in which the crew has written, their entries are kept."""
        with claim(folder, self.command):
            earlier = marked_list(folder)
            listed = self.listed.replacing(earlier) if earlier else self.listed
            return Result.save(replace(self, summary=self.summary | _figures(listed), listed=listed), folder)

    def write(self, folder: Path) -> None:
        self.surveyed.write(folder, self.trees)
        if len(self.gone):
            write_layer(self.gone, folder / "trees.gpkg", crew_list.GONE)
            write_csv(self.gone, folder / f"{crew_list.GONE}.csv")
        write_waypoints(self.trees, folder)
        health_page.write_density(self.density, folder / "density.tif")

    def page(self) -> Page:
        summary, site = self.summary, self.surveyed.site
        names = ", ".join(Path(scene.raster.name).name for scene in site.scenes[:5])
        page = Page("Sick and dead trees", f"{names}: {self.headline()}").notes(summary["notes"])
        totals = {"trees": summary["tree_count"], "trees per ha": summary["trees_per_ha"]}
        page.totals(totals | {"surveyed, ha": summary["surveyed_ha"]} | summary.get("changes", {}))
        page.table(pd.DataFrame(summary["counts_by_label"].items(), columns=["class", "trees"]))
        page.text(
            "Colour from the air cannot tell why a tree is ailing: confirm on the ground before felling."
        )
        self.surveyed.add_to(page)
        if len(self.trees):
            health_page.add_density(page, self.density)
            health_page.add_gallery(page, self.trees, site.scenes, site.model.card.classes)
        if len(self.gone):
            shown = self.gone.filter(["tree_id", "label", "change", STATUS, "longitude", "latitude"])
            page.heading("Not found again").table(shown.astype(str))
        return page


def health(
    rasters: Paths,
    *,
    model: PathLike | Model | None = None,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    threshold: float | None = None,
    plots: PathLike | None = None,
    since: PathLike | None = None,
    max_shift_m: float = 3.0,
    compute: Compute = HERE,
    progress: bool = False,
) -> Health:
    """Find the sick and dead trees of one or more mosaics.

    `since` is the folder of an earlier result, whose trees keep their ids and the crew's entries; the two
    mosaics may be shifted by up to `max_shift_m`.
    """
    if not 0 <= max_shift_m <= 50:
        raise SkyleafError(f"--max-shift {max_shift_m}: give from 0 to 50 metres.")
    warm_up(model := Model.load(model, "health"), compute)
    site = Site.open(rasters, model, gsd_m, bands, plots)
    Rules.of(site.model.card)
    for scene in site.scenes:
        check_like_training(site.model, scene, bands)
    earlier = _earlier(since, site) if since else None
    surveyed = survey(site, threshold, compute, progress, lambda trees: _with_crew_columns(trees, site.plots))
    trees = surveyed.trees
    listed = TreeList(trees, trees[:0], site.grid, surveyed.ground, len(trees), max_shift_m)
    listed = listed.since(earlier) if earlier else listed
    if surveyed.plots is not None:
        surveyed.plots = with_columns(surveyed.plots, _plot_counts(listed.trees, surveyed))
    summary = surveyed.summary | _figures(listed)
    summary["notes"] = [] if "longitude" in trees else ["The imagery has no CRS, so there is no GPX or KML."]
    summary["settings"]["max_shift_m"] = max_shift_m
    summary["inputs"]["since"] = since and identify(since)
    return Health(summary, surveyed, listed)


def marked_list(folder: PathLike) -> CrewList | None:
    """The health result in a folder, if there is one in which the crew has written."""
    if not all(Path(folder, name).exists() for name in (SUMMARY, "trees.gpkg")):
        return None
    earlier = CrewList.read(folder)
    return earlier if earlier.marked.any() else None


def _earlier(folder: PathLike, site: Site) -> CrewList:
    earlier = CrewList.read(folder, reviewed=True)
    ground = vectors.read_features(Path(folder, "trees.gpkg"), ["surveyed"])
    vectors.on_grid(ground, site.grid, folder)  # Refuses another site.
    return earlier


def _with_crew_columns(trees: gpd.GeoDataFrame, plots: gpd.GeoDataFrame | None) -> gpd.GeoDataFrame:
    if plots is not None:
        rows, zones = _in_plots(trees, plots)
        ids = np.full(len(trees), "", object)
        ids[rows] = plots["plot_id"].to_numpy()[zones]
        trees["plot_id"] = pd.array(ids, "str")
    return trees.assign(**{STATUS: pd.array([""] * len(trees), "str")})


def _in_plots(trees: gpd.GeoDataFrame, plots: gpd.GeoDataFrame) -> np.ndarray:
    return plots.sindex.query(shapely.centroid(trees.geometry.to_numpy()), "intersects")


def _plot_counts(trees: gpd.GeoDataFrame, surveyed: Surveyed) -> pd.DataFrame:
    """Each plot's trees of each class, and its new ones; none for a plot that was not surveyed."""
    plots = surveyed.plots
    assert plots is not None
    rows, zones = _in_plots(trees, plots)
    kinds = {f"count_{name}": trees["label"] == name for name in surveyed.site.model.card.classes}
    kinds |= {"new_trees": trees["change"] == CHANGES[0]} if "change" in trees else {}
    counts = {
        name: np.bincount(zones[chosen.to_numpy(bool)[rows]], minlength=len(plots))
        for name, chosen in kinds.items()
    }
    return pd.DataFrame(counts, dtype="Int64").mask(plots["tree_count"].isna(), axis=0)


def _figures(listed: TreeList) -> dict[str, Any]:
    figures = {"last_id": listed.last_id, "crew": crew_list.written(listed.trees, listed.gone)}
    if listed.shift_m is not None:
        changes = [*listed.trees["change"], *listed.gone["change"]]
        figures |= {"changes": {name: changes.count(name) for name in CHANGES}, "shift_m": listed.shift_m}
    return figures
