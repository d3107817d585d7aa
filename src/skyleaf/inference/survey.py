"""Tiles merged into one survey: each tree once, and each piece of ground once, in flat memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.inference.compute import HERE, Compute
from skyleaf.inference.found import Found, same_pairs
from skyleaf.inference.ledger import Ledger, run_tiles
from skyleaf.inference.model import Model
from skyleaf.inference.tiling import Tile, cores
from skyleaf.inference.tree_task import TileTrees, TreeTask
from skyleaf.sources.grid import reproject
from skyleaf.sources.scene import Scene

OVERVIEW_PX = 1_400
_NEIGHBOUR_PX = 256


@dataclass(frozen=True)
class Piece:
    """One tile's part of a survey, in the site's metres: its trees, and the ground that no earlier one has.

    `corners` (4, 2) are where the thumbnail's corners lie, clockwise from its top left.
    """

    found: Found
    at_edge: np.ndarray
    ground: shapely.Geometry
    thumbnail: np.ndarray
    corners: np.ndarray


class Survey:
    """A survey under way. Where scenes overlap, the earlier one speaks, but for crowns that it cuts."""

    def __init__(self, task: TreeTask, tiles: list[Tile], ledger: Ledger) -> None:
        self.tiles, self.site, self._task = tiles, task.site, task
        self.resumed_tiles = len(tiles) - ledger.missing
        self._corners = np.array([self._core_corners(tile) for tile in tiles]).reshape(-1, 4, 2)
        self._footprints = shapely.STRtree(shapely.polygons(self._corners))
        self._load = lru_cache(24)(lambda index: TileTrees.from_bytes(ledger[index]))
        self._kept = lru_cache(4_096)(self._keep)

    @property
    def bounds(self) -> np.ndarray:
        return shapely.total_bounds(self._footprints.geometries)

    def piece(self, index: int) -> Piece:
        own, kept = self._load(index), self._kept(index)
        earlier = self._earlier_ground(index)
        ground = own.ground if earlier.is_empty else own.ground.difference(earlier).buffer(0)
        return Piece(own.found[kept], own.at_edge[kept], ground, own.thumbnail, self._corners[index])

    def canopy(self, index: int) -> np.ndarray:
        """Polygons, not overlapping, of the ground that this tile's crowns cover and no earlier tile's do."""
        parts = _dissolve(self._crowns(index))
        before = [self._crowns(other) for other in self._neighbours(index) if other < index]
        earlier = np.concatenate([np.empty(0, object), *before])
        mine, theirs = shapely.STRtree(earlier).query(parts, "intersects")
        for part in np.unique(mine):
            parts[part] = parts[part].difference(shapely.union_all(earlier[theirs[mine == part]]))
        return parts

    def _crowns(self, index: int) -> np.ndarray:
        return self._load(index).found.shapes[self._kept(index)]

    def _keep(self, index: int) -> np.ndarray:
        own = self._load(index)
        kept = self._unseen(index)
        if not kept.any():
            return kept
        boxes = shapely.bounds(own.found.shapes)
        for other in self._neighbours(index):
            rival, candidates = self._load(other), np.flatnonzero(self._unseen(other))
            mine, theirs = same_pairs(boxes, shapely.bounds(rival.found.shapes[candidates]))
            for row, rival_row in zip(mine, candidates[theirs], strict=True):
                kept[row] &= self._rank(index, own, row) > self._rank(other, rival, rival_row)
        return kept

    def _rank(self, index: int, trees: TileTrees, row: int) -> tuple[bool, int, float, int]:
        return not trees.at_edge[row], -self.tiles[index].scene, trees.depth[row], -index

    def _unseen(self, index: int) -> np.ndarray:
        """Which of a tile's trees do not lie wholly on ground that an earlier scene surveyed."""
        earlier = self._earlier_ground(index)
        shapely.prepare(earlier)
        return ~shapely.covers(earlier.buffer(1e-6), self._load(index).found.shapes)

    def _earlier_ground(self, index: int) -> shapely.Geometry:
        scene = self.tiles[index].scene
        others = (
            [other for other in self._neighbours(index) if self.tiles[other].scene < scene] if scene else []
        )
        return shapely.union_all([self._load(other).ground for other in others])

    def _neighbours(self, index: int) -> list[int]:
        reach_m = _NEIGHBOUR_PX * self._task.model.card.gsd_m
        near = self._footprints.query(self._footprints.geometries[index], "dwithin", reach_m)
        return sorted(set(near.tolist()) - {index})

    def _core_corners(self, tile: Tile) -> np.ndarray:
        left, top, right, bottom = tile.core
        corners = shapely.multipoints([(left, top), (right, top), (right, bottom), (left, bottom)])
        return shapely.get_coordinates(self._task.to_site(tile.scene, corners))


@contextmanager
def start_survey(
    model: Model,
    scenes: list[Scene],
    threshold: float | None = None,
    compute: Compute = HERE,
    area: shapely.Geometry | None = None,
) -> Iterator[Survey]:
    """Start on the tiles of `scenes`; with an `area` in map coordinates, only on those that it meets."""
    card = model.card
    if threshold is not None and not 0 < threshold <= 1:
        raise SkyleafError(f"--threshold {threshold}: give a score above 0 and at most 1.")
    tiles = [
        Tile(index, core)
        for index, scene in enumerate(scenes)
        for core in cores(scene.grid.width, scene.grid.height, card.tile_px - 2 * card.margin_px)
        if area is None or area.intersects(scene.grid.to_map(shapely.box(*core)))
    ]
    task = TreeTask(model, scenes, threshold or card.threshold, _span_m(scenes) / OVERVIEW_PX)
    with run_tiles(task, tiles, compute) as ledger:
        yield Survey(task, tiles, ledger)


def find_trees(
    model: Model,
    scene: Scene,
    threshold: float | None = None,
    area: shapely.Geometry | None = None,
    compute: Compute = HERE,
) -> Found:
    """All trees of a scene that is small enough to hold them in memory, in its ground metres."""
    with start_survey(model, [scene], threshold, compute, area) as survey:
        parts = [Found.nothing(), *(survey.piece(index).found for index in range(len(survey.tiles)))]
    return Found(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _span_m(scenes: list[Scene]) -> float:
    first = scenes[0].grid
    for scene in scenes[1:]:
        placed = scene.raster.georeferenced and scenes[0].raster.georeferenced
        if not placed or (scene.grid.crs is None) != (first.crs is None):
            raise SkyleafError(
                f"{scene.raster.name}: cannot be placed beside {scenes[0].raster.name}, as one of them has "
                "no georeference or no CRS; survey them one at a time."
            )
    outlines = np.array([reproject(scene.grid.footprint, scene.grid.crs, first.crs) for scene in scenes])
    low, high = shapely.total_bounds(first.ground.to_metres(outlines)).reshape(2, 2)
    return float((high - low).max())


def _dissolve(crowns: np.ndarray) -> np.ndarray:
    return shapely.get_parts(shapely.disjoint_subset_union_all(crowns))
