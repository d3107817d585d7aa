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
from skyleaf.inference.found import Found, suppress
from skyleaf.inference.model import Model
from skyleaf.inference.rays import both_ways
from skyleaf.inference.runtime import Network
from skyleaf.inference.tiling import Tile, common_side, window_for, window_round
from skyleaf.sources.geometry import clipped
from skyleaf.sources.grid import Ground, moved, reproject
from skyleaf.sources.scene import Picture, Scene
from skyleaf.sources.windows import Window

_EDGE_PX = 3  # An outline this close to the end of the data is taken as cut by it.
_SLACK_PX, _SLACK_WIDTHS = 4, 0.15
_LEAST_ON_DATA = 0.3
_MOST_LOOKS = 4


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
        scene, card = self.scenes[tile.scene], self.model.card
        window = window_for(tile.core, card.margin_px, scene.grid.width, scene.grid.height)
        picture = scene.read(window)
        if not picture.valid[tile.core.within(window)].any():
            return b""
        # OpenVINO takes as long to prepare for a new size of image as to run it.
        size = [
            common_side(side, card.tile_px, card.margin_px) for side in (scene.grid.height, scene.grid.width)
        ]
        found = _near(self._find(_padded(picture.image, *size), window, network), tile.core)
        data = _data_outline(picture, window, scene)
        if len(cut := np.flatnonzero(_is_cut(found.shapes, window, scene))):
            for row in cut:
                found.shapes[row], seen = self._whole(found.shapes[row], scene, network)
                data = shapely.union_all([data, *seen])
            found = _near(found[suppress(shapely.bounds(found.shapes), found.scores)], tile.core)
        depth = _depths(found, tile.core)
        kept, at_edge = _clip_to_data(found.shapes, data)
        found = Found(self.to_site(tile.scene, found.shapes), found.scores, found.classes)[kept]
        ground = self.to_site(tile.scene, clipped(np.array([data]), shapely.box(*tile.core))[0])
        thumbnail = self._thumbnail(picture.rgb[tile.core.within(window)])
        return TileTrees(found, at_edge[kept], depth[kept], ground, thumbnail).to_bytes()

    def _find(self, image: np.ndarray, window: Window, network: Network) -> Found:
        """What the network finds in a window, in the scene's pixels."""
        card = self.model.card
        image = _padded(image, card.tile_px, card.tile_px) if card.fixed_size else image
        outputs = both_ways(network, image) if card.decoder == "rays" else network(image)
        found = DECODERS[card.decoder](outputs, card, self.threshold)
        return Found(moved(found.shapes, Affine.translation(*window[:2])), found.scores, found.classes)

    def _whole(
        self, crown: shapely.Polygon, scene: Scene, network: Network
    ) -> tuple[shapely.Polygon, list[shapely.Geometry]]:
        """A crown that its window cut, seen again in windows of its own; and the valid ground of those."""
        card, seen = self.model.card, []
        for _ in range(_MOST_LOOKS):
            window = window_round(crown.bounds, card.tile_px if card.fixed_size else None)
            picture = scene.read(window)
            seen.append(_data_outline(picture, window, scene))
            shapes = self._find(picture.image, window, network).shapes
            shared = shapely.area(shapely.intersection(shapes, crown))
            if shared.max(initial=0) < crown.area / 2:
                break
            crown = shapes[shared.argmax()]
            if not _is_cut(np.array([crown]), window, scene).any():
                break
        return crown, seen

    def _thumbnail(self, image: np.ndarray) -> np.ndarray:
        size = np.ceil(np.multiply(image.shape[1::-1], min(1, self.model.card.gsd_m / self.thumbnail_m)))
        return cv2.resize(image, size.astype(int), interpolation=cv2.INTER_AREA)


def _padded(image: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.pad(image, [(0, max(0, height - len(image))), (0, max(0, width - image.shape[1])), (0, 0)])


def _data_outline(picture: Picture, window: Window, scene: Scene) -> shapely.Geometry:
    """The valid ground of a window, in the scene's pixels."""
    inside = window.clipped(scene.grid.width, scene.grid.height)
    valid = picture.valid[inside.within(window)]
    if valid.all():
        return shapely.box(*inside) if valid.size else shapely.Polygon()
    patches = trace(valid.astype(np.uint8), valid, transform=Affine.translation(*inside[:2]))
    return shapely.multipolygons([shapely.geometry.shape(patch) for patch, _ in patches])


def _depths(found: Found, core: Window) -> np.ndarray:
    low, high = np.hsplit(shapely.bounds(found.shapes), 2)
    return np.minimum((low + high) / 2 - core[:2], core[2:] - (low + high) / 2).min(axis=1)


def _near(found: Found, core: Window) -> Found:
    """The trees centred in the core, or just outside it."""
    low, high = np.hsplit(shapely.bounds(found.shapes), 2)
    return found[_depths(found, core) > -_SLACK_PX - _SLACK_WIDTHS * (high - low).max(axis=1)]


def _is_cut(shapes: np.ndarray, window: Window, scene: Scene) -> np.ndarray:
    """Which crowns reach a side of the window beyond which the raster goes on."""
    low, high = np.hsplit(shapely.bounds(shapes), 2)
    inner = window.grown(-_EDGE_PX)
    before = (low < inner[:2]) & np.greater(window[:2], 0)
    after = (high > inner[2:]) & np.less(window[2:], (scene.grid.width, scene.grid.height))
    return np.any(before | after, axis=1)


def _clip_to_data(shapes: np.ndarray, data: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Cut crowns to the valid ground, in place. Returns which have enough left, and which are at its edge."""
    whole, edge = shapely.area(shapes), data.boundary
    shapely.prepare([data, edge])
    at_edge = shapely.dwithin(edge, shapes, _EDGE_PX)
    parts = map(shapely.get_parts, clipped(shapes[at_edge], data))
    shapes[at_edge] = [max(pieces, key=shapely.area, default=shapely.Polygon()) for pieces in parts]
    return shapely.intersects(data, shapes) & (shapely.area(shapes) > _LEAST_ON_DATA * whole), at_edge
