"""What each backbone makes of the pictures: as it comes, or trained anew for every fold."""

import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from skyleaf.errors import SkyleafError, needs_extra
from skyleaf.features.chips import SIDE_PX
from skyleaf.progress import progress_bar
from skyleaf.regression.folds import Folds
from skyleaf.sources.identity import identify
from skyleaf.sources.tables import listed, name_key
from skyleaf.workflows import lai_features
from skyleaf.workflows.lai_samples import Samples

BACKBONES = {
    "mobilenetv4": "mobilenetv4_conv_small.e2400_r224_in1k",
    "inception_v3": "inception_v3.tv_in1k",
    "vgg19": "vgg19.tv_in1k",
    "resnet50": "resnet50.a1_in1k",
    "densenet201": "densenet201.tv_in1k",
    "none": "",
}


@dataclass(frozen=True)
class Method:
    """How to fit. All `backbones` are compared, and the model takes the first.

    With no `epochs` they stay as they come. `weights` is a folder to use instead of the hub. `compact` adds
    plain statistics to a short random projection of the features; without it the features go in whole.
    `int8` is tried by default on all backbones but the small one.
    """

    backbones: Sequence[str] = ("mobilenetv4",)
    candidates: Sequence[str] = ("ridge", "kernel_ridge", "lightgbm")
    epochs: int = 0
    minutes: float = math.inf
    compact: bool = True
    rgb_only: bool = False
    weights: Path | None = None
    int8: bool | None = None
    cache: bool = True
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        known = {name_key(name): name for name in BACKBONES}
        names = [known.get(name_key(name).replace("-", ""), name) for name in self.backbones]
        if not names or not set(names) <= set(BACKBONES):
            raise SkyleafError(f"--backbone {','.join(names)}: choose from {listed(BACKBONES)}.")
        if "none" in names and (self.epochs or not self.compact):
            raise SkyleafError("--backbone none: has nothing to train; leave out --epochs and --preset.")
        if self.epochs < 0 or not self.minutes > 0:
            raise SkyleafError("--epochs must be 0 or more, and --minutes over 0.")
        object.__setattr__(self, "backbones", tuple(dict.fromkeys(names)))

    def folder(self, backbone: str) -> Path | None:
        """`weights`, or the folder in it that is named after the backbone."""
        if self.weights is None:
            return None
        named = (Path(self.weights, name) for name in (backbone, BACKBONES[backbone]))
        return next(filter(Path.is_dir, named), Path(self.weights))


PRESETS = {
    "fast": Method(),
    "paper": Method(("inception_v3", "vgg19", "resnet50", "densenet201"), ("lightgbm",), 100, compact=False),
}


@dataclass
class Look:
    """One backbone on some bands: its ONNX `weights` and its `outputs` for every picture.

    If it is trained, `by_fold` has the outputs of the networks that never saw each fold.
    """

    backbone: str
    bands: tuple[str, ...]
    weights: bytes | None = None
    outputs: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    by_fold: list[np.ndarray] = field(default_factory=list)
    train_s: float = 0.0
    test_ms: float = math.nan


def as_they_come(looks: list[Look], method: Method) -> dict[str, lai_features.Measure]:
    """Load each look's weights, and give its measure under a name that identifies them."""
    measures = {}
    for look in looks:
        folder = method.folder(look.backbone)
        source = identify(folder / "model.safetensors") if folder else None
        name = lai_features.digest(BACKBONES[look.backbone], len(look.bands), source)
        if look.backbone != "none":
            look.weights = _exported(look, method, name)
        measures[f"{name} {look.bands}"] = lai_features.network(look.weights, look.bands)
    return measures


def _exported(look: Look, method: Method, name: str) -> bytes:
    """The ONNX file is kept, so that later fits need neither PyTorch nor the hub."""
    path = lai_features.cache_folder() / f"{name}.onnx" if method.cache else None
    if path and path.is_file():
        return path.read_bytes()
    with needs_extra("train"):
        from skyleaf.training.backbones import Backbone

        weights = Backbone(
            BACKBONES[look.backbone], len(look.bands), 0, method.folder(look.backbone)
        ).exported()
    if path:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, name).write_bytes(weights)
            Path(folder, name).replace(path)
    return weights


def check_trainable(method: Method) -> None:
    """Refuse at once a backbone whose weights cannot be had."""
    with needs_extra("train"):
        from skyleaf.training import loop, pretrained

        loop.pick_device(method.device)
        for name in method.backbones:
            pretrained.encoder(BACKBONES[name], folder=method.folder(name))


def train_all(
    looks: list[Look], samples: Samples, labels: np.ndarray, folds: Folds, method: Method, progress: bool
) -> None:
    """Train each look without each fold in turn, and the first on everything. Unknown `labels` are -1."""
    from skyleaf.training import backbones, loop

    jobs = [(look, split.train) for look in looks for split in folds.outer()]
    jobs.insert(len(folds.outer()), (looks[0], np.ones(len(labels), bool)))
    seconds = method.minutes * 60 / len(jobs)
    with tempfile.TemporaryDirectory() as folder, progress_bar("Training", len(jobs), progress) as update:
        images = _on_disk(samples, {look.bands for look in looks}, Path(folder))
        for done, (look, rows) in enumerate(jobs):
            update(done, f"{look.backbone}, {len(look.bands)} bands")
            name, start = BACKBONES[look.backbone], time.perf_counter()
            network = backbones.Backbone(
                name, len(look.bands), labels.max() + 1, method.folder(look.backbone)
            )
            network.to(loop.pick_device(method.device))
            backbones.train(
                network, images[look.bands], np.where(rows, labels, -1), method.epochs, seconds, method.seed
            )
            look.train_s, start = time.perf_counter() - start, time.perf_counter()
            look.outputs = network.outputs(images[look.bands])
            look.test_ms = (time.perf_counter() - start) / len(labels) * 1e3
            if rows.all():
                look.weights = network.exported()
            else:
                look.by_fold.append(look.outputs)
        images.clear()


def _on_disk(
    samples: Samples, band_sets: set[tuple[str, ...]], folder: Path
) -> dict[tuple[str, ...], np.ndarray]:
    shape = (len(samples.items), SIDE_PX, SIDE_PX)
    images = {
        bands: np.memmap(folder / "-".join(bands), np.uint8, "w+", shape=(*shape, len(bands)))
        for bands in band_sets
    }
    for index, item in enumerate(samples.items):
        chip = item.read()
        for bands, array in images.items():
            array[index] = chip.image(bands)
    return dict(images)
