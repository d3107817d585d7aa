"""`skyleaf segment`."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.features.plot_classes import best_first, plot_classes, rank_lines
from skyleaf.inference.class_task import ClassTask, TileClasses, class_tiles, unpacked
from skyleaf.inference.compute import HERE, Compute
from skyleaf.inference.ledger import run_tiles
from skyleaf.inference.model import Model
from skyleaf.paths import PathLike, Paths
from skyleaf.progress import progress_bar
from skyleaf.report.class_map import BACKGROUND, legend, writing_map
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.report.styles import style_layer
from skyleaf.sources import tables
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.grid import reproject
from skyleaf.sources.raster import Raster
from skyleaf.workflows.pixel_inputs import check_like_training, named_model, pixel_threshold
from skyleaf.workflows.survey import Site, with_columns

_LINE_COLUMNS = ("line", "genotype", "variety", "cultivar", "entry", "品系")
_MOST_OVERVIEWS = 6


@dataclass(repr=False)
class Segmentation(Result):
    """Class maps, which wait in a scratch folder; with plots, their classes, and `lines` ranked."""

    command = "segment"
    plots: gpd.GeoDataFrame | None
    lines: pd.DataFrame | None
    overviews: list[np.ndarray]
    scratch: tempfile.TemporaryDirectory

    def read(self, index: int = 0) -> np.ndarray:
        """A raster's whole map, (height, width): 0 for the background, then `summary["classes"]`."""
        raster = Raster(Path(self.scratch.name, self.summary["maps"][index]))
        values = raster.read().values[0]
        raster.close()
        return values

    def headline(self) -> str:
        total = sum(self.summary["area_m2"].values())
        shares = sorted(self.summary["shares"].items(), key=lambda item: -item[1])[:5]
        words = ", ".join(f"{name} {share:.1%}" for name, share in shares)
        return f"Mapped {total:,.0f} m²: {words}." if total else "Nothing mapped: no pixel is valid."

    def write(self, folder: Path) -> None:
        shutil.copytree(self.scratch.name, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        if self.plots is not None:
            write_csv(self.plots, folder / "plots.csv")
            write_layer(self.plots, folder / "plots.gpkg", "plots")
            style_layer(folder / "plots.gpkg", "plots", caption="class")
        if self.lines is not None:
            write_csv(self.lines, folder / "lines.csv")

    def page(self) -> Page:
        summary = self.summary
        page = Page("Class map", self.headline()).notes(summary["notes"])
        areas = pd.DataFrame({"area_m2": summary["area_m2"], "share": summary["shares"]})
        page.table(areas.reset_index(names="class").reset_index(names="value"))
        for name, overview in zip(summary["maps"], self.overviews, strict=False):
            page.image(overview, f"{name}: {legend(summary['classes'])}.")
        if self.lines is not None:
            order = ", ".join(summary["settings"]["order"])
            page.heading("Lines").text(f"The score runs from 1 to 0 over {order}.").table(self.lines)
        if self.plots is not None:
            page.heading("Plots").table(self.plots.drop(columns="geometry"))
        return page


def segment(
    rasters: Paths,
    *,
    model: PathLike | Model,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    threshold: float | None = None,
    plots: PathLike | None = None,
    line: str | None = None,
    order: str | Sequence[str] | None = None,
    compute: Compute = HERE,
    progress: bool = False,
) -> Segmentation:
    """Map the classes of a class or health model ("health" is the shipped one) on each raster's own pixels.

    `line` is the plots' column of breeding lines, and `order` the classes from best to worst.
    """
    model = named_model(model)
    threshold, classes = pixel_threshold(model, threshold), model.card.classes
    site, ranking = Site.open(rasters, model, gsd_m, bands, plots), best_first(classes, order)
    for scene in site.scenes:
        check_like_training(model, scene, bands)
    column = _line_column(site.plots, line, ranking, plots)
    maps = _Maps(site, compute)
    maps.make(threshold, progress)
    summary = {**maps.figures(), "notes": [], **site.record}
    summary["settings"] |= {"threshold": threshold, "line": column, "order": ranking}
    table = lines = None
    if site.plots is not None:
        table = plot_classes([BACKGROUND, *classes], *maps.plot_sums)
        if column and ranking:
            names = tables.id_texts(site.plots[column])
            lines = rank_lines(table, names, ranking)
            table["line_rank"] = lines.set_index("line")["rank"].reindex(names).array
        if missed := int(table["class"].isna().sum()):
            summary["notes"].append(f"{missed:,} plots hold no valid pixel, and have no class.")
        table = with_columns(site.plots, table)
    return Segmentation(summary, table, lines, maps.overviews, maps.scratch)


class _Maps:
    """Each raster's map, streamed to a scratch folder, and the sums over classes and plots."""

    def __init__(self, site: Site, compute: Compute) -> None:
        self._site, self._compute, self._classes = site, compute, site.model.card.classes
        if near := compute.checkpoints:
            Path(near).mkdir(parents=True, exist_ok=True)
            for stale in Path(near).glob("maps-*"):
                shutil.rmtree(stale, ignore_errors=True)
        self.scratch = tempfile.TemporaryDirectory(prefix="maps-", dir=near, ignore_cleanup_errors=True)
        self._plots = np.empty(0, object) if site.plots is None else site.plots.geometry.to_numpy()
        self.plot_sums = np.zeros((2, len(self._plots), 1 + len(self._classes)))
        self._areas_m2 = np.zeros(1 + len(self._classes))
        self.overviews: list[np.ndarray] = []
        stems = [Path(scene.raster.name).stem for scene in site.scenes]
        self._names = [f"classes-{number}-{stem}.tif" for number, stem in enumerate(stems, 1)]
        self._names = self._names if len(stems) > 1 else ["classes.tif"]

    def make(self, threshold: float, progress: bool) -> None:
        site, grids = self._site, [scene.raster.grid for scene in self._site.scenes]
        polygons = [grid.to_pixels(reproject(self._plots, site.grid.crs, grid.crs)) for grid in grids]
        task, tiles = (
            ClassTask(site.model, site.scenes, threshold, polygons),
            class_tiles(site.scenes, site.model.card),
        )
        with (
            run_tiles(task, tiles, self._compute) as ledger,
            progress_bar("Mapping", len(tiles), progress) as update,
        ):
            self._tiles = {"all": len(tiles), "resumed": len(tiles) - ledger.missing}
            for number, (scene, name) in enumerate(zip(site.scenes, self._names, strict=True)):
                pixel_m2 = scene.raster.grid.gsd_m**2
                with writing_map(Path(self.scratch.name, name), scene, self._classes) as writer:
                    for index, tile in enumerate(tiles):
                        if tile.scene == number and (stored := ledger[index]):
                            writer.add(tile.core, result := TileClasses(*unpacked(stored)))
                            self.plot_sums[:, result.plots] += pixel_m2 * np.stack(result[-2:])
                            update(index + 1)
                self._areas_m2 += writer.pixels * pixel_m2
                self.overviews += [writer.overview] * (number < _MOST_OVERVIEWS)
                scene.raster.close()

    def figures(self) -> dict[str, Any]:
        names, shares = (BACKGROUND, *self._classes), self._areas_m2 / (self._areas_m2.sum() or np.nan)
        return {
            "classes": self._classes,
            "maps": self._names,
            "area_m2": dict(zip(names, self._areas_m2.round(3).tolist(), strict=True)),
            "shares": dict(zip(names, shares.round(6).tolist(), strict=True)),
            "tiles": self._tiles,
        }


def _line_column(
    plots: gpd.GeoDataFrame | None, line: str | None, ranking: list[str] | None, source: PathLike | None
) -> str | None:
    if line is None:
        return None if plots is None else tables.first_column(plots, _LINE_COLUMNS)
    if plots is None or ranking is None:
        raise SkyleafError(
            f"--line {line}: lines are ranked by their plots' classes; give --plots and, unless the classes "
            "are high, mid and low, --order."
        )
    return tables.find_column(plots, line, source)
