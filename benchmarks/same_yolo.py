"""One trained YOLOv8s-seg in Skyleaf's engine and in SAHI: python -m benchmarks.same_yolo MODEL_FOLDER

`benchmarks.accuracy_crowns --site olive --arch yolov8s-seg --keep FOLDER` trains one. The mosaic repeats
the olive test parcels at the model's own pixel size, so that neither program resamples it.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
import typer
from affine import Affine

import skyleaf
from benchmarks.common import data_folder, print_table, python_process, skyleaf_process
from skyleaf.scoring.compared import Compared
from skyleaf.scoring.matching import BOX
from skyleaf.scoring.objects import count
from skyleaf.sources.grid import moved
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.raster import Raster
from tests.support import write_raster

SIDE_PX = 4_000


def parcels(model: skyleaf.Model) -> tuple[np.ndarray, np.ndarray]:
    """An image with rows of parcels, and their labels in its pixels."""
    image, labels, left, top, bottom = np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8), [], 0, 0, 0
    for sample in cycle(read_dataset(data_folder() / "crowns/olive/test").samples):
        scene = model.scene(sample.raster)
        width, height = scene.grid.width, scene.grid.height
        left, top = (left, top) if left + width <= SIDE_PX else (0, bottom)
        if top + height > SIDE_PX:
            break
        image[top : top + height, left : left + width] = scene.read().image
        labels += [
            *moved(scene.grid.to_pixels(sample.labels.geometry.to_numpy()), Affine.translation(left, top))
        ]
        left, bottom = left + width, max(bottom, top + height)
    return image, np.array(labels)


def rows(folder: Path) -> Iterator[dict[str, object]]:
    model = skyleaf.Model.load(folder / "model")
    image, truth = parcels(model)
    raster = write_raster(folder / "mosaic.tif", image, model.card.gsd_m, tiled=True)
    ours = skyleaf_process("trees", raster, "--model", folder / "model", "-o", folder / "out").seconds

    def row(name: str, seconds: float, found: np.ndarray, scores: np.ndarray) -> dict[str, object]:
        compared = Compared(
            "", truth, [""] * len(truth), [False] * len(truth), found, [""] * len(found), scores
        )
        figures = {"Trees": len(found), "Box F1": count([compared], BOX, 0).f1}
        return {"Program": name, "Seconds": seconds, "Ratio": seconds / ours, **figures}

    trees = gpd.read_file(folder / "out/trees.gpkg", layer="trees")
    yield row("skyleaf trees", ours, Raster(raster).grid.to_pixels(trees.geometry.to_numpy()), trees["score"])
    python_process("-m", "benchmarks.peers", "prepare", raster, folder)
    for peer in ("sahi-pytorch", "sahi-openvino"):
        theirs = python_process("-m", "benchmarks.peers", peer, raster, folder).seconds
        finds = np.reshape(json.loads((folder / "finds.json").read_text()), (-1, 5))
        yield row(peer, theirs, shapely.box(*finds[:, :4].T), finds[:, 4])


def main(model: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(model, Path(folder, "model"))
        print_table(rows(Path(folder)))


if __name__ == "__main__":
    typer.run(main)
