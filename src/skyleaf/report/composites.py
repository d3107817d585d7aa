"""Three bands as a false-colour picture: the last is red and the first blue."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio

from skyleaf.features.resampling import sample
from skyleaf.quiet import ignoring
from skyleaf.report.field_map import percentiles, stretched
from skyleaf.sources.raster import Pixels, Raster, picks
from skyleaf.sources.windows import Window

_SIDE_PX = 400

Planes = Sequence[tuple[Raster, int]]


def picture(cube: Raster, numbers: Sequence[int]) -> np.ndarray:
    """A small RGB picture of the whole cube."""
    pixels = _thumbnail(cube, numbers[::-1])
    return stretched(pixels.values, pixels.valid)


def write(planes: Planes, path: Path) -> None:
    """An 8-bit GeoTIFF of three (raster, band number), on the first one's grid, with a mask of no data."""
    base, planes = planes[0][0], planes[::-1]
    smalls = (_thumbnail(raster, [number]) for raster, number in planes)
    limits, grid = np.hstack([percentiles(small.values, small.valid) for small in smalls]), base.grid
    place = {"crs": grid.crs and grid.crs.to_wkt(), "transform": grid.transform} if base.georeferenced else {}
    form = {"dtype": "uint8", "photometric": "RGB", "tiled": True, "BIGTIFF": "IF_NEEDED"}
    with (
        ignoring("Dataset has no geotransform"),
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(path, "w", "GTiff", grid.width, grid.height, 3, **place, **form) as file,
    ):
        file.update_tags(source_bands=",".join(str(number) for _, number in planes))
        for window in base.windows(3):
            pixels = _read(planes, base, window)
            where = ((window.top, window.bottom), (window.left, window.right))
            file.write(stretched(pixels.values, pixels.valid, limits).transpose(2, 0, 1), window=where)
            file.write_mask(pixels.valid, window=where)


def _read(planes: Planes, base: Raster, window: Window) -> Pixels:
    if all(raster is base for raster, _ in planes):
        return base.read(window, [number for _, number in planes])
    rows, columns = picks(window, None)
    centres = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2) + 0.5
    values = np.reshape([sample(*plane, base.grid, centres) for plane in planes], (3, len(rows), -1))
    return Pixels(values, np.isfinite(values.sum(axis=0)))


def _thumbnail(cube: Raster, numbers: Sequence[int]) -> Pixels:
    zoom = _SIDE_PX / max(cube.grid.width, cube.grid.height)
    shape = (max(1, round(cube.grid.height * zoom)), max(1, round(cube.grid.width * zoom)))
    return cube.read(None, numbers, shape=shape)
