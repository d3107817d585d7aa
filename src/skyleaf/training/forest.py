"""The pine wilt paper's baseline: a random forest on each pixel's colour and, if asked, its texture.

The features and the trees are written as tensor operations, so that the forest is stored as ONNX and runs
in the same engine as the networks. Features are whole numbers to 255, which every precision holds exactly.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import avg_pool2d, pad

from skyleaf.inference.model import Card, Model
from skyleaf.scoring.pixels import UNKNOWN
from skyleaf.training import export, loop
from skyleaf.training.chips import target_of
from skyleaf.training.pixel_networks import background_where_black
from skyleaf.training.tiles import Tile

TREES, DEPTH = 24, 12
LEVELS, WINDOW_PX = 8, 7
_CLASS_PIXELS, _BACKGROUND_PIXELS = 20_000, 80_000
_STRIP_PX = 256
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


def local_binary_pattern(grey: torch.Tensor) -> torch.Tensor:
    """Of (batch, 1, height, width): how many of 8 neighbours are no darker, or 9 if they form no one arc.

    This is the rotation-invariant uniform pattern of Ojala et al. (2002).
    """
    padded, (height, width) = pad(grey, (1, 1, 1, 1), mode="replicate"), grey.shape[2:]
    bits = torch.cat([padded[..., y : y + height, x : x + width] >= grey for y, x in _RING], dim=1).float()
    changes = (bits - bits.roll(1, dims=1)).abs().sum(dim=1, keepdim=True)
    return torch.where(changes <= 2, bits.sum(dim=1, keepdim=True), 9.0)


def haralick(grey: torch.Tensor) -> torch.Tensor:
    """Angular second moment, contrast, correlation, variance, entropy, mean and homogeneity (Haralick 1973).

    They are of the symmetric co-occurrence matrix of LEVELS grey levels, between each pixel of a window
    and its neighbours to the right and below.
    """
    level = pad((grey * (LEVELS / 256)).floor(), (0, 1, 0, 1), mode="replicate")
    i, j = (index.float().view(1, -1, 1, 1) for index in torch.triu_indices(LEVELS, LEVELS))
    here, pairs = level[..., :-1, :-1], []
    for other in (level[..., :-1, 1:], level[..., 1:, :-1]):
        code = torch.minimum(here, other) * LEVELS + torch.maximum(here, other)
        pairs.append((code == i * LEVELS + j).float())
    shares = _windowed((pairs[0] + pairs[1]) / 2)
    cells = shares / (1 + (i != j).float())  # A pair of unlike levels fills two cells of the matrix.

    def expected(values: torch.Tensor) -> torch.Tensor:
        return (shares * values).sum(dim=1, keepdim=True)

    mean, contrast = expected((i + j) / 2), expected((i - j) ** 2)
    variance = expected(((i - mean) ** 2 + (j - mean) ** 2) / 2)
    correlation = 1 - contrast / (2 * variance).clamp(min=1e-4)
    entropy, homogeneity = expected(-cells.clamp(min=1e-6).log()), expected(1 / (1 + (i - j) ** 2))
    return torch.cat([expected(cells), contrast, correlation, variance, entropy, mean, homogeneity], dim=1)


def features(image: torch.Tensor, texture: bool) -> torch.Tensor:
    """The bands and, with `texture`, the pattern, its window's mean, and Haralick's seven."""
    if not texture:
        return image
    grey = image.mean(dim=1, keepdim=True).round()
    pattern = local_binary_pattern(grey)
    gain = image.new_tensor([255, 20, 127, 20, 60, 36, 255]).view(1, -1, 1, 1)
    offset = image.new_tensor([0, 0, 127, 0, 0, 0, 0]).view(1, -1, 1, 1)
    planes = [image, pattern, 28 * _windowed(pattern), haralick(grey) * gain + offset]
    return torch.cat(planes, dim=1).round().clamp(0, 255)


class Forest(nn.Module):
    """A fitted scikit-learn forest that gives (1, classes, height, width) probabilities for one image."""

    def __init__(self, fitted: Any, outputs: int, texture: bool) -> None:
        super().__init__()
        trees, self.texture = [tree.tree_ for tree in fitted.estimators_], texture
        roots = np.cumsum([0, *(tree.node_count for tree in trees)])
        children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
        nodes = np.arange(roots[-1])[:, None]
        children = np.where(children < 0, nodes, children + np.repeat(roots[:-1], np.diff(roots))[:, None])
        values = np.zeros((outputs, roots[-1]), np.float32)
        values[fitted.classes_] = np.concatenate([tree.value[:, 0] for tree in trees]).T
        self.roots, self.children_of = torch.tensor(roots[:-1, None]), torch.tensor(children.ravel())
        self.feature = torch.tensor(np.concatenate([tree.feature for tree in trees]).clip(0))
        self.threshold = torch.tensor(np.floor(np.concatenate([tree.threshold for tree in trees]))).long()
        self.values = torch.tensor(values)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        table = features(image, self.texture)[0].flatten(1).long()
        nodes = self.roots + 0 * table[:1]
        for _ in range(DEPTH):
            above = table.gather(0, self.feature[nodes]) > self.threshold[nodes]
            nodes = self.children_of[2 * nodes + above.long()]
        votes = torch.stack([row[nodes].mean(dim=0) for row in self.values]).view(1, -1, *image.shape[2:])
        return background_where_black(votes, image)


class ForestTrainer:
    """Fits on a sample of pixels in which every class is well seen. It takes seconds, whatever the budget."""

    def __init__(self, card: Card, tiles: list[Tile], seed: int) -> None:
        self.card, self.tiles, self.seed = card, tiles, seed
        self.texture = card.arch.endswith("texture")

    def fit(
        self, budget: loop.Schedule, held_out: list[Tile], checkpoint: Path | None, progress: bool
    ) -> loop.History:
        from sklearn.ensemble import RandomForestClassifier

        started, (rows, classes) = time.monotonic(), self._sample()
        fitted = RandomForestClassifier(TREES, max_depth=DEPTH, min_samples_leaf=5, random_state=self.seed)
        fitted.set_params(n_jobs=-1).fit(rows, classes)
        self.forest = Forest(fitted, 1 + len(self.card.classes), self.texture)
        seconds = time.monotonic() - started
        point = {"step": TREES, "seconds": seconds, "training_accuracy": fitted.score(rows, classes)}
        return loop.History(TREES, seconds, 1, [point])

    def model(self) -> Model:
        return Model(
            self.card, export.to_onnx(self.forest, np.zeros((32, 64, len(self.card.bands)), np.uint8))
        )

    def finishing_seconds(self, validation_megapixels: float) -> float:
        return 0

    def quantised(self, model: Model) -> Model:
        return model

    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        rng, targets = np.random.default_rng(self.seed), [target_of(tile) for tile in self.tiles]
        counts = np.sum([np.bincount(target.ravel(), minlength=256) for target in targets], axis=0)
        odds = np.r_[_BACKGROUND_PIXELS, np.full(UNKNOWN - 1, _CLASS_PIXELS), 0] / counts.clip(1)
        rows, classes = [], []
        for tile, target in zip(self.tiles, targets, strict=True):
            chosen = rng.random(target.shape) < odds[target]
            for top in range(0, len(target), _STRIP_PX):
                first, strip = max(0, top - WINDOW_PX), np.s_[top : top + _STRIP_PX]
                planes = features(export.as_batch([tile.image[first : strip.stop + WINDOW_PX]]), self.texture)
                rows.append(planes[0, :, top - first :][:, :_STRIP_PX].numpy()[:, chosen[strip]].T)
                classes.append(target[strip][chosen[strip]])
        return np.concatenate(rows), np.concatenate(classes)


def _windowed(planes: torch.Tensor) -> torch.Tensor:
    for kernel in ((1, WINDOW_PX), (WINDOW_PX, 1)):
        planes = avg_pool2d(planes, kernel, 1, (kernel[0] // 2, kernel[1] // 2), count_include_pad=False)
    return planes
