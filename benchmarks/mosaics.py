"""Mosaics of any size for timing, pieced together from real NEON plots at 10 cm."""

from functools import cache
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

from benchmarks.common import data_folder
from skyleaf.sources.raster import Raster
from skyleaf.sources.scene import Scene
from skyleaf.sources.windows import cover

PLOT_PX = 400


@cache
def plots() -> list[np.ndarray]:
    """Pine forest, broadleaf forest and oak savanna, each in eight turns and mirrors."""
    folder = data_folder() / "crowns"
    paths = sorted(folder.glob("neon-mixed-*/*.tif")) + sorted(folder.glob("neon-sjer/*.tif"))[::6]
    images = [Scene(Raster(path)).read().image[:PLOT_PX, :PLOT_PX] for path in paths]
    whole = [image for image in images if image.shape[:2] == (PLOT_PX, PLOT_PX)]
    return [np.rot90(view, turn) for image in whole for view in (image, image[::-1]) for turn in range(4)]


def mosaic(
    folder: Path, side_px: int, tiled: bool = True, gsd_m: float = 0.1, compress: str = "deflate"
) -> Path:
    """Write a square GeoTIFF, unless it is there already."""
    path = folder / f"mosaic-{side_px}-{gsd_m}-{'tiled' if tiled else 'striped'}-{compress}.tif"
    if path.exists():
        return path
    rng = np.random.default_rng(0)
    shape = {"width": side_px, "height": side_px, "count": 3, "dtype": "uint8"}
    place = {"crs": "EPSG:32617", "transform": Affine(gsd_m, 0, 400_000, 0, -gsd_m, 3_290_000)}
    storage = {"tiled": tiled, "compress": compress, "zlevel": 1, "bigtiff": "if_safer"}
    with rasterio.open(path.with_suffix(".partial"), "w", "GTiff", **shape, **place, **storage) as file:
        for rows in cover(side_px, side_px, side_px, PLOT_PX):
            picks = rng.integers(len(plots()), size=side_px // PLOT_PX + 1)
            band = np.hstack([plots()[pick] for pick in picks])[: rows.height, :side_px]
            file.write(np.moveaxis(band, -1, 0), window=((rows.top, rows.bottom), (0, side_px)))
    return path.with_suffix(".partial").rename(path)
