"""Remake the shipped crown model: python recipes/crowns.py WORK_FOLDER, with SKYLEAF_DATA set.

Stage 1 leaves out a conifer site (YELL) and an oak savanna (SJER), and is scored on them. Stage 2 goes on
with every open set. Finished steps are kept in the work folder, so the recipe can be stopped and run again.
"""

import os
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import typer

import skyleaf
from skyleaf.report.files import write_layer
from skyleaf.sources.dataset import Dataset, Sample
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.sample import fetch
from skyleaf.training.outlines import Outliner
from skyleaf.workflows.assess_crowns import assess_crowns

YELL = "2019_YELL_2_528000_4978000_image_crop2"
LEFT_OUT = {"YELL": ("neon-yell", "neon-yell-large"), "SJER": ("neon-sjer",)}
outliner = cache(Outliner)


def village(folder: Path) -> Path:
    """Four squares of 4 x 4 web tiles, each named for its first tile, with the model-labelled village.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    tiles = Path(os.environ["SKYLEAF_DATA"], "crowns/oam-banana-village")
    for name in set(pd.read_csv(shutil.copy(Path(__file__).with_name("village.csv"), folder))["image_path"]):
        x, y = map(int, Path(name).stem.split("-"))
        rows = [[cv2.imread(tiles / f"OAM-{x + i}-{y + j}-21.png") for i in range(4)] for j in range(4)]
        cv2.imwrite(folder / name, np.vstack([np.hstack(row) for row in rows]))
    return folder


def one_class(sample: Sample) -> Sample:
    """Every label as a tree. Thickets marked `unsure` are unlabelled ground, but for the trees in them."""
    unsure = sample.labels["label"] == "unsure"
    trees = sample.labels[~unsure].assign(label="tree")
    area = (
        sample.area - (sample.labels[unsure].union_all() - trees.union_all()) if unsure.any() else sample.area
    )
    return replace(sample, labels=trees, area=area)


def open_samples(work: Path) -> list[Sample]:
    """The open sets. Larch is dense, so every second frame is enough."""
    os.environ["SKYLEAF_YELL"] = str(fetch(f"{YELL}.png", f"{YELL}.xml"))
    os.environ["SKYLEAF_VILLAGE"] = str(village(work.absolute() / "village"))
    samples = read_dataset(Path(__file__).with_suffix(".toml")).samples
    larch = [sample for sample in samples if sample.subset == "larch"]
    return [one_class(s) for s in [sample for sample in samples if sample.subset != "larch"] + larch[::2]]


def outlined(sample: Sample, folder: Path) -> Sample:
    """The sample with SAM's outlines for its boxes."""
    if sample.labels.empty:
        return sample
    path = folder / f"{sample.subset}-{Path(sample.raster.path).stem}.gpkg"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_layer(outliner().outline(sample).labels, path, "labels")
    return replace(sample, labels=gpd.read_file(path).assign(label="tree"))


def stage(samples: list[Sample], start: str | Path, steps: int, out: Path) -> skyleaf.Model:
    if not (out / "card.json").exists():
        training = skyleaf.Training(steps=steps, checkpoints=out / ".skyleaf", progress=True)
        skyleaf.train_crowns(Dataset(samples, ("tree",)), training, start=start, general=True).save(out)
    return skyleaf.Model.load(out)


def main(work: Path, first_steps: int = 9_000, second_steps: int = 22_000) -> None:
    boxed = open_samples(work)
    samples = [outlined(sample, work / "outlines") for sample in boxed]
    unseen = {subset for subsets in LEFT_OUT.values() for subset in subsets}
    first = stage([s for s in samples if s.subset not in unseen], "imagenet", first_steps, work / "stage-1")
    for site, subsets in LEFT_OUT.items():
        held = [sample for sample in boxed if sample.subset in subsets]
        print(site, assess_crowns(first, held, first.card.threshold).headline(), flush=True)
    if second_steps:
        stage(samples, work / "stage-1", second_steps, work / "stage-2")


if __name__ == "__main__":
    typer.run(main)
