"""The one raster reader: a file's grid, bands and valid pixels, read in windows."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.quiet import ignoring
from skyleaf.sources import cubes
from skyleaf.sources.bands import Band, colour_name
from skyleaf.sources.georeference import PHOTO_TRANSFORM, read_grid
from skyleaf.sources.grid import Grid
from skyleaf.sources.raw import FEW_BANDS
from skyleaf.sources.windows import Window, cover

MAX_SIDE_PX = 1_000_000
MAX_BANDS = cubes.MAX_BANDS
_CACHE_BYTES = (48 << 20, 400 << 20)
_WINDOW_PX, _WINDOW_BYTES = 1 << 19, 16 << 20
_LARGEST_BLOCK = 8  # In windows; a larger block is read in parts.
_SPECK = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Pixels:
    """The `values` of a window as stored, (bands, height, width), and which are `valid`, (height, width)."""

    values: np.ndarray
    valid: np.ndarray


class Raster:
    """A raster file or address. It may be shared between threads, and pickled for other processes."""

    def __init__(self, path: PathLike, gsd_m: float | None = None) -> None:
        self.path = str(path) if "://" in str(path) else str(Path(path).resolve())
        self.name = str(path).partition("?")[0]
        self._datasets: dict[int, DatasetReader] = {}
        self._lock = threading.RLock()
        self._cache_bytes = _CACHE_BYTES[0]
        if "://" not in self.path and not Path(path).exists():
            raise SkyleafError(f"{self.name}: no such file; check the path.")
        with self._reading():
            cube = cubes.describe(self.path)
        self._source = cube.vrt() if cube else self.path
        self._layout = cube.layout if cube else None
        with self.dataset() as dataset:
            _check_size(dataset, self.name)
            self.grid = read_grid(dataset, gsd_m, self.name)
            self.dtype = np.dtype(dataset.dtypes[0])
            self.nodata: float | None = dataset.nodata
            self.overviews: list[int] = dataset.overviews(1)
            self._block: tuple[int, int] = dataset.block_shapes[0]
            self._has_mask_band = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
            described = _describe(dataset)
        self.georeferenced = self.grid.transform != PHOTO_TRANSFORM
        self.has_scale = self.georeferenced or gsd_m is not None
        self._alpha: int | None = None
        self._alpha = next((b.number for b in described if b.name == "alpha" and self._is_mask(b)), None)
        self.bands = tuple(band for band in described if band.number != self._alpha)
        self.close()

    def require_scale(self) -> None:
        """Refuse a plain photo whose pixel size was not given."""
        if not self.has_scale:
            raise SkyleafError(
                f"{self.name}: has no georeference, so no pixel size; give that in metres with --gsd."
            )

    @contextmanager
    def dataset(self, level: int = -1) -> Iterator[DatasetReader]:
        """The open rasterio dataset, or an overview of it, for this thread alone while the block runs."""
        options: dict[str, object] = {
            "GDAL_CACHEMAX": self._cache_bytes,
            "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
        }
        options["GDAL_PNG_WHOLE_IMAGE_OPTIM"] = False  # That path reads a truncated file without an error.
        if (
            self._source != self.path
        ):  # From GDAL 3.12 a VRT may not name raw files unasked; this one is ours.
            options["GDAL_VRT_RAWRASTERBAND_ALLOWED_SOURCE"] = "ALL"
        with self._reading(), self._lock, rasterio.Env(**options):
            if level not in self._datasets:
                overview = {"overview_level": level} if level >= 0 else {}
                with ignoring("Dataset has no geotransform"):
                    self._datasets[level] = rasterio.open(self._source, **overview)
            yield self._datasets[level]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except RasterioError as error:
            raise SkyleafError(
                f"{self.name}: is not a raster, or is truncated or damaged ({error.__cause__ or error}); "
                "copy or export it again."
            ) from error

    def level_grid(self, level: int) -> Grid:
        """The grid of an overview, counted from 0; -1 is the full resolution."""
        with self.dataset(level) as dataset:
            return self.grid.resized(dataset.width, dataset.height)

    def read(
        self,
        window: Window | None = None,
        numbers: Sequence[int] | None = None,
        *,
        level: int = -1,
        shape: tuple[int, int] | None = None,
    ) -> Pixels:
        """Read a window that lies on the raster (or on its overview `level`): by default, all of it.

        `numbers` are bands counted from 1; `shape` (height, width) thins the pixels without averaging.
        """
        numbers = list(numbers or (band.number for band in self.bands))
        if self._layout and not self._alpha:
            indices = picks(window or Window(0, 0, self.grid.width, self.grid.height), shape)
            values = self._layout.read(np.array(numbers) - 1, *indices)
            values = np.ascontiguousarray(values) if len(numbers) <= FEW_BANDS else values
            return Pixels(values, self._without_nodata(values, np.ones(values.shape[1:], bool)))
        with self.dataset(level) as dataset:
            window = window or Window(0, 0, dataset.width, dataset.height)
            where = {"window": ((window.top, window.bottom), (window.left, window.right)), "out_shape": shape}
            values = dataset.read(numbers, **where)
            if self._alpha:
                valid = dataset.read(self._alpha, **where) > 0
            elif self._has_mask_band:
                valid = dataset.read_masks(1, **where) > 0
            else:
                valid = np.ones(values.shape[1:], bool)
        return Pixels(values, self._without_nodata(values, valid))

    def windows(self, band_count: int) -> list[Window]:
        """Windows of a few megabytes that cover the raster once, in whole blocks of its file."""
        pixels = min(_WINDOW_PX, _WINDOW_BYTES // (band_count * self.dtype.itemsize))
        rows, columns = self._block
        if self._layout:
            by_rows = self._layout.strides[1] >= self._layout.strides[2]
            rows, columns = (1, self.grid.width) if by_rows else (self.grid.height, 1)
        across = min(self.grid.width, max(1, pixels // (rows * columns)) * columns)
        down = max(1, pixels // (across * rows)) * rows
        if down * across > _LARGEST_BLOCK * pixels:
            down = max(1, pixels // across)
        return list(cover(self.grid.width, self.grid.height, across, down))

    def reserve_rows(self, rows: int) -> None:
        """Let GDAL cache this many whole rows of a striped file, so that tiles decode each strip once."""
        if self._block[1] == self.grid.width:
            needed = rows * self.grid.width * (len(self.bands) + 1) * self.dtype.itemsize
            self._cache_bytes = int(np.clip(needed, *_CACHE_BYTES))

    @cached_property
    def thumbnail_shape(self) -> tuple[int, int]:
        """Height and width of a thinned copy that is enough for statistics."""
        step = max(1, max(self.grid.width, self.grid.height) / 1024)
        return max(1, round(self.grid.height / step)), max(1, round(self.grid.width / step))

    def close(self) -> None:
        """Close the file; the next read opens it again."""
        with self._lock:
            while self._datasets:
                self._datasets.popitem()[1].close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_datasets": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())

    def _is_mask(self, band: Band) -> bool:
        """GDAL tags any fourth byte band as alpha; an infrared one shows itself by its many shades."""
        if band.description:
            return True
        with self.dataset() as dataset:
            rows = min(dataset.height, 32)
            values = dataset.read(band.number, out_shape=(rows, min(dataset.width, 512)))
        return bool(np.mean((values > 0) & (values < values.max())) < 0.25)

    def _without_nodata(self, values: np.ndarray, valid: np.ndarray) -> np.ndarray:
        if values.dtype.kind == "f":
            valid &= np.isfinite(values).all(axis=0)
        if self.nodata is None or np.isnan(self.nodata):
            return valid
        flagged = values == self.nodata
        if self.nodata not in (0, 255, 65_535):
            return valid & ~flagged.any(axis=0)
        # Real pixels reach these values too, in deep shade or on bright ground: in one band, or in specks.
        blank = flagged.all(axis=0)
        if len(values) >= 3:
            blank = cv2.morphologyEx(blank.view(np.uint8), cv2.MORPH_OPEN, _SPECK).view(bool)
        return valid & ~blank


def _check_size(dataset: DatasetReader, source: str) -> None:
    if max(dataset.shape) > MAX_SIDE_PX or not 0 < dataset.count <= MAX_BANDS:
        raise SkyleafError(
            f"{source}: has {dataset.width:,} x {dataset.height:,} pixels and {dataset.count} bands; the "
            f"limits are {MAX_SIDE_PX:,} pixels a side and 1 to {MAX_BANDS:,} bands. Export a part of it."
        )


def picks(window: Window, shape: tuple[int, int] | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns that GDAL takes to thin a window to `shape`."""
    height, width = shape or (window.height, window.width)
    rows = window.top + (2 * np.arange(height) + 1) * window.height // (2 * height)
    return rows, window.left + (2 * np.arange(width) + 1) * window.width // (2 * width)


def _describe(dataset: DatasetReader) -> list[Band]:
    descriptions = [text or "" for text in dataset.descriptions]
    names = [colour_name(text) for text in descriptions]
    # GDAL calls the first three byte bands red, green and blue unasked, so descriptions come first.
    described = any(names)
    bands = []
    for number, text, name, tag in zip(
        dataset.indexes, descriptions, names, dataset.colorinterp, strict=True
    ):
        if not name and (tag == ColorInterp.alpha or not described):
            name = colour_name(tag.name)
        bands.append(Band(number, name, text, *cubes.band_tags(dataset, number, text)))
    return bands
