"""`trees.gpkg` and `trees.csv`, written as the trees arrive."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.features.stands import diameter_m
from skyleaf.inference.survey import Piece
from skyleaf.paths import PathLike
from skyleaf.report.files import write_csv, write_layer
from skyleaf.sources.grid import Grid, Ground, reproject
from skyleaf.sources.vectors import DEGREES

AddColumns = Callable[[gpd.GeoDataFrame], gpd.GeoDataFrame]
_BATCH_TREES = 5_000


class TreeWriter:
    """Numbers the trees, and writes them in batches."""

    def __init__(
        self, grid: Grid, classes: Sequence[str], add_columns: AddColumns, near: PathLike | None
    ) -> None:
        self._grid, self._classes, self._add_columns = grid, classes, add_columns
        if near:  # Beside the results, as the temporary folder may be small, or be memory.
            Path(near).mkdir(parents=True, exist_ok=True)
            for stale in Path(near).glob("trees-*"):
                shutil.rmtree(stale, ignore_errors=True)
        self.scratch = tempfile.TemporaryDirectory(prefix="trees-", dir=near, ignore_cleanup_errors=True)
        self.count = self.at_edge = self._written = 0
        self.diameters_m: list[np.ndarray] = []
        self._per_class = np.zeros(len(classes), int)
        self._waiting: list[Piece] = []

    def add(self, piece: Piece) -> None:
        self._waiting.append(Piece(piece.found, piece.at_edge, None, np.empty(0), piece.corners))
        self.count += len(piece.found)
        self.at_edge += int(piece.at_edge.sum())
        self._per_class += np.bincount(piece.found.classes, minlength=len(self._per_class))
        if self.count - self._written >= _BATCH_TREES:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            trees = self._add_columns(self._table(self._waiting))
            write_trees(trees, Path(self.scratch.name), append=self._written > 0)
            self.diameters_m.append(trees["diameter_m"].to_numpy(np.float32))
            self._waiting, self._written = [], self.count

    def by_label(self) -> dict[str, int]:
        return dict(zip(self._classes, self._per_class.tolist(), strict=True))

    def _table(self, pieces: Iterable[Piece]) -> gpd.GeoDataFrame:
        parts = [(p.found.shapes, p.found.scores, p.found.classes, p.at_edge) for p in pieces]
        shapes_m, scores, classes, at_edge = map(np.concatenate, zip(*parts, strict=True))
        ground = self._grid.ground
        columns = {
            "tree_id": np.arange(self._written, self.count) + 1,
            "label": pd.array(np.array(self._classes)[classes], "str"),
            "score": scores.round(3),
            **measurements(shapes_m, at_edge, ground),
        }
        return gpd.GeoDataFrame(
            columns, geometry=gpd.array.from_shapely(ground.from_metres(shapes_m), ground.crs)
        )


def measurements(shapes_m: np.ndarray, at_edge: np.ndarray, ground: Ground) -> dict[str, np.ndarray]:
    """The columns of the trees' table that follow from their outlines, given in ground metres."""
    crs, areas, centres = ground.crs, shapely.area(shapes_m), ground.from_metres(shapely.centroid(shapes_m))
    columns = {"area_m2": areas.round(4), "diameter_m": diameter_m(areas).round(3), "at_edge": at_edge}
    columns["x"], columns["y"] = (
        shapely.get_coordinates(centres).round(9 if crs and crs.is_geographic else 3).T
    )
    if crs and crs.geodetic_crs:
        degrees = shapely.get_coordinates(reproject(centres, crs, DEGREES))
        columns["longitude"], columns["latitude"] = degrees.round(8).T
    return columns


def write_trees(trees: gpd.GeoDataFrame, folder: Path, append: bool) -> None:
    write_layer(trees, folder / "trees.gpkg", "trees", append, "Polygon")
    write_csv(trees, folder / "trees.csv", append)
