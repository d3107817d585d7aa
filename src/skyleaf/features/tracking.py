"""The same trees in two flights, whose mosaics may be shifted against each other. All is in ground metres."""

import numpy as np
import shapely

from skyleaf.scoring.matching import Pairs, assign

_AGREEMENT_M = 0.75
_LEAST_VOTES, _MOST_VOTES = 3, 2_000


def common_shift(now: np.ndarray, before: np.ndarray, most_m: float) -> np.ndarray:
    """The (east, north) step from earlier points to new ones on which most near pairs agree; else none."""
    rows, columns = shapely.STRtree(before).query(now, "dwithin", most_m)
    steps = shapely.get_coordinates(now)[rows] - shapely.get_coordinates(before)[columns]
    steps = steps[:: 1 + len(steps) // _MOST_VOTES]
    agree = np.linalg.norm(steps[:, None] - steps, axis=2) <= _AGREEMENT_M
    if agree.sum(axis=1).max(initial=0) < _LEAST_VOTES:
        return np.zeros(2)
    return np.median(steps[agree[agree.sum(axis=1).argmax()]], axis=0)


def same_trees(now: np.ndarray, before: np.ndarray, most_m: float) -> tuple[np.ndarray, np.ndarray]:
    """For each new outline the index of its earlier one, or UNMATCHED; and the shift between the flights.

    Once that shift is taken out, a pair has centres within `most_m`, or one's centre in the other.
    """
    centres = shapely.centroid(now)
    shift = common_shift(centres, shapely.centroid(before), most_m)
    moved = shapely.transform(before, lambda points: points + shift)
    rows, columns = shapely.STRtree(shapely.envelope(moved)).query(now, "dwithin", most_m)
    earlier = shapely.centroid(moved)[columns]
    gaps = shapely.distance(centres[rows], earlier)
    nested = shapely.intersects(centres[rows], moved[columns]) | shapely.intersects(earlier, now[rows])
    # With equal scores, `assign` takes the pairs in order of their fit: the nearest first.
    return assign(Pairs(rows, columns, -gaps).where((gaps <= most_m) | nested), np.ones(len(now))), shift
