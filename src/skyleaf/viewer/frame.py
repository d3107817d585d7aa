"""The page's coordinates: north-up pixels of the finest raster, from the site's top left corner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely
from affine import Affine

from skyleaf.sources.grid import Grid, Ground, moved, reproject

TILE_PX = 512
CLOSEST_ZOOM = 4


class Tile(NamedTuple):
    """At `zoom` 0 a tile's pixels are the page's; each step down makes them twice as large."""

    zoom: int
    column: int
    row: int

    @property
    def span_px(self) -> float:
        return TILE_PX * 2.0**-self.zoom

    def children(self) -> list["Tile"]:
        return [Tile(self.zoom + 1, 2 * self.column + x, 2 * self.row + y) for y in (0, 1) for x in (0, 1)]


@dataclass(frozen=True)
class Frame:
    """Being in ground metres, it suits any CRS or none, and leaves a north-up raster's pixels as they are."""

    ground: Ground
    to_metres: Affine
    width: float
    height: float

    @classmethod
    def round(cls, grids: Sequence[Grid]) -> "Frame":
        ground, pixel_m = grids[0].ground, min(grid.gsd_m for grid in grids)
        outlines = np.array([reproject(grid.footprint, grid.crs, ground.crs) for grid in grids])
        left, bottom, right, top = shapely.total_bounds(ground.to_metres(outlines)).tolist()
        size = (right - left) / pixel_m, (top - bottom) / pixel_m
        return cls(ground, Affine(pixel_m, 0, left, 0, -pixel_m, top), *size)

    @property
    def pixel_m(self) -> float:
        return self.to_metres.a

    @property
    def farthest_zoom(self) -> int:
        """The zoom at which one tile holds the site."""
        return min(0, -math.ceil(math.log2(max(self.width, self.height) / TILE_PX)))

    def holds(self, tile: Tile) -> bool:
        on_site = tile.column * tile.span_px < self.width and tile.row * tile.span_px < self.height
        return on_site and self.farthest_zoom <= tile.zoom <= CLOSEST_ZOOM

    def to_page(self, geometry: Any) -> Any:
        return moved(self.ground.to_metres(geometry), ~self.to_metres)

    def to_map(self, geometry: Any) -> Any:
        return self.ground.from_metres(moved(geometry, self.to_metres))

    def rings(self, geometry: shapely.Geometry) -> list[list[list[float]]]:
        """Every ring of a polygon in map coordinates, as the page takes it: open, and of [x, y] pairs."""
        rings = shapely.get_rings(shapely.get_parts(self.to_page(geometry)))
        return [shapely.get_coordinates(ring)[:-1].round(2).tolist() for ring in rings]

    def transform(self, tile: Tile, crs: pyproj.CRS | None = None) -> Affine:
        """From a tile's pixels to map coordinates (of `crs`, if given), which are linear over so little."""
        corners = (np.array([(0, 0), (1, 0), (0, 1)]) + tile[1:]) * tile.span_px
        placed = reproject(self.to_map(shapely.multipoints(corners)), self.ground.crs, crs)
        origin, *ends = shapely.get_coordinates(placed)
        across, down = (ends - origin) / TILE_PX
        return Affine(across[0], down[0], origin[0], across[1], down[1], origin[1])


def tile_bounds(transform: Affine, margin_px: float = 0) -> np.ndarray:
    """The box round a tile, where `transform` puts it."""
    far = TILE_PX + margin_px
    return shapely.bounds(moved(shapely.box(-margin_px, -margin_px, far, far), transform))
