"""Training a network that maps classes, sick and dead trees among them."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load

from skyleaf.errors import SkyleafError
from skyleaf.inference.model import Card, Model
from skyleaf.scoring.pixels import UNKNOWN
from skyleaf.training import export, loop
from skyleaf.training.chips import Chip, Chips
from skyleaf.training.pixel_networks import Segmenter, with_classes
from skyleaf.training.presets import DEFAULT_ARCH
from skyleaf.training.tiles import Tile

_CALIBRATION_BATCHES = 6
_DICE_SMOOTHING_PX = 100


class PixelTrainer:
    """A network for `card`, started from a model or else from ImageNet, and the chips that it learns from.

    Quantising takes a while, so it is only tried with `try_int8`.
    """

    def __init__(
        self, card: Card, chips: Chips, start: Model | None, device: str, seed: int, try_int8: bool = False
    ) -> None:
        torch.manual_seed(seed)
        self.card, self.chips, self.seed, self.try_int8 = card, chips, seed, try_int8
        self.device = loop.pick_device(device)
        network = _continued(card, start) if start else _fresh(card, self._examples())
        self.network = network.to(self.device).eval()
        self._step = 0

    def fit(
        self, budget: loop.Schedule, held_out: list[Tile], checkpoint: Path | None, progress: bool
    ) -> loop.History:
        fixed = self._fixed_batch(held_out) if held_out else []
        return loop.fit(
            self.network,
            self._step_loss,
            self._schedule(budget),
            validate=lambda: self._validate(fixed) if fixed else {},
            checkpoint=checkpoint,
            progress=progress,
        )

    def model(self) -> Model:
        weights = export.to_onnx(self.network, np.zeros((64, 64, len(self.card.bands)), np.uint8))
        return Model(self.card, weights, export.to_safetensors(self.network))

    def finishing_seconds(self, validation_megapixels: float) -> float:
        heaviness = 1 + sum(weights.numel() for weights in self.network.parameters()) / 3e6
        passes = 3 if self.card.task == "health" else 1
        once = 3 + heaviness * (1 + 0.25 * passes * validation_megapixels)
        return 15 + 3 * once if self.try_int8 else once

    def quantised(self, model: Model) -> Model:
        if not self.try_int8:
            return model
        weights = export.to_int8(model.weights, [chip.image for chip in self._examples()], [".*head.*"])
        return Model(model.card, weights, model.trainable)

    def _schedule(self, budget: loop.Schedule) -> loop.Schedule:
        preset = self.chips.preset
        epoch = self.chips.per_epoch / (preset.batch * preset.across**2)

        def steady(done: float) -> float:
            return 0.1 ** (self._step // (epoch * (preset.fall_epochs or math.inf)))

        return replace(
            budget,
            steps=min(budget.steps, epoch * (preset.epochs or math.inf)),
            learning_rate=preset.learning_rate,
            optimiser=preset.optimiser,
            weight_decay=preset.weight_decay,
            decay=steady if preset.steady else loop.cosine,
            average=not preset.steady,
        )

    def _examples(self) -> list[Chip]:
        rng = np.random.default_rng(self.seed)
        return [chip for _ in range(_CALIBRATION_BATCHES) for chip in self.chips.batch(rng)]

    def _fixed_batch(self, tiles: list[Tile]) -> list[Chip]:
        plain = replace(self.chips.preset, variety="none", batch=min(8, 2 * self.chips.preset.batch))
        return Chips(tiles, plain, self.chips.variety).batch(np.random.default_rng(self.seed))

    def _step_loss(self, step: int) -> torch.Tensor:
        self._step = step
        return self._loss(*self._answers(self.chips.batch(np.random.default_rng([self.seed, step]))))

    def _validate(self, chips: list[Chip]) -> dict[str, float]:
        logits, targets = self._answers(chips)
        right = (logits.max(dim=1).indices == targets)[targets != UNKNOWN].float().mean()
        return {"validation_loss": self._loss(logits, targets).item(), "validation_accuracy": right.item()}

    def _answers(self, chips: list[Chip]) -> tuple[torch.Tensor, torch.Tensor]:
        logits = self.network.logits(export.as_batch([chip.image for chip in chips], self.device))
        return logits.float(), torch.from_numpy(np.stack([chip.target for chip in chips])).to(self.device)

    def _loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return pixel_loss(logits, targets, self.chips.preset.dice, self.card.task == "health")


def pixel_loss(logits: torch.Tensor, targets: torch.Tensor, dice: bool, as_one: bool) -> torch.Tensor:
    """Cross-entropy on the known pixels, plus the soft Dice loss of each class, or of all `as_one`."""
    known = (targets != UNKNOWN)[:, None].float()
    wanted = (targets[:, None] == torch.arange(logits.shape[1], device=logits.device).view(-1, 1, 1)).float()
    logs = logits.contiguous().log_softmax(dim=1)
    entropy = -(logs * wanted).sum() / known.sum().clamp(min=1)
    if not dice:
        return entropy
    if as_one:
        given, wanted = (1 - logs[:, :1].exp()) * known, known - wanted[:, :1]
    else:
        given, wanted = logs[:, 1:].exp() * known, wanted[:, 1:]
    shared, total = (given * wanted).sum((0, 2, 3)), given.sum((0, 2, 3)) + wanted.sum((0, 2, 3))
    return 2 * entropy + 1 - ((2 * shared + _DICE_SMOOTHING_PX) / (total + _DICE_SMOOTHING_PX)).mean()


def _fresh(card: Card, examples: list[Chip]) -> Segmenter:
    """Each band is standardised by the training data, as reflectances are nothing like photos."""
    network = Segmenter(card, pretrained=True)
    pixels = np.concatenate([chip.image[::4, ::4][chip.target[::4, ::4] != UNKNOWN] for chip in examples])
    network.mean[:, 0, 0] = torch.from_numpy(pixels.mean(axis=0))
    network.sd[:, 0, 0] = torch.from_numpy(pixels.std(axis=0).clip(2))
    return network


def _continued(card: Card, start: Model) -> Segmenter:
    first, is_light = start.card, card.arch == DEFAULT_ARCH
    alike = [(c.arch, c.options.get("encoder"), len(c.bands), is_light or c.classes) for c in (first, card)]
    if alike[0] != alike[1] or start.trainable is None:
        raise SkyleafError(
            f"{start.name}: has no trainable weights for {card.arch} on {len(card.bands)} bands and these "
            "classes; use --start imagenet."
        )
    rows = [0, *(1 + first.classes.index(name) if name in first.classes else 1 for name in card.classes)]
    network, weights = Segmenter(card, pretrained=False), load(start.trainable)
    network.load_state_dict(with_classes(weights, rows) if is_light else weights)
    return network
