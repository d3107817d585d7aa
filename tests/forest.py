"""Simulated stands whose biomass is known, as tables, trees and saved surveys."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from skyleaf.report.files import write_layer
from skyleaf.sources.grid import Grid, Ground
from tests.support import ORIGIN, UTM, north_up

LEFT, TOP = ORIGIN


def grid(side_m=100):
    return Grid(side_m * 10, side_m * 10, north_up(), Ground.at(pyproj.CRS(UTM), *ORIGIN))


def box(left, top, right, bottom):
    """A rectangle in metres east and south of the origin."""
    return shapely.box(LEFT + left, TOP - bottom, LEFT + right, TOP - top)


def stand(side_m=100, count=600, seed=0):
    """Tree centres, denser to the east, with `area_m2` and a `true_kg` of five times that."""
    rng = np.random.default_rng(seed)
    x, y = LEFT + side_m * rng.random(count) ** 0.7, TOP - side_m * rng.random(count)
    areas = shapely.area(shapely.buffer(shapely.Point(0, 0), rng.uniform(0.8, 2, count)))
    return gpd.GeoDataFrame({"area_m2": areas, "true_kg": 5 * areas}, geometry=shapely.points(x, y), crs=UTM)


def square_plots(side_m=20, across=4, step_m=25):
    corners = [(x * step_m, y * step_m) for y in range(across) for x in range(across)]
    shapes = [box(x, y, x + side_m, y + side_m) for x, y in corners]
    return gpd.GeoDataFrame(
        {"plot_id": [f"{n + 1:03}" for n in range(len(shapes))]}, geometry=shapes, crs=UTM
    )


def save_survey(folder, trees, surveyed=None):
    """The files of a `trees` result that calibration reads."""
    surveyed = surveyed or box(0, 0, 100, 100)
    radii = np.sqrt(trees["area_m2"] / shapely.Point(0, 0).buffer(1, quad_segs=8).area)
    crowns = trees.set_geometry(trees.buffer(radii.to_numpy(), 8))
    folder.mkdir()
    write_layer(crowns.assign(tree_id=range(1, len(trees) + 1)), folder / "trees.gpkg", "trees")
    write_layer(gpd.GeoDataFrame(geometry=[surveyed], crs=UTM), folder / "trees.gpkg", "surveyed")
    summary = {"command": "trees", "skyleaf_version": "0", "surveyed_ha": surveyed.area / 1e4}
    summary |= {"inputs": {"rasters": []}, "model": {"digest": "1e5" * 8}, "settings": {"threshold": 0.3}}
    (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def stems(trees):
    """A field table of weighed stems, with positions in degrees."""
    places = trees.to_crs(4326).geometry
    return pd.DataFrame({"lon": places.x, "lat": places.y, "agb_kg": trees["true_kg"]})


def site_plots(rng, sites, plots, site_sd, plot_sd=0.25):
    """Plots of 400 m² whose mass is 5 kg for each m² of crown, times their site's and their own error."""
    crowns = rng.uniform(40, 300, (sites, plots))
    errors = rng.normal(0, site_sd, (sites, 1)) + rng.normal(0, plot_sd, crowns.shape)
    table = {"crown_area_m2": crowns.ravel(), "agb_kg": (5 * crowns * np.exp(errors)).ravel()}
    return pd.DataFrame({"site": np.repeat(range(sites), plots), "plot_area_m2": 400.0, **table})
