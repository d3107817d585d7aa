"""Crop height in each plot, from a surface model.

Surface models of different days often differ by a metre in their datum, so heights are counted from the
soil that the same model shows round the plots.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyproj
import shapely
from scipy.spatial import KDTree

from skyleaf.errors import SkyleafError
from skyleaf.features import zonal
from skyleaf.features.resampling import sample
from skyleaf.paths import PathLike
from skyleaf.sources.raster import Raster

SURROUND_M = 2.0
AGREEMENT_M = 0.05  # Soil this close to the bare ground is noise, not a shifted datum.
_SOIL = "p2"
_NEIGHBOURS = 9
_COLUMNS = {"mean": "height_mean_m", "median": "height_p50_m", "p90": "height_p90_m", "sd": "height_sd_m"}

Level = Callable[[np.ndarray], np.ndarray]  # Elevations under (n, 2) pixel positions of the surface.


class Heights(NamedTuple):
    """A row a plot, and by how much the bare ground was raised to meet this surface's soil."""

    table: pd.DataFrame
    shift_m: float


def open_model(path: PathLike) -> Raster:
    """A surface, terrain or canopy height model."""
    raster = Raster(path)
    if (count := len(raster.bands)) != 1:
        raise SkyleafError(f"{raster.name}: has {count} bands; a surface or height model has one.")
    return raster


def measure(surface: Raster, plots: np.ndarray, ground: Raster | None = None, level: bool = True) -> Heights:
    """Heights above `ground`, moved and tilted onto the visible soil if `level`; else above that soil."""
    grid = surface.grid
    centres = shapely.get_coordinates(shapely.centroid(grid.to_pixels(plots)))
    surrounds = grid.ground.from_metres(shapely.buffer(grid.ground.to_metres(plots), SURROUND_M, quad_segs=2))
    base = sampler(ground, surface) if ground else _zero
    tilt: Level = _zero
    local = np.zeros(len(plots))
    if level or not ground:
        tilt = _plane(centres, _above(surface, surrounds, base, [_SOIL])[_SOIL])
    if not ground:
        local = _among_neighbours(centres, _above(surface, surrounds, tilt, [_SOIL])[_SOIL])
    elif np.abs(tilt(centres)).max() * unit_m(surface) < AGREEMENT_M:
        tilt = _zero
    found = _above(surface, plots, lambda points: base(points) + tilt(points), list(_COLUMNS))
    table = pd.DataFrame({name: found[stat] - local * (stat != "sd") for stat, name in _COLUMNS.items()})
    shift = float(np.median(tilt(centres))) if ground else 0.0
    return Heights(table * unit_m(surface), shift * unit_m(surface))


def unit_m(surface: Raster) -> float:
    """The unit of elevation: that of the band or the vertical CRS, else that of the map."""
    with surface.dataset() as dataset:
        stated, scale = (dataset.units[0] or "").lower(), dataset.scales[0]
        axes = pyproj.CRS(dataset.crs.to_wkt()).axis_info if dataset.crs else []
    if stated:
        return scale * (0.3048 if "f" in stated else {"cm": 0.01, "mm": 0.001}.get(stated, 1.0))
    return scale * (axes[-1].unit_conversion_factor if axes and "foot" in axes[-1].unit_name else 1.0)


def _above(surface: Raster, zones: np.ndarray, level: Level, stats: list[str]) -> dict[str, np.ndarray]:
    tally = zonal.Tally(len(zones), stats)
    for batch in zonal.batches(surface, zones, [1]):
        if len(batch.offsets):
            tally.add(batch, (batch.values[0] - level(batch.centres)).astype(np.float32))
    return tally.result()


def _zero(points: np.ndarray) -> np.ndarray:
    return np.zeros(len(points))


def _plane(points: np.ndarray, levels: np.ndarray) -> Level:
    """The plane of least absolute error through the known levels; zero if there are none."""
    points, levels = points[np.isfinite(levels)], levels[np.isfinite(levels)]
    if not len(levels):
        return _zero
    middle, weights = points.mean(axis=0), np.ones(len(levels))
    design = np.column_stack([(points - middle) / max(1, np.ptp(points, axis=0).max()), weights])
    for _ in range(20):
        # A single row of plots says nothing of the slope across it.
        solution = np.linalg.lstsq(design * weights[:, None], levels * weights, rcond=0.002)[0]
        weights = np.maximum(np.abs(levels - design @ solution), 0.01) ** -0.5
    slope = solution[:2] / max(1, np.ptp(points, axis=0).max())
    return lambda at: (at - middle) @ slope + solution[2]


def _among_neighbours(points: np.ndarray, levels: np.ndarray) -> np.ndarray:
    known = np.isfinite(levels)
    if not known.any():
        return levels
    nearest = KDTree(points[known]).query(points, np.arange(1, min(_NEIGHBOURS, known.sum()) + 1))[1]
    return np.median(levels[known][nearest], axis=1)


def sampler(ground: Raster, surface: Raster) -> Level:
    """Bilinear elevations of the ground in the surface's unit; NaN off it."""
    unit = unit_m(ground) / unit_m(surface)
    return lambda points: unit * sample(ground, 1, surface.grid, points)
