"""Outlines for formats that know neither holes nor parts: those are joined on by cuts of no width."""

import numpy as np
import shapely


def one_ring(geometry: shapely.Geometry) -> np.ndarray:
    """The (n, 2) vertices of one open ring that encloses just what a polygon, or several, does."""
    first, *others = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(geometry)))
    ring = shapely.get_coordinates(first)[:-1]
    for other in others:
        ring = _joined(ring, shapely.get_coordinates(other)[:-1])
    return ring


def part_rings(geometry: shapely.Geometry) -> list[np.ndarray]:
    return [one_ring(part) for part in shapely.get_parts(geometry)]


def _joined(ring: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Leave the ring where it is nearest to the other, go round that, and come back the same way."""
    from scipy.spatial import KDTree

    distances, nearest = KDTree(other).query(ring)
    leave = distances.argmin()
    detour = np.roll(other, -nearest[leave], axis=0)
    return np.concatenate([ring[: leave + 1], detour, detour[:1], ring[leave:]])
