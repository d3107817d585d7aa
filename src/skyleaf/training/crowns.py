"""Training the default crown network."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
import torch
from safetensors.torch import load

from skyleaf.errors import SkyleafError
from skyleaf.inference import rays
from skyleaf.inference.model import Card, Model
from skyleaf.training import export, loop
from skyleaf.training.augment import ANY_SITE, ONE_SITE
from skyleaf.training.crown_loss import crown_loss
from skyleaf.training.crown_network import ARCH, HEADS, CrownNetwork
from skyleaf.training.crown_paste import Paster
from skyleaf.training.crown_views import View, Views
from skyleaf.training.tiles import Tile

_SIDE_PX, _BATCH = 288, 6
_CALIBRATION_VIEWS = 24


class CrownTrainer:
    """A network for `card`, started from a model or else from ImageNet, and the views that it learns from."""

    def __init__(
        self, card: Card, tiles: list[Tile], start: Model | None, device: str, general: bool, seed: int
    ) -> None:
        torch.manual_seed(seed)
        self.card, self.seed, self.device = card, seed, loop.pick_device(device)
        self.network = _network(card, start).to(self.device).eval()
        self.learning_rate = 1e-3 if start else 2.5e-3
        tiles = [self._outline_boxes(tile, start is not None) for tile in tiles]
        self.views = Views(tiles, ANY_SITE if general else ONE_SITE)
        self.paster = Paster(self.views) if general else None

    def fit(
        self, budget: loop.Schedule, held_out: list[Tile], checkpoint: Path | None, progress: bool
    ) -> loop.History:
        rng = np.random.default_rng(self.seed)
        plain = Views([self._outline_boxes(tile, False) for tile in held_out], ONE_SITE)
        fixed = [plain.draw(rng, _SIDE_PX) for _ in range(2 * _BATCH)]
        return loop.fit(
            self.network,
            lambda step: self._loss(self.batch(step)),
            replace(budget, learning_rate=self.learning_rate),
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
        return [self.views.finish(source.draw(rng, _SIDE_PX), rng) for source in sources]

    def model(self) -> Model:
        weights = export.to_onnx(self.network, np.zeros((64, 64, 3), np.uint8))
        return Model(self.card, weights, export.to_safetensors(self.network))

    def finishing_seconds(self, validation_megapixels: float) -> float:
        return 22 + 0.5 * validation_megapixels

    def quantised(self, model: Model) -> Model:
        examples = [view.image for view in self.batch(0, _CALIBRATION_VIEWS)]
        weights = export.to_int8(model.weights, examples, [f".*{head}.*" for head in HEADS])
        return Model(model.card, weights, model.trainable)

    def _loss(self, views: list[View]) -> torch.Tensor:
        return crown_loss(self.network(export.as_batch([view.image for view in views], self.device)), views)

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
            shape = self.network(batch)[1][0].cpu().numpy()
            cells = (
                ((low + high) // (2 * rays.STRIDE)).astype(int).clip(0, np.subtract(shape.shape[:0:-1], 1))
            )
            radii = rays.crowns_at(shape, cells[:, 1], cells[:, 0])[1]
        points = rays.outline_points(np.zeros_like(low), radii)
        points = (points - points.min(axis=1, keepdims=True)) / np.ptp(points, axis=1, keepdims=True)
        shapes = tile.shapes.copy()
        shapes[tile.is_box] = shapely.polygons(low[:, None] + points * (high - low)[:, None])
        return replace(tile, shapes=shapes)


def _network(card: Card, start: Model | None) -> CrownNetwork:
    network = CrownNetwork(len(card.classes), pretrained=start is None)
    if start is None:
        return network
    if start.card.arch != ARCH or start.trainable is None:
        raise SkyleafError(f"{start.name}: has no trainable {ARCH} weights; start from another model.")
    weights = load(start.trainable)
    # A class that is new begins as the first old one: any crown, until it learns which.
    rows = [start.card.classes.index(name) if name in start.card.classes else 0 for name in card.classes]
    network.load_state_dict(weights | {name: weights[name][rows] for name in ("score.weight", "score.bias")})
    return network
