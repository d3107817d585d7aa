"""Random chips of labelled ground with their class maps, drawn so that rare classes are seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.scoring.pixels import UNKNOWN, paint
from skyleaf.training.augment import Variety, degrade, log_uniform, random_turn, recolour, warp
from skyleaf.training.presets import Preset
from skyleaf.training.tiles import Tile

_COPIES = 10  # The pine wilt paper grows its chips tenfold.
_MOST_PLANES = 4  # That OpenCV warps at once.


@dataclass
class Chip:
    """A uint8 `image` (side, side, bands) and its `target`: 0 for background, then classes, or UNKNOWN."""

    image: np.ndarray
    target: np.ndarray


def target_of(tile: Tile) -> np.ndarray:
    target = paint(tile.shapes, tile.classes + 1, tile.is_box, tile.valid.shape)
    target[~tile.known] = UNKNOWN
    target[~tile.valid] = UNKNOWN
    return target


class Chips:
    """Draws chips from tiles. A `variety` without blur is for bands that are not a photo's colours.

    With `composites`, each chip shows one of these choices of the tiles' planes.
    """

    def __init__(
        self, tiles: list[Tile], preset: Preset, variety: Variety, composites: Sequence[Sequence[int]] = ()
    ) -> None:
        self.tiles, self.preset, self.variety, self.composites = tiles, preset, variety, composites
        self.targets = [target_of(tile) for tile in tiles]
        self._anchors = [np.argwhere(target[::4, ::4] != UNKNOWN).astype(np.int16) for target in self.targets]
        self._tile_odds = np.cumsum([tile.share for tile in tiles])
        self._owners = np.repeat(np.arange(len(tiles)), [len(tile.shapes) for tile in tiles])
        self._boxes = shapely.bounds(np.concatenate([tile.shapes for tile in tiles]))
        self._label_odds = np.cumsum(_label_odds(tiles))

    @property
    def per_epoch(self) -> float:
        """How many chips make one pass over the data."""
        if self.preset.on_labels == 1:
            return _COPIES * len(self._owners)
        pixels = sum(tile.valid.size for tile in self.tiles)
        return max(1, pixels / self.preset.chip_px**2) * max(1, len(self.composites))

    def batch(self, rng: np.random.Generator) -> list[Chip]:
        """A step's images. Chips are laid side by side, so that little of the work is on padding."""
        across = self.preset.across
        return [_joined([self.draw(rng) for _ in range(across**2)], across) for _ in range(self.preset.batch)]

    def draw(self, rng: np.random.Generator) -> Chip:
        return self.finish(self.cut(*self.place(rng), rng), rng)

    def place(self, rng: np.random.Generator) -> tuple[int, Affine]:
        """A tile's index, and the transform from its pixels to a chip's."""
        side, turn = self.preset.chip_px, self._turn(rng)
        index, centre = self._centre(rng)
        size = np.array(self.tiles[index].valid.shape[::-1])
        if self.preset.on_labels < 1:  # Mostly on the tile, but the network must also know an image's edge.
            reach = np.minimum(0.45 * side / abs(turn.determinant) ** 0.5, size / 2)
            centre = centre.clip(reach, size - reach)
        return index, Affine.translation(side / 2, side / 2) @ turn @ Affine.translation(*-centre.round())

    def cut(self, index: int, view: Affine, rng: np.random.Generator) -> Chip:
        side, image = self.preset.chip_px, self.tiles[index].image
        if len(self.composites):
            planes = [image[..., plane] for plane in rng.choice(np.array(self.composites))]
        else:
            planes = np.split(image, range(_MOST_PLANES, image.shape[2], _MOST_PLANES), axis=2)
        shown = np.dstack([_warp_near(plane, view, side) for plane in planes])
        return Chip(shown, warp(self.targets[index], view, side, side, UNKNOWN, exact=True))

    def finish(self, chip: Chip, rng: np.random.Generator) -> Chip:
        """Change a chip's light and sharpness; empty ground stays black."""
        if self.preset.variety == "pine-wilt":
            return Chip(_scaled(chip.image, rng.uniform(0.8, 1.2)), chip.target)
        if self.preset.variety == "none":
            return chip
        if not self.variety.blur:
            return Chip(_scaled(chip.image, log_uniform(rng, 0.8, 1.25) ** self.variety.colour), chip.target)
        shown = ~cv2.inRange(chip.image, (0, 0, 0), (0, 0, 0))
        image = degrade(recolour(chip.image, rng, self.variety.colour), rng, self.variety.blur)
        return Chip(cv2.copyTo(image, shown), chip.target)

    def _turn(self, rng: np.random.Generator) -> Affine:
        if self.preset.variety == "free":
            return random_turn(rng, log_uniform(rng, *self.variety.zoom), any_angle=rng.random() < 0.3)
        return Affine.rotation(rng.uniform(0, 45) if self.preset.variety == "pine-wilt" else 0)

    def _centre(self, rng: np.random.Generator) -> tuple[int, np.ndarray]:
        if len(self._owners) and rng.random() < self.preset.on_labels:
            row = pick(self._label_odds, rng)
            low, high = self._boxes[row].reshape(2, 2)
            reach = np.maximum(self.preset.shift * self.preset.chip_px, (high - low) / 2)
            return self._owners[row], (low + high) / 2 + reach * rng.uniform(-1, 1, 2)
        index = pick(self._tile_odds, rng)
        anchors = self._anchors[index]
        return index, 4.0 * anchors[rng.integers(len(anchors)), ::-1] if len(anchors) else np.zeros(2)


def pick(summed_odds: np.ndarray, rng: np.random.Generator) -> int:
    return int(np.searchsorted(summed_odds, rng.random() * summed_odds[-1]))


def _label_odds(tiles: list[Tile]) -> np.ndarray:
    """A class is drawn by the root of how common it is, as is a tile by its number of such labels."""
    classes = np.concatenate([tile.classes for tile in tiles])
    odds = np.concatenate([tile.share / np.sqrt(np.bincount(tile.classes)[tile.classes]) for tile in tiles])
    return odds / np.sqrt(np.bincount(classes, odds)[classes])


def _warp_near(image: np.ndarray, view: Affine, side: int) -> np.ndarray:
    """Warp only what the chip shows: OpenCV would copy all of a plane that is not contiguous."""
    corners = np.array([~view @ (x, y) for x in (0, side) for y in (0, side)])
    last = np.subtract(image.shape[1::-1], 1)
    left, top = (corners.min(axis=0) - 2).clip(0, last).astype(int)
    right, bottom = (corners.max(axis=0) + 2).clip(0, last).astype(int) + 1
    return warp(image[top:bottom, left:right], view @ Affine.translation(left, top), side, side)


def _scaled(image: np.ndarray, gain: float) -> np.ndarray:
    levels = (np.arange(256) * gain).round().clip(0, 255).astype(np.uint8)
    return cv2.LUT(image.reshape(len(image), -1), levels).reshape(image.shape)


def _joined(chips: list[Chip], across: int) -> Chip:
    def grid(parts: list[np.ndarray]) -> np.ndarray:
        return np.vstack([np.hstack(parts[start : start + across]) for start in range(0, len(parts), across)])

    return Chip(grid([chip.image for chip in chips]), grid([chip.target for chip in chips]))
