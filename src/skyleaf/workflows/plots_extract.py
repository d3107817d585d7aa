"""`skyleaf plots extract`: each plot's traits on each date."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.features import genetics, heights, layouts, traits, zonal
from skyleaf.features.formulas import Formula
from skyleaf.features.indices import Formulas, Indices, parse_named
from skyleaf.paths import PathLike, Paths
from skyleaf.progress import progress_bar
from skyleaf.report import field_map, trial_page
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources import trial, vectors
from skyleaf.sources.flights import Flight, find_flights
from skyleaf.sources.grid import Ground
from skyleaf.sources.identity import identify
from skyleaf.sources.raster import Raster
from skyleaf.sources.spectra import Sensor, Spectra
from skyleaf.sources.tables import is_id_name, listed, name_key

_WHOLE = 0.9  # A plot with less of its area under data is listed.
_LAYER_COLUMNS = 1_900  # A GeoPackage layer holds 2,000.
_DESIGN = ("range", "row", "col", "column", "block", "rep", "pass", "x", "y")


@dataclass(repr=False)
class PlotTraits(Result):
    """`plots` has a row a plot, `by_date` a row a plot and date; `lines` and `heritability` need a line column.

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
        notes = (
            f" See the {len(self.summary['notes'])} note(s) in the report." if self.summary["notes"] else ""
        )
        return f"{counts} from {len(self.summary['flights'])} date(s).{notes}"

    def write(self, folder: Path) -> None:
        write_csv(self.plots, folder / "plots.csv")
        shown = self.plots.columns.drop("geometry")[:_LAYER_COLUMNS]
        write_layer(self.plots[[*shown, "geometry"]], folder / "plots.gpkg", "plots")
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


class _Day(NamedTuple):
    """A flight with its files open and checked."""

    flight: Flight
    mosaic: Spectra | None
    indices: Indices | None
    surface: Raster | None


def plots_extract(
    rasters: Paths,
    *,
    plots: PathLike,
    bands: str | Sequence[str] | Sensor | None = None,
    dates: str | Sequence[str] | None = None,
    indices: Formulas = (),
    canopy: str | None = None,
    stats: str | Sequence[str] = "mean,sd",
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
    """
    sensor = bands if isinstance(bands, Sensor) else Sensor(bands)
    stats = _checked(stats)
    days = _open(find_flights(rasters, dsm, dates), sensor, parse_named(indices), canopy)
    bare = _surface(ground) if ground else None
    if bare and not any(day.surface for day in days):
        raise SkyleafError(f"{ground}: heights need a surface model of the crop too; give it with --dsm.")
    opened = [raster for day in days for raster in (day.mosaic, day.surface) if raster]
    grid = opened[0].grid
    layer, notes = trial.with_table(vectors.read_plots(plots, grid), table, id_column)
    if buffer_m:
        opened[0].require_scale()
        inner = layouts.trimmed(grid.ground.to_metres(layer.geometry.to_numpy()), buffer_m)
        layer = layer.set_geometry(gpd.array.from_shapely(grid.ground.from_metres(inner), layer.crs))
    placed = {raster.path: _placed(layer, raster, plots) for raster in [*opened, *filter(None, [bare])]}
    design = _design(layer, line, block, table or plots)

    measured, flights = {}, []
    with progress_bar("Measuring plots", len(days), progress) as update:
        for done, day in enumerate(days, 1):
            measured[day.flight.label], shift_m = _measure(day, placed, stats, bare, level)
            flights.append(_described(day, shift_m))
            update(done)
    wide = _wide(measured)
    attributes = _attributes(layer, wide)
    summary = {
        "plot_count": len(layer),
        "traits": list(wide),
        "flights": flights,
        "notes": [*notes, *_notes(days, measured, layer["plot_id"], flights)],
        "settings": {
            **sensor.settings(),
            **{"stats": stats, "buffer_m": buffer_m, "level": level, "line": line, "block": block},
            "indices": {n: f.text for day in days if day.indices for n, f in day.indices.formulas.items()},
        },
        "inputs": {
            "rasters": [identify(raster.path) for raster in opened],
            **{
                key: identify(path)
                for key, path in {"plots": plots, "table": table, "ground": ground}.items()
                if path
            },
            **sensor.inputs(),
        },
    }
    by_date = pd.concat(
        [
            pd.concat([layer[["plot_id"]].assign(date=label), part], axis=1)
            for label, part in measured.items()
        ],
        ignore_index=True,
    )
    shown = days[len(days) // 2].mosaic or opened[0]
    return PlotTraits(
        summary,
        gpd.GeoDataFrame(pd.concat([attributes, wide], axis=1), geometry=layer.geometry),
        by_date,
        *_lines(attributes, wide, design),
        grid.ground,
        field_map.on_mosaic(shown, placed[shown.path]),
    )


def _checked(stats: str | Sequence[str]) -> tuple[str, ...]:
    """The mean is always among them."""
    names = stats.lower().replace("std", "sd").replace(",", " ").split() if isinstance(stats, str) else stats
    return zonal.Tally(0, list(dict.fromkeys(["mean", *names]))).stats


def _open(
    flights: list[Flight], sensor: Sensor, own: Mapping[str, Formula], canopy: str | None
) -> list[_Day]:
    test, days = Formula.parse(canopy) if canopy else None, []
    counts = {len(Raster(flight.mosaic).bands) for flight in flights if flight.mosaic}
    for flight in flights:
        mosaic = _mosaic(flight.mosaic, sensor, counts) if flight.mosaic else None
        surface = _surface(flight.surface) if flight.surface else None
        days.append(_Day(flight, mosaic, mosaic and Indices(mosaic, own, test), surface))
    refusals = [day.indices.refused for day in days if day.indices]
    for name in own:
        if refusals and all(name in refused for refused in refusals):
            raise SkyleafError(refusals[0][name])
    return days


def _mosaic(path: str, sensor: Sensor, band_counts: set[int]) -> Spectra:
    """Where the dates come from several cameras, the names are for the one with that many bands."""
    if len(band_counts) > 1 and len(sensor.names) in band_counts - {len(Raster(path).bands)}:
        sensor = replace(sensor, bands=None)
    return Spectra(path, sensor)


def _surface(path: PathLike) -> Raster:
    raster = Raster(path)
    if len(raster.bands) != 1:
        raise SkyleafError(
            f"{raster.name}: has {len(raster.bands)} bands; a surface model has one, of elevations."
        )
    return raster


def _placed(layer: gpd.GeoDataFrame, raster: Raster, source: PathLike) -> np.ndarray:
    outlines = layer.geometry.to_numpy()
    placed = vectors.place(outlines, layer.crs, raster.grid)
    vectors.require_overlap(f"{source} on {raster.name}", outlines, layer.crs, placed, raster.grid)
    return placed


def _design(layer: pd.DataFrame, line: str | None, block: str | None, source: PathLike) -> list[pd.Series]:
    if block and not line:
        raise SkyleafError("--block needs --line too: the column that names each plot's line.")
    design = [trial.levels(layer, column, source) for column in (line, block) if column]
    if block and (count := design[1].nunique()) > genetics.MAX_BLOCKS:
        raise SkyleafError(f"{source}: '{block}' has {count:,} blocks; the limit is {genetics.MAX_BLOCKS:,}.")
    return design


def _measure(
    day: _Day, placed: Mapping[str, np.ndarray], stats: Sequence[str], bare: Raster | None, level: bool
) -> tuple[pd.DataFrame, float | None]:
    parts, shift_m = [], None
    if day.mosaic and day.indices:
        parts.append(traits.measure(day.mosaic, placed[day.mosaic.path], day.indices, stats))
        day.mosaic.close()
    if day.surface:
        part, shift_m = heights.measure(day.surface, placed[day.surface.path], bare, level)
        parts.append(part)
        day.surface.close()
    return pd.concat(parts, axis=1), shift_m if bare else None


def _described(day: _Day, shift_m: float | None) -> dict[str, object]:
    flight, canopy = day.flight, day.indices and day.indices.canopy
    return {
        "date": flight.label,
        "day": flight.day,
        "mosaic": flight.mosaic and Path(flight.mosaic.partition("?")[0]).name,
        "canopy": canopy and canopy.text,
        "surface": flight.surface and Path(flight.surface.partition("?")[0]).name,
        "ground_shift_m": shift_m,
    }


def _wide(measured: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    parts = (
        part.drop(columns=traits.COVERAGE, errors="ignore").add_suffix(
            f"_{label}" if len(measured) > 1 else ""
        )
        for label, part in measured.items()
    )
    return pd.concat(parts, axis=1)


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


def _notes(
    days: list[_Day], measured: Mapping[str, pd.DataFrame], ids: pd.Series, flights: list[dict]
) -> Iterator[str]:
    if bare := [day.flight.label for day in days if day.indices and not day.indices.canopy]:
        yield (
            f"The bands of {listed(bare)} give no indices or cover. If they are not tagged, name them, "
            "as in --bands blue,green,red,rededge,nir."
        )
    for label, part in measured.items():
        share = part["valid_share"] if "valid_share" in part else part.iloc[:, 0].notna()
        if len(cut := ids[share < _WHOLE]):
            yield f"{len(cut):,} plots of {label} are partly or wholly without data: {listed(cut, 20)}."
    if shifts := [
        f"{each['date']} {each['ground_shift_m']:+.2f} m" for each in flights if each["ground_shift_m"]
    ]:
        yield (
            f"The bare ground was moved to meet the soil round the plots ({listed(shifts, 30)}). If the models "
            "share a datum and no soil shows, give --no-level."
        )
