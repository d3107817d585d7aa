"""Each plot's yield class: from a table of yields, or from outlines drawn by class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features.yield_classes import Grading, as_grades
from skyleaf.paths import PathLike
from skyleaf.sources import tables, trial, vectors
from skyleaf.sources.labels import read_cube_labels
from skyleaf.sources.raster import Raster
from skyleaf.workflows.season import Season

_LINES = (
    "line",
    "line name",
    "genotype",
    "variety",
    "cultivar",
    "entry",
    "gid",
    "hybrid",
    "品系",
    "品种",
    "name",
)
_YIELD = re.compile(r"(grain|seed|plot)?(yield|yld)|gy$|产量")
_LEAST_COVERED = 0.5
_RIM = 0.5  # Of a plot's area over its perimeter: an eighth to a quarter of its width.


@dataclass(frozen=True)
class Harvest:
    """Where the classes come from: a `column` of yields in the plots or their `table`, or drawn `labels`.

    `thresholds` are such as "700,750", "10.5,11.25 t/ha" or "33%,67%"; `unit` is that of the column.
    """

    table: PathLike | None = None
    id_column: str | None = None
    column: str | None = None
    unit: str | None = None
    thresholds: str | Sequence[float] | None = None
    labels: PathLike | None = None


class Drawn(NamedTuple):
    """Plots, and the class that was drawn on each."""

    plots: gpd.GeoDataFrame
    classes: pd.Series
    notes: list[str]


def read_harvest(
    season: Season, plots: PathLike | None, harvest: Harvest
) -> tuple[gpd.GeoDataFrame, pd.Series, Grading | None, list[str]]:
    """The plots, their yields (or their drawn classes), how yields are graded, and notes."""
    if harvest.labels:
        if harvest.column or harvest.thresholds:
            raise SkyleafError("--labels holds the classes already; leave out --yield and --thresholds.")
        layer, classes, notes = _drawn(season.rasters[0], harvest.labels, plots)
        layer, more = trial.with_table(layer, harvest.table, harvest.id_column)
        return layer, classes, None, notes + more
    if plots is None:
        raise SkyleafError("Give the plots' outlines with --plots, or outlines drawn by class with --labels.")
    layer, notes = trial.with_table(vectors.read_plots(plots, season.grid), harvest.table, harvest.id_column)
    target = _measured_yields(layer, harvest.column, harvest.table or plots)
    return layer, target, Grading.of(target, harvest.thresholds, harvest.unit), notes


def _drawn(raster: Raster, labels: PathLike, plots: PathLike | None) -> Drawn:
    """Each outline is a plot; or each of `plots` takes the class that covers most of it."""
    dataset = read_cube_labels(raster.path, labels)
    shapes = dataset.samples[0].labels.reset_index(drop=True)
    if plots is None:
        ids = (shapes.index + 1).astype(str)
        layer = gpd.GeoDataFrame({"plot_id": ids}, geometry=shapes.geometry.to_numpy(), crs=raster.grid.crs)
        return Drawn(layer, as_grades(shapes["label"]), dataset.notes)
    layer = vectors.read_plots(plots, raster.grid)
    outlines, marks = layer.geometry.to_numpy(), shapes.geometry.to_numpy()
    plot, mark = shapely.STRtree(marks).query(outlines, "intersects")
    shared = shapely.area(shapely.intersection(outlines[plot], marks[mark]))
    enough = shared > _LEAST_COVERED * np.minimum(shapely.area(outlines[plot]), shapely.area(marks[mark]))
    pairs = pd.DataFrame({"label": shapes["label"].to_numpy()[mark], "area": shared}, plot)[enough]
    labelled = pairs.sort_values("area")["label"].groupby(level=0).last().reindex(layer.index)
    return Drawn(layer, as_grades(labelled.astype(object)), dataset.notes)


def _measured_yields(plots: pd.DataFrame, column: str | None, source: object) -> pd.Series:
    """The named column, or the only one whose name says yield."""
    found = [name for name in plots if _YIELD.match(tables.name_key(name))]
    if column is None and len(found) != 1:
        columns = tables.listed(found or plots.columns.drop("geometry"), 15)
        raise SkyleafError(
            f"{source}: has {len(found)} columns named as yields; name one of {columns} with --yield."
        )
    name = tables.find_column(plots, column, source) if column else found[0]
    yields = pd.Series(tables.numbers(plots, name, source), plots.index, name=name)
    if yields.isna().all() or (yields < 0).any():
        what = f"holds {yields.min():g}" if yields.notna().any() else "is empty"
        raise SkyleafError(
            f"{source}: '{name}' {what}; give yields, and leave the cells of lost plots empty."
        )
    return yields


def line_column(plots: pd.DataFrame) -> str | None:
    """The column of lines, if one has a usual name and names some line twice."""
    found = filter(None, (tables.first_column(plots, [name]) for name in _LINES))
    return next((name for name in found if 1 < plots[name].nunique() < plots[name].count()), None)


def as_labels(plots: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The plots that have a class, lowest class first, as the trainers take them."""
    known = plots.dropna(subset="yield_class").sort_values("yield_class", kind="stable")
    return known.filter(["plot_id", "line", "geometry"]).assign(label=known["yield_class"].astype(str))


def labelled_area(outlines: np.ndarray, known: np.ndarray) -> shapely.Geometry:
    """The `known` plots with a rim of background, less the other plots and their edges."""
    rim = _RIM * np.median(shapely.area(outlines) / shapely.length(outlines))
    ours, others = (
        shapely.union_all(shapely.buffer(outlines[part], width, join_style="mitre"))
        for part, width in ((known, rim), (~known, rim / 2))
    )
    return shapely.union_all([ours.difference(others), *outlines[known]]).buffer(0)
