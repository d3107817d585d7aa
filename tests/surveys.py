"""Result folders whose trees are given, and a client for the review page's server."""

import json
import urllib.error
import urllib.parse
import urllib.request

import geopandas as gpd
import numpy as np
import shapely

from skyleaf.features.stands import diameter_m
from skyleaf.report.files import write_layer
from skyleaf.report.folder import files_in, staged
from skyleaf.report.tree_files import write_trees
from skyleaf.sources.identity import identify
from skyleaf.sources.raster import Raster

HOSTILE = "=1+1<img src=x onerror=document.title='run'>&amp;"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def discs(rows, corners=16):
    """Polygons from rows of (column, row, radius)."""
    rows = np.reshape(rows, (-1, 3)).astype(float)
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return shapely.polygons(
        rows[:, None, :2] + rows[:, None, 2:] * np.column_stack([np.cos(angles), np.sin(angles)])
    )


def corners(polygon):
    return shapely.get_coordinates(polygon)[:-1].tolist()


def write_survey(
    folder, raster, shapes_px, scores=0.9, labels="tree", *, model="one", plots_px=None, gsd_m=None
):
    """Save what `skyleaf trees` would, had it found these outlines (in the raster's pixels)."""
    grid = Raster(raster, gsd_m).grid
    shapes = grid.to_map(np.array(shapes_px, object))
    areas, (x, y) = grid.ground.area_m2(shapes), shapely.get_coordinates(shapely.centroid(shapes)).T
    columns = {"tree_id": np.arange(len(shapes)) + 1, "label": labels, "score": scores, "area_m2": areas}
    columns |= {"diameter_m": diameter_m(areas), "at_edge": False, "x": x, "y": y}
    trees = gpd.GeoDataFrame(columns, geometry=gpd.array.from_shapely(shapes, grid.crs))
    summary = {
        "command": "trees",
        "skyleaf_version": "0",
        "tree_count": len(trees),
        "surveyed_ha": grid.ground.area_m2(grid.footprint) / 1e4,
        "counts_by_label": trees["label"].value_counts(sort=False).to_dict() or {"tree": 0},
        "settings": {"gsd_m": gsd_m, "bands": None, "threshold": 0.3},
        "inputs": {"rasters": [identify(raster)], "plots": None},
        "model": {"name": "shipped crowns model", "digest": model},
    }
    with staged(folder, "trees") as stage:
        write_trees(trees, stage, append=False)
        write_layer(
            gpd.GeoDataFrame(geometry=[grid.footprint], crs=grid.crs), stage / "trees.gpkg", "surveyed"
        )
        if plots_px:
            outlines = grid.to_map(np.array(list(plots_px.values())))
            plots = gpd.GeoDataFrame(
                {"plot_id": list(plots_px), "tree_count": 0}, geometry=outlines, crs=grid.crs
            )
            write_layer(plots, stage / "trees.gpkg", "plots")
        (stage / "summary.json").write_text(json.dumps(summary | {"files": files_in(stage)}))
    return folder


class Client:
    """Asks what the page asks."""

    def __init__(self, url):
        self.url = url

    def fetch(self, path, body=None, headers=None):
        """The status and the content."""
        request = urllib.request.Request(self.url + path, body, headers or {})
        try:
            with _DIRECT.open(request, timeout=120) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read()

    def ask(self, name, **query):
        return self._answer(*self.fetch(f"api/{name}?{urllib.parse.urlencode(query)}"))

    def order(self, name, **body):
        data = json.dumps({"survey": self.ask("site")["survey"], **body}).encode()
        return self._answer(*self.fetch(f"api/{name}", data, {"Content-Type": "application/json"}))

    def edit(self, action, target=None, shape=None, **details):
        """Returns the tree's id. `shape` is a polygon in the page's pixels."""
        return self.order("edit", action=action, target=target, outline=shape and corners(shape), **details)[
            "id"
        ]

    def count(self, **query):
        return self.ask("state", **query)["totals"]["count"]

    @staticmethod
    def _answer(status, content):
        if status != 200:
            raise ValueError(f"{status}: {json.loads(content)['error']}")
        return json.loads(content)
