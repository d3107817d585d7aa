"""The whole chain, mosaic to tonnes, on a real mosaic with simulated stems.

A stem stands under each labelled crown, with a diameter drawn from the crown's and a GPS error of 1 m.
Plots on a chequerboard calibrate; the total is of the whole mosaic. This tests the chain, not its accuracy.
"""

import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import skyleaf
from benchmarks.common import data_folder, print_table
from skyleaf.regression.allometry import EQUATIONS
from skyleaf.sources.grid import Grid, apply
from skyleaf.sources.raster import Raster

MOSAIC = "crowns/neon-mixed-voc/2018_BART_4_322000_4882000_image_crop.tif"
PLOT_PX = 170


def simulated_stems(mosaic: Path, grid: Grid) -> pd.DataFrame:
    tags = ("xmin", "ymin", "xmax", "ymax")
    labels = ElementTree.parse(mosaic.with_suffix(".xml")).iter("bndbox")
    boxes = np.array([[box.findtext(tag) for tag in tags] for box in labels], float).reshape(-1, 2, 2)
    rng, widths_m = np.random.default_rng(0), np.diff(boxes, axis=1).mean(axis=(1, 2)) * grid.gsd_m
    x, y = (apply(grid.transform, boxes.mean(axis=1)) + rng.normal(0, 1, (len(boxes), 2))).T
    diameters_cm = 5 * widths_m * rng.lognormal(0, 0.15, len(boxes))
    return pd.DataFrame({"x": x, "y": y, "group": "timber", "dbh_cm": diameters_cm})


def chequerboard(grid: Grid) -> gpd.GeoDataFrame:
    squares = np.array(
        [at for at in np.ndindex(grid.width // PLOT_PX, grid.height // PLOT_PX) if sum(at) % 2]
    )
    shapes = shapely.box(*squares.T * PLOT_PX, *(squares.T + 1) * PLOT_PX)
    return gpd.GeoDataFrame(geometry=grid.to_map(shapes), crs=grid.crs)


def main(folder: Path) -> None:
    mosaic, field, plots = data_folder() / MOSAIC, folder / "stems.csv", folder / "plots.gpkg"
    grid = Raster(mosaic).grid
    (stems := simulated_stems(mosaic, grid)).to_csv(field, index=False)
    chequerboard(grid).to_file(plots)
    survey = skyleaf.trees(mosaic).save(folder / "survey")
    table = skyleaf.calibrate(survey, field, plots=plots).save(folder / "calibration") / "calibration.csv"
    result = skyleaf.trees(mosaic, biomass=skyleaf.fit(table, "agb_kg").save(folder / "model"), plots=plots)
    result.save(folder / "carbon")
    true_t = EQUATIONS["timber"].agb_kg(diameter=stems["dbh_cm"]).sum() / 1_000
    figures = {name: result.summary[name] for name in ("agb_t", "agb_lower_t", "agb_upper_t")}
    print_table([{"simulated stems": len(stems), "their sum, t": true_t, **figures}])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
