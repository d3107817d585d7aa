"""Training a crown network."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
import torch
from safetensors.torch import load

from skyleaf.errors import SkyleafError
from skyleaf.inference import rays
from skyleaf.inference.model import Card, Model
from skyleaf.sources.tracing import stretched
from skyleaf.training import export, loop
from skyleaf.training.augment import ANY_SITE, ONE_SITE, soften
from skyleaf.training.crown_loss import crown_loss, disagreement
from skyleaf.training.crown_network import ARCH, CrownNetwork
from skyleaf.training.crown_paste import Paster
from skyleaf.training.crown_views import View, Views
from skyleaf.training.tiles import Tile

_BATCH = 6
_CALIBRATION_VIEWS = 24


class CrownTrainer:
    """The default network, started from a model or else from ImageNet, and the views that it learns from."""

    side_px = 288

    def __init__(
        self, card: Card, tiles: list[Tile], start: Model | None, device: str, general: bool, seed: int
    ) -> None:
        torch.manual_seed(seed)
        self.card, self.seed, self.device = card, seed, loop.pick_device(device)
        self.network = self._build(start).to(self.device).eval()
        self.learning_rate = 1.5e-3 if start else 2.5e-3
        tiles = [self._outline_boxes(tile, start is not None and card.arch == ARCH) for tile in tiles]
        self.views = Views(tiles, ANY_SITE if general else ONE_SITE)
        self.paster = Paster(self.views) if general else None

    def fit(
        self, budget: loop.Schedule, held_out: list[Tile], checkpoint: Path | None, progress: bool
    ) -> loop.History:
        rng = np.random.default_rng(self.seed)
        plain = Views([self._outline_boxes(tile, False) for tile in held_out], ONE_SITE)
        fixed = [plain.draw(rng, self.side_px) for _ in range(2 * _BATCH)]
        return loop.fit(
            self.network,
            self._step_loss,
            replace(budget, learning_rate=self.learning_rate, optimiser="muon"),
            validate=lambda: {"validation_loss": self._loss(fixed).item()},
            checkpoint=checkpoint,
            progress=progress,
        )

    def batch(self, step: int, size: int = _BATCH) -> list[View]:
        rng = np.random.default_rng([self.seed, step])
        sources = [
            self.paster if self.paster and rng.random() < self.views.variety.pasted else self.views
            for _ in range(size)
        ]
        return [self.views.finish(source.draw(rng, self.side_px), rng) for source in sources]

    def model(self) -> Model:
        weights = export.to_onnx(self.network, np.zeros((64, 64, 3), np.uint8))
        return Model(self.card, weights, export.to_safetensors(self.network))

    def finishing_seconds(self, validation_megapixels: float) -> float:
        return 20 + 1.2 * validation_megapixels

    def quantised(self, model: Model) -> Model:
        examples = [view.image for view in self.batch(0, _CALIBRATION_VIEWS)]
        weights = export.to_int8(model.weights, examples, self.network.keep_float)
        return Model(model.card, weights, model.trainable)

    def _build(self, start: Model | None) -> torch.nn.Module:
        network = CrownNetwork(len(self.card.classes), pretrained=start is None)
        if start is not None:
            network.load_state_dict(self._inherited(start, network.per_class))
        return network

    def _inherited(self, start: Model, per_class: Sequence[str]) -> dict[str, torch.Tensor]:
        """The weights of `start` for this card's classes. A new class begins as the first old one."""
        if start.card.arch != self.card.arch or start.trainable is None:
            raise SkyleafError(
                f"{start.name}: has no trainable {self.card.arch} weights; start from another model."
            )
        weights = load(start.trainable)
        rows = [
            start.card.classes.index(name) if name in start.card.classes else 0 for name in self.card.classes
        ]
        return weights | {name: weights[name][rows] for name in per_class}

    def _step_loss(self, step: int) -> torch.Tensor:
        """A general model also sees a softer copy of one view, and must score the two alike."""
        if not (self.paster and self.card.arch == ARCH):
            return self._loss(self.batch(step))
        views = self.batch(step, _BATCH - 1)
        views.append(replace(views[0], image=soften(views[0].image, np.random.default_rng(step))))
        outputs = self._outputs(views)
        return crown_loss(outputs, views) + disagreement(outputs[0][0], outputs[0][-1])

    def _loss(self, views: list[View]) -> torch.Tensor:
        return crown_loss(self._outputs(views), views)

    def _outputs(self, views: list[View]) -> Sequence[torch.Tensor]:
        return self.network(export.as_batch([view.image for view in views], self.device))

    @torch.no_grad()
    def _outline_boxes(self, tile: Tile, ask_network: bool) -> Tile:
        """Stretch into each box the outline that the network sees there; if untrained, an ellipse."""
        if not tile.is_box.any():
            return tile
        low, high = np.hsplit(shapely.bounds(tile.shapes[tile.is_box]), 2)
        radii = np.ones((len(low), rays.RAYS))
        if ask_network:
            padding = [(0, -side % 32) for side in tile.valid.shape]
            batch = export.as_batch([np.pad(tile.image, [*padding, (0, 0)])], self.device)
            _, shape, maps = (output[0].cpu().numpy() for output in self.network(batch))
            cells = (
                ((low + high) // (2 * rays.STRIDE)).astype(int).clip(0, np.subtract(shape.shape[:0:-1], 1))
            )
            radii = rays.snapped(*rays.crowns_at(shape, cells[:, 1], cells[:, 0]), maps)
        outlines, shapes = shapely.polygons(rays.outline_points(low, radii)), tile.shapes.copy()
        shapes[tile.is_box] = list(map(stretched, outlines, shapes[tile.is_box]))
        return replace(tile, shapes=shapes)
