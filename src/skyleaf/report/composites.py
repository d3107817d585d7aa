"""Three bands as a picture. In false colour, the last is red and the first blue."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine

from skyleaf.features.resampling import sample
from skyleaf.quiet import ignoring
from skyleaf.report import pictures
from skyleaf.sources.bands import RGB, find
from skyleaf.sources.grid import moved
from skyleaf.sources.raster import Pixels, Raster, picks
from skyleaf.sources.windows import Window

_SIDE_PX, _MOSAIC_PX = 400, 1_000

Planes = Sequence[tuple[Raster, int]]


def picture(cube: Raster, numbers: Sequence[int]) -> np.ndarray:
    """A small RGB picture of the whole cube."""
    pixels = _thumbnail(cube, numbers[::-1])
    return _stretched(pixels.values, pixels.valid)


def write(planes: Planes, path: Path) -> None:
    """An 8-bit GeoTIFF of three (raster, band number), on the first one's grid, with a mask of no data."""
    base, planes = planes[0][0], planes[::-1]
    smalls = (_thumbnail(raster, [number]) for raster, number in planes)
    limits, grid = np.hstack([_percentiles(small.values, small.valid) for small in smalls]), base.grid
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
            file.write(_stretched(pixels.values, pixels.valid, limits).transpose(2, 0, 1), window=where)
            file.write_mask(pixels.valid, window=where)


def on_mosaic(mosaic: Raster, plots: np.ndarray) -> np.ndarray:
    """The part of a mosaic that holds the plots, with their outlines, turned to lie flat on the page."""
    shapes = mosaic.grid.to_pixels(plots)
    window = Window(*shapely.total_bounds(shapes).astype(int).tolist())
    window = window.grown(max(window.width, window.height) // 40 + 1).clipped(
        mosaic.grid.width, mosaic.grid.height
    )
    zoom = _MOSAIC_PX / max(window.width, window.height)
    size = (max(1, round(window.width * zoom)), max(1, round(window.height * zoom)))
    good = [band for band in mosaic.bands if not band.bad]
    numbers = [(find(good, name) or good[0]).number for name in RGB]
    pixels = mosaic.read(window, numbers, shape=size[::-1])
    image = _stretched(pixels.values, pixels.valid)
    pictures.draw(
        image,
        moved(shapes, Affine.scale(zoom) @ Affine.translation(-window.left, -window.top)),
        pictures.YELLOW,
    )
    return np.ascontiguousarray(np.rot90(image)) if size[1] > 1.5 * size[0] else image


def _stretched(values: np.ndarray, valid: np.ndarray, limits: np.ndarray | None = None) -> np.ndarray:
    """(3, height, width) values as an RGB picture, each band from its 2nd to its 98th percentile."""
    limits = _percentiles(values, valid) if limits is None else limits
    low, high = limits.astype(np.float32)[:, :, None, None]
    shades = (np.where(valid, values, low) - low) / np.where(high > low, high - low, 1)
    return np.ascontiguousarray((shades.clip(0, 1) * 255).round().astype(np.uint8).transpose(1, 2, 0))


def _percentiles(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The limits of `_stretched`, (2, bands)."""
    return np.percentile(values[:, valid], [2, 98], axis=1) if valid.any() else np.zeros((2, len(values)))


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
