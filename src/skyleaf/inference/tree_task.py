"""The trees of one tile."""

import io
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes as trace

from skyleaf.inference.decoders import DECODERS
from skyleaf.inference.found import Found
from skyleaf.inference.model import Model
from skyleaf.inference.runtime import Network
from skyleaf.inference.tiling import STEP_PX, Tile, window_for
from skyleaf.sources.geometry import clipped
from skyleaf.sources.grid import Ground, moved, reproject
from skyleaf.sources.scene import Picture, Scene
from skyleaf.sources.windows import Window

_EDGE_PX = 3  # An outline this close to the end of the data is taken as cut by it.
_SLACK_PX, _SLACK_WIDTHS = 4, 0.15
_LEAST_ON_DATA = 0.3
_WIDEST_MARGIN_PX = 700


@dataclass(frozen=True)
class TileTrees:
    """A tile's trees and the `ground` that it surveyed, in the site's metres, and a thumbnail of its core.

    `depth` is how far a tree's centre lies inside the core, in pixels. Two tiles may place a centre
    a little differently, so each also gives the trees just outside; the merge keeps the deeper of a pair.
    """

    found: Found
    at_edge: np.ndarray
    depth: np.ndarray
    ground: shapely.Geometry
    thumbnail: np.ndarray

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        outlines = shapely.to_wkb(shapely.geometrycollections([self.ground, *self.found.shapes]))
        columns = (self.found.scores, self.found.classes, self.at_edge, self.depth, self.thumbnail)
        np.savez(stream, np.frombuffer(outlines, np.uint8), *columns)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "TileTrees":
        if not stored:
            return cls(
                Found.nothing(), np.empty(0, bool), np.empty(0), shapely.Polygon(), np.empty((0, 0, 3))
            )
        outlines, scores, classes, at_edge, depth, thumbnail = np.load(io.BytesIO(stored)).values()
        parts = shapely.get_parts(shapely.from_wkb(outlines.tobytes()))
        return cls(Found(parts[1:], scores, classes), at_edge, depth, parts[0], thumbnail)


@dataclass(frozen=True)
class TreeTask:
    """Finds the trees of any tile of `scenes`. Thumbnails have pixels of `thumbnail_m`."""

    model: Model
    scenes: list[Scene]
    threshold: float
    thumbnail_m: float

    @property
    def settings(self) -> object:
        return self.threshold, self.thumbnail_m

    @property
    def site(self) -> Ground:
        """The metres that all scenes share: those of the first."""
        return self.scenes[0].grid.ground

    def to_site(self, scene: int, geometry: Any) -> Any:
        """From a scene's pixels to the site's metres."""
        grid = self.scenes[scene].grid
        return self.site.to_metres(reproject(grid.to_map(geometry), grid.crs, self.site.crs))

    def __call__(self, tile: Tile, network: Network) -> bytes:
        scene, margin = self.scenes[tile.scene], self.model.card.margin_px
        while True:
            window = window_for(tile.core, margin, scene.grid.width, scene.grid.height)
            picture = scene.read(window)
            if not picture.valid[tile.core.within(window)].any():
                return b""
            data = _data_outline(picture, window, scene)
            found, depth = self._owned(network(picture.image), window, tile.core, data)
            margin = 2 * margin + 4 * STEP_PX
            if margin > _WIDEST_MARGIN_PX or not _any_cut(found, window, scene):
                break
        whole = shapely.area(found.shapes)
        at_edge = shapely.dwithin(_prepared(data.boundary), found.shapes, _EDGE_PX)
        found.shapes[at_edge] = _largest_parts(clipped(found.shapes[at_edge], data))
        kept = shapely.area(found.shapes) > _LEAST_ON_DATA * whole
        found = Found(self.to_site(tile.scene, found.shapes), found.scores, found.classes)[kept]
        ground = self.to_site(tile.scene, clipped(np.array([data]), shapely.box(*tile.core))[0])
        thumbnail = self._thumbnail(picture.rgb[tile.core.within(window)])
        return TileTrees(found, at_edge[kept], depth[kept], ground, thumbnail).to_bytes()

    def _owned(
        self, outputs: list[np.ndarray], window: Window, core: Window, data: shapely.Geometry
    ) -> tuple[Found, np.ndarray]:
        """The trees centred in the core or just outside, in the scene's pixels, with their depths."""
        found = DECODERS[self.model.card.decoder](outputs, self.model.card, self.threshold)
        found = Found(moved(found.shapes, Affine.translation(*window[:2])), found.scores, found.classes)
        low, high = np.hsplit(shapely.bounds(found.shapes), 2)
        depth = np.minimum((low + high) / 2 - core[:2], core[2:] - (low + high) / 2).min(axis=1)
        near = depth > -_SLACK_PX - _SLACK_WIDTHS * (high - low).max(axis=1)
        near &= shapely.intersects(_prepared(data), found.shapes)
        return found[near], depth[near]

    def _thumbnail(self, image: np.ndarray) -> np.ndarray:
        size = np.ceil(np.multiply(image.shape[1::-1], min(1, self.model.card.gsd_m / self.thumbnail_m)))
        return cv2.resize(image, size.astype(int), interpolation=cv2.INTER_AREA)


def _data_outline(picture: Picture, window: Window, scene: Scene) -> shapely.Geometry:
    """The valid ground of a window, in the scene's pixels."""
    inside = window.clipped(scene.grid.width, scene.grid.height)
    valid = picture.valid[inside.within(window)]
    if valid.all():
        return shapely.box(*inside)
    patches = trace(valid.astype(np.uint8), valid, transform=Affine.translation(*inside[:2]))
    return shapely.multipolygons([shapely.geometry.shape(patch) for patch, _ in patches])


def _any_cut(found: Found, window: Window, scene: Scene) -> bool:
    """Whether a crown reaches a side of the window beyond which the raster goes on."""
    low, high = np.hsplit(shapely.bounds(found.shapes), 2)
    inner = window.grown(-_EDGE_PX)
    before = (low < inner[:2]) & np.greater(window[:2], 0)
    after = (high > inner[2:]) & np.less(window[2:], (scene.grid.width, scene.grid.height))
    return bool(before.any() or after.any())


def _largest_parts(shapes: np.ndarray) -> list[shapely.Polygon]:
    return [max(shapely.get_parts(shape), key=shapely.area, default=shapely.Polygon()) for shape in shapes]


def _prepared(geometry: shapely.Geometry) -> shapely.Geometry:
    shapely.prepare(geometry)
    return geometry
