"""From what a file says of its position to a grid in ground metres."""

import math

import pyproj
from affine import Affine
from rasterio.io import DatasetReader

from skyleaf.errors import SkyleafError
from skyleaf.sources.grid import Grid, Ground

# QGIS shows a plain photo at x = column, y = -row, so results in these coordinates overlay it.
PHOTO_TRANSFORM = Affine.scale(1, -1)
_GSD_AGREEMENT = 0.05


def read_grid(dataset: DatasetReader, gsd_m: float | None, source: str) -> Grid:
    """The grid of a dataset. A plain photo has no CRS, and pixels of `gsd_m` (1 m if that is not given)."""
    if gsd_m is not None and not 0 < gsd_m < math.inf:
        raise SkyleafError(f"--gsd {gsd_m}: give the pixel size in metres, such as 0.05.")
    width, height, transform = dataset.width, dataset.height, dataset.transform
    if transform.is_identity:
        return Grid(width, height, PHOTO_TRANSFORM, Ground(None, gsd_m or 1.0))
    if transform.is_degenerate or not all(map(math.isfinite, transform[:6])):
        raise SkyleafError(f"{source}: its georeference gives pixels no size; export the mosaic again.")
    x, y = transform @ (width / 2, height / 2)
    step = math.sqrt(abs(transform.determinant))
    crs = _horizontal(pyproj.CRS(dataset.crs.to_wkt())) if dataset.crs else None
    if crs is None and step < 1e-4 and abs(x) <= 180 and abs(y) <= 90:
        crs = pyproj.CRS(4326)  # A world file names no CRS, but steps this small can only be degrees.
    if crs is None:
        return Grid(width, height, transform, Ground(None, gsd_m / step if gsd_m else 1.0))
    try:
        grid = Grid(width, height, transform, Ground.at(crs, x, y))
    except (ValueError, pyproj.exceptions.ProjError) as error:
        raise SkyleafError(f"{source}: {error}; assign the right CRS in QGIS.") from error
    if gsd_m and not math.isclose(gsd_m, grid.gsd_m, rel_tol=_GSD_AGREEMENT):
        raise SkyleafError(
            f"{source}: its georeference gives {grid.gsd_m:.3g} m pixels, not {gsd_m:g} m; leave out --gsd."
        )
    return grid


def _horizontal(crs: pyproj.CRS) -> pyproj.CRS:
    return crs.sub_crs_list[0] if crs.is_compound else crs
