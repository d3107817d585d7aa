"""Labels as a table: a row an object, in an image's pixels (as DeepForest has them) or as a GPS position."""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.sources.labels.layers import IMAGE_COLUMNS, PointLayer, class_names
from skyleaf.sources.labels.legend import Legend
from skyleaf.sources.labels.shapes import Drawing, Labels, parsing
from skyleaf.sources.names import DEGREE_NAMES
from skyleaf.sources.tables import first_column, id_texts, numbers, read_table
from skyleaf.sources.vectors import DEGREES

_SIDES = (("xmin",), ("ymin",), ("xmax",), ("ymax",))
_ON_THE_MAP = (("x", "easting", "east"), ("y", "northing", "north"))


def read_rows(path: Path, legend: Legend) -> list[Labels]:
    """Boxes (xmin, ymin, xmax, ymax), outlines (`geometry`, as WKT) or points; else nothing."""
    table = read_table(path)
    column = first_column(table, IMAGE_COLUMNS)
    geometries = _in_pixels(table, path, with_points=bool(column))
    if geometries is None:
        points = positions(table, path)
        return (
            []
            if points is None
            else [
                PointLayer(
                    path, (), legend.classes, class_names(table), points.geometry.to_numpy(), points.crs
                )
            ]
        )
    names, drawn = class_names(table), ~shapely.is_missing(geometries)
    images = id_texts(table[column].ffill()) if column else [path.name] * len(table)
    return [
        Drawing(path, (str(image),), legend.classes, names[rows[drawn[rows]]], geometries[rows[drawn[rows]]])
        for image, rows in table.groupby(np.array(images)).indices.items()
    ]


def positions(table: pd.DataFrame, path: Path) -> gpd.GeoDataFrame | None:
    """The rows that have a position as points, if there are columns of degrees or of map coordinates."""
    for axes, crs in ((DEGREE_NAMES, DEGREES), (_ON_THE_MAP, None)):
        if (values := _numbers(table, axes, path)) is not None:
            points = shapely.points(np.nan_to_num(values))
            points[np.isnan(values[:, 0])] = None
            return gpd.GeoDataFrame(table.drop(columns="geometry", errors="ignore"), geometry=points, crs=crs)
    return None


def _in_pixels(table: pd.DataFrame, path: Path, with_points: bool) -> np.ndarray | None:
    """None for a row that only names an image with no objects: its values are blank or all zeros."""
    if outlines := first_column(table, ("geometry", "wkt", "polygon")):
        with parsing(path, "a table of outlines in WKT"):
            return shapely.from_wkt(np.array([text or None for text in id_texts(table[outlines])], object))
    values = _numbers(table, _SIDES, path)
    if values is None and with_points:
        values = _numbers(table, _ON_THE_MAP, path)
    if values is None:
        return None
    values = np.nan_to_num(values)
    shapes = shapely.box(*values.T) if values.shape[1] == 4 else shapely.points(values)
    shapes[~values.any(axis=1)] = None
    return shapes


def _numbers(table: pd.DataFrame, wanted: Sequence[Sequence[str]], path: Path) -> np.ndarray | None:
    """(rows, columns) values, if each wanted column is there under one of its names."""
    columns = [column for names in wanted if (column := first_column(table, names))]
    if len(columns) < len(wanted):
        return None
    values = np.column_stack([numbers(table, column, path) for column in columns])
    known = np.isfinite(values)
    if (partial := np.flatnonzero(known.any(axis=1) & ~known.all(axis=1))).size:
        raise SkyleafError(
            f"{path}: data row {partial[0] + 1} lacks one of {', '.join(columns)}; fill it in."
        )
    return values
