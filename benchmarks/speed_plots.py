"""`plots extract` against rasterstats, on 10,000 plots of a simulated five-band mosaic."""

import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import rasterstats
from affine import Affine

from benchmarks.common import print_table, seconds, skyleaf_process
from skyleaf.features import zonal
from skyleaf.features.layouts import Layout
from skyleaf.sources.raster import Raster

BANDS = ("blue", "green", "red", "rededge", "nir")
PEER_STEP = 25


def write_trial(folder: Path) -> tuple[Path, Path]:
    """100 x 100 plots of about 1.5 x 3 m, slightly turned, in 10 cm pixels."""
    origin, crs = np.array([500_000, 5_000_000]), "EPSG:32633"
    corners = origin + np.array([(10, -1), (199, -6), (190, -359), (1, -354)], float)
    plots = gpd.GeoDataFrame(geometry=Layout(100, 100, 0.5, 0.4).outlines(corners), crs=crs)
    plots.to_file(folder / "plots.gpkg")
    values = np.random.default_rng(0).random((5, 3_600, 2_000), np.float32) + 0.5
    values *= np.array([0.04, 0.08, 0.05, 0.2, 0.4], np.float32)[:, None, None]
    profile = {"crs": crs, "transform": Affine(0.1, 0, origin[0], 0, -0.1, origin[1]), "nodata": -9999}
    with rasterio.open(
        folder / "mosaic.tif", "w", "GTiff", 2_000, 3_600, 5, dtype="float32", tiled=True, **profile
    ) as file:
        file.write(values)
        file.descriptions = BANDS
    return folder / "mosaic.tif", folder / "plots.gpkg"


def peer_means(outlines: np.ndarray, sources: list[dict]) -> np.ndarray:
    found = [rasterstats.zonal_stats(list(outlines), **source, stats="mean") for source in sources]
    return np.array([[plot["mean"] for plot in band] for band in found]).T


def main() -> None:
    """rasterstats works plot by plot, so its time is scaled from every 25th."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mosaic, plots = write_trial(folder)
        ours = skyleaf_process("plots", "extract", mosaic, "--plots", plots, "-o", folder / "out")
        outlines = gpd.read_file(plots).geometry.to_numpy()
        means_only = seconds(lambda: zonal.statistics(Raster(mosaic), outlines))
        with rasterio.open(mosaic) as file:
            arrays = [{"raster": band, "affine": file.transform, "nodata": -9999} for band in file.read()]
        files, some = [{"raster": mosaic, "band": band} for band in range(1, 6)], outlines[::PEER_STEP]
        means = pd.read_csv(folder / "out/plots.csv")[list(BANDS)].to_numpy()[::PEER_STEP]
        difference = np.abs(means / peer_means(some, arrays) - 1).max()
        peers = [PEER_STEP * seconds(lambda each=each: peer_means(some, each)) for each in (files, arrays)]
    times = {
        "rasterstats, five means from the file": peers[0],
        "rasterstats, five means from arrays in memory": peers[1],
        "plots extract, the whole command": ours.seconds,
        "zonal.statistics, five means": means_only,
    }
    print_table(
        {"Run": run, "Seconds": time, "Times rasterstats": peers[0] / time} for run, time in times.items()
    )
    print(
        f"\nLargest relative difference of the means: {difference:.1e}. Peak memory: {ours.peak_mb:.0f} MB."
    )


if __name__ == "__main__":
    main()
