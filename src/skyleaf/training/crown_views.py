"""Square training views of crowns, pieced together from tiles so that no pixel is wasted."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.sources.grid import apply
from skyleaf.sources.windows import Window
from skyleaf.training.augment import (
    Variety,
    degrade,
    log_uniform,
    random_turn,
    recolour,
    retone,
    shade,
    tones,
    warp,
)
from skyleaf.training.tiles import Tile

POINTS = 48
_LEAST_SEEN = 0.3  # A crown cut down to less than this share is neither taught nor called background.
_LEAST_AREA_PX = 20
_LEAST_SIDE_PX = 96


@dataclass
class View:
    """An image, which of its pixels may be taught, and its crowns: (n, POINTS, 2) rings, with classes."""

    image: np.ndarray
    known: np.ndarray
    rings: np.ndarray = field(default_factory=lambda: np.empty((0, POINTS, 2)))
    classes: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    def add(self, rings: np.ndarray, classes: np.ndarray, window: Window) -> None:
        """Take on crowns, cut to the window that shows them."""
        cut = rings.clip(window[:2], window[2:])
        seen = ring_areas(cut)
        kept = seen >= np.maximum(_LEAST_SEEN * ring_areas(rings), _LEAST_AREA_PX)
        for ring in cut[~kept & (seen > 1)]:
            (left, top), (right, bottom) = ring.min(axis=0).astype(int), ring.max(axis=0).astype(int)
            self.known[top:bottom, left:right] = False
        self.rings = np.concatenate([self.rings, cut[kept]])
        self.classes = np.concatenate([self.classes, classes[kept]])


def ring_areas(rings: np.ndarray) -> np.ndarray:
    x, y = rings[..., 0], rings[..., 1]
    return np.abs((x * np.roll(y, -1, axis=-1) - y * np.roll(x, -1, axis=-1)).sum(axis=-1)) / 2


def to_rings(shapes: np.ndarray) -> np.ndarray:
    """Polygons as POINTS evenly spaced points each; one in several parts gives its hull."""
    whole = np.where(
        shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON, shapes, shapely.convex_hull(shapes)
    )
    steps = np.arange(POINTS) / POINTS
    points = shapely.line_interpolate_point(shapely.get_exterior_ring(whole)[:, None], steps, normalized=True)
    return shapely.get_coordinates(points).reshape(-1, POINTS, 2)


class Views:
    """Draws views from tiles whose boxes have been outlined."""

    def __init__(self, tiles: list[Tile], variety: Variety) -> None:
        self.tiles, self.variety = tiles, variety
        self.rings = [to_rings(tile.shapes) for tile in tiles]
        self.shares = np.array([tile.share for tile in tiles]) / sum(tile.share for tile in tiles)
        self._anchors = [np.argwhere((tile.known & tile.valid)[::4, ::4]).astype(np.int16) for tile in tiles]
        self._wooded = self.shares * [len(rings) > 0 for rings in self.rings]

    def draw(self, rng: np.random.Generator, side: int, shares: np.ndarray | None = None) -> View:
        """A view whose colours are still to be changed; `shares` overrides how often each tile is drawn."""
        view = View(np.zeros((side, side, 3), np.uint8), np.ones((side, side), bool))
        pending = [Window(0, 0, side, side)]
        while pending:
            index = rng.choice(len(self.tiles), p=self.shares if shares is None else shares)
            pending += self._fill(view, pending.pop(), index, rng)
        return view

    def finish(self, view: View, rng: np.random.Generator) -> View:
        """Change a view's colours and sharpness; empty ground stays black."""
        shown = ~cv2.inRange(view.image, (0, 0, 0), (0, 0, 0))
        image = shade(view.image, rng) if rng.random() < self.variety.shaded else view.image
        image = recolour(image, rng, self.variety.colour * rng.uniform(0.3, 1))
        view.image = cv2.copyTo(degrade(image, rng, self.variety.blur), shown)
        return view

    @cached_property
    def _tones(self) -> list[np.ndarray]:
        return [tones(tile.image, tile.valid) for tile in self.tiles]

    def _retoned(self, image: np.ndarray, index: int, rng: np.random.Generator) -> np.ndarray:
        """Part of a wooded tile, at times moved towards the tones of another."""
        if not (self._wooded[index] and rng.random() < self.variety.borrowed):
            return image
        own, other = (
            self._tones[index],
            self._tones[rng.choice(len(self.tiles), p=self._wooded / self._wooded.sum())],
        )
        return retone(image, own, own + rng.uniform(0.5, 1) * (other - own))

    def _fill(self, view: View, space: Window, index: int, rng: np.random.Generator) -> list[Window]:
        """Show a tile in as much of `space` as it can fill, and return the spaces left over."""
        tile = self.tiles[index]
        turn = random_turn(rng, log_uniform(rng, *self.variety.zoom), any_angle=rng.random() < 0.15)
        corners = apply(turn, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * tile.image.shape[1::-1])
        low, high = corners.min(axis=0), corners.max(axis=0)
        wanted = np.array([space.width, space.height])
        size = np.where(high - low >= 0.85 * wanted, wanted, np.minimum(high - low, wanted - _LEAST_SIDE_PX))
        size = np.where(size < _LEAST_SIDE_PX, wanted, size).astype(int)
        anchors = self._anchors[index]
        anchor = 4.0 * anchors[rng.integers(len(anchors)), ::-1] if len(anchors) else np.zeros(2)
        overhang = 24 * (rng.random() < 0.2)
        start = np.minimum(np.maximum(apply(turn, anchor) - size / 2, low - overhang), high + overhang - size)
        window = Window(0, 0, *size).shifted(space.left, space.top)
        placed = Affine.translation(*-start) @ turn
        place = window.within(Window(0, 0, *view.known.shape))
        view.image[place] = self._retoned(warp(tile.image, placed, window.width, window.height), index, rng)
        view.known[place] = warp(
            tile.known.view(np.uint8), placed, window.width, window.height, outside=1, exact=True
        )
        rings = self.rings[index].clip(0, tile.image.shape[1::-1])
        view.add(apply(placed, rings) + window[:2], tile.classes, window)
        rest = (space._replace(left=window.right), space._replace(top=window.bottom, right=window.right))
        return [part for part in rest if not part.is_empty]
