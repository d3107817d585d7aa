"""GPS points: a vector file, GPX, or a table of positions."""

from pathlib import Path

import geopandas as gpd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.sources import vectors
from skyleaf.sources.grid import Grid
from skyleaf.sources.labels.layers import class_names
from skyleaf.sources.labels.shapes import UNNAMED
from skyleaf.sources.labels.table import positions
from skyleaf.sources.tables import read_table


def read_points(path: PathLike, grid: Grid) -> gpd.GeoDataFrame:
    """Points (or shapes' centres) in a grid's coordinates, not clipped, with their columns and `label`."""
    if vectors.without_layer(path).suffix.lower() in vectors.SUFFIXES:
        points = vectors.read_layer(path, grid, prefer=["points", "labels", "trees"])
    elif (points := positions(read_table(path), Path(path))) is not None:
        points = vectors.on_grid(points, grid, path)
    else:
        raise SkyleafError(f"{path}: has no columns lon and lat, or x and y; name the positions' columns so.")
    points["label"] = [name or UNNAMED for name in class_names(points)]
    return points.set_geometry(gpd.array.from_shapely(shapely.centroid(points.geometry.to_numpy()), grid.crs))
