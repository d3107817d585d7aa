"""What every kind of training does: keep to the budget, validate, quantise, and report."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.inference.model import Card, Model
from skyleaf.paths import PathLike
from skyleaf.report import pictures
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page, new_figure
from skyleaf.report.result import Result, plain
from skyleaf.sources.dataset import Dataset, Sample
from skyleaf.sources.scene import MAX_UPSAMPLING, Scene
from skyleaf.training.split import split
from skyleaf.training.tiles import Tile, load_tiles
from skyleaf.workflows.assessment import Assess, Assessment
from skyleaf.workflows.evaluate import short_digest

if TYPE_CHECKING:
    from skyleaf.training.loop import History, Schedule

_INT8_MAY_COST = 0.01
_LEAST_TRAINING_SHARE = 0.2


@dataclass(frozen=True)
class Training:
    """How to train. `minutes` covers all of it, export included; `device` is auto, cpu or cuda.

    Progress is kept in the folder `checkpoints`, from which the same call goes on if it was stopped.
    `steps` stands in for `minutes` where a run must be the same on every machine.
    """

    minutes: float = 5
    device: str = "auto"
    seed: int = 0
    checkpoints: PathLike | None = None
    progress: bool = False
    steps: int | None = None

    def __post_init__(self) -> None:
        if not 0 < self.minutes < 1e6:
            raise SkyleafError(f"--minutes {self.minutes}: give a time above 0.")


class Trainer(Protocol):
    """A network and its training tiles."""

    card: Card

    def fit(
        self, budget: "Schedule", held_out: list[Tile], checkpoint: Path | None, progress: bool
    ) -> "History": ...

    def model(self) -> Model: ...

    def finishing_seconds(self, validation_megapixels: float) -> float:
        """About how long export, quantisation and two validations take on two cores."""

    def quantised(self, model: Model) -> Model: ...


@dataclass(repr=False)
class TrainedModel(Result):
    """A trained `model`; the folder that `save` writes is what `--model` takes."""

    command = "train"
    model: Model
    curve: pd.DataFrame
    assessment: Assessment
    ground: list[tuple[Sample, Sample]]

    def headline(self) -> str:
        return f"On validation ground: {self.assessment.headline()}"

    def write(self, folder: Path) -> None:
        self.model.write(folder)
        write_csv(self.curve, folder / "curve.csv")

    def page(self) -> Page:
        card, before = self.model.card, self.summary["score_before"]
        page = Page(f"Training: {card.task}", self.headline()).notes(self.summary["notes"])
        totals = {"score before": before} if before is not None else {}
        totals |= {"score after": self.assessment.merit, "pixel size, m": card.gsd_m}
        page.totals(totals | {"steps": self.summary["steps"], "classes": ", ".join(card.classes)})
        page.text(
            "The model did not train on the validation ground, but its threshold was picked there. "
            "For a score that is free of that, run 'skyleaf evaluate' on other labels."
        )
        figure = new_figure(7, 3)
        axes = figure.subplots()
        self.curve.drop(columns="seconds").plot(x="step", ax=axes, marker=".")
        page.figure(figure, "Training curves.")
        for trained, held in self.ground:
            layers = [(np.array([trained.area]), pictures.YELLOW), (np.array([held.area]), pictures.CYAN)]
            scene = Scene(trained.raster, None, card.bands, trained.bands, card.full_scale)
            caption = f"{trained.raster.name}: the ground trained on in yellow, and validated on in cyan."
            page.image(pictures.scene_picture(scene, layers), caption)
        self.assessment.add_to(page)
        return page


@dataclass
class TrainingRun:
    """One run. Its clock starts when it is made, before PyTorch is imported and the data is read."""

    training: Training
    assess: Assess
    settings: dict[str, Any]
    started: float = field(default_factory=time.monotonic)

    def split(self, dataset: Dataset) -> list[Sample]:
        """Set validation ground aside, and return the samples to train on."""
        for sample in dataset.samples:
            sample.raster.require_scale()
        self._dataset = dataset
        self._trained, self._held = split(dataset.samples, self.training.seed)
        return self._trained

    def finish(
        self,
        trainer: Trainer,
        start: Model | None,
        adjust: Callable[[Model, list[Sample]], Model] | None = None,
    ) -> TrainedModel:
        """Train for the time that is left; then, on validation ground, `adjust` and pick the settings."""
        before = self._score_before(start)
        held_out = load_tiles(self._held, trainer.card)
        finishing_s = trainer.finishing_seconds(sum(tile.valid.size for tile in held_out) / 1e6)
        history = trainer.fit(
            self._budget(finishing_s), held_out, self._checkpoint(trainer.card, start), self.training.progress
        )
        model, precision = trainer.model(), "float32"
        model = adjust(model, self._held) if adjust else model
        assessment = self.assess(model, self._held, None)
        if self._seconds_left > finishing_s / 3 and (small := trainer.quantised(model)) is not model:
            rival = self.assess(small, self._held, None)
            if rival.merit >= assessment.merit - _INT8_MAY_COST:
                model, assessment, precision = small, rival, "int8"
        record = {"steps": history.steps, "precision": precision, "start": start and start.identity["digest"]}
        record |= {"seconds": round(history.seconds), "seed": self.training.seed, **self._data_record()}
        model = model.with_card(
            threshold=assessment.threshold, training=record, scores=plain(assessment.summary)
        )
        summary = {
            "score_before": before,
            "score_after": assessment.merit,
            "validation": assessment.summary,
            "steps": history.steps,
            "notes": self._dataset.notes,
            "settings": self.settings | {"minutes": self.training.minutes, "seed": self.training.seed},
            "inputs": {"rasters": sorted({sample.raster.name for sample in self._dataset.samples})},
            "model": model.identity,
        }
        held = {id(sample.raster): sample for sample in self._held}
        ground = [(sample, held[id(sample.raster)]) for sample in self._trained if id(sample.raster) in held]
        return TrainedModel(summary, model, pd.DataFrame(history.curve), assessment, ground[:3])

    @property
    def _seconds_left(self) -> float:
        return (
            math.inf
            if self.training.steps
            else 60 * self.training.minutes - (time.monotonic() - self.started)
        )

    def _budget(self, finishing_s: float) -> "Schedule":
        from skyleaf.training.loop import Schedule

        seconds = max(self._seconds_left - finishing_s, _LEAST_TRAINING_SHARE * 60 * self.training.minutes)
        return Schedule(seconds, self.training.steps or math.inf)

    def _score_before(self, start: Model | None) -> float | None:
        coarsest_m = max(sample.raster.grid.gsd_m for sample in self._held)
        if start is None or coarsest_m > MAX_UPSAMPLING * start.card.gsd_m:
            return None
        return self.assess(start, self._held, start.card.threshold).merit

    def _data_record(self) -> dict[str, Any]:
        """What was trained on. Models get shared, so it names no path and no position."""
        return {
            "training_labels": sum(len(sample.labels) for sample in self._trained),
            "validation_labels": sum(len(sample.labels) for sample in self._held),
            "raster_digests": sorted({short_digest(sample.raster.path) for sample in self._trained} - {""}),
        }

    def _checkpoint(self, card: Card, start: Model | None) -> Path | None:
        """A file named for the data and the settings, so that no other run is resumed."""
        if not self.training.checkpoints:
            return None
        what = (
            card,
            start and start.identity["digest"],
            self.settings,
            self.training.steps or self.training.minutes,
            self.training.seed,
        )
        digest = hashlib.sha256(repr((what, self._data_record())).encode())
        for sample in self._trained:
            digest.update(b"".join(shapely.to_wkb([sample.area, *sample.labels.geometry])))
            digest.update(
                repr((list(sample.labels["label"]), sample.weight, sample.raster.grid.gsd_m)).encode()
            )
        Path(self.training.checkpoints).mkdir(parents=True, exist_ok=True)
        return Path(self.training.checkpoints) / f"training-{digest.hexdigest()[:32]}.safetensors"


def suitable_gsd_m(
    samples: list[Sample], width_px: float, keep_m: float | None = None, leeway: float = 0.4
) -> float:
    """A pixel size at which the median label is `width_px` wide, or `keep_m` if within `leeway` of that."""
    areas = [s.raster.grid.ground.area_m2(shapely.envelope(s.labels.geometry.to_numpy())) for s in samples]
    ideal_m = float(np.sqrt(np.median(np.concatenate(areas)))) / width_px
    least_m = max(sample.raster.grid.gsd_m for sample in samples) / 2
    if keep_m and abs(ideal_m / keep_m - 1) < leeway and keep_m >= 0.99 * least_m:
        return keep_m
    return float(f"{max(ideal_m, least_m):.2g}")
