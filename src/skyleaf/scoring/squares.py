"""A simple random sample of a site's ground: squares of a grid, in an order that the site alone fixes."""

import math
import zlib
from collections.abc import Iterator

import numpy as np
import shapely

_TREES_A_SQUARE = 15
_LEAST_SQUARES = 25
_CROWNS_A_SIDE = (3, 25)


def suitable_side_m(ground_m2: float, tree_count: int, crown_m: float) -> float:
    """A side that holds some 15 trees, fits on a screen, and leaves a small site enough squares."""
    side = math.sqrt(ground_m2 * min(_TREES_A_SQUARE / max(tree_count, 1), 1 / _LEAST_SQUARES))
    return float(f"{np.clip(side, *np.multiply(_CROWNS_A_SIDE, crown_m)):.2g}")


def random_squares(ground: shapely.Geometry, side_m: float) -> Iterator[shapely.Geometry]:
    """Every square that lies on the ground (in metres), cut to it. Nobody can pick, or draw again."""
    if ground.is_empty:
        return
    origin = np.array(ground.bounds[:2])
    spans = (shapely.bounds(shapely.get_parts(ground)).reshape(-1, 2, 2) - origin) // side_m
    blocks = [np.mgrid[left : right + 1, bottom : top + 1] for (left, bottom), (right, top) in spans]
    cells = np.unique(np.concatenate([block.reshape(2, -1).T for block in blocks]), axis=0)
    seed = zlib.crc32(np.round(ground.bounds).astype("<i8").tobytes())
    for cell in np.random.default_rng(seed).permutation(cells):
        corner = origin + cell * side_m
        square = shapely.box(*corner, *corner + side_m).intersection(ground).buffer(0)
        if square.area > 1e-4 * side_m**2:
            yield square
