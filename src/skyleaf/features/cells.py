"""Square cells over surveyed ground, and the crowns' sums in cells or plots. Geometries are in metres."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features.stands import M2_PER_HA, diameter_m
from skyleaf.sources.geometry import clipped

MAX_CELLS = 4_000_000
SUMS = ("tree_count", "crown_area_m2", "crown_volume_m3", "plot_area_m2")
AVERAGES = ("trees_per_ha", "cover", "canopy_height_m", "mean_diameter_m", "mean_height_m")
NEED_HEIGHTS = ("crown_volume_m3", "canopy_height_m", "mean_height_m")
_NEIGHBOURS = ((0, -1), (-1, 0), (0, 1), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))


@dataclass(frozen=True)
class Cells:
    """`shapes` that part some ground. `owners` (rows, columns) gives each square's shape, or -1."""

    shapes: np.ndarray
    owners: np.ndarray
    corner: tuple[float, float]
    side_m: float

    @classmethod
    def over(cls, ground: shapely.Geometry, side_m: float, join_slivers: bool = True) -> "Cells":
        """Squares from the north-west corner, clipped. One under half full joins a fuller neighbour."""
        if ground.is_empty:
            return cls(np.empty(0, object), np.full((1, 1), -1), (0, 0), side_m)
        left, bottom, right, top = ground.bounds
        rows, columns = lattice_shape(right - left, top - bottom, side_m)
        strips, edges = [], left + np.arange(columns + 1) * side_m
        for row in range(rows):
            north, south = top - row * side_m, top - (row + 1) * side_m
            strip = clipped(np.array([shapely.box(left, south, edges[-1], north)]), ground)[0]
            strips.append(clipped(shapely.box(edges[:-1], south, edges[1:], north), strip))
        share, pieces = shapely.area(strips) / side_m**2, np.concatenate(strips)
        owners = np.where(share > 1e-9, np.arange(share.size).reshape(share.shape), -1)
        for row, column in np.argwhere((owners >= 0) & (share < 0.5) & join_slivers):
            near = ((row + down, column + across) for down, across in _NEIGHBOURS)
            full = (at for at in near if 0 <= at[0] < rows and 0 <= at[1] < columns and share[at] >= 0.5)
            if at := next(full, None):
                pieces[owners[at]] = pieces[owners[at]].union(pieces[owners[row, column]])
                owners[row, column] = owners[at]
        kept = np.unique(owners[owners >= 0])
        return cls(pieces[kept], np.where(owners < 0, -1, np.searchsorted(kept, owners)), (left, top), side_m)

    def holding(self, xy: np.ndarray) -> np.ndarray:
        """The index of the shape whose square holds each of (n, 2) points, or -1."""
        at = np.floor((xy - self.corner) * (1, -1) / self.side_m).astype(int)[:, ::-1]
        inside = ((at >= 0) & (at < self.owners.shape)).all(axis=1)
        return np.where(inside, self.owners[tuple(np.where(inside[:, None], at, 0).T)], -1)

    def painted(self, values: np.ndarray, side_px: int = 800) -> np.ndarray:
        """An image of a value for each shape, north up; NaN where there is no ground."""
        if not len(self.shapes):
            return np.full((1, 1), np.nan)
        left, bottom, right, top = shapely.total_bounds(self.shapes)
        step = max(right - left, top - bottom) / side_px
        across, down = (
            np.arange(0.5, max(length / step, 1)) * step for length in (right - left, top - bottom)
        )
        xy = np.stack(np.meshgrid(left + across, top - down), axis=-1)
        return np.r_[values, np.nan][self.holding(xy.reshape(-1, 2))].reshape(xy.shape[:2])


def lattice_shape(width_m: float, height_m: float, side_m: float) -> tuple[int, int]:
    """The rows and columns of cells that cover an extent."""
    rows, columns = (max(1, math.ceil(length / side_m - 1e-9)) for length in (height_m, width_m))
    if rows * columns > MAX_CELLS:
        raise SkyleafError(
            f"Cells of {side_m:.3g} m over {width_m:,.0f} x {height_m:,.0f} m are more than the limit of "
            f"{MAX_CELLS:,}; use larger plots or cells, or survey the site in parts."
        )
    return rows, columns


def stand_table(
    trees: pd.DataFrame, unit: np.ndarray, seen_m2: np.ndarray, size_m2: np.ndarray | float
) -> pd.DataFrame:
    """A row for each unit (plot or cell) that `unit` puts trees in; -1 is none.

    The trees were found on `seen_m2`; the `SUMS` are scaled to a plot of `size_m2`. With `height_m`, crown
    volume is area times height, and canopy height is that volume over the ground.
    """
    trees, unit = trees[unit >= 0], unit[unit >= 0]

    def total(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(unit, values, len(seen_m2)).astype(float)

    count, crowns, scale = total(None), trees["area_m2"].to_numpy(float), size_m2 / seen_m2
    table = {
        "plot_area_m2": size_m2 + np.zeros(len(seen_m2)),
        "tree_count": count * scale,
        "crown_area_m2": total(crowns) * scale,
        "trees_per_ha": count / seen_m2 * M2_PER_HA,
        "cover": total(crowns) / seen_m2,
        "mean_diameter_m": total(diameter_m(crowns)) / np.maximum(count, 1),
    }
    if "height_m" in trees:
        heights = filled_heights(trees, unit)
        volume = total(crowns * heights)
        table |= {"crown_volume_m3": volume * scale, "canopy_height_m": volume / seen_m2}
        table["mean_height_m"] = total(heights) / np.maximum(count, 1)
    return pd.DataFrame(table)


def filled_heights(trees: pd.DataFrame, unit: np.ndarray) -> np.ndarray:
    """`height_m`, where a tree without one takes the mean of its unit; NaN if none there has one."""
    heights = pd.Series(trees["height_m"].to_numpy(float))
    return heights.fillna(heights.groupby(unit).transform("mean")).to_numpy()


def members(shapes: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a shape and a point in it, by index. A point where two shapes touch goes to only one."""
    shape, point = shapely.STRtree(points).query(shapes, "intersects")
    is_first = np.isin(np.arange(len(point)), np.unique(point, return_index=True)[1])
    keep = is_first.copy()
    keep[~is_first] = shapely.contains(shapes[shape[~is_first]], points[point[~is_first]])
    return shape[keep], point[keep]
