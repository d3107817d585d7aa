"""Remake the shipped health model: python -m recipes.health WORK_FOLDER, with SKYLEAF_DATA set.

Stage 1 sees no Huoditang frame. Stage 2 goes on from it: once without each Huoditang flight, to be scored
on that flight, and once with all of them. Finished stages are kept, so the recipe can be run again.
WORK_FOLDER/health is what src/skyleaf/models/health holds.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.common import data_folder, print_table
from recipes.health_simulation import CLASSES, Simulated
from skyleaf.features.stands import M2_PER_HA
from skyleaf.inference.blobs import LEAST_SCORE
from skyleaf.inference.model import Card, Model
from skyleaf.inference.survey import find_trees
from skyleaf.report.result import plain
from skyleaf.scoring.compared import Compared
from skyleaf.scoring.matching import CENTRE
from skyleaf.scoring.objects import count
from skyleaf.sources.dataset import Sample
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.raster import Raster
from skyleaf.sources.scene import Scene
from skyleaf.training.loop import Schedule
from skyleaf.training.pixels import PixelTrainer
from skyleaf.training.presets import DEFAULT_ARCH
from skyleaf.training.tiles import Tile, load_tiles
from skyleaf.workflows.assess_crowns import compare
from skyleaf.workflows.assess_health import recall_threshold, tree_figures
from skyleaf.workflows.evaluate import short_digest

CARD = Card(
    task="health",
    arch=DEFAULT_ARCH,
    decoder="pixels",
    classes=CLASSES[:2],
    gsd_m=0.2,
    tile_px=896,
    margin_px=64,
)
FIRST_STEPS, SECOND_STEPS = 2_000, 1_200
OPTIONS = {"split": True, "smooth_m": 0.3, "pixel_threshold": 0.5}
HEALTHY = {
    "Broadleaf forest (NEON MLBS)": ("idtrees/RGB/MLBS*.tif", None),
    "City roofs and trees (Bonn)": ("bonn/test/images/*", 0.1),
    "Olive groves on bare soil (Puglia)": ("olive/test/images/*", None),
    "Towns, woods and an orchard (OAM-TCD)": ("oam-tcd/*.tif", None),
}
CREDITS = [
    "Huoditang diseased and dead trees (CHH-github), CC BY 4.0",
    "NEON crown crops, alive and dead (Weecology), MIT",
    "NEON plots (NEON, Roboflow's Tree-Top-View), CC BY 4.0",
    "NEON plots (NEON, Weecology), CC BY 4.0, as a third party states",
    "Larch damage (Swedish Forest Agency), CDLA-Permissive-1.0, as a third party states",
    "OpenAerialMap tiles (Open Imagery Network), CC BY 4.0, as a third party states",
    "Simulated: crowns of these sets, recoloured or pasted; drawn snags and roofs",
]
SCORED_ON = (
    "No confirmed pine wilt imagery. The recipe was scored on three flights over one forest (Huoditang), "
    "each left out in turn; their sick labels show only 10 to 20 distinct trees. These weights saw all three."
)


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


def finds(model: Model, samples: list[Sample]) -> list[Compared]:
    model = model.with_card(options=OPTIONS)
    return [compare(model, model.scene(sample.raster), sample, LEAST_SCORE) for sample in samples]


def flight_rows(held_out: dict[str, list[Compared]]) -> Iterator[dict[str, Any]]:
    """Each flight at the threshold that the other two chose; then all three pooled, and at fixed ones."""
    kept = []
    for name, images in held_out.items():
        threshold = recall_threshold(
            [image for other in held_out if other != name for image in held_out[other]]
        )
        kept += [_above(image, threshold) for image in images]
        yield {"flight": name, "threshold": threshold, **_figures(images, threshold)}
    yield {"flight": "all", "threshold": None, **_figures(kept, 0)}
    pooled = [*chain(*held_out.values())]
    for threshold in (0.2, recall_threshold(pooled), 0.95):
        yield {"flight": "all", "threshold": threshold, **_figures(pooled, threshold)}


def _figures(images: list[Compared], threshold: float) -> dict[str, Any]:
    figures = tree_figures(images, threshold, 0)
    sick = count(images, replace(CENTRE, by_class=True), threshold, "sick")
    row = {"sick": sick.labelled, "dead": figures["labelled"] - sick.labelled}
    row |= {f"{label}_recall": figures["recall_by_label"][label] for label in ("sick", "dead")}
    return row | {"sick_found_as_sick": sick.recall} | {key: figures[key] for key in ("precision", "f1")}


def healthy_rows(model: Model) -> Iterator[dict[str, Any]]:
    """Finds on ground that no stage saw. Each counts as false, though a few may be dead trees."""
    for name, (pattern, gsd_m) in HEALTHY.items():
        rasters = [Raster(path, gsd_m) for path in sorted((data_folder() / "crowns").glob(pattern))]
        scenes = [model.scene(raster) for raster in rasters]
        hectares = sum(scene.read().valid.sum() * scene.grid.gsd_m**2 for scene in scenes) / M2_PER_HA
        trees = sum(len(find_trees(model, scene)) for scene in scenes)
        yield {"ground": name, "ha": round(hectares, 1), "trees": trees, "per_ha": trees / hectares}


def _above(image: Compared, threshold: float) -> Compared:
    kept = image.scores >= threshold
    return replace(
        image, found=image.found[kept], found_labels=image.found_labels[kept], scores=image.scores[kept]
    )


def main(work: Path) -> None:
    held_out = {name: finds(without(name, work), frames) for name, frames in flights().items()}
    print_table(by_flight := list(flight_rows(held_out)))
    threshold = recall_threshold([*chain(*held_out.values())])
    model = without(None, work).with_card(threshold=threshold, options=OPTIONS)
    print_table(healthy := list(healthy_rows(model)))
    training = {"recipe": "recipes/health.py", "steps": FIRST_STEPS + SECOND_STEPS, "precision": "float32"}
    training |= {
        "sets": CREDITS,
        "raster_digests": sorted({short_digest(s.raster.path) for s in open_samples()}),
    }
    scores = {"scored_on": SCORED_ON, "flight_left_out": by_flight, "healthy_ground": healthy}
    (work / "health").mkdir(exist_ok=True)
    model.with_card(training=training, scores=plain(scores)).write(work / "health")


if __name__ == "__main__":
    typer.run(main)
