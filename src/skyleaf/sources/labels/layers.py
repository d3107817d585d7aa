"""Labels as a vector layer, as QGIS saves them, or as Skyleaf's own trees.gpkg."""

from dataclasses import dataclass, field
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from skyleaf.paths import PathLike
from skyleaf.sources import vectors
from skyleaf.sources.geometry import is_rectangle
from skyleaf.sources.grid import Grid
from skyleaf.sources.labels.legend import Legend
from skyleaf.sources.labels.shapes import MAX_CLASSES, Labels, Shapes
from skyleaf.sources.raster import Raster
from skyleaf.sources.tables import first_column, id_texts

AREA_LAYER = "labelled_area"
IMAGE_COLUMNS = ("imagepath", "imagename", "filename", "image", "rgbpath")
_CLASS_COLUMNS = ("label", "class", "classname", "category", "species", "status", "health", "类别", "树种")
_NAME_COLUMNS = ("name", "type", "classid")


@dataclass
class Layer(Labels):
    names: np.ndarray
    geometries: np.ndarray
    crs: pyproj.CRS | None
    _by_crs: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def has_position(self) -> bool:
        return True

    def on(self, raster: Raster) -> Shapes:
        placed = self._placed(raster.grid)
        vectors.require_overlap(self.path, self.geometries, self.crs, placed, raster.grid)
        return self._shapes(placed, np.ones(len(placed), bool), raster.grid)

    def near(self, raster: Raster) -> Shapes | None:
        placed = self._placed(raster.grid)
        keep = vectors.touching(placed, raster.grid)
        return self._shapes(placed, keep, raster.grid) if keep.any() else None

    def _placed(self, grid: Grid) -> np.ndarray:
        if not (self.crs and grid.crs):
            return vectors.place(self.geometries, self.crs, grid)
        if grid.crs.srs not in self._by_crs:
            self._by_crs[grid.crs.srs] = vectors.place(self.geometries, self.crs, grid)
        return self._by_crs[grid.crs.srs]

    def _shapes(self, placed: np.ndarray, keep: np.ndarray, grid: Grid) -> Shapes:
        """A box is square to the axes of its file, of the raster's map or of its pixels."""
        views = (self.geometries[keep], placed[keep], grid.to_pixels(placed[keep]))
        return Shapes(self.names[keep], placed[keep], np.any([is_rectangle(view) for view in views], axis=0))


class PointLayer(Layer):
    """A layer of points alone."""


def read_vector(path: PathLike, legend: Legend) -> list[Labels]:
    """One set of labels, or one an image where a column names the images of a layer without a CRS."""
    table = vectors.read_features(path, ["labels", "trees"])
    file, names = vectors.without_layer(path), class_names(table)
    if table.crs or not (column := first_column(table, IMAGE_COLUMNS)):
        return [_layer(file, file.name, table, names, legend)]
    images = table.groupby(np.array(id_texts(table[column]))).indices
    return [_layer(file, str(image), table.iloc[rows], names[rows], legend) for image, rows in images.items()]


def read_area(path: PathLike) -> Layer:
    """The outline of labelled ground."""
    table = vectors.read_features(path, [AREA_LAYER])
    return _layer(vectors.without_layer(path), "", table, class_names(table), Legend())


def _layer(file: Path, image: str, table: gpd.GeoDataFrame, names: np.ndarray, legend: Legend) -> Layer:
    geometries = table.geometry.to_numpy()
    kind = PointLayer if len(table) and (shapely.get_dimensions(geometries) < 1).all() else Layer
    return kind(file, (image,), legend.classes, names, geometries, table.crs)


def holds_area(path: Path) -> bool:
    return path.suffix.lower() == ".gpkg" and AREA_LAYER in vectors.layer_names(path)


def class_names(table: pd.DataFrame) -> np.ndarray:
    """Each row's class, or ''. A column such as `name` whose values mostly differ holds ids."""
    for name in _CLASS_COLUMNS + _NAME_COLUMNS:
        names = id_texts(table[column]) if (column := first_column(table, [name])) else []
        repeats = all(names) and len(set(names)) <= min(len(names) / 2, MAX_CLASSES)
        if any(names) and (name in _CLASS_COLUMNS or repeats):
            return np.array(names, object)
    return np.full(len(table), "", object)
