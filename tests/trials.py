"""A small simulated trial with known answers."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from tests.support import ORIGIN, UTM

ROWS, COLUMNS = 6, 5
SOIL = np.array([0.10, 0.12, 0.14, 0.18, 0.22])
LEAF = np.array([0.03, 0.08, 0.04, 0.20, 0.40])
# Plots of 2 x 3 m, with alleys of 0.4 and 1 m, start 2 m inside a raster of 16 x 27 m.
CORNERS = np.add(ORIGIN, [(2, -2), (13.6, -2), (13.6, -25), (2, -25)])
CELLS = [
    (row, column if row % 2 == 0 else COLUMNS - 1 - column)
    for row in range(ROWS)
    for column in range(COLUMNS)
]
LINES = np.concatenate([np.random.default_rng(block).permutation(10) for block in range(3)])
VIGOUR = LINES / 10 + np.random.default_rng(9).normal(0, 0.01, 30)


def table():
    lines = {
        "plot": np.arange(101, 131),
        "line": [f"L{line}" for line in LINES],
        "block": np.arange(30) // 10,
    }
    return pd.DataFrame({**lines, "yield": (660 + 150 * VIGOUR).round(2)})


def plots():
    corners = [(ORIGIN[0] + 2 + 2.4 * column, ORIGIN[1] - 2 - 4 * row) for row, column in CELLS]
    return gpd.GeoDataFrame(table(), geometry=[shapely.box(x, y - 3, x + 2, y) for x, y in corners], crs=UTM)


def painted(background, values, gsd=0.1):
    """A (height, width, bands) image with each plot in its value."""
    image = np.tile(np.float32(background), (round(27 / gsd), round(16 / gsd), 1))
    for (row, column), value in zip(CELLS, values, strict=True):
        top, left = round((2 + 4 * row) / gsd), round((2 + 2.4 * column) / gsd)
        image[top : top + round(3 / gsd), left : left + round(2 / gsd)] = value
    return image


def mosaic(gsd=0.1):
    """Five bands; near infrared rises with vigour."""
    return painted(SOIL, LEAF + np.outer(VIGOUR, [0, 0, 0, 0, 0.2]), gsd)
