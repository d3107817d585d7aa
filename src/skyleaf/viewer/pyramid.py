"""Tiles as image files, with a cache of the zoomed-out ones that a raster without overviews makes slow."""

import copy
import hashlib
import threading
from pathlib import Path

import cv2
import numpy as np
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.sources.identity import identify
from skyleaf.viewer.frame import TILE_PX, Tile
from skyleaf.viewer.imagery import Mosaic

_BACKGROUND_BGR = (36, 40, 34)  # The page's, since JPEG cannot be clear.


class Pyramid:
    """Tiles from `quick_zoom` inwards are read as they are asked for; the rest are made once, in a thread."""

    def __init__(self, source: Mosaic, cache: Path) -> None:
        self.source, self._top = source, Tile(source.frame.farthest_zoom, 0, 0)
        self.quick_zoom = 0
        while self.quick_zoom > self._top.zoom and source.is_quick(self.quick_zoom - 1):
            self.quick_zoom -= 1
        self.media_type, self._suffix = ("image/jpeg", ".jpg") if source.smooth else ("image/png", ".png")
        self.fault, self._cache = "", cache
        self._read, self._stop, self._builder = 0, threading.Event(), threading.Thread(target=self._build)
        self._starting = threading.Lock()

    @property
    def progress(self) -> float:
        """The share of the zoomed-out tiles that is ready. Asking starts the work on them."""
        if self.quick_zoom == self._top.zoom:
            return 1.0
        with self._starting:
            if not (self._builder.ident or self._stop.is_set()):
                self._cache /= self._digest()
                self._builder.daemon = True
                self._builder.start()
        if self._file(self._top).exists():
            return 1.0
        area_px = shapely.area(self.source.footprints.geometries).sum()
        return min(0.99, self._read * Tile(self.quick_zoom, 0, 0).span_px ** 2 / area_px)

    def image(self, tile: Tile) -> bytes | None:
        """None where there is nothing, or nothing yet."""
        if not self.source.under(tile):
            return None
        if tile.zoom >= self.quick_zoom:
            return self._encode(self._flat(self.source.tile(tile)))
        return self._file(tile).read_bytes() if self.progress and self._file(tile).exists() else None

    def close(self) -> None:
        self._stop.set()
        if self._builder.ident:
            self._builder.join()
        self.source.close()

    def _build(self) -> None:
        source = copy.deepcopy(self.source)  # With files of its own, so that the page need not wait for it.
        try:
            self._cache.mkdir(parents=True, exist_ok=True)
            self._make(source, self._top)
        except (SkyleafError, OSError) as error:
            self.fault = f"The zoomed-out picture could not be made: {error}"
        finally:
            source.close()

    def _make(self, source: Mosaic, tile: Tile) -> np.ndarray:
        if self._stop.is_set() or not source.under(tile):
            return self._flat(np.zeros((TILE_PX, TILE_PX, 4), np.uint8))
        if tile.zoom == self.quick_zoom:
            self._read += 1
            return self._flat(source.tile(tile))
        if (file := self._file(tile)).exists():
            self._read += 4 ** (self.quick_zoom - tile.zoom)
            return cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_UNCHANGED)
        parts = [self._make(source, child) for child in tile.children()]
        joined = cv2.vconcat([cv2.hconcat(parts[:2]), cv2.hconcat(parts[2:])])
        method = cv2.INTER_AREA if source.smooth else cv2.INTER_NEAREST
        image = cv2.resize(joined, (TILE_PX, TILE_PX), interpolation=method)
        if not self._stop.is_set():
            (draft := file.with_suffix(f".{threading.get_native_id()}")).write_bytes(self._encode(image))
            draft.replace(file)
        return image

    def _flat(self, rgba: np.ndarray) -> np.ndarray:
        """In the channels that OpenCV encodes."""
        if not self.source.smooth:
            return cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA)
        image = cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGR)
        image[rgba[..., 3] == 0] = _BACKGROUND_BGR
        return image

    def _encode(self, image: np.ndarray) -> bytes:
        return cv2.imencode(self._suffix, image)[1].tobytes()

    def _file(self, tile: Tile) -> Path:
        return self._cache / ("_".join(map(str, tile)) + self._suffix)

    def _digest(self) -> str:
        frame = self.source.frame
        rasters = [identify(raster.path) for raster in self.source.rasters]
        return hashlib.sha256(repr((rasters, frame.to_metres, self.source.settings)).encode()).hexdigest()[
            :16
        ]
