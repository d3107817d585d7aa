"""Labels as a table, as DeepForest writes them: a row an object, with its image and its pixels."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from skyleaf.sources.labels.layers import IMAGE_COLUMNS, class_names
from skyleaf.sources.labels.legend import Legend
from skyleaf.sources.labels.shapes import Drawing, Labels, parsing
from skyleaf.sources.vectors import as_text, columns_named

_SIDES = ("xmin", "ymin", "xmax", "ymax")


def read_rows(path: Path, legend: Legend) -> list[Labels]:
    """Boxes (xmin, ymin, xmax, ymax), outlines (`geometry`, as WKT) or points (x, y); else nothing."""
    from skyleaf.sources.tables import read_table

    table = read_table(path)
    column = columns_named(table, IMAGE_COLUMNS)
    with parsing(path, "a table of labels"):
        geometries = _geometries(table, with_points=bool(column))
    if geometries is None:
        return []
    names = class_names(table)
    images = as_text(table[column[0]]) if column else pd.Series(path.name, table.index)
    if images.eq("").any():
        images = images.mask(images.eq("")).ffill().fillna("")
    drawn = ~shapely.is_missing(geometries)
    return [
        Drawing(path, (str(image),), legend.classes, names[rows[drawn[rows]]], geometries[rows[drawn[rows]]])
        for image, rows in table.groupby(images).indices.items()
    ]


def _geometries(table: pd.DataFrame, with_points: bool) -> np.ndarray | None:
    """None for a row that only names an image with no objects: its box is blank or all zeros."""
    if outlines := columns_named(table, ("geometry", "wkt", "polygon")):
        return shapely.from_wkt([text or None for text in as_text(table[outlines[0]])])
    if len(sides := columns_named(table, _SIDES)) == len(_SIDES):
        values = _numbers(table[sides])
        return np.where(np.nan_to_num(values).any(axis=1), shapely.box(*values.T), None)
    if with_points and len(position := columns_named(table, ("x", "y"))) == 2:
        return shapely.points(_numbers(table[position]))
    return None


def _numbers(table: pd.DataFrame) -> np.ndarray:
    values = table.to_numpy(float, na_value=np.nan)
    known = np.isfinite(values)
    if (partial := np.flatnonzero(known.any(axis=1) & ~known.all(axis=1))).size:
        raise ValueError(f"label {partial[0] + 1} lacks one of {', '.join(table.columns)}")
    return values
