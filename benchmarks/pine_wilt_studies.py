"""The pine wilt paper's comparison and its two studies, on the dead trees of the US states.

python -m benchmarks.pine_wilt_studies [--repeats 5] [--steps 1000] [--arch unet --preset paper]

Networks start from ImageNet (the classic U-Net from nothing), at the imagery's own pixel size. Each repeat
has its own split, sample and false marks, and is scored on the test states' true labels.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import typer

import skyleaf
from benchmarks.accuracy_dead_trees import GSD_M, scores
from benchmarks.common import data_folder, print_table
from skyleaf.sources.dataset import Sample
from skyleaf.sources.labels import read_dataset
from skyleaf.training.presets import DEFAULT_ARCH

Change = Callable[[list[Sample], np.random.Generator], list[Sample]]


def unchanged(samples: list[Sample], rng: np.random.Generator) -> list[Sample]:
    return samples


def a_third(samples: list[Sample], rng: np.random.Generator) -> list[Sample]:
    return [samples[index] for index in rng.permutation(len(samples))[: len(samples) // 3]]


def false_marks(samples: list[Sample], rng: np.random.Generator) -> list[Sample]:
    """Half of the trees get a false square, of 1 to 20 pixels a side, somewhere in their 128-pixel chip."""

    def marked(sample: Sample) -> Sample:
        grid, chosen = sample.raster.grid, sample.labels[rng.random(len(sample.labels)) < 0.5]
        centres = shapely.get_coordinates(grid.to_pixels(shapely.centroid(chosen.geometry.to_numpy())))
        sides = rng.integers(1, 21, (len(chosen), 1))
        low = (
            (centres + rng.uniform(-64, 64, centres.shape)).round().clip(0, (grid.width, grid.height) - sides)
        )
        marks = chosen.set_geometry(
            gpd.array.from_shapely(grid.to_map(shapely.box(*low.T, *(low + sides).T)))
        )
        return replace(sample, labels=pd.concat([sample.labels, marks], ignore_index=True))

    return list(map(marked, samples))


def study(name: str, change: Change, repeats: int, steps: int, **network: Any) -> dict[str, object]:
    dataset, runs = read_dataset(data_folder() / "health/usa-dead-trees/train", gsd_m=GSD_M), []
    for seed in range(repeats):
        data = replace(dataset, samples=change(dataset.samples, np.random.default_rng(seed)))
        training = skyleaf.Training(steps=steps, seed=seed)
        runs.append(
            scores(skyleaf.train_health(data, training, start="imagenet", model_gsd_m=GSD_M, **network).model)
        )
    table = pd.DataFrame(runs)
    return {"Model": name} | {key: f"{table[key].mean():.3f} ± {table[key].std():.3f}" for key in table}


def rows(repeats: int, steps: int, **network: str) -> Iterator[dict[str, object]]:
    yield study("U-Net", unchanged, repeats, steps, **network)
    yield study("U-Net, a third of the scenes", a_third, repeats, steps, **network)
    yield study("U-Net, false marks", false_marks, repeats, steps, **network)
    yield study("Random forest, colour", unchanged, repeats, steps, arch="random-forest")
    yield study("Random forest, colour and texture", unchanged, repeats, steps, arch="random-forest-texture")


def main(repeats: int = 5, steps: int = 1_000, arch: str = DEFAULT_ARCH, preset: str = "skyleaf") -> None:
    print_table(rows(repeats, steps, arch=arch, preset=preset))


if __name__ == "__main__":
    typer.run(main)
