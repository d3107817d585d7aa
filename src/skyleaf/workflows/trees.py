"""`skyleaf trees`."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import pandas as pd

from skyleaf.inference.compute import HERE, Compute
from skyleaf.inference.model import Model
from skyleaf.paths import PathLike, Paths
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.bands import BandChoice
from skyleaf.workflows.survey import Site, Surveyed, survey


@dataclass(repr=False)
class Trees(Result):
    """The crowns of a survey."""

    command = "trees"
    surveyed: Surveyed

    @property
    def trees(self) -> gpd.GeoDataFrame:
        """A row a tree, in the first raster's CRS."""
        return self.surveyed.trees

    @property
    def plots(self) -> gpd.GeoDataFrame | None:
        return self.surveyed.plots

    def headline(self) -> str:
        summary = self.summary
        if not summary["surveyed_ha"]:
            return "0 trees: the raster holds no valid pixels."
        return "{tree_count:,} trees on {surveyed_ha:,.2f} ha, covering {cover:.1%}.".format(**summary)

    def write(self, folder: Path) -> None:
        self.surveyed.write(folder)

    def page(self) -> Page:
        summary = self.summary
        names = ", ".join(Path(scene.raster.name).name for scene in self.surveyed.site.scenes[:5])
        page = Page("Tree survey", f"{names}: {self.headline()}").totals(
            {
                "trees": summary["tree_count"],
                "trees per ha": summary["trees_per_ha"],
                "crown area, m²": summary["crown_area_m2"],
                "cover, %": 100 * summary["cover"],
                "surveyed, ha": summary["surveyed_ha"],
                "cut by the edge": summary["trees_at_edge"],
            }
        )
        if len(summary["counts_by_label"]) > 1:
            page.table(pd.DataFrame(summary["counts_by_label"].items(), columns=["class", "trees"]))
        self.surveyed.add_to(page)
        return page


def trees(
    rasters: Paths,
    *,
    model: PathLike | Model | None = None,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    threshold: float | None = None,
    plots: PathLike | None = None,
    compute: Compute = HERE,
    progress: bool = False,
) -> Trees:
    """Outline and measure every tree of one or more mosaics; ground that several cover counts once."""
    site = Site.open(rasters, Model.load(model, "crowns"), gsd_m, bands, plots)
    surveyed = survey(site, threshold, compute, progress)
    return Trees(surveyed.summary, surveyed)
