"""The class map of one tile, on the raster's own pixels whatever the model's pixel size."""

import io
import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.features.runs import scan
from skyleaf.inference.model import Card, Model
from skyleaf.inference.runtime import Network
from skyleaf.inference.tiling import STEP_PX, Tile, cores, window_for
from skyleaf.sources.grid import apply
from skyleaf.sources.scene import Picture, Scene
from skyleaf.sources.windows import Window

THUMBNAIL_PX = 1_200
_MOST_CORE_PX, _MOST_CORE_BYTES = 2_560, 64 << 20


def class_tiles(scenes: list[Scene], card: Card, area: shapely.Geometry | None = None) -> list[Tile]:
    """Tiles whose cores are in their raster's pixels; with an `area` on the map, only those that it meets."""
    most_px = min(_MOST_CORE_PX, math.isqrt(_MOST_CORE_BYTES // (1 + len(card.classes))))
    tiles = []
    for index, scene in enumerate(scenes):
        grid = scene.raster.grid
        side = (card.tile_px - 2 * card.margin_px) * card.gsd_m / max(grid.pixel_m)
        for core in cores(grid.width, grid.height, int(np.clip(round(side), STEP_PX, most_px))):
            if area is None or area.intersects(grid.to_map(shapely.box(*core))):
                tiles.append(Tile(index, core))
    return tiles


@dataclass(frozen=True)
class Mapped:
    """A core's `probabilities` (background and classes, height, width) in 0 to 255, and its `valid` pixels.

    `to_picture` takes the core's pixels to those of the `picture` that the network saw.
    """

    probabilities: np.ndarray
    valid: np.ndarray
    picture: Picture
    to_picture: Affine

    @classmethod
    def of(cls, scene: Scene, core: Window, card: Card, network: Network) -> "Mapped | None":
        """None where the core holds no data."""
        to_scene = ~scene.grid.transform @ scene.raster.grid.transform @ Affine.translation(*core[:2])
        needed = _span(to_scene, Window(0, 0, core.width, core.height))
        needed = needed._replace(left=needed.left // STEP_PX * STEP_PX, top=needed.top // STEP_PX * STEP_PX)
        window = window_for(needed, card.margin_px, scene.grid.width, scene.grid.height)
        picture, to_picture = scene.read(window), Affine.translation(-window.left, -window.top) @ to_scene
        valid = _resampled(picture.valid.view(np.uint8), to_picture, core, cv2.INTER_NEAREST).view(bool)
        if not valid.any():
            return None
        planes = [cv2.convertScaleAbs(plane, alpha=255) for plane in network(picture.image)[0]]
        resampled = [_resampled(plane, to_picture, core, cv2.INTER_LINEAR) for plane in planes]
        return cls(np.stack(resampled), valid, picture, to_picture)

    @property
    def likelihood(self) -> np.ndarray:
        """The probability of not being background, in 0 to 255."""
        return ~self.probabilities[0]

    def likeliest(self) -> np.ndarray:
        """Each pixel's likeliest class but for the background, counted from 1."""
        best, classes = self.probabilities[1], np.ones(self.valid.shape, np.uint8)
        for index, plane in enumerate(self.probabilities[2:], 2):
            np.putmask(classes, plane > best, index)
            best = np.maximum(best, plane)
        return classes

    def classes(self, threshold: float) -> np.ndarray:
        return self.likeliest() * (self.valid & (self.likelihood >= math.ceil(255 * threshold)))

    def image(self, part: Window, size: tuple[int, int]) -> np.ndarray:
        """The imagery of a part of the core, at (width, height)."""
        span = _span(self.to_picture, part).clipped(*self.picture.valid.shape[::-1])
        shown = self.picture.rgb[span.top : span.bottom, span.left : span.right]
        return cv2.resize(shown[:: 1 if self.to_picture.e > 0 else -1], size, interpolation=cv2.INTER_AREA)


class TileClasses(NamedTuple):
    """A core's classes, valid pixels and thumbnail, and sums over the `plots` (indices) that it meets.

    `pixels` and `probabilities` are (plots, background and classes).
    """

    classes: np.ndarray
    valid: np.ndarray
    thumbnail: np.ndarray
    plots: np.ndarray
    pixels: np.ndarray
    probabilities: np.ndarray


def packed(arrays: tuple[np.ndarray, ...]) -> bytes:
    stream = io.BytesIO()
    np.savez_compressed(stream, *arrays)
    return stream.getvalue()


def unpacked(stored: bytes) -> list[np.ndarray]:
    return list(np.load(io.BytesIO(stored)).values())


@dataclass(frozen=True)
class ClassTask:
    """Maps any tile of `scenes`; `plots` holds, for each scene, polygons in its raster's pixels."""

    model: Model
    scenes: list[Scene]
    threshold: float
    plots: list[np.ndarray]

    @property
    def settings(self) -> object:
        return self.threshold, [shapely.to_wkb(polygons).tolist() for polygons in self.plots]

    def __call__(self, tile: Tile, network: Network) -> bytes:
        scene, core = self.scenes[tile.scene], tile.core
        if (mapped := Mapped.of(scene, core, self.model.card, network)) is None:
            return b""
        classes, small = mapped.classes(self.threshold), thumbnail_window(scene, core)
        whole = Window(0, 0, core.width, core.height)
        thumbnail = mapped.image(whole, (max(1, small.width), max(1, small.height)))
        sums = _plot_sums(self.plots[tile.scene], core, mapped, classes)
        return packed(TileClasses(classes, mapped.valid, thumbnail, *sums))


def thumbnail_window(scene: Scene, core: Window) -> Window:
    """Where a core lies on a picture of the whole raster."""
    scale = min(1, THUMBNAIL_PX / max(scene.raster.grid.width, scene.raster.grid.height))
    return Window(*(math.ceil(edge * scale) for edge in core))


def zone_pixels(polygons: np.ndarray, core: Window, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The polygon, and the place in the flattened core, of each pixel `among` a mask that one holds."""
    if not len(polygons):
        return np.empty(0, int), np.empty(0, int)
    runs = scan(polygons, core)
    zones, places = np.repeat(runs.zone, runs.right - runs.left), runs.offsets(core)
    kept = among.ravel()[places]
    return zones[kept], places[kept]


def _plot_sums(
    polygons: np.ndarray, core: Window, mapped: Mapped, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    near, count = np.flatnonzero(shapely.intersects(polygons, shapely.box(*core))), len(mapped.probabilities)
    zones, places = zone_pixels(polygons[near], core, mapped.valid)
    pixels = np.bincount(zones * count + classes.ravel()[places], minlength=len(near) * count)
    sums = [np.bincount(zones, plane.ravel()[places], len(near)) for plane in mapped.probabilities]
    return near, pixels.reshape(-1, count), np.transpose(sums) / 255


def _span(transform: Affine, window: Window) -> Window:
    corners = apply(transform, np.reshape(window, (2, 2))).round(3)
    return Window(*map(math.floor, corners.min(axis=0)), *map(math.ceil, corners.max(axis=0)))


def _resampled(plane: np.ndarray, to_plane: Affine, core: Window, method: int) -> np.ndarray:
    matrix = Affine.translation(-0.5, -0.5) @ to_plane @ Affine.translation(0.5, 0.5)
    size, flags = (core.width, core.height), method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        plane, np.reshape(matrix[:6], (2, 3)), size, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
