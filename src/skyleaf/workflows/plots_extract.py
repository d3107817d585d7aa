"""`skyleaf plots extract`: each plot's traits on each date."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import geopandas as gpd
import numpy as np
import pandas as pd

from skyleaf.features import genetics
from skyleaf.features.indices import Formulas
from skyleaf.paths import PathLike, Paths
from skyleaf.report import field_map, trial_page
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.report.styles import style_layer
from skyleaf.sources import trial, vectors
from skyleaf.sources.flights import find_flights
from skyleaf.sources.grid import Ground
from skyleaf.sources.spectra import Sensor
from skyleaf.sources.tables import is_id_name, name_key
from skyleaf.workflows.season import Recipe, Season

_LAYER_COLUMNS = 1_900  # A GeoPackage layer holds 2,000.
_DESIGN = ("range", "row", "col", "column", "block", "rep", "pass", "x", "y")


@dataclass(repr=False)
class PlotTraits(Result):
    """`plots` has a row a plot, `by_date` a row a plot and date; `lines` and `heritability` need `line`.

    `summary["traits"]` names the columns of `plots` that come from imagery.
    """

    command: ClassVar[str] = "plots extract"
    plots: gpd.GeoDataFrame
    by_date: pd.DataFrame
    lines: pd.DataFrame | None
    heritability: pd.DataFrame | None
    _ground: Ground
    _preview: np.ndarray

    def headline(self) -> str:
        counts = f"{len(self.summary['traits']):,} traits of {len(self.plots):,} plots"
        return f"{counts} from {len(self.summary['flights'])} date(s).{self._see_notes()}"

    def write(self, folder: Path) -> None:
        write_csv(self.plots, folder / "plots.csv")
        shown = self.plots.columns.drop("geometry")[:_LAYER_COLUMNS]
        write_layer(self.plots[[*shown, "geometry"]], folder / "plots.gpkg", "plots")
        style_layer(folder / "plots.gpkg", "plots", caption="plot_id")
        if len(self.summary["flights"]) > 1:
            write_csv(self.by_date, folder / "by_date.csv")
        if self.lines is not None:
            write_csv(self.lines, folder / "lines.csv")
            write_csv(self.heritability, folder / "heritability.csv")

    def page(self) -> Page:
        flights = self.summary["flights"]
        page = Page("Plot traits", self.headline()).notes(self.summary["notes"])
        page.image(self._preview, "Check that the outlines sit on the plots.")
        field = field_map.FieldMap(self.plots.geometry.to_numpy(), self._ground)
        trial_page.add_field_maps(page, field, self.by_date)
        if len(flights) > 1:
            trial_page.add_growth_curves(page, self.by_date, {each["date"]: each["day"] for each in flights})
        if self.lines is not None:
            trial_page.add_lines(page, self.lines, self.heritability)
        return page.heading("Flights").table(
            pd.DataFrame(flights).drop(columns="day").dropna(axis=1, how="all")
        )


def plots_extract(
    rasters: Paths,
    *,
    plots: PathLike,
    bands: str | Sequence[str] | Sensor | None = None,
    dates: str | Sequence[str] | None = None,
    indices: Formulas = (),
    canopy: str | None = None,
    stats: str | Sequence[str] | None = None,
    neighbours: bool = True,
    buffer_m: float = 0.0,
    dsm: Paths = (),
    ground: PathLike | None = None,
    level: bool = True,
    table: PathLike | None = None,
    id_column: str | None = None,
    line: str | None = None,
    block: str | None = None,
    progress: bool = False,
) -> PlotTraits:
    """Band statistics, indices, cover and height of each plot, from a mosaic or cube for each date.

    `bands` names untagged bands, such as "blue,green,red,rededge,nir"; a `Sensor` adds references.
    `indices` are formulas such as "sr=nir/red", and `canopy` one that is true off the soil. `dsm` are surface
    models and `ground` one of bare soil, which is moved onto each one's soil if `level`. With `line`
    (and `block`), columns of the plots or their `table`, lines get adjusted means and traits a heritability.
    `neighbours` adds each trait's mean over the nearest plots.
    """
    recipe = Recipe(indices, canopy, stats, neighbours, buffer_m, ground, level)
    season = Season(find_flights(rasters, dsm, dates), Sensor.of(bands), recipe)
    layer, notes = trial.with_table(vectors.read_plots(plots, season.grid), table, id_column)
    layer, design = season.checked(layer, plots), trial.design(layer, line, block, table or plots)
    measured = season.measure(layer, progress)
    attributes = _attributes(layer, measured.traits)
    summary = {
        "plot_count": len(layer),
        "traits": list(measured.traits),
        "flights": measured.flights,
        "notes": notes + measured.notes,
        "settings": {**season.settings(), "line": line, "block": block},
        "inputs": season.inputs(plots=plots, table=table),
    }
    found = gpd.GeoDataFrame(attributes.join(measured.traits), geometry=layer.geometry)
    lines = _lines(attributes, measured.own, design)
    return PlotTraits(summary, found, measured.by_date, *lines, season.grid.ground, season.preview(layer))


def _attributes(layer: gpd.GeoDataFrame, wide: pd.DataFrame) -> pd.DataFrame:
    """The plots' own columns; one that has a trait's name, in any letter case, is renamed."""
    taken = set(map(name_key, wide))
    own = pd.DataFrame(layer.drop(columns="geometry"))
    return own.rename(columns={name: f"{name}_in_file" for name in own if name_key(name) in taken})


def _lines(
    attributes: pd.DataFrame, wide: pd.DataFrame, design: list[pd.Series]
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """Of the image traits, and of those measured by hand."""
    if not design:
        return None, None
    skipped = {*_DESIGN, *(name_key(name) for each in design for name in str(each.name).split("/"))}
    by_hand = [
        n for n in attributes.select_dtypes("number") if not is_id_name(n) and name_key(n) not in skipped
    ]
    means, heritability = genetics.analyse(pd.concat([attributes[by_hand], wide], axis=1), *design)
    counts = design[0].value_counts().reindex(means.index).rename("plot_count")
    return pd.concat([counts, means], axis=1).reset_index(), heritability
