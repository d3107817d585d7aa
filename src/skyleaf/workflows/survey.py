"""What `trees` and `health` share: a survey streamed to disk, with its totals, plots and pictures."""

import math
import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine

from skyleaf.errors import SkyleafError
from skyleaf.features.stands import Stands
from skyleaf.inference.compute import Compute
from skyleaf.inference.model import Model
from skyleaf.inference.survey import Piece, start_survey
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.progress import progress_bar
from skyleaf.report import pictures
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.overview import Overview
from skyleaf.report.page import Page
from skyleaf.report.styles import style_layer
from skyleaf.report.tree_files import AddColumns, TreeWriter, write_trees
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.grid import Grid, reproject
from skyleaf.sources.identity import identify
from skyleaf.sources.raster import Raster
from skyleaf.sources.scene import Scene
from skyleaf.sources.vectors import read_plots
from skyleaf.sources.windows import Window

_CLOSE_UP_PX = 300


@dataclass(frozen=True)
class Site:
    """The checked inputs of a survey. `grid` spans all the scenes, in the first one's CRS."""

    model: Model
    scenes: list[Scene]
    grid: Grid
    plots: gpd.GeoDataFrame | None
    record: dict[str, Any]

    @classmethod
    def open(
        cls, rasters: Paths, model: Model, gsd_m: float | None, bands: BandChoice, plots: PathLike | None
    ) -> "Site":
        paths = as_list(rasters)
        if not paths:
            raise SkyleafError("No raster was given; give one or more mosaics.")
        scenes = []
        for path in paths:
            scenes.append(model.scene(Raster(path, gsd_m), bands))
            scenes[-1].raster.close()
        grid = _spanning([scene.raster.grid for scene in scenes])
        record = {
            "settings": {"gsd_m": gsd_m, "bands": bands},
            "inputs": {"rasters": [identify(path) for path in paths], "plots": plots and identify(plots)},
            "model": model.identity,
        }
        return cls(model, scenes, grid, read_plots(plots, grid) if plots else None, record)


@dataclass
class Surveyed:
    """A finished survey. Its trees wait in a scratch `folder`, and are loaded only if they are asked for."""

    site: Site
    summary: dict[str, Any]
    plots: gpd.GeoDataFrame | None
    ground: shapely.Geometry
    overview: np.ndarray
    close_up: np.ndarray | None
    diameters_m: np.ndarray
    scratch: tempfile.TemporaryDirectory

    @property
    def folder(self) -> Path:
        return Path(self.scratch.name)

    @cached_property
    def trees(self) -> gpd.GeoDataFrame:
        return gpd.read_file(self.folder / "trees.gpkg", layer="trees")

    def centres(self) -> gpd.GeoDataFrame:
        """The trees as points, which takes a small part of the memory of their outlines."""
        table = gpd.read_file(self.folder / "trees.gpkg", layer="trees", ignore_geometry=True)
        return gpd.GeoDataFrame(
            table, geometry=gpd.points_from_xy(table["x"], table["y"], crs=self.site.grid.crs)
        )

    def write(self, folder: Path, trees: gpd.GeoDataFrame | None = None) -> None:
        """Write the GeoPackage and the tables; `trees` stand in for the survey's own."""
        if trees is None:
            shutil.copytree(self.folder, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        else:
            write_trees(trees, folder, append=False)
        ground = gpd.GeoDataFrame(geometry=[self.ground], crs=self.site.grid.crs)
        write_layer(ground, folder / "trees.gpkg", "surveyed")
        style_layer(folder / "trees.gpkg", "trees", classes=self.site.model.card.classes)
        style_layer(folder / "trees.gpkg", "surveyed")
        if self.plots is not None:
            write_layer(self.plots, folder / "trees.gpkg", "plots")
            style_layer(folder / "trees.gpkg", "plots", caption="plot_id")
            write_csv(self.plots, folder / "plots.csv")

    def add_to(self, page: Page) -> None:
        """Add the map, a close-up, the sizes and the plots to a report."""
        legend = pictures.class_legend(self.site.model.card.classes)
        page.image(self.overview, f"The survey, north up: {legend}.")
        if self.close_up is not None:
            page.image(self.close_up, "A close-up where trees are most frequent.")
        if len(self.diameters_m):
            edges = _size_classes(self.diameters_m)
            page.heading("Sizes").histogram(
                *np.histogram(self.diameters_m, edges), "Trees by crown diameter, m."
            )
        if self.plots is not None:
            page.heading("Plots").table(self.plots.drop(columns="geometry"))


def survey(
    site: Site,
    threshold: float | None,
    compute: Compute,
    progress: bool,
    add_columns: AddColumns = lambda trees: trees,
) -> Surveyed:
    """Run the survey. `add_columns` is applied to each batch of trees before it is written."""
    ground = site.grid.ground
    plots_m = None if site.plots is None else ground.to_metres(site.plots.geometry.to_numpy())
    stands, writer = (
        Stands(plots_m),
        TreeWriter(site.grid, site.model.card.classes, add_columns, compute.checkpoints),
    )
    grounds, fullest = [], None
    with start_survey(site.model, site.scenes, threshold, compute) as running:
        overview = Overview(running.bounds)
        with progress_bar("Surveying", len(running.tiles), progress) as update:
            for index, tile in enumerate(running.tiles):
                piece = running.piece(index)
                stands.add(piece.found.shapes, running.canopy(index), piece.ground)
                writer.add(piece)
                overview.add(piece)
                grounds.append(piece.ground)
                if len(piece.found) > (len(fullest[1].found) if fullest else 0):
                    fullest = site.scenes[tile.scene], piece
                if tile.scene:
                    site.scenes[
                        tile.scene - 1
                    ].raster.close()  # Hundreds of flights would use up the handles.
                update(index + 1, f"{writer.count:,} trees")
    writer.flush()
    summary = {
        **stands.total(),
        "counts_by_label": writer.by_label(),
        "trees_at_edge": writer.at_edge,
        **site.record,
    }
    summary["settings"] |= {"threshold": threshold or site.model.card.threshold}
    summary["tiles"] = {"all": len(running.tiles), "resumed": running.resumed_tiles}
    result = Surveyed(
        site,
        summary,
        None if site.plots is None else with_columns(site.plots, stands.per_plot()),
        ground.from_metres(shapely.union_all(grounds).buffer(0)),
        overview.image(plots_m),
        _close_up(site, *fullest) if fullest and overview.pixel_m > site.model.card.gsd_m else None,
        np.concatenate(writer.diameters_m),
        writer.scratch,
    )
    for scene in site.scenes:
        scene.raster.close()
    return result


def with_columns(plots: gpd.GeoDataFrame, columns: pd.DataFrame) -> gpd.GeoDataFrame:
    """Plots with new columns. One of the user's that has the same name is kept as `<name>_in_file`."""
    clashing = {name: f"{name}_in_file" for name in plots.columns if name.lower() in columns}
    return plots.rename(columns=clashing).assign(**columns.set_axis(plots.index))


def _close_up(site: Site, scene: Scene, piece: Piece) -> np.ndarray:
    """The crowns round the most central one of a tile."""
    shapes = reproject(site.grid.ground.from_metres(piece.found.shapes), site.grid.crs, scene.grid.crs)
    centres = shapely.get_coordinates(scene.grid.to_pixels(shapely.centroid(shapes)))
    column, row = map(int, centres[np.linalg.norm(centres - centres.mean(axis=0), axis=1).argmin()])
    window = Window(column, row, column, row).grown(_CLOSE_UP_PX).clipped(scene.grid.width, scene.grid.height)
    layers = [
        (shapes[piece.found.classes == i], pictures.class_colour(i)) for i in np.unique(piece.found.classes)
    ]
    return pictures.window_picture(scene, window, layers, 1_000)


def _spanning(grids: list[Grid]) -> Grid:
    first = grids[0]
    if len(grids) == 1:
        return first
    left, bottom, right, top = shapely.total_bounds(
        [reproject(grid.footprint, grid.crs, first.crs) for grid in grids]
    )
    step = math.sqrt(abs(first.transform.determinant))
    width, height = math.ceil((right - left) / step), math.ceil((top - bottom) / step)
    return Grid(width, height, Affine(step, 0, left, 0, -step, top), first.ground)


def _size_classes(diameters_m: np.ndarray) -> np.ndarray:
    """Round edges of at most 24 classes."""
    widest = float(diameters_m.max())
    step = next(
        step for power in range(-3, 9) for step in np.array([1, 2, 5]) * 10.0**power if 24 * step > widest
    )
    return np.arange(widest // step + 2) * step
