"""A survey as its result folder holds it. The rasters are not needed."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine

from skyleaf.errors import SkyleafError
from skyleaf.features.stands import M2_PER_HA
from skyleaf.paths import PathLike
from skyleaf.report.folder import SUMMARY, read_summary
from skyleaf.report.journal import Journal
from skyleaf.report.stored_layer import StoredLayer
from skyleaf.report.tree_files import measurements
from skyleaf.sources.georeference import PHOTO_TRANSFORM
from skyleaf.sources.grid import Grid, Ground
from skyleaf.sources.raster import Raster
from skyleaf.sources.vectors import read_features

TREES = "trees.gpkg"
_EDGE_M = 0.01


class SavedSurvey:
    """The model's own `trees`, the ground that was `surveyed`, and the `journal` of corrections."""

    def __init__(self, folder: PathLike) -> None:
        self.folder, self.summary = Path(folder), read_summary(folder)
        if not holds_survey(self.folder):
            raise SkyleafError(
                f"{folder}: holds the result of 'skyleaf {self.summary['command']}'; give the folder that "
                "'skyleaf trees' or 'skyleaf health' wrote."
            )
        self.trees = StoredLayer(self.folder / TREES, "trees", ["tree_id", "label", "score", "area_m2"])
        self.crs = self.trees.crs
        self.journal = Journal(self.folder, self.summary["inputs"]["rasters"], self.crs)

    @cached_property
    def surveyed(self) -> shapely.Geometry:
        layer = read_features(f"{self.folder / TREES}|layername=surveyed")
        ground = shapely.union_all(layer.geometry.to_numpy())
        shapely.prepare(ground)
        return ground

    @cached_property
    def ground(self) -> Ground:
        if self.surveyed.is_empty:
            return Ground(self.crs)
        if self.crs is None:
            unit_m = math.sqrt(self.summary["surveyed_ha"] * M2_PER_HA / self.surveyed.area)
            return Ground(None, float(f"{unit_m:.5g}"))
        return Ground.at(self.crs, *self.surveyed.envelope.centroid.coords[0])

    @cached_property
    def grid(self) -> Grid:
        """Stands in for the rasters' grid: it places the surveyed ground, which must not be empty."""
        left, bottom, right, top = self.surveyed.bounds
        if self.crs is None and top <= 1 and left >= -1:
            return Grid(math.ceil(right), math.ceil(-bottom), PHOTO_TRANSFORM, self.ground)
        return Grid(1, 1, Affine(right - left, 0, left, 0, bottom - top, top), self.ground)

    @cached_property
    def surveyed_m(self) -> shapely.Geometry:
        return self.ground.to_metres(self.surveyed)

    @cached_property
    def last_id(self) -> int:
        return int(np.nanmax(self.trees.column("tree_id"), initial=self.summary.get("last_id", 0)))

    def measured(self, outlines: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of the trees' table that follow from outlines in map coordinates."""
        shapes_m = self.ground.to_metres(outlines)
        return measurements(shapes_m, shapely.dwithin(self._edge_m, shapes_m, _EDGE_M), self.ground)

    @cached_property
    def _edge_m(self) -> shapely.Geometry:
        edge = self.surveyed_m.boundary
        shapely.prepare(edge)
        return edge


def holds_survey(folder: Path) -> bool:
    return (
        (folder / TREES).is_file()
        and (folder / SUMMARY).is_file()
        and read_summary(folder)["command"] != "export"
    )


def source_rasters(folder: Path, summary: dict[str, Any]) -> list[Raster]:
    """The rasters that a result was made from."""
    inputs = summary["inputs"]
    paths = [source["path"] for source in inputs.get("rasters", [inputs.get("raster")]) if source]
    if not paths:
        raise SkyleafError(f"{folder}: was made without a mosaic; open its layers in QGIS.")
    if lost := [path for path in paths if "://" not in path and not Path(path).exists()]:
        raise SkyleafError(
            f"{folder}: was made from {lost[0]}, which is no longer there; put it back, or run "
            f"'skyleaf {summary['command']}' again into this folder, which keeps any corrections."
        )
    return [Raster(path, summary["settings"].get("gsd_m")) for path in paths]
