"""One raster's values under another's pixels."""

import numpy as np
import shapely

from skyleaf.sources.grid import Grid, apply, reproject
from skyleaf.sources.raster import Raster
from skyleaf.sources.windows import Window


def sample(raster: Raster, number: int, grid: Grid, points: np.ndarray) -> np.ndarray:
    """A band, bilinearly, under nearby (n, 2) pixel positions of `grid`; NaN where it has no data."""
    from scipy.ndimage import map_coordinates

    size, on_map = (raster.grid.width, raster.grid.height), apply(grid.transform, points)
    if grid.crs != raster.grid.crs:
        line = shapely.linestrings(np.vstack([on_map, on_map[:1]]))
        on_map = shapely.get_coordinates(reproject(line, grid.crs, raster.grid.crs))[:-1]
    at = apply(~raster.grid.transform, on_map)
    window = Window(*at.min(axis=0).astype(int), *at.max(axis=0).astype(int)).grown(2).clipped(*size)
    if window.is_empty:
        return np.full(len(points), np.nan)
    pixels = raster.read(window, [number])
    plane = np.where(pixels.valid, pixels.values[0], np.nan)
    values = map_coordinates(plane, (at - window[:2] - 0.5).T[::-1], float, order=1, mode="nearest")
    return np.where(((at >= 0) & (at <= size)).all(axis=1), values, np.nan)
