"""Which plot each field row lies in, and which ground a census of stems covered."""

import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features.cells import members
from skyleaf.sources.tables import matching_rows

_NEIGHBOURS = 6


def census_outline(xy: np.ndarray) -> shapely.Geometry:
    """The ground round (n, 2) stems in metres, without gaps many times wider than their spacing."""
    from scipy.spatial import KDTree

    xy = np.unique(xy, axis=0)
    if len(xy) <= _NEIGHBOURS:
        return shapely.Polygon()
    reach = np.median(KDTree(xy).query(xy, [_NEIGHBOURS + 1])[0])
    triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(xy)))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)
    is_close = np.linalg.norm(np.diff(corners, axis=1), axis=2).max(axis=1, initial=0) < 3 * reach
    return shapely.coverage_union_all(triangles[is_close]).buffer(reach / 4, join_style="mitre")


def plot_of_rows(
    rows: pd.DataFrame, points: np.ndarray, ids: list[str], plots: np.ndarray, source: object
) -> np.ndarray:
    """Each row's plot by index, or -1. Ids come first, as a hand-held GPS strays across a plot's edge.

    Positions decide where the ids match no plot, repeat from site to site, or mostly contradict them.
    """
    by_position = np.full(len(rows), -1)
    plot, row = members(plots, points)
    by_position[row] = plot
    by_id = matching_rows(rows["plot"].tolist(), ids)
    both = (by_id >= 0) & (by_position >= 0)
    is_contradicted = both.any() and np.mean(by_id[both] == by_position[both]) < 0.5
    if rows[(by_id >= 0) & (rows["site"] != "")].groupby("plot")["site"].nunique().max() > 1:
        if not (by_position >= 0).any():
            raise SkyleafError(
                f"{source}: uses the same plot ids at several sites; give each plot its own id."
            )
        return by_position
    if is_contradicted or not (by_id >= 0).any():
        return by_position
    return np.where(rows["plot"] == "", by_position, by_id)
