"""`skyleaf train crowns`."""

from skyleaf.errors import SkyleafError, needs_extra
from skyleaf.inference.model import Card, Model
from skyleaf.paths import PathLike, Paths
from skyleaf.progress import progress_bar
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.dataset import Dataset, Sample
from skyleaf.sources.labels import read_dataset
from skyleaf.training.tiles import load_tiles
from skyleaf.workflows.assess_crowns import assess_crowns
from skyleaf.workflows.training_run import TrainedModel, Training, TrainingRun, suitable_gsd_m

DEFAULT_ARCH = "mobilenetv4-rays"
FROM_IMAGENET = "imagenet"
_CROWN_WIDTH_PX = 38


def train_crowns(
    data: Paths | Dataset,
    training: Training | None = None,
    *,
    labels: PathLike | None = None,
    labelled_area: PathLike | None = None,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    arch: str = DEFAULT_ARCH,
    start: PathLike | Model | None = None,
    outline_boxes: bool = False,
    general: bool = False,
) -> TrainedModel:
    """Train a crown model on boxes, outlines or both.

    It starts from the shipped model, or from `start`: a model, or "imagenet". `outline_boxes` has SAM
    outline the boxes first. `general` varies the imagery widely, for a model meant for unseen sites.
    """
    training = training or Training()
    settings = {
        "arch": arch,
        "gsd_m": gsd_m,
        "bands": bands,
        "outline_boxes": outline_boxes,
        "general": general,
    }
    run = TrainingRun(training, assess_crowns, settings)
    if arch != DEFAULT_ARCH:
        raise SkyleafError(f"--arch {arch}: choose {DEFAULT_ARCH}.")
    first = None if start == FROM_IMAGENET else Model.load(start, "crowns")
    if not isinstance(data, Dataset):
        data = read_dataset(data, labels=labels, labelled_area=labelled_area, gsd_m=gsd_m, bands=bands)
    samples = run.split(data)
    model_gsd_m = suitable_gsd_m(samples, _CROWN_WIDTH_PX, first.card.gsd_m if first else 0.1)
    card = Card(task="crowns", arch=arch, decoder="rays", classes=data.classes, gsd_m=model_gsd_m)
    with needs_extra("train"):
        from skyleaf.training.crowns import CrownTrainer

        tiles = load_tiles(_outlined(samples, training) if outline_boxes else samples, card)
        return run.finish(CrownTrainer(card, tiles, first, training.device, general, training.seed), first)


def _outlined(samples: list[Sample], training: Training) -> list[Sample]:
    from skyleaf.training.loop import pick_device
    from skyleaf.training.outlines import Outliner

    outliner, outlined = Outliner(device=pick_device(training.device).type), []
    with progress_bar("Outlining", len(samples), training.progress) as update:
        for sample in samples:
            outlined.append(outliner.outline(sample))
            update(len(outlined))
    return outlined
