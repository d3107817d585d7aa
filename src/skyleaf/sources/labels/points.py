"""GPS points: a vector file, GPX, or a table of positions."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.sources import vectors
from skyleaf.sources.grid import Grid
from skyleaf.sources.labels.layers import PointLayer, class_names
from skyleaf.sources.labels.legend import Legend
from skyleaf.sources.labels.shapes import UNNAMED, Labels, parsing

_IN_DEGREES = (("lon", "long", "lng", "longitude", "经度"), ("lat", "latitude", "纬度"))
_ON_THE_MAP = (("x", "easting", "east"), ("y", "northing", "north"))


def read_points(path: PathLike, grid: Grid) -> gpd.GeoDataFrame:
    """Points in a grid's coordinates, not clipped, with their columns and a `label`. A shape gives its centre."""
    if vectors.without_layer(path).suffix.lower() in vectors.SUFFIXES:
        points = vectors.read_layer(path, grid, prefer=["points", "labels", "trees"])
    elif (points := _table_points(Path(path))) is not None:
        points = vectors.on_grid(points, grid, path)
    else:
        raise SkyleafError(f"{path}: has no columns lon and lat, or x and y; name the positions' columns so.")
    points["label"] = [name or UNNAMED for name in class_names(points)]
    return points.set_geometry(gpd.array.from_shapely(shapely.centroid(points.geometry.to_numpy()), grid.crs))


def read_point_table(path: Path, legend: Legend) -> list[Labels]:
    """A table of positions as labels; nothing if it has none."""
    if (points := _table_points(path)) is None:
        return []
    return [PointLayer(path, (), legend.classes, class_names(points), points.geometry.to_numpy(), points.crs)]


def _table_points(path: Path) -> gpd.GeoDataFrame | None:
    from skyleaf.sources.tables import read_table

    table = read_table(path)
    for axes, crs in ((_IN_DEGREES, vectors.DEGREES), (_ON_THE_MAP, None)):
        columns = [found[0] for names in axes if (found := vectors.columns_named(table, names))]
        if len(columns) == 2:
            with parsing(path, "a table of positions"):
                positions = table[columns].to_numpy(float, na_value=np.nan)
                if (blank := np.flatnonzero(~np.isfinite(positions).all(axis=1))).size:
                    raise ValueError(f"point {blank[0] + 1} has no {' or '.join(columns)}")
            table = table.drop(columns="geometry", errors="ignore").reset_index(drop=True)
            return gpd.GeoDataFrame(table, geometry=shapely.points(positions), crs=crs)
    return None
