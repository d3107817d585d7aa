"""`skyleaf train crowns`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from skyleaf.errors import SkyleafError, needs_extra
from skyleaf.inference import yolo
from skyleaf.inference.model import Card, Model
from skyleaf.paths import PathLike, Paths
from skyleaf.progress import progress_bar
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.dataset import Dataset, Sample
from skyleaf.sources.identity import identify
from skyleaf.sources.labels import read_dataset
from skyleaf.training.tiles import load_tiles
from skyleaf.workflows.assess_crowns import assess_crowns, true_to_size
from skyleaf.workflows.training_run import TrainedModel, Trainer, Training, TrainingRun, suitable_gsd_m

DEFAULT_ARCH = "mobilenetv4-rays"
FROM_IMAGENET = "imagenet"
_CROWN_WIDTH_PX, _USUAL_GSD_M = 40, 0.14
_LEEWAY = 0.6  # A model learns a site faster, and better, at the pixel size that it knows.
_CARD: dict[str, Any] = {"decoder": "rays", "tile_px": 896, "margin_px": 64}


def train_crowns(
    data: Paths | Dataset,
    training: Training | None = None,
    *,
    labels: PathLike | None = None,
    labelled_area: PathLike | None = None,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    point_radius_m: float | None = None,
    arch: str = DEFAULT_ARCH,
    start: PathLike | Model | None = None,
    outline_boxes: bool = False,
    general: bool = False,
) -> TrainedModel:
    """Train a crown model on boxes, outlines or both.

    The default network starts from the shipped model, or from `start`: a model, or "imagenet". A YOLO
    network starts from a model, from an Ultralytics weights file, or from nothing. `outline_boxes` has SAM
    outline the boxes first. `general` varies the imagery widely, for a model meant for unseen sites.
    """
    training = training or Training()
    settings: dict[str, Any] = {
        "arch": arch,
        "gsd_m": gsd_m,
        "bands": bands,
        "outline_boxes": outline_boxes,
        "general": general,
    }
    run = TrainingRun(training, assess_crowns, settings)
    if arch not in (DEFAULT_ARCH, *yolo.ARCHS):
        raise SkyleafError(f"--arch {arch}: choose one of {', '.join((DEFAULT_ARCH, *yolo.ARCHS))}.")
    is_yolo = arch != DEFAULT_ARCH
    weights_file = (
        Path(start) if is_yolo and isinstance(start, str | Path) and Path(start).is_file() else None
    )
    fresh = start == FROM_IMAGENET or weights_file or (is_yolo and start is None)
    first = None if fresh else Model.load(start, "crowns")
    settings["weights"] = weights_file and identify(weights_file)
    if not isinstance(data, Dataset):
        data = read_dataset(
            data,
            labels=labels,
            labelled_area=labelled_area,
            gsd_m=gsd_m,
            bands=bands,
            point_radius_m=point_radius_m,
        )
    samples = run.split(data)
    model_gsd_m = suitable_gsd_m(
        samples, _CROWN_WIDTH_PX, first.card.gsd_m if first else _USUAL_GSD_M, _LEEWAY
    )
    card = Card(
        task="crowns",
        arch=arch,
        classes=data.classes,
        gsd_m=model_gsd_m,
        **(yolo.CARD if is_yolo else _CARD),
    )
    with needs_extra("yolo" if is_yolo else "train"):
        trainer = _trainer_class(is_yolo, weights_file)
        tiles = load_tiles(_outlined(samples, training) if outline_boxes else samples, card)
        ready = trainer(card, tiles, first, training.device, general, training.seed)
        return run.finish(ready, first, None if is_yolo else true_to_size)


def _trainer_class(is_yolo: bool, weights_file: Path | None) -> Callable[..., Trainer]:
    if is_yolo:
        from skyleaf.training.yolo import YoloTrainer

        return partial(YoloTrainer, weights_file)
    from skyleaf.training.crowns import CrownTrainer

    return CrownTrainer


def _outlined(samples: list[Sample], training: Training) -> list[Sample]:
    from skyleaf.training.loop import pick_device
    from skyleaf.training.outlines import Outliner

    outliner, outlined = Outliner(device=pick_device(training.device).type), []
    with progress_bar("Outlining", len(samples), training.progress) as update:
        for sample in samples:
            outlined.append(outliner.outline(sample))
            update(len(outlined))
    return outlined
