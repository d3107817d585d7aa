"""The pictures of a health survey: crops of trees, and the density map."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import rasterio
import shapely

from skyleaf.features.density import Density
from skyleaf.quiet import ignoring
from skyleaf.report import pictures
from skyleaf.report.page import Page
from skyleaf.sources.grid import reproject
from skyleaf.sources.scene import Scene

_SUREST, _LEAST_SURE = 60, 20
_CROP_PX, _MAP_PX = 160, 700
_SHARPEST = 2  # Crops show up to this many times the model's resolution, where the mosaic has it.


def crop(scenes: Sequence[Scene], subject: shapely.Geometry, layers: pictures.Layers) -> np.ndarray:
    """The ground round an object, from the first scene that holds it; all is in the first scene's CRS."""
    crs = scenes[0].grid.crs
    placed = [(scene, reproject(subject, crs, scene.grid.crs)) for scene in scenes]
    scene, there = min(placed, key=lambda pair: not pair[0].grid.footprint.intersects(pair[1].centroid))
    moved = [(reproject(shapes, crs, scene.grid.crs), colour) for shapes, colour in layers]
    sharp = scene.at(max(scene.raster.grid.gsd_m, scene.grid.gsd_m / _SHARPEST))
    return pictures.close_up(sharp, there.buffer(0.3 * there.area**0.5), moved, _CROP_PX)


def add_gallery(page: Page, trees: gpd.GeoDataFrame, scenes: Sequence[Scene], classes: Sequence[str]) -> None:
    """Crops by falling score: all of them, or the surest and the least sure."""
    ranked = trees.sort_values("score", ascending=False, kind="stable")
    parts = {"Trees, surest first": ranked}
    if len(ranked) > _SUREST + _LEAST_SURE:
        parts = {
            f"The {_SUREST} surest": ranked[:_SUREST],
            f"The {_LEAST_SURE} least sure": ranked[-_LEAST_SURE:],
        }
    for title, part in parts.items():
        crops = {}
        for row, tree in part.sort_index().iterrows():  # In the survey's order, which reads a file fastest.
            layers = [(np.array([tree.geometry]), pictures.class_colour(list(classes).index(tree["label"])))]
            caption = f"{tree['tree_id']}: {tree['label']}, {tree['score']:.2f}"
            crops[row] = crop(scenes, tree.geometry, layers), caption
        page.heading(title).gallery(crops[row] for row in part.index)
    for scene in scenes:
        scene.raster.close()


def add_density(page: Page, density: Density) -> None:
    values, most = np.nan_to_num(density.per_ha), float(np.nanmax(density.per_ha, initial=0))
    top = float(np.percentile(values[values > 0], 98)) if most else 1
    heat = cv2.applyColorMap((255 * values / top).clip(0, 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
    image = np.where(np.isnan(density.per_ha)[..., None], np.uint8(235), heat[..., ::-1])
    zoom, upright = max(1, _MAP_PX // max(values.shape)), -1 if density.grid.transform.determinant > 0 else 1
    caption = f"Trees per hectare in cells of {density.grid.gsd_m:.0f} m: black is 0, and yellow {top:,.0f}."
    page.heading("Density").image(image[::upright].repeat(zoom, axis=0).repeat(zoom, axis=1), caption)


def write_density(density: Density, path: Path) -> None:
    grid = density.grid
    where = {"crs": grid.crs and grid.crs.to_wkt(), "transform": grid.transform}
    with (
        ignoring("The given matrix"),
        rasterio.open(
            path, "w", "GTiff", grid.width, grid.height, 1, dtype="float32", nodata=np.nan, **where
        ) as file,
    ):
        file.write(density.per_ha, 1)
        file.descriptions = ["trees per ha"]
