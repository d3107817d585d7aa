"""`skyleaf plots grid`: a trial's plot outlines from its four corners."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import geopandas as gpd
import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike

from skyleaf.errors import SkyleafError
from skyleaf.features.layouts import Layout, trimmed
from skyleaf.paths import PathLike
from skyleaf.report import composites, field_map
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page, number
from skyleaf.report.result import Result
from skyleaf.report.styles import style_layer
from skyleaf.sources import sheets, trial, vectors
from skyleaf.sources.grid import Grid, Ground
from skyleaf.sources.identity import identify_given
from skyleaf.sources.spectra import Spectra
from skyleaf.sources.tables import listed

_FIRST, _OTHERS = (255, 200, 60), (170, 215, 180)
_WIDEST_DEGREES = 0.1


@dataclass(repr=False)
class PlotGrid(Result):
    """`plots` has `plot_id`, `grid_row` and `grid_column` (from 1), and the table's columns."""

    command: ClassVar[str] = "plots grid"
    plots: gpd.GeoDataFrame
    _ground: Ground
    _preview: np.ndarray | None

    def headline(self) -> str:
        size = " x ".join(number(self.summary[key]) for key in ("plot_width_m", "plot_length_m"))
        return f"{len(self.plots):,} plots of {size} m.{self._see_notes()}"

    def write(self, folder: Path) -> None:
        write_layer(self.plots, folder / "plots.gpkg", "plots")
        style_layer(folder / "plots.gpkg", "plots", caption="plot_id")
        write_csv(self.plots, folder / "plots.csv")

    def page(self) -> Page:
        page = Page("Plot layout", self.headline()).notes(self.summary["notes"])
        if self._preview is not None:
            page.image(self._preview, "Check that the outlines sit on the plots.")
        field = field_map.FieldMap(self.plots.geometry.to_numpy(), self._ground)
        colours = np.where(self.plots[["grid_row"]] == 1, _FIRST, _OTHERS)
        picture = field.paint(colours, self.plots["plot_id"].to_numpy())
        page.image(picture, f"The first row is orange. North is {field.north}.")
        return page.table(self.plots.drop(columns="geometry"), 20)


def plots_grid(
    corners: PathLike | ArrayLike,
    *,
    rows: int,
    columns: int,
    raster: PathLike | None = None,
    crs: str | int | None = None,
    row_alley_m: float = 0.0,
    column_alley_m: float = 0.0,
    buffer_m: float = 0.0,
    serpentine: bool = False,
    by_column: bool = False,
    first: int = 1,
    field_plan: PathLike | None = None,
    table: PathLike | None = None,
    id_column: str | None = None,
) -> PlotGrid:
    """Lay out plots between the outer corners of a trial, and join them to its `table`.

    `corners` go round the trial from the first plot, along its row: four x, y pairs (in `crs`, else the
    `raster`'s) or a vector file. Plots are numbered from `first`, or named by a `field_plan`: a sheet of
    ids, laid out as the field is. `buffer_m` is trimmed from each side of each plot.
    """
    layout = Layout(rows, columns, row_alley_m, column_alley_m)
    mosaic = Spectra(raster) if raster else None
    if mosaic:
        mosaic.require_scale()
    outline, ground = _locate(corners, crs, mosaic.grid if mosaic else None)
    outlines = trimmed(layout.outlines(shapely.get_coordinates(ground.to_metres(outline))), buffer_m)
    order = layout.order(serpentine, by_column).ravel()
    ids = _planned(field_plan, layout) if field_plan else (order + first).astype(str)
    row, column = np.indices((rows, columns)).reshape(2, -1) + 1
    cells = {"plot_id": ids, "grid_row": row, "grid_column": column}
    layer = gpd.GeoDataFrame(cells, geometry=ground.from_metres(outlines), crs=ground.crs).iloc[
        order.argsort()
    ]
    layer, notes = trial.with_table(layer[layer["plot_id"] != ""].reset_index(drop=True), table, id_column)
    across, along = _size_m(outlines[0], shapely.get_coordinates(ground.to_metres(outline)))
    summary = {
        "plot_count": len(layer),
        "plot_width_m": across,
        "plot_length_m": along,
        "notes": notes,
        "settings": {
            **vars(layout),
            **{"corners": shapely.get_coordinates(outline), "crs": ground.crs and ground.crs.to_string()},
            **{"buffer_m": buffer_m, "serpentine": serpentine, "by_column": by_column, "first": first},
        },
        "inputs": identify_given(raster=raster, field_plan=field_plan, table=table),
    }
    preview = composites.on_mosaic(mosaic, layer.geometry.to_numpy()) if mosaic else None
    return PlotGrid(summary, layer, ground, preview)


def _locate(
    corners: PathLike | ArrayLike, crs: str | int | None, grid: Grid | None
) -> tuple[shapely.MultiPoint, Ground]:
    """The corners in the raster's coordinates, or else their own, and the ground there."""
    points, known = _read_corners(corners)
    try:
        known = pyproj.CRS(crs) if crs else known
        outline = np.array([shapely.multipoints(points)])
        if grid:
            placed = vectors.place(outline, known, grid)
            vectors.require_overlap("--corners", outline, known, placed, grid)
            return placed[0], grid.ground
        if not known and (np.abs(points) <= 180).all() and np.ptp(points, axis=0).max() < _WIDEST_DEGREES:
            known = vectors.DEGREES
        return outline[0], Ground.at(known, *points.mean(axis=0))
    except (ValueError, pyproj.exceptions.CRSError) as error:
        raise SkyleafError(
            f"--corners: {error}; give x or longitude first, and a --crs such as EPSG:32633."
        ) from None


def _read_corners(corners: PathLike | ArrayLike) -> tuple[np.ndarray, pyproj.CRS | None]:
    crs = None
    if isinstance(corners, str | Path) and vectors.without_layer(corners).suffix.lower() in vectors.SUFFIXES:
        layer = vectors.read_features(corners)
        points, crs = shapely.get_coordinates(layer.geometry.to_numpy()), layer.crs
        points = points[:-1] if len(points) == 5 and (points[0] == points[-1]).all() else points
    else:
        try:
            points = np.array(
                re.findall(r"[^\s,;()]+", corners) if isinstance(corners, str) else corners, float
            )
        except (ValueError, TypeError):
            points = np.zeros(0)
    if points.size != 8 or not np.isfinite(points).all():
        raise SkyleafError(
            f'{corners!s}: is not four corners; give "x,y x,y x,y x,y", or a vector file of four points '
            "or one four-sided polygon."
        )
    return points.reshape(4, 2), crs


def _planned(path: PathLike, layout: Layout) -> np.ndarray:
    """The ids of a field plan, row by row; an empty cell is no plot."""
    cells = sheets.read_rows(Path(path))
    width = max(index + 1 for row in cells for index, cell in enumerate(row) if cell)
    if (len(cells), width) != (layout.rows, layout.columns):
        raise SkyleafError(
            f"{path}: has {len(cells)} rows of {width} cells, not {layout.rows} of {layout.columns}; it must "
            "hold just the plots' ids, with no headings."
        )
    ids = np.array([(row + [""] * width)[:width] for row in cells]).ravel()
    names, counts = np.unique(ids[ids != ""], return_counts=True)
    if (counts > 1).any():
        raise SkyleafError(
            f"{path}: repeats {listed(names[counts > 1])}; empty the cells that are not plots."
        )
    return ids


def _size_m(plot: shapely.Polygon, corners: np.ndarray) -> tuple[float, float]:
    """A plot's extent along its row, and across it."""
    along = (corners[1] - corners[0]) / np.hypot(*(corners[1] - corners[0]))
    length = float(np.ptp(shapely.get_coordinates(plot) @ (-along[1], along[0])))
    return plot.area / length, length
