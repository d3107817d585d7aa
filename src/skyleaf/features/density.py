"""Trees per hectare on a coarse grid."""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.features import rasterize

from skyleaf.features.stands import M2_PER_HA
from skyleaf.sources.grid import Grid

_CELLS_M = (10, 20, 50, 100, 200, 500, 1_000)
_CELLS_ACROSS, _SAMPLES = 100, 10


@dataclass(frozen=True)
class Density:
    """`per_ha` (rows, columns) of surveyed ground in each cell of `grid`; NaN where there is none."""

    per_ha: np.ndarray
    grid: Grid


def density(centres: np.ndarray, surveyed: shapely.Geometry, site: Grid) -> Density:
    """From points and the surveyed ground, in a site's map coordinates. Cells grow with the site."""
    sides_m = np.multiply((site.width, site.height), site.pixel_m)
    cell_m = next((size for size in _CELLS_M if size * _CELLS_ACROSS >= sides_m.max()), sides_m.max() / 100)
    grid = site.resized(*(max(1, round(side / cell_m)) for side in sides_m))
    columns, rows = shapely.get_coordinates(grid.to_pixels(centres)).T
    counts = np.histogram2d(rows, columns, (grid.height, grid.width), [(0, grid.height), (0, grid.width)])[0]
    fine = grid.resized(_SAMPLES * grid.width, _SAMPLES * grid.height)
    seen = np.zeros((fine.height, fine.width), np.uint8)
    if not surveyed.is_empty:
        rasterize([fine.to_pixels(surveyed)], out=seen)
    share = seen.reshape(grid.height, _SAMPLES, grid.width, _SAMPLES).mean(axis=(1, 3))
    share = np.where((share > 0) | (counts > 0), share.clip(1 / _SAMPLES**2), np.nan)
    return Density((counts / (share * grid.gsd_m**2) * M2_PER_HA).astype(np.float32), grid)
