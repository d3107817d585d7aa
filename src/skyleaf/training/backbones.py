"""ImageNet backbones that describe a picture, as they come or trained to name its crop."""

import math
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from skyleaf.features.chips import SIDE_PX
from skyleaf.training import loop, pretrained
from skyleaf.training.export import as_batch, to_onnx

BATCH = 16


class Backbone(nn.Module):
    """From values of 0 to 255 to pooled features, followed by the probability of each of `classes` crops."""

    def __init__(self, name: str, bands: int, classes: int = 0, folder: Path | None = None) -> None:
        super().__init__()
        self.bands = bands
        self.body = pretrained.encoder(name, folder=folder, in_chans=bands, num_classes=0)
        self.head = nn.Linear(self.body.head_hidden_size, classes) if classes else None

    def train(self, mode: bool = True) -> "Backbone":
        """Batch normalisation keeps ImageNet's statistics: a short training would leave them half changed."""
        return super().train(False)

    def features(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.body(pretrained.normalised(pixels))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        features = self.features(pixels)
        return features if self.head is None else torch.cat([features, self.head(features).softmax(1)], 1)

    def exported(self) -> bytes:
        """For one picture at a time, which OpenVINO runs faster than a batch of any size."""
        example = np.zeros((SIDE_PX, SIDE_PX, self.bands), np.uint8)
        model = onnx.load_from_string(to_onnx(self, example, any_size=False))
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
        return model.SerializeToString()

    @torch.no_grad()
    def outputs(self, images: np.ndarray) -> np.ndarray:
        """(pictures, outputs) for uint8 (pictures, side, side, bands)."""
        device = next(self.parameters()).device
        batches = (
            as_batch(list(images[start : start + BATCH]), device) for start in range(0, len(images), BATCH)
        )
        return np.concatenate([self.eval()(batch).cpu().numpy() for batch in batches])


def train(
    network: Backbone, images: np.ndarray, labels: np.ndarray, epochs: int, seconds: float, seed: int
) -> None:
    """Train on the `images` whose label is not negative, for `epochs` or `seconds`, whichever ends first.

    As published: a learning rate of 1e-4, batches of 16, and a decay of 0.1, which comes two thirds through.
    """
    rng, rows, device = (
        np.random.default_rng(seed),
        np.flatnonzero(labels >= 0),
        next(network.parameters()).device,
    )
    head, steps = network.head, math.ceil(len(rows) / BATCH)
    assert head is not None
    torch.manual_seed(seed)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)

    def batch_loss(step: int) -> torch.Tensor:
        if step % steps == 0:
            rng.shuffle(rows)
        chosen = rows.take(step % steps * BATCH + np.arange(BATCH), mode="wrap")
        logits = head(network.features(as_batch(list(images[chosen]), device)))
        return nn.functional.cross_entropy(logits, torch.from_numpy(labels[chosen]).to(device))

    schedule = loop.Schedule(
        seconds, epochs * steps, 1e-4, "adam", 0, lambda done: 1 if done < 2 / 3 else 0.1, False
    )
    loop.fit(network, batch_loss, schedule)
