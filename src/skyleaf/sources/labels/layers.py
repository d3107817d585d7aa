"""Labels as a vector layer, as QGIS saves them, or as Skyleaf's own trees.gpkg."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import shapely

from skyleaf.paths import PathLike
from skyleaf.sources import vectors
from skyleaf.sources.geometry import is_rectangle
from skyleaf.sources.grid import Grid
from skyleaf.sources.labels.legend import Legend
from skyleaf.sources.labels.shapes import Labels, Shapes
from skyleaf.sources.raster import Raster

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
    rank = 2


def read_vector(
    path: PathLike, legend: Legend, prefer: Sequence[str] = ("labels", "trees"), by_image: bool = True
) -> list[Labels]:
    """One set of labels, or one an image where a column names the images of a layer without a CRS."""
    table = vectors.read_features(path, prefer)
    file, names, geometries = vectors.without_layer(path), class_names(table), table.geometry.to_numpy()
    kind = PointLayer if len(table) and (shapely.get_dimensions(geometries) < 1).all() else Layer
    if table.crs or not by_image or not (column := vectors.columns_named(table, IMAGE_COLUMNS)):
        return [kind(file, (file.name,), legend.classes, names, geometries, table.crs)]
    images = table.groupby(vectors.as_text(table[column[0]])).indices
    return [
        kind(file, (str(image),), legend.classes, names[rows], geometries[rows], None)
        for image, rows in images.items()
    ]


def holds_area(path: Path) -> bool:
    return path.suffix.lower() == ".gpkg" and AREA_LAYER in vectors.layer_names(path)


def class_names(table: pd.DataFrame) -> np.ndarray:
    """Each row's class, or ''. A column of mostly different values holds ids, not classes."""
    for column in vectors.columns_named(table, _CLASS_COLUMNS + _NAME_COLUMNS):
        names = vectors.as_text(table[column])
        is_sure = column in vectors.columns_named(table, _CLASS_COLUMNS)
        if names.ne("").any() and (
            is_sure or (names.nunique() <= min(len(names) / 2, 50) and names.ne("").all())
        ):
            return names.to_numpy(object)
    return np.full(len(table), "", object)
