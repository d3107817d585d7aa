"""A trial's plots from its four corners."""

from dataclasses import dataclass

import numpy as np
import shapely

from skyleaf.errors import SkyleafError

MAX_PLOTS = 200_000


@dataclass(frozen=True)
class Layout:
    """`rows` of `columns` plots, with alleys in metres between the rows and between the columns."""

    rows: int
    columns: int
    row_alley_m: float = 0.0
    column_alley_m: float = 0.0

    def __post_init__(self) -> None:
        if min(self.rows, self.columns) < 1 or self.rows * self.columns > MAX_PLOTS:
            raise SkyleafError(f"--rows {self.rows} --columns {self.columns}: give 1 to {MAX_PLOTS:,} plots.")

    def outlines(self, corners: np.ndarray) -> np.ndarray:
        """Plots, row by row, within (4, 2) corners in metres; rows run from the first one to the second."""
        outline = shapely.Polygon(corners)
        if not outline.is_valid or not outline.area > 0.999 * outline.convex_hull.area:
            raise SkyleafError(
                "--corners: their outline crosses itself or is dented; give them in order round the trial, "
                "starting at the first plot and going along its row."
            )
        sides = np.hypot(*(corners - np.roll(corners, -1, axis=0)).T)
        across = _shares(self.columns, self.column_alley_m, sides[::2].mean(), "--column-alley")
        down = _shares(self.rows, self.row_alley_m, sides[1::2].mean(), "--row-alley")
        u, v = across[None, :, [0, 1, 1, 0], None], down[:, None, [0, 0, 1, 1], None]
        first, second, third, fourth = corners
        points = (first + (second - first) * u) * (1 - v) + (fourth + (third - fourth) * u) * v
        return shapely.polygons(points.reshape(-1, 4, 2))

    def order(self, serpentine: bool, by_column: bool) -> np.ndarray:
        """Each plot's place in the numbering, from 0, (rows, columns). Serpentine turns back at each end."""
        shape = (self.columns, self.rows) if by_column else (self.rows, self.columns)
        places = np.arange(self.rows * self.columns).reshape(shape)
        if serpentine:
            places[1::2] = places[1::2, ::-1].copy()
        return places.T if by_column else places


def trimmed(outlines: np.ndarray, buffer_m: float) -> np.ndarray:
    """Plots, in metres, without a border of this width."""
    if not 0 <= buffer_m < np.inf:
        raise SkyleafError(f"--buffer {buffer_m}: give the metres to trim from each side, such as 0.2.")
    inner = shapely.buffer(outlines, -buffer_m, join_style="mitre") if buffer_m else outlines
    if lost := shapely.is_empty(inner).sum():
        raise SkyleafError(f"--buffer {buffer_m}: leaves nothing of {lost:,} plots; give fewer metres.")
    return inner


def _shares(count: int, alley_m: float, length_m: float, option: str) -> np.ndarray:
    """Where each plot starts and ends along a side, from 0 to 1: (count, 2)."""
    plot_m = (length_m - alley_m * (count - 1)) / count
    if not (plot_m > 0 and alley_m >= 0):
        raise SkyleafError(
            f"{option} {alley_m}: leaves no room for {count} plots in {length_m:.1f} m; check it."
        )
    starts = np.arange(count) * (plot_m + alley_m)
    return np.column_stack([starts, starts + plot_m]) / length_m
