"""Which pixels lie in which polygon, for all polygons at once. Polygons may overlap."""

from typing import NamedTuple

import numpy as np
import shapely

from skyleaf.sources.windows import Window


class Runs(NamedTuple):
    """Stretches of one row, from `left` up to `right`, sorted by the `zone` that they lie in."""

    zone: np.ndarray
    row: np.ndarray
    left: np.ndarray
    right: np.ndarray

    @property
    def bounds(self) -> Window:
        rows = self.row
        return Window(int(self.left.min()), int(rows.min()), int(self.right.max()), int(rows.max()) + 1)

    def offsets(self, window: Window) -> np.ndarray:
        """Each pixel's place in a flattened array that holds `window`."""
        first = (self.row - window.top) * window.width + self.left - window.left
        return ranges(first, self.right - self.left)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, joined."""
    joined = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    joined += np.arange(len(joined))
    return joined


def scan(polygons: np.ndarray, window: Window) -> Runs:
    """The pixels of a window whose centres lie in `polygons` (in pixel coordinates), by GDAL's rule."""
    zone, upper, lower = _edges(polygons)
    first, last = (np.ceil(end[:, 1] - 0.5).clip(window.top, window.bottom) for end in (upper, lower))
    crossed = (last - first).astype(np.intp)
    edge = np.repeat(np.arange(len(zone)), crossed)
    row = ranges(first.astype(np.intp), crossed)
    (x, y), (across, down) = upper[edge].T, (lower - upper)[edge].T
    column = np.floor(x + (row + 0.5 - y) * across / down + 0.5).clip(window.left, window.right)
    shape = (len(polygons), window.height, window.width + 1)
    keys = np.ravel_multi_index((zone[edge], row - window.top, column.astype(np.intp) - window.left), shape)
    zone, row, column = np.unravel_index(np.sort(keys), shape)
    runs = Runs(zone[::2], row[::2] + window.top, column[::2] + window.left, column[1::2] + window.left)
    return Runs(*(field[runs.right > runs.left] for field in runs))


def _edges(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge's polygon and its ends, upper first, so that neighbours round a shared edge alike."""
    parts, polygon_of_part = shapely.get_parts(polygons, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    joined = ring[:-1] == ring[1:]
    start, end = points[:-1][joined], points[1:][joined]
    falls = start[:, 1:] < end[:, 1:]
    zone = polygon_of_part[part_of_ring[ring[1:][joined]]]
    return zone, np.where(falls, start, end), np.where(falls, end, start)
