"""Remake the shipped health model: python -m recipes.health WORK_FOLDER, with SKYLEAF_DATA set.

Stage 1 sees no Huoditang frame. Stage 2 goes on from it: once without each Huoditang flight, to be scored
on that flight, and once with all of them. Finished stages are kept, so the recipe can be run again.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder
from recipes.health_simulation import CLASSES, Simulated
from skyleaf.inference.model import Card, Model
from skyleaf.sources.dataset import Sample
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.raster import Raster
from skyleaf.sources.scene import Scene
from skyleaf.training.loop import Schedule
from skyleaf.training.pixels import PixelTrainer
from skyleaf.training.presets import DEFAULT_ARCH
from skyleaf.training.tiles import Tile, load_tiles

CARD = Card(task="health", arch=DEFAULT_ARCH, decoder="pixels", classes=CLASSES[:2], gsd_m=0.2, margin_px=64)
FIRST_STEPS, SECOND_STEPS = 1_500, 2_200


@cache
def open_samples() -> list[Sample]:
    def named(sample: Sample) -> Sample:
        names = [name if name in CLASSES else "healthy" for name in sample.labels["label"]]
        return replace(sample, labels=sample.labels.assign(label=names))

    return [named(sample) for sample in read_dataset(Path(__file__).with_suffix(".toml")).samples]


def flights() -> dict[str, list[Sample]]:
    frames = [sample for sample in open_samples() if sample.subset == "huoditang"]
    return {name: [s for s in frames if s.group == name] for name in sorted({s.group for s in frames})}


def tiles_of(samples: list[Sample]) -> list[Tile]:
    return load_tiles(samples, CARD.model_copy(update={"classes": CLASSES}))


@cache
def other_tiles() -> list[Tile]:
    return tiles_of([sample for sample in open_samples() if sample.subset != "huoditang"])


@cache
def crops(kind: str) -> list[np.ndarray]:
    paths = sorted((data_folder() / "health/neon-alive-dead" / kind).glob("*.png"))
    return [Scene(Raster(path)).read().image for path in paths]


def stage(frames: list[Sample], start: Model | None, steps: int, out: Path) -> Model:
    if not (out / "card.json").exists():
        out.mkdir(parents=True, exist_ok=True)
        pictures = {kind: crops(kind) for kind in ("Dead", "Alive")}
        chips = Simulated(other_tiles() + tiles_of(frames), pictures, on_labels=0.35 if frames else 0.05)
        trainer = PixelTrainer(CARD, chips, start, "auto", seed=len(frames))
        trainer.fit(Schedule(steps=steps), [], out / "checkpoint", progress=sys.stderr.isatty())
        trainer.model().write(out)
    return Model.load(out)


def without(flight: str | None, work: Path) -> Model:
    first = stage([], None, FIRST_STEPS, work / "stage-1")
    frames = [frame for name, members in flights().items() if name != flight for frame in members]
    return stage(frames, first, SECOND_STEPS, work / f"without-{flight}")
