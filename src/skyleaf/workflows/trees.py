"""`skyleaf trees`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from skyleaf.inference.compute import HERE, Compute
from skyleaf.inference.executors import warm_up
from skyleaf.inference.model import Model
from skyleaf.paths import PathLike, Paths
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.identity import identify

if TYPE_CHECKING:
    import geopandas as gpd

    from skyleaf.workflows.biomass import BiomassEstimate
    from skyleaf.workflows.survey import Surveyed


@dataclass(repr=False)
class Trees(Result):
    """The crowns of a survey."""

    command = "trees"
    surveyed: "Surveyed"
    biomass: "BiomassEstimate | None" = None

    @property
    def trees(self) -> "gpd.GeoDataFrame":
        """A row a tree, in the first raster's CRS."""
        return self.surveyed.trees

    @property
    def plots(self) -> "gpd.GeoDataFrame | None":
        return self.surveyed.plots

    def headline(self) -> str:
        summary = self.summary
        if not summary["surveyed_ha"]:
            return "0 trees: the raster holds no valid pixels."
        counted = "{tree_count:,} trees on {surveyed_ha:,.2f} ha, covering {cover:.1%}.".format(**summary)
        return f"{counted} {self.biomass.headline()}" if self.biomass else counted

    def write(self, folder: Path) -> None:
        self.surveyed.write(folder)
        if self.biomass:
            self.biomass.write(folder)

    def page(self) -> Page:
        from skyleaf.workflows.biomass import without_biomass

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
            page.totals(summary["counts_by_label"])
        self.surveyed.add_to(page)
        if self.biomass:
            self.biomass.add_to(page)
        else:
            page.heading("Biomass").text(without_biomass())
        return page


def trees(
    rasters: Paths,
    *,
    model: PathLike | Model | None = None,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    threshold: float | None = None,
    plots: PathLike | None = None,
    biomass: PathLike | None = None,
    chm: PathLike | None = None,
    dsm: PathLike | None = None,
    dtm: PathLike | None = None,
    tree_group: str = "angiosperm",
    compute: Compute = HERE,
    progress: bool = False,
) -> Trees:
    """Outline and measure every tree of one or more mosaics; ground that several cover counts once.

    Biomass comes from a fitted `biomass` model, or from heights (`chm`, or `dsm` and `dtm`) by Jucker's
    equation for the `tree_group`, angiosperm or gymnosperm.
    """
    model = Model.load(model, "crowns")
    warm_up(model, compute)  # The network compiles while the map and table libraries load.
    from skyleaf.workflows.biomass import Biomass, crown_model_name
    from skyleaf.workflows.survey import Site, survey, with_columns

    site = Site.open(rasters, model, gsd_m, bands, plots)
    crown_model = crown_model_name(model.identity["digest"], threshold or model.card.threshold)
    weigher = Biomass.prepare(site.grid, biomass, chm, dsm, dtm, tree_group, crown_model)
    if weigher is None:
        surveyed = survey(site, threshold, compute, progress)
        return Trees(surveyed.summary, surveyed)
    surveyed = survey(site, threshold, compute, progress, weigher.add_columns)
    estimate = weigher.estimate(surveyed.centres(), surveyed.ground, site.plots)
    if surveyed.plots is not None and estimate.plot_columns is not None:
        surveyed.plots = with_columns(surveyed.plots, estimate.plot_columns)
    files = {"biomass": biomass, "chm": chm, "dsm": dsm, "dtm": dtm}
    surveyed.summary["inputs"] |= {name: identify(path) for name, path in files.items() if path}
    surveyed.summary["settings"]["tree_group"] = tree_group
    return Trees(surveyed.summary | estimate.summary, surveyed, estimate)
