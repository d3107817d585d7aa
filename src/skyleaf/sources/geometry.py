"""Mending, measuring and describing arrays of shapely geometries."""

import numpy as np
import shapely

_BOX_FILL = 0.98


def repaired(geometries: np.ndarray) -> np.ndarray:
    """Valid, flat copies. A self-crossing outline keeps all its lobes; one with no area becomes empty."""
    geometries = shapely.force_2d(np.array(geometries, object))
    points, owners = shapely.get_coordinates(geometries, return_index=True)
    geometries[owners[~(np.abs(points) < 1e15).all(axis=1)]] = None
    geometries[shapely.is_missing(geometries)] = shapely.Polygon()
    broken = ~shapely.is_valid(geometries)
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
    return geometries


def polygonal(geometries: np.ndarray) -> np.ndarray:
    """Each valid geometry without its points and lines."""
    geometries = np.array(geometries, object)
    kinds = shapely.get_type_id(geometries)
    others = ~np.isin(kinds, (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON))
    geometries[others] = shapely.buffer(geometries[others], 0)
    return geometries


def clipped(polygons: np.ndarray, outline: shapely.Geometry) -> np.ndarray:
    """The part of each valid polygon that is inside an outline; those wholly inside are not touched."""
    polygons = np.array(polygons, object)
    shapely.prepare(outline)
    cut = ~shapely.covers(outline, polygons)
    polygons[cut] = polygonal(shapely.intersection(polygons[cut], outline))
    return polygons


def is_rectangle(geometries: np.ndarray) -> np.ndarray:
    """Which geometries are rectangles along the axes, give or take rounded coordinates."""
    with np.errstate(invalid="ignore"):
        return shapely.area(geometries) > _BOX_FILL * shapely.area(shapely.envelope(geometries))


def extent(geometries: np.ndarray | shapely.Geometry) -> str:
    """The bounds of geometries, for messages."""
    left, bottom, right, top = shapely.total_bounds(geometries)
    return f"x {left:.8g} to {right:.8g}, y {bottom:.8g} to {top:.8g}"
