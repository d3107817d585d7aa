"""A simple random sample of a site's ground: squares of a grid, in a fixed random order."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely

_TREES_A_SQUARE = 15
_LEAST_SQUARES = 25
_CROWNS_A_SIDE = (3, 25)


def suitable_side_m(ground_m2: float, tree_count: int, crown_m: float) -> float:
    """A side that holds some 15 trees, fits on a screen, and leaves a small site enough squares."""
    side = math.sqrt(ground_m2 * min(_TREES_A_SQUARE / max(tree_count, 1), 1 / _LEAST_SQUARES))
    return float(f"{np.clip(side, *np.multiply(_CROWNS_A_SIDE, crown_m)):.2g}")


def random_squares(ground: shapely.Geometry, side_m: float) -> Iterator[shapely.Geometry]:
    """Every square that lies on the ground (in metres), cut to it.

    They come in the order of a hash of their positions, so nobody can draw again, and a rerun that moves
    the ground's edge a little leaves the grid and the order as they were.
    """
    if ground.is_empty:
        return
    spans = shapely.bounds(shapely.get_parts(ground)) // side_m
    blocks = [np.mgrid[left : right + 1, bottom : top + 1] for left, bottom, right, top in spans]
    cells = np.unique(np.concatenate([block.reshape(2, -1).T for block in blocks]), axis=0)
    for cell in cells[pd.util.hash_array(cells.astype(np.int64) @ [1 << 32, 1]).argsort()]:
        square = shapely.box(*cell * side_m, *(cell + 1) * side_m).intersection(ground).buffer(0)
        if square.area > 1e-4 * side_m**2:
            yield square
