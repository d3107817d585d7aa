"""Fitted models as plain arrays, evaluated with NumPy alone, so that they outlive library versions.

A form maps (rows, inputs) to (rows, settings, outputs). Its settings are the steps of one tuning path,
such as ridge penalties; its outputs are the one target, or a score for each class.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_MOST_LOG = 60


@dataclass(frozen=True)
class Linear:
    """`weights` (inputs, settings, outputs) and `intercept` (settings, outputs), in the inputs' units."""

    weights: np.ndarray
    intercept: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.tensordot(x, self.weights, 1) + self.intercept

    def only(self, settings: np.ndarray) -> Self:
        return replace(self, weights=self.weights[:, settings], intercept=self.intercept[settings])


@dataclass(frozen=True)
class Power(Linear):
    """Linear in the logarithms. An input under its `floor` counts as that floor."""

    floor: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(super().__call__(np.log(np.maximum(x, self.floor))), _MOST_LOG))


@dataclass(frozen=True)
class _Nearness:
    centre: np.ndarray
    scale: np.ndarray
    points: np.ndarray

    def distances(self, x: np.ndarray) -> np.ndarray:
        return mean_square_distances((x - self.centre) / self.scale, self.points)


@dataclass(frozen=True)
class Kernel(_Nearness):
    """Sums of Gaussians round `points`: `weights` (points, settings, outputs), one `gamma` a setting."""

    gamma: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        distances, sums = self.distances(x), np.empty((len(x), *self.intercept.shape))
        for gamma in np.unique(self.gamma):
            alike = self.gamma == gamma
            sums[:, alike] = np.tensordot(np.exp(-gamma * distances), self.weights[:, alike], 1)
        return sums + self.intercept

    def only(self, settings: np.ndarray) -> Self:
        return replace(
            self,
            gamma=self.gamma[settings],
            weights=self.weights[:, settings],
            intercept=self.intercept[settings],
        )


@dataclass(frozen=True)
class Neighbours(_Nearness):
    """The mean of the `values` (points, outputs) of the nearest points; one of `counts` a setting."""

    values: np.ndarray
    counts: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        nearest = np.argsort(self.distances(x), axis=1, kind="stable")[:, : self.counts.max()]
        return self.values[nearest].cumsum(axis=1)[:, self.counts - 1] / self.counts[:, None]

    def only(self, settings: np.ndarray) -> Self:
        return replace(self, counts=self.counts[settings])


@dataclass(frozen=True)
class Trees:
    """Sums of decision trees; a setting sums the first `counts` of those that start at `roots`.

    A row goes to `children[node, 1]` if its float32 `feature` is over `threshold`, else to
    `children[node, 0]`. A leaf is its own child, and holds `values` (nodes, outputs).
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    values: np.ndarray
    intercept: np.ndarray
    counts: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        flat, children = x.astype(np.float32).ravel(), self.children.ravel()
        nodes = np.tile(self.roots, len(x))
        starts = np.repeat(np.arange(len(x)) * x.shape[1], len(self.roots))
        moving = np.arange(len(nodes))
        for _ in range(len(self.feature)):
            at = nodes[moving]
            nodes[moving] = to = children[
                2 * at + (flat[starts[moving] + self.feature[at]] > self.threshold[at])
            ]
            if not len(moving := moving[to != at]):
                break
        leaves = self.values[nodes.reshape(len(x), len(self.roots))]
        return leaves.cumsum(axis=1)[:, self.counts - 1] + self.intercept

    def only(self, settings: np.ndarray) -> Self:
        return replace(self, roots=self.roots[: self.counts[settings].max()], counts=self.counts[settings])


Form = Linear | Power | Kernel | Neighbours | Trees
FORMS: dict[str, type[Form]] = {
    form.__name__.lower(): form for form in (Linear, Power, Kernel, Neighbours, Trees)
}


def evaluate(form: Form, x: np.ndarray) -> np.ndarray:
    """`form(x)` in batches, so that memory stays flat."""
    return np.concatenate([form(x[start : start + 1000]) for start in range(0, max(len(x), 1), 1000)])


def mean_square_distances(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(rows, points): the mean over inputs of the squared difference."""
    squares = (rows**2).sum(axis=1)[:, None] + (points**2).sum(axis=1) - 2 * rows @ points.T
    return np.maximum(squares, 0) / rows.shape[1]
