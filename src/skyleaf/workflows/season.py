"""A trial's flights, opened and checked, and what they say of its plots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.features import heights, layouts, traits, zonal
from skyleaf.features.formulas import Formula
from skyleaf.features.indices import Formulas, Indices, band_labels, parse_named
from skyleaf.paths import PathLike
from skyleaf.progress import progress_bar
from skyleaf.report import composites
from skyleaf.sources import vectors
from skyleaf.sources.flights import Flight
from skyleaf.sources.identity import identify, identify_given
from skyleaf.sources.raster import Raster
from skyleaf.sources.spectra import Sensor, Spectra
from skyleaf.sources.tables import listed

_WHOLE = 0.9  # A plot with less of its area under data is listed.


@dataclass(frozen=True)
class Recipe:
    """What to measure; `plots_extract` describes each field."""

    indices: Formulas = ()
    canopy: str | None = None
    stats: str | Sequence[str] | None = None
    neighbours: bool = True
    buffer_m: float = 0.0
    ground: PathLike | None = None
    level: bool = True


class Measured(NamedTuple):
    """`own` traits and those `near` have a row a plot, `by_date` a row a plot and date."""

    own: pd.DataFrame
    near: pd.DataFrame
    by_date: pd.DataFrame
    flights: list[dict[str, Any]]
    notes: list[str]

    @property
    def traits(self) -> pd.DataFrame:
        return self.own.join(self.near)


class Day(NamedTuple):
    """A flight with its files open."""

    flight: Flight
    mosaic: Spectra | None
    indices: Indices | None
    surface: Raster | None


class Season:
    """Flights to measure by one recipe. Plots are given in the coordinates of `grid`, the first raster's."""

    def __init__(self, flights: list[Flight], sensor: Sensor, recipe: Recipe) -> None:
        self.sensor, self.recipe, self._stats = (
            sensor,
            recipe,
            _checked(recipe.stats) if recipe.stats else None,
        )
        self.days = _open(flights, sensor, parse_named(recipe.indices), recipe.canopy)
        self._bare = heights.open_model(recipe.ground) if recipe.ground else None
        if self._bare and not any(day.surface for day in self.days):
            raise SkyleafError(f"{recipe.ground}: heights need a surface model of the crop too; give --dsm.")
        self.rasters: list[Raster] = [each for day in self.days for each in (day.mosaic, day.surface) if each]
        self.grid = self.rasters[0].grid

    def checked(self, plots: gpd.GeoDataFrame, source: object) -> gpd.GeoDataFrame:
        """The plots less their buffer. They must overlap every raster."""
        outlines = plots.geometry.to_numpy()
        for raster in [*self.rasters, *filter(None, [self._bare])]:
            there = self.placed(plots, raster)
            vectors.require_overlap(f"{source} on {raster.name}", outlines, plots.crs, there, raster.grid)
        if not self.recipe.buffer_m:
            return plots
        self.rasters[0].require_scale()
        inner = layouts.trimmed(self.grid.ground.to_metres(outlines), self.recipe.buffer_m)
        return plots.set_geometry(gpd.array.from_shapely(self.grid.ground.from_metres(inner), plots.crs))

    def placed(self, plots: gpd.GeoDataFrame, raster: Raster) -> np.ndarray:
        """The outlines in another raster's coordinates."""
        outlines = plots.geometry.to_numpy()
        return outlines if raster is self.rasters[0] else vectors.place(outlines, plots.crs, raster.grid)

    def measure(self, plots: gpd.GeoDataFrame, progress: bool) -> Measured:
        parts, flights = {}, []
        with progress_bar("Measuring plots", len(self.days), progress) as update:
            for done, day in enumerate(self.days, 1):
                parts[day.flight.label], shift_m = self._measure(day, plots)
                flights.append(_described(day, shift_m))
                update(done)
        tables = (part.drop(columns=traits.COVERAGE, errors="ignore") for part in parts.values())
        own = pd.concat(
            [t.add_suffix(self._suffix(day)) for t, day in zip(tables, self.days, strict=True)], axis=1
        )
        near = own[[]]
        if self.recipe.neighbours and len(plots) > traits.NEIGHBOURS:
            near = traits.among_neighbours(own, self.grid.ground.to_metres(plots.geometry.to_numpy()))
        dated = (plots[["plot_id"]].assign(date=label).join(part) for label, part in parts.items())
        notes = list(_notes(self.days, parts, plots["plot_id"], flights))
        return Measured(own, near, pd.concat(dated, ignore_index=True), flights, notes)

    def band_columns(self) -> dict[str, tuple[Spectra, int]]:
        """The columns that hold a band's mean, each with its mosaic and the band's number."""
        return {
            label + self._suffix(day): (day.mosaic, number)
            for day in self.days
            if day.mosaic
            for number, label in band_labels(day.mosaic).items()
        }

    def preview(self, plots: gpd.GeoDataFrame) -> np.ndarray:
        shown = self.days[len(self.days) // 2].mosaic or self.rasters[0]
        return composites.on_mosaic(shown, self.placed(plots, shown))

    def settings(self) -> dict[str, Any]:
        formulas = {n: f.text for day in self.days if day.indices for n, f in day.indices.formulas.items()}
        return {**self.sensor.settings(), **vars(self.recipe), "stats": self._stats, "indices": formulas}

    def inputs(self, **others: PathLike | None) -> dict[str, Any]:
        files = identify_given(**others, ground=self.recipe.ground)
        return {
            "rasters": [identify(raster.path) for raster in self.rasters],
            **files,
            **self.sensor.inputs(),
        }

    def _suffix(self, day: Day) -> str:
        return f"_{day.flight.label}" if len(self.days) > 1 else ""

    def _measure(self, day: Day, plots: gpd.GeoDataFrame) -> tuple[pd.DataFrame, float | None]:
        parts, shift_m = [], None
        if day.mosaic and day.indices:
            parts.append(traits.measure(day.mosaic, self.placed(plots, day.mosaic), day.indices, self._stats))
            day.mosaic.close()
        if day.surface:
            part, shift_m = heights.measure(
                day.surface, self.placed(plots, day.surface), self._bare, self.recipe.level
            )
            parts.append(part)
            day.surface.close()
        return pd.concat(parts, axis=1), shift_m if self._bare else None


def _checked(stats: str | Sequence[str]) -> tuple[str, ...]:
    """The mean is always among them."""
    names = stats.lower().replace("std", "sd").replace(",", " ").split() if isinstance(stats, str) else stats
    return zonal.Tally(0, list(dict.fromkeys(["mean", *names]))).stats


def _open(flights: list[Flight], sensor: Sensor, own: Mapping[str, Formula], canopy: str | None) -> list[Day]:
    test, days = Formula.parse(canopy) if canopy else None, []
    counts = {len(Raster(flight.mosaic).bands) for flight in flights if flight.mosaic}
    for flight in flights:
        mosaic = _mosaic(flight.mosaic, sensor, counts) if flight.mosaic else None
        surface = heights.open_model(flight.surface) if flight.surface else None
        days.append(Day(flight, mosaic, Indices(mosaic, own, test) if mosaic else None, surface))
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


def _described(day: Day, shift_m: float | None) -> dict[str, object]:
    flight, canopy = day.flight, day.indices and day.indices.canopy
    return {
        "date": flight.label,
        "day": flight.day,
        "mosaic": flight.mosaic and Path(flight.mosaic.partition("?")[0]).name,
        "canopy": canopy and canopy.text,
        "surface": flight.surface and Path(flight.surface.partition("?")[0]).name,
        "ground_shift_m": shift_m,
    }


def _notes(
    days: list[Day], measured: Mapping[str, pd.DataFrame], ids: pd.Series, flights: list[dict]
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
            f"The bare ground was moved to meet the soil round the plots ({listed(shifts, 30)}). If the "
            "models share a datum and no soil shows, give --no-level."
        )
