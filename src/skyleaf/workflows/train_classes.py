"""`skyleaf train classes` and `skyleaf train health`: one trainer of class maps."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import shapely

from skyleaf.errors import SkyleafError, needs_extra
from skyleaf.inference.model import Card, Model
from skyleaf.paths import PathLike, Paths
from skyleaf.sources.bands import RGB, BandChoice
from skyleaf.sources.dataset import Dataset, Sample
from skyleaf.training.augment import Variety
from skyleaf.training.chips import Chips
from skyleaf.training.presets import ARCHS, DEEPLAB_PX, DEFAULT_ARCH, FOREST, preset_for
from skyleaf.training.tiles import load_tiles
from skyleaf.workflows import pixel_inputs
from skyleaf.workflows.assess_classes import assess_classes
from skyleaf.workflows.assess_health import HealthAssessment, assess_health
from skyleaf.workflows.pixel_inputs import ALL, Composites
from skyleaf.workflows.training_run import TrainedModel, Trainer, Training, TrainingRun, suitable_gsd_m

FROM_IMAGENET = "imagenet"
_LABEL_WIDTH_PX = {"health": 24, "classes": 48}
_MOST_COARSENING = 4
_INT8_FROM_MINUTES = 15
_PHOTOS, _MEASUREMENTS = Variety((0.8, 1.25), colour=0.4, blur=0.3), Variety((0.8, 1.25), colour=0.3, blur=0)


@dataclass(frozen=True)
class Network:
    """Which network learns, and how.

    `encoder` is a timm name, for unet (classic without one) and the DeepLabs (ResNet-101 without one).
    `preset` is "skyleaf" or "paper". `gsd_m` is the model's pixel size, if it is not to suit the labels.
    `start` is a model to go on from, or "imagenet".
    """

    arch: str = DEFAULT_ARCH
    encoder: str | None = None
    preset: str = "skyleaf"
    gsd_m: float | None = None
    start: PathLike | Model | None = None

    def __post_init__(self) -> None:
        if self.arch not in ARCHS:
            raise SkyleafError(f"--arch {self.arch}: choose one of {', '.join(ARCHS)}.")
        if self.preset not in ("skyleaf", "paper"):
            raise SkyleafError(f"--preset {self.preset}: choose skyleaf or paper.")
        if (self.encoder or self.preset == "paper") and not self.arch.startswith(("unet", "deeplab")):
            raise SkyleafError(
                f"--arch {self.arch}: takes no --encoder or --preset; those are for unet and the DeepLabs."
            )
        if self.gsd_m is not None and not 1e-5 <= self.gsd_m <= 1e4:
            raise SkyleafError(f"--model-gsd {self.gsd_m}: give a pixel size in metres.")


def train_classes(
    data: Paths | Dataset,
    training: Training | None = None,
    *,
    labels: PathLike | None = None,
    labelled_area: PathLike | None = None,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    point_radius_m: float | None = None,
    composites: Composites = None,
    arch: str = DEFAULT_ARCH,
    encoder: str | None = None,
    preset: str = "skyleaf",
    model_gsd_m: float | None = None,
    start: PathLike | Model | None = None,
) -> TrainedModel:
    """Train a model that maps classes, on masks, polygons, boxes or points.

    It reads the chosen `bands`, else all good ones. With `composites` (triples of bands, or a table of
    them) it learns from them all, and maps with the first. `Network` describes the last five options.
    """
    triples = pixel_inputs.read_composites(composites)
    job = _Job(
        "classes",
        training or Training(),
        Network(arch, encoder, preset, model_gsd_m, start),
        triples[0] if triples else bands,
    )
    reading = {"labels": labels, "labelled_area": labelled_area, "point_radius_m": point_radius_m}
    return job.train(job.read(data, gsd_m=gsd_m, **reading), triples)


def train_health(
    data: Paths | Dataset,
    training: Training | None = None,
    *,
    labels: PathLike | None = None,
    labelled_area: PathLike | None = None,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    point_radius_m: float | None = None,
    arch: str = DEFAULT_ARCH,
    encoder: str | None = None,
    preset: str = "skyleaf",
    model_gsd_m: float | None = None,
    start: PathLike | Model | None = None,
) -> TrainedModel:
    """Train a model that finds sick and dead trees; on RGB it starts from the shipped one."""
    job = _Job("health", training or Training(), Network(arch, encoder, preset, model_gsd_m, start), bands)
    reading = {"labels": labels, "labelled_area": labelled_area, "point_radius_m": point_radius_m}
    result = job.train(job.read(data, gsd_m=gsd_m, **reading), [])
    assert isinstance(result.assessment, HealthAssessment)
    result.model = result.model.with_card(options=result.model.card.options | result.assessment.options)
    result.summary["model"] = result.model.identity
    return result


class _Job:
    def __init__(self, task: str, training: Training, network: Network, bands: BandChoice) -> None:
        self.task, self.training, self.network, self.bands = task, training, network, bands
        settings = asdict(replace(network, start=None)) | {"model_gsd_m": network.gsd_m, "bands": bands}
        del settings["start"]
        self.run = TrainingRun(training, assess_health if task == "health" else assess_classes, settings)

    def read(self, data: Paths | Dataset, **how: Any) -> Dataset:
        self.run.settings["gsd_m"] = how["gsd_m"]
        choice = None if self.bands == ALL else self.bands
        dataset = pixel_inputs.read_for(self.task, data, bands=choice, **how)
        samples = [replace(sample, bands=sample.bands or choice) for sample in dataset.samples]
        return replace(dataset, samples=_same_ground_together(samples))

    def train(self, dataset: Dataset, composites: list[tuple[int, ...]]) -> TrainedModel:
        self.run.settings["composites"] = composites
        samples = self.run.split(dataset)
        fields = pixel_inputs.input_fields(samples, self.task, self.bands)
        start = self._start(fields["bands"])
        card = self._card(samples, dataset.classes, fields, start)
        with needs_extra("train"):
            return self.run.finish(self._trainer(card, samples, composites, start), start)

    def _start(self, bands: tuple[str, ...]) -> Model | None:
        start = self.network.start
        suits_shipped = self.task == "health" and self.network.arch == DEFAULT_ARCH and bands == RGB
        if start == FROM_IMAGENET or (start is None and not suits_shipped):
            return None
        return Model.load(start, self.task)

    def _card(
        self, samples: list[Sample], classes: tuple[str, ...], fields: dict[str, Any], start: Model | None
    ) -> Card:
        arch, is_deeplab = self.network.arch, self.network.arch.startswith("deeplab")
        usual = start.card.options.get("encoder") if start else "resnet101" if is_deeplab else None
        if encoder := self.network.encoder or usual:
            fields["options"]["encoder"] = encoder
        light = arch == DEFAULT_ARCH and len(fields["bands"]) <= 16
        # DeepLab pools over its whole window, so it maps in windows of the size that it learnt on.
        tile_px = DEEPLAB_PX if is_deeplab else 896 if light else 448
        return Card(
            task=self.task,  # type: ignore[arg-type]
            arch=arch,
            decoder="pixels",
            classes=classes,
            gsd_m=self.network.gsd_m or self._gsd_m(samples, start),
            tile_px=tile_px,
            margin_px=32 if arch.startswith(FOREST) else 64,
            **fields,
        )

    def _gsd_m(self, samples: list[Sample], start: Model | None) -> float:
        stored_m = max(sample.raster.grid.gsd_m for sample in samples)
        if self.network.preset == "paper" or self.network.arch.startswith(FOREST):
            return float(f"{stored_m:.4g}")
        suited_m = suitable_gsd_m(samples, _LABEL_WIDTH_PX[self.task], start.card.gsd_m if start else None)
        return (
            suited_m if self.task == "health" else min(suited_m, float(f"{_MOST_COARSENING * stored_m:.2g}"))
        )

    def _trainer(
        self, card: Card, samples: list[Sample], composites: list[tuple[int, ...]], start: Model | None
    ) -> Trainer:
        from skyleaf.training.forest import ForestTrainer
        from skyleaf.training.pixels import PixelTrainer

        training, preset = self.training, preset_for(card.arch, self.network.preset == "paper")
        if card.arch.startswith(FOREST):
            return ForestTrainer(card, load_tiles(samples, card), training.seed)
        used = sorted({number for triple in composites for number in triple})
        if used:
            samples = [replace(sample, bands=used) for sample in samples]
        tiles = load_tiles(samples, card.model_copy(update={"bands": tuple(map(str, used)) or card.bands}))
        planes = [[used.index(number) for number in triple] for triple in composites]
        chips = Chips(tiles, preset, _PHOTOS if card.bands == RGB else _MEASUREMENTS, planes)
        return PixelTrainer(
            card, chips, start, training.device, training.seed, training.minutes >= _INT8_FROM_MINUTES
        )


def _same_ground_together(samples: list[Sample]) -> list[Sample]:
    """Images with the very same labels (composites, or dates, of one field) are held out together."""
    groups: dict[object, str] = {}

    def group(sample: Sample) -> str:
        key = b"".join(shapely.to_wkb(sample.labels.geometry.to_numpy()))
        return groups.setdefault(key, sample.group) if key else sample.group

    return [replace(sample, group=group(sample)) for sample in samples]
