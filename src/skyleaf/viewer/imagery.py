"""Mosaics and class maps as tiles of the page's frame."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.errors import SkyleafError
from skyleaf.sources import bands
from skyleaf.sources.grid import Grid, reproject
from skyleaf.sources.raster import Raster
from skyleaf.sources.scene import Scene
from skyleaf.sources.spectra import Sensor, Spectra
from skyleaf.sources.windows import Window
from skyleaf.viewer.frame import TILE_PX, Frame, Tile, tile_bounds

_QUICK_TILE_PX, _QUICK_RASTER_PX = 2.5e6, 20e6
_OPEN_FILES = 32


class Mosaic:
    """Rasters in colour; where they overlap, the first shows, as it does in a survey."""

    smooth = True

    def __init__(self, frame: Frame, rasters: Sequence[Raster], settings: dict[str, Any]) -> None:
        self.frame, self.rasters, self.settings = frame, rasters, settings
        self._scenes: dict[int, Scene] = {}
        outlines = [reproject(raster.grid.footprint, raster.grid.crs, frame.ground.crs) for raster in rasters]
        self.footprints = shapely.STRtree(frame.to_page(np.array(outlines)))

    def under(self, tile: Tile) -> list[int]:
        left, top = np.multiply(tile[1:], tile.span_px)
        return sorted(self.footprints.query(shapely.box(left, top, left + tile.span_px, top + tile.span_px)))

    def is_quick(self, zoom: int) -> bool:
        """Whether someone can wait for tiles at this zoom: the rasters are small, or have overviews."""
        tile_px = whole_px = 0.0
        for raster in self.rasters:
            factor, rest = self._reduction(raster, zoom)
            tile_px = max(tile_px, (TILE_PX * rest) ** 2)
            whole_px += raster.grid.width * raster.grid.height / factor**2
        return tile_px <= _QUICK_TILE_PX or whole_px <= _QUICK_RASTER_PX

    def tile(self, tile: Tile) -> np.ndarray:
        """RGBA, (512, 512, 4)."""
        image = np.zeros((TILE_PX, TILE_PX, 4), np.uint8)
        for index in reversed(self.under(tile)):
            self._paint(image, index, tile)
            if len(self.rasters) > _OPEN_FILES:
                self.rasters[index].close()
        return image

    def close(self) -> None:
        for raster in self.rasters:
            raster.close()

    def _paint(self, image: np.ndarray, index: int, tile: Tile) -> None:
        if index not in self._scenes:
            self._scenes[index] = _in_colour(self.rasters[index], self.settings)
        scene = self._scenes[index]
        factor, rest = self._reduction(scene.raster, tile.zoom)
        scene = scene.at(factor * scene.grid.gsd_m) if factor > 1 else scene
        window, to_window = self._window(tile, scene.grid)
        if not window.is_empty:
            picture = scene.read(window)
            rgba = cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2RGBA)
            rgba[..., 3] = picture.valid * np.uint8(255)
            if rest > 1.4:
                size = [max(1, round(side / rest)) for side in (window.width, window.height)]
                to_window = Affine.scale(size[0] / window.width, size[1] / window.height) @ to_window
                rgba = cv2.cvtColor(
                    cv2.resize(rgba, size, interpolation=cv2.INTER_AREA), cv2.COLOR_mRGBA2RGBA
                )
            _lay(image, rgba, to_window, cv2.INTER_LINEAR)

    def _reduction(self, raster: Raster, zoom: int) -> tuple[int, float]:
        """How much a zoom reduces a raster: the factor of the best overview, and what is left to do."""
        step = self.frame.pixel_m * 2.0**-zoom / raster.grid.gsd_m
        factor = max(factor for factor in [1, *raster.overviews] if factor <= max(1, step * 1.01))
        return factor, step / factor

    def _window(self, tile: Tile, grid: Grid) -> tuple[Window, Affine]:
        """The window of a grid that a tile shows, and the transform from the tile's pixels to its own."""
        to_pixels = ~grid.transform @ self.frame.transform(tile, grid.crs)
        window = Window(*map(math.floor, tile_bounds(to_pixels) + 0.5)).grown(1)
        window = window.clipped(grid.width, grid.height)
        return window, Affine.translation(-window.left, -window.top) @ to_pixels


class ClassMap(Mosaic):
    """Rasters of class numbers, in the colours of their table; 0 is clear."""

    smooth = False

    def __init__(self, frame: Frame, rasters: Sequence[Raster]) -> None:
        super().__init__(frame, rasters, {})
        with rasters[0].dataset() as dataset:
            table = dataset.colormap(1)
        self.colours = np.array([(*table.get(value, (0, 0, 0))[:3], 255) for value in range(256)], np.uint8)
        self.colours[0] = 0

    def value_at(self, point: shapely.Point) -> int:
        """The class number at a map position; 0 off the map."""
        for raster in self.rasters:
            grid = raster.grid
            column, row = map(
                math.floor, grid.to_pixels(reproject(point, self.frame.ground.crs, grid.crs)).coords[0]
            )
            window = Window(column, row, column + 1, row + 1).clipped(grid.width, grid.height)
            if not window.is_empty and (value := _numbers(raster, window, None).item()):
                return value
        return 0

    def _paint(self, image: np.ndarray, index: int, tile: Tile) -> None:
        window, to_window = self._window(tile, self.rasters[index].grid)
        if not window.is_empty:
            height, width = (min(side, TILE_PX + 2) for side in (window.height, window.width))
            thinned = Affine.scale(width / window.width, height / window.height) @ to_window
            numbers = _numbers(self.rasters[index], window, (height, width))
            _lay(image, self.colours[numbers], thinned, cv2.INTER_NEAREST)


def _numbers(raster: Raster, window: Window, shape: tuple[int, int] | None) -> np.ndarray:
    pixels = raster.read(window, shape=shape)
    return pixels.values[0] * pixels.valid


def _lay(image: np.ndarray, rgba: np.ndarray, to_rgba: Affine, method: int) -> None:
    centred = Affine.translation(-0.5, -0.5) @ to_rgba @ Affine.translation(0.5, 0.5)
    warped = cv2.warpAffine(
        rgba, np.reshape(centred[:6], (2, 3)), (TILE_PX, TILE_PX), flags=method | cv2.WARP_INVERSE_MAP
    )
    cv2.copyTo(warped, (warped[..., 3] > 127).view(np.uint8), image)


def _in_colour(raster: Raster, settings: dict[str, Any]) -> Scene:
    """True colour where the bands are known; else three of them, far apart, or one in grey."""
    if names := settings.get("band_names"):
        with suppress(SkyleafError):
            named = Spectra(raster.path, Sensor(names, gsd_m=settings.get("gsd_m"))).bands
            return Scene(raster, choice=bands.choose(named, bands.RGB, None, raster.name))
    for choice in (settings.get("bands"), None):
        with suppress(SkyleafError):
            return Scene(raster, choice=choice)
    numbers = [band.number for band in raster.bands]
    return Scene(raster, choice=[numbers[index] for index in (0, len(numbers) // 2, -1)])
