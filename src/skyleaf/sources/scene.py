"""A raster as a network sees it: chosen bands as bytes, in square pixels of a chosen ground size."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from affine import Affine

from skyleaf.errors import SkyleafError
from skyleaf.sources import bands, collar, resample
from skyleaf.sources.grid import Grid
from skyleaf.sources.raster import Pixels, Raster
from skyleaf.sources.windows import Window, cover

MAX_UPSAMPLING = 3
_SAME_SIZE = 0.01  # Pixels this close to the wanted size are used as they are.
_FULL_SCALES = (1, 255, 4_095, 65_535)
_DIM = 0.35
_READ_SIDE_PX = 4_096


@dataclass(frozen=True)
class Picture:
    """A uint8 `image`, (height, width, bands), that is black wherever it is not `valid`."""

    image: np.ndarray
    valid: np.ndarray

    @property
    def rgb(self) -> np.ndarray:
        """Three bands to show: the first, middle and last, where there are more or fewer."""
        count = self.image.shape[2]
        return self.image if count == 3 else np.ascontiguousarray(self.image[..., [0, count // 2, -1]])


class Scene:
    """A raster's `wanted` bands at `gsd_m` (its own pixel size if None), never mirrored.

    `full_scale` is the stored value that becomes 255; it is read off the whole raster if not given.
    """

    def __init__(
        self,
        raster: Raster,
        gsd_m: float | None = None,
        wanted: Sequence[str] = bands.RGB,
        choice: bands.BandChoice = None,
        full_scale: float | None = None,
    ) -> None:
        if gsd_m is not None:
            _check_pixel_size(raster, gsd_m)
        self.raster = raster
        self.numbers = bands.choose(raster.bands, wanted, choice, raster.name)
        self.full_scale = full_scale or _full_scale(raster, self.numbers)
        self._collars = self._find_collars()
        self._set_grid(gsd_m)

    def at(self, gsd_m: float) -> "Scene":
        """The same scene at any other pixel size."""
        scene = copy.copy(self)
        scene._set_grid(gsd_m)
        return scene

    def overview(self, side_px: int) -> "Scene":
        """The same scene, reduced to fit a square if it is larger."""
        return self.at(self.grid.gsd_m * max(1, max(self.grid.width, self.grid.height) / side_px))

    def read(self, window: Window | None = None) -> Picture:
        """A window of `grid`, all of it by default. What overhangs the raster is not valid."""
        window = window or Window(0, 0, self.grid.width, self.grid.height)
        image = np.zeros((window.height, window.width, len(self.numbers)), np.uint8)
        valid = np.zeros(image.shape[:2], bool)
        inside = window.clipped(self.grid.width, self.grid.height)
        side = max(1, int(_READ_SIDE_PX / max(self._steps)))
        self.raster.reserve_rows(math.ceil(min(side, window.height) * self._steps[1]) + 64)
        for part in cover(inside.width, inside.height, side, side):
            part = part.shifted(inside.left, inside.top)
            planes, valid[part.within(window)] = self._resample(part)
            for index, plane in enumerate(planes):
                image[(*part.within(window), index)] = plane
        if not valid.all():
            image *= valid[..., None]
        return Picture(image, valid)

    def _set_grid(self, gsd_m: float | None) -> None:
        stored = self.raster.grid
        steps = [gsd_m / _rounded(size) if gsd_m else 1.0 for size in stored.pixel_m]
        width, height = (
            length if abs(step - 1) <= _SAME_SIZE else max(1, round(length / step))
            for length, step in zip((stored.width, stored.height), steps, strict=True)
        )
        self._level = sum(factor <= min(steps) * (1 + _SAME_SIZE) for factor in self.raster.overviews) - 1
        self._source = self.raster.level_grid(self._level) if self._level >= 0 else stored
        self._steps = (self._source.width / width, self._source.height / height)
        self._south_up = stored.transform.determinant > 0
        self.grid: Grid = stored.resized(width, height)
        if self._south_up:
            flip = Affine.translation(0, height) @ Affine.scale(1, -1)
            self.grid = replace(self.grid, transform=self.grid.transform @ flip)

    def _resample(self, window: Window) -> tuple[Iterable[np.ndarray], np.ndarray]:
        if self._steps == (1, 1):
            return self._read_source(window)
        box = np.multiply(window, self._steps * 2)
        source = Window(*map(int, box)).grown(resample.reach_px(max(self._steps)) + 1)
        source = source.clipped(self._source.width, self._source.height)
        place = box[:2] - source[:2], np.array(self._steps), (window.width, window.height)
        planes, valid = self._read_source(source)
        return [resample.resampled(plane, *place) for plane in planes], resample.nearest(valid, *place)

    def _read_source(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Stored pixels, north up."""
        width, height = self._source.width, self._source.height
        if self._south_up:
            window = window._replace(top=height - window.bottom, bottom=height - window.top)
        pixels = self.raster.read(window, self.numbers, level=self._level)
        planes, valid = self._bytes(pixels), pixels.valid
        for found in self._collars:
            valid &= ~found.mask(planes, window, width, height)
        planes = planes if valid.all() else planes * valid
        return (planes[:, ::-1], valid[::-1]) if self._south_up else (planes, valid)

    def _bytes(self, pixels: Pixels) -> np.ndarray:
        if pixels.values.dtype == np.uint8 and self.full_scale == 255:
            return pixels.values
        values = np.where(pixels.valid, pixels.values, 0).astype(np.float32)
        values *= 255 / self.full_scale
        return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)

    def _find_collars(self) -> list[collar.Collar]:
        """Look at thinned rows first: most mosaics have no collar, and a thumbnail decodes the whole file."""
        height, width = self.raster.thumbnail_shape
        last = self.raster.grid.height - 1
        rows = [
            self.raster.read(Window(0, row, self.raster.grid.width, row + 1), self.numbers, shape=(1, width))
            for row in (0, last // 2, last)
        ]
        top, middle, bottom = (np.where(row.valid, self._bytes(row), 128) for row in rows)
        sides = middle[..., [0, -1]].repeat(height, axis=2)
        if not collar.touches_border(np.concatenate([top, bottom, sides], axis=2)):
            return []
        thumbnail = self.raster.read(numbers=self.numbers, shape=(height, width))
        return collar.Collar.find(self._bytes(thumbnail), thumbnail.valid)


def _rounded(size_m: float) -> float:
    """A pixel size without its projection's slight error, so that the same pixels are resampled alike."""
    nominal = float(f"{size_m:.2g}")
    return nominal if math.isclose(size_m, nominal, rel_tol=0.004) else size_m


def _check_pixel_size(raster: Raster, gsd_m: float) -> None:
    raster.require_scale()
    if raster.grid.gsd_m > MAX_UPSAMPLING * gsd_m * (1 + _SAME_SIZE):
        raise SkyleafError(
            f"{raster.name}: its pixels are {raster.grid.gsd_m:.3g} m, over {MAX_UPSAMPLING} times the "
            f"model's {gsd_m:.3g} m; use finer imagery, or train a model on this imagery."
        )


def _full_scale(raster: Raster, numbers: Sequence[int]) -> float:
    """The smallest usual scale that holds the raster; reflectances, which fill little, are stretched."""
    if raster.dtype == np.uint8:
        return 255
    pixels = raster.read(numbers=numbers, shape=raster.thumbnail_shape)
    values = pixels.values[:, pixels.valid]
    if raster.dtype.kind != "f":
        values = values[values < np.iinfo(raster.dtype).max]  # An unflagged white collar says nothing.
    bright = float(np.percentile(values, 99.9)) if values.size else 0
    if bright <= 0:
        return 255
    usual = next((scale for scale in _FULL_SCALES if bright <= scale * 1.1), math.inf)
    return usual if bright >= _DIM * usual else bright * 1.1
