"""Simulated canopies of known leaf area index, flown with a simulated P4 Multispectral."""

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from tests import cameras

# A leaf's half length and half width in pixels, its reflectances, and the rows' spacing in cm.
CROPS = {
    "maize": ((15, 2), cameras.LEAF, 75),
    "soybean": ((5, 4), cameras.LEAF * (0.9, 0.8, 0.8, 1, 1.1), 50),
}
_STEP_DEG = 0.001


def canopy(crop, lai, rng, size=cameras.SIZE):
    """Reflectances, (5, height, width), of rows of leaves whose areas add up to `lai` times the ground's.

    Visible bands show the top leaf alone; infrared ones brighten with each layer, ever less.
    """
    axes, leaf, spacing_cm = CROPS[crop]
    (width, height), layers = size, np.zeros(size[::-1])
    spacing_px = width / round(width / (0.7 * spacing_cm))
    for angle in range(0, 180, 30):
        shape = cv2.ellipse(np.zeros((33, 33), np.uint8), (16, 16), axes, angle, 0, 360, 1, -1)
        count, centres = round(lai * width * height / shape.sum() / 6), np.zeros_like(layers)
        x = rng.integers(99, size=count) * spacing_px + rng.normal(0, spacing_px / 4, count)
        np.add.at(centres, (rng.integers(height, size=count), x.astype(int) % width), 1)
        layers += cv2.filter2D(centres, -1, shape.astype(float)).round()
    passes = np.array([0.05, 0.15, 0.05, 0.4, 0.65])[:, None, None] ** layers
    soil, leaf = (each * rng.normal(1, 0.05, 5) for each in (cameras.SOIL * rng.uniform(0.7, 1.3), leaf))
    return (soil[:, None, None] * passes + leaf[:, None, None] * (1 - passes)) * rng.normal(
        1, 0.03, layers.shape
    )


def trial(folder, plots=12, days=(30, 60), seed=0, size=cameras.SIZE):
    """Write card/ (a capture a plot and date), plots.gpkg and three sheets; return the true LAIs."""
    rng, quadrats, leaves, field, truth = np.random.default_rng(seed), [], [], [], {}
    for plot in range(plots):
        crop, vigour = list(CROPS)[plot % 2], rng.uniform(0.4, 1.6)
        position = (cameras.SITE[0] + plot // 4 * _STEP_DEG, cameras.SITE[1] + plot % 4 * _STEP_DEG)
        for day in days:
            date, lai = pd.Timestamp("2024-05-01") + pd.Timedelta(days=day), vigour * day / 20
            key, card = {"date": f"{date:%Y-%m-%d}"}, folder / "card" / f"day{day}"
            pose = {"altitude": int(rng.integers(18, 23)), "yaw": int(rng.integers(-180, 180))}
            time = f"{date:%Y:%m:%d} 11:00:00"
            cameras.p4m(card, plot, canopy(crop, lai, rng, size), time=time, position=position, **pose)
            truth[f"day{day}-{plot}"] = lai
            place = {"latitude": position[0], "longitude": position[1], "plants_per_m2": 10}
            quadrats.append({"quadrat": f"Q{plot}", **key, **place})
            for plant, share in enumerate((0.9, 1.1)):  # Two plants of two leaves, 10 cm wide.
                sizes = {"length_cm": share * lai * 1e3 / 2 / 7.5, "width_cm": 10}
                leaves += [{"quadrat": f"Q{plot}", **key, "plant": plant, **sizes}] * 2
            sheet = {"crop": crop, "lux": rng.integers(30_000, 90_000), "row_spacing_cm": CROPS[crop][2]}
            height_cm = day * vigour**0.5 * rng.normal(1, 0.15)
            field.append(
                {"plot": f"Q{plot}", **key, **sheet, "height_cm": height_cm, "sowing_date": "2024-05-01"}
            )
    places = pd.DataFrame(quadrats).drop_duplicates("quadrat")
    outlines = shapely.buffer(shapely.points(places["longitude"], places["latitude"]), _STEP_DEG / 3)
    gpd.GeoDataFrame({"plot": places["quadrat"]}, geometry=outlines, crs=4326).to_file(folder / "plots.gpkg")
    for name, rows in (("quadrats", quadrats), ("leaves", leaves), ("field", field)):
        pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    return pd.Series(truth)
