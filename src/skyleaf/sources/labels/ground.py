"""The ground that counts as labelled when nobody outlined it.

Neighbouring labels are joined into triangles, and those that span no more than the usual spacing make up
a cluster. So the gaps between labelled trees are in, and the unlabelled tree beyond the last one is out.
"""

import numpy as np
import shapely

from skyleaf.sources.grid import Grid

# In median crown diameters: the rim round each label, a gap that always joins two, and one that never does.
RIM, _NEAR, _FAR = 0.2, 1.0, 3.0
_SPACINGS = 1.5
_PLANTED_TREES, _PLANTED_SPREAD = 9, 0.15


def labelled_ground(labels: np.ndarray, grid: Grid, rim: float = RIM) -> shapely.Geometry:
    """The ground round each cluster of `labels` (valid polygons on the grid), in map coordinates."""
    shapes = grid.to_pixels(labels)
    radii = np.sqrt(shapely.area(shapes) / np.pi)
    diameter = 2 * float(np.median(radii))
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    inside = _between(centres, radii, diameter, (grid.width, grid.height))
    shapely.prepare(inside)
    outer = shapes[
        ~shapely.contains(
            inside, shapely.buffer(shapely.envelope(shapes), rim * diameter, join_style="mitre")
        )
    ]
    rims = shapely.buffer(shapely.simplify(outer, RIM * diameter / 4), rim * diameter, quad_segs=2)
    ground = _without_clearings(shapely.union_all([inside, *rims]), _FAR * 2 * diameter)
    return grid.to_map(ground.intersection(shapely.box(0, 0, grid.width, grid.height)))


def _between(
    centres: np.ndarray, radii: np.ndarray, diameter: float, size: tuple[int, int]
) -> shapely.Geometry:
    """The triangles between neighbours, and between those near the raster's edge and that edge."""
    reach, widest_gap = _spacing(centres, diameter)
    centres, radii = _mirrored(centres, radii, size, max(reach, 2 * radii.max() + _NEAR * diameter) / 2)
    corners = _triangles(centres)
    lengths = _sides(centres[corners])
    gaps = lengths - radii[corners] - np.roll(radii[corners], 1, axis=1)
    joined = ((gaps <= _NEAR * diameter) | ((lengths <= reach) & (gaps <= widest_gap))).all(axis=1)
    triangles = shapely.polygons(centres[corners[joined]].reshape(-1, 3, 2))
    return shapely.make_valid(shapely.coverage_union_all(triangles)).buffer(0)


def _spacing(centres: np.ndarray, diameter: float) -> tuple[float, float]:
    """The longest step between neighbours, and the widest gap: any, if the trees are evenly planted."""
    longest = _sides(centres[_triangles(centres)]).max(axis=1)
    if not len(longest):
        return 0.0, 0.0
    usual = float(np.median(longest))
    is_planted = (
        len(centres) >= _PLANTED_TREES and np.mean(np.abs(longest / usual - 1) < _PLANTED_SPREAD) > 0.7
    )
    return _SPACINGS * usual, np.inf if is_planted else _FAR * diameter


def _mirrored(
    centres: np.ndarray, radii: np.ndarray, size: tuple[int, int], reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """With the mirror images of those within `reach` of an edge, so that the edge acts as a neighbour."""
    for axis, edge in ((0, 0), (0, size[0]), (1, 0), (1, size[1])):
        near = np.abs(centres[:, axis] - edge) <= reach
        images = centres[near]
        images[:, axis] = 2 * edge - images[:, axis]
        centres, radii = np.concatenate([centres, images]), np.concatenate([radii, radii[near]])
    return centres, radii


def _triangles(points: np.ndarray) -> np.ndarray:
    """Delaunay triangles as (n, 3) indices; none if the points lie in a line."""
    from scipy.spatial import Delaunay, QhullError

    try:
        corners = Delaunay(points).simplices
    except QhullError:
        return np.zeros((0, 3), int)
    return corners[shapely.area(shapely.polygons(points[corners])) > 1e-6]


def _sides(triangles: np.ndarray) -> np.ndarray:
    return np.linalg.norm(triangles - np.roll(triangles, 1, axis=1), axis=2)


def _without_clearings(ground: shapely.Geometry, across: float) -> shapely.Geometry:
    """Fill the holes under `across` squared: labels on every side show that they were looked at."""
    holes = [shapely.Polygon(ring) for part in shapely.get_parts(ground) for ring in part.interiors]
    return shapely.union_all([ground, *(hole for hole in holes if hole.area < across**2)])
