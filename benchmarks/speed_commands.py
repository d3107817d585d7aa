"""Commands and their API functions, report included, on a small input and on ten times as much.

`train`, `lai fit` and `retrain` take the time that they are given; `view` and `lai predict` have benchmarks
of their own; `yields` is `plots extract`, `bands` and `fit`.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

import skyleaf
from benchmarks import field_sets
from benchmarks.common import data_folder, print_table, seconds, skyleaf_process
from benchmarks.mosaics import mosaic
from benchmarks.photos import camera_card
from skyleaf.sources.raster import Raster
from tests import drawn

Job = tuple[str, str, list[object], Callable]


def copies(files: list[Path], folder: Path, count: int) -> Path:
    folder.mkdir(parents=True)
    for index, file in enumerate(files * count):
        (folder / f"{index}-{file.name}").symlink_to(file)
    return folder


def imagery_jobs(folder: Path, times: int) -> Iterator[Job]:
    raster, survey = mosaic(folder, round(1_200 * times**0.5)), folder / "trees"
    crowns, plots = survey / "trees.gpkg", folder / "plots grid/plots.gpkg"
    yield "trees", "1.4 ha", [raster], partial(skyleaf.trees, raster)
    yield "health", "1.4 ha", [raster], partial(skyleaf.health, raster)
    yield "segment", "1.4 ha", [raster, "--model", "health"], partial(skyleaf.segment, raster, model="health")
    scored = partial(skyleaf.evaluate, "crowns", raster, labels=crowns)
    yield "evaluate", "1.4 ha", ["crowns", raster, "--labels", crowns], scored
    yield "export", "1.4 ha", [survey], partial(skyleaf.export, survey)
    yield "corrected", "1.4 ha", [survey], partial(skyleaf.corrected, survey)

    grid, corners = Raster(raster).grid, folder / "corners.gpkg"
    gpd.GeoSeries([grid.footprint], crs=grid.crs).to_file(corners)
    layout = partial(skyleaf.plots_grid, corners, rows=2 * times, columns=10)
    yield "plots grid", "20 plots", ["--corners", corners, "--rows", 2 * times, "--columns", 10], layout
    yield (
        "plots extract",
        "20 plots",
        [raster, "--plots", plots],
        partial(skyleaf.plots_extract, raster, plots=plots),
    )
    trees, stems = gpd.read_file(crowns, layer="trees"), folder / "stems.csv"
    pd.DataFrame({"x": trees["x"], "y": trees["y"], "agb_kg": 9 * trees["area_m2"]}).to_csv(
        stems, index=False
    )
    calibration = partial(skyleaf.calibrate, survey, stems, plots=plots)
    yield "calibrate", "20 plots, simulated stems", [survey, "--field", stems, "--plots", plots], calibration


def other_jobs(folder: Path, times: int) -> Iterator[Job]:
    data, table, cube = data_folder(), folder / "table.csv", folder / "cube.npy"
    field_sets.wheat().head(75 * times).filter(regex="^(wl|E1)").to_csv(table, index=False)
    yield "fit", "75 rows, 250 columns", [table, "--target", "E1"], partial(skyleaf.fit, table, "E1")
    yield "predict", "75 rows", [folder / "fit", table], partial(skyleaf.predict, folder / "fit", table)
    np.save(cube, np.tile(np.load(data / "spectra/indian-pines/Indian_pines_corrected.npy"), (times, 1, 1)))
    yield "bands", "8 MB, 200 bands", [cube], partial(skyleaf.bands, cube)
    leaves = copies(sorted((data / "photos/leaf-scans").glob("*.jpeg"))[:2], folder / "scans", times)
    areas = partial(skyleaf.measure_leaves, leaves, px_per_cm=39.3)
    yield "measure leaves", "2 scans", [leaves, "--px-per-cm", 39.3], areas
    drawn.side_photo(folder / "side.jpg")
    plants = copies([folder / "side.jpg"], folder / "plants", times)
    yield "measure height", "1 drawn photo", [plants], partial(skyleaf.measure_height, plants)
    card = camera_card(folder / "card", times)
    yield "frames", "1 capture", [card], partial(skyleaf.frames, card)


def timed(folder: Path, times: int) -> Iterator[tuple[str, str, float, float]]:
    folder.mkdir()
    for jobs in (imagery_jobs, other_jobs):
        for command, size, arguments, function in jobs(folder, times):
            process = skyleaf_process(*command.split(), *arguments, "-o", folder / command)
            call = seconds(lambda: function().save(folder / f"api {command}"))  # noqa: B023
            yield command, size, process.seconds, call


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        large, small = list(timed(Path(name, "large"), 10)), list(timed(Path(name, "small"), 1))
    columns = ("Command", "Small input", "CLI, s", "API, s", "CLI on tenfold, s", "API on tenfold, s")
    print_table(
        dict(zip(columns, (*one, *ten[2:]), strict=True)) for one, ten in zip(small, large, strict=True)
    )


if __name__ == "__main__":
    main()
