"""One tile's class map beside its labels, counted for several thresholds at once."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from skyleaf.inference.class_task import Mapped, packed, zone_pixels
from skyleaf.inference.model import Model
from skyleaf.inference.runtime import Network
from skyleaf.inference.tiling import Tile
from skyleaf.scoring.pixels import UNKNOWN, paint
from skyleaf.sources.grid import moved
from skyleaf.sources.scene import Scene
from skyleaf.sources.windows import Window

_CROP_PX = 160
_SURROUND = 0.25  # Of a label's width: how far round it spilt pixels count against it.


class TileTally(NamedTuple):
    """A pixel's level is the number of thresholds that it passes.

    `joint` counts pixels by (labelled class, likeliest class, level). For each of the `labels` (indices)
    met, `inside` and `spilt` count, by level, the pixels of its class in it and on the background round
    it, of `sizes` in it. The last three show the worst spot: its imagery, its planes (labelled class,
    likeliest class, level), and its share of wrong pixels.
    """

    joint: np.ndarray
    labels: np.ndarray
    sizes: np.ndarray
    inside: np.ndarray
    spilt: np.ndarray
    image: np.ndarray
    planes: np.ndarray
    wrong: np.ndarray


@dataclass(frozen=True)
class TallyTask:
    """Compares one scene with the labels on its `area`, all in the raster's pixels.

    `values` are the labels' classes, from 1 to under `count`. `thresholds` rise.
    """

    model: Model
    scenes: list[Scene]
    thresholds: tuple[float, ...]
    area: shapely.Geometry
    shapes: np.ndarray
    values: np.ndarray
    is_box: np.ndarray
    count: int
    settings = None

    def __call__(self, tile: Tile, network: Network) -> bytes:
        core, depth = tile.core, len(self.thresholds) + 1
        if (mapped := Mapped.of(self.scenes[0], core, self.model.card, network)) is None:
            return b""
        near = np.flatnonzero(shapely.intersects(self.shapes, shapely.box(*core)))
        truth, likeliest = self._truth(near, core, mapped.valid), mapped.likeliest()
        passed = np.searchsorted(np.ceil(np.multiply(255, self.thresholds)), np.arange(256), "right")
        levels, known = cv2.LUT(mapped.likelihood, passed.astype(np.uint8)), truth != UNKNOWN
        keys = (truth[known].astype(np.int32) * self.count + likeliest[known]) * depth + levels[known]
        joint = np.bincount(keys, minlength=self.count**2 * depth).reshape(self.count, self.count, depth)
        planes = np.stack([truth, likeliest, levels])
        each = self._each_label(near[: len(near) * (self.model.card.task == "classes")], core, planes)
        return packed(TileTally._make([joint, *each, *self._worst_spot(mapped, planes)]))

    def _truth(self, near: np.ndarray, core: Window, valid: np.ndarray) -> np.ndarray:
        shift = Affine.translation(-core.left, -core.top)
        truth = paint(moved(self.shapes[near], shift), self.values[near], self.is_box[near], valid.shape)
        truth[~(valid & rasterize([moved(self.area, shift)], valid.shape, dtype="uint8").view(bool))] = (
            UNKNOWN
        )
        return truth

    def _each_label(self, near: np.ndarray, core: Window, planes: np.ndarray) -> tuple[np.ndarray, ...]:
        shapes, depth = self.shapes[near], len(self.thresholds) + 1
        truth, likeliest, levels = planes.reshape(3, -1)

        def by_level(zones: np.ndarray, places: np.ndarray) -> np.ndarray:
            right = likeliest[places] == self.values[near][zones]
            keys = zones[right] * depth + levels[places[right]]
            return np.bincount(keys, minlength=len(near) * depth).reshape(-1, depth)

        reach = _SURROUND * np.sqrt(shapely.area(shapes))
        surrounds = shapely.buffer(shapely.convex_hull(shapes), reach, quad_segs=2)
        inside, outside = (
            zone_pixels(shapes, core, truth != UNKNOWN),
            zone_pixels(surrounds, core, truth == 0),
        )
        return near, np.bincount(inside[0], minlength=len(near)), by_level(*inside), by_level(*outside)

    def _worst_spot(self, mapped: Mapped, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        truth, likeliest, levels = planes
        wrong = (truth != UNKNOWN) & (truth != likeliest * (2 * levels > len(self.thresholds)))
        side = max(1, round(_CROP_PX / abs(mapped.to_picture.a)))
        shares = cv2.boxFilter(wrong.view(np.uint8), cv2.CV_32F, (side, side), borderType=cv2.BORDER_CONSTANT)
        middle = np.unravel_index(shares.argmax(), shares.shape)
        top, left = (
            np.minimum(np.subtract(middle, side // 2), np.subtract(shares.shape, side)).clip(0).tolist()
        )
        spot = Window(left, top, left + side, top + side).clipped(*shares.shape[::-1])
        size = tuple(max(1, round(length * _CROP_PX / side)) for length in (spot.width, spot.height))
        crops = planes[:, spot.top : spot.bottom, spot.left : spot.right]
        small = np.stack([cv2.resize(crop, size, interpolation=cv2.INTER_NEAREST) for crop in crops])
        return mapped.image(spot, (size[0], size[1])), small, shares.max()
