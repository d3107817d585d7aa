"""Measures of three bands, and the search of every triple.

Measures take three index arrays that broadcast, so one formula serves a list of triples and a whole slab.
"""

from collections.abc import Callable, Sequence

import numpy as np

from skyleaf.features.moments import Moments

Index = np.ndarray
Measure = Callable[[Index, Index, Index], np.ndarray]

TINY_CLASS = 10
_RIDGE, _LEAST_VARIANCE = 1e-13, 1e-6
_SLAB_VALUES = 40_000


class Information:
    """The spread and correlations of bands that vary."""

    def __init__(self, whole: Moments) -> None:
        self.sd = np.sqrt(np.diag(whole.scatter) / whole.count)
        self.correlation = (whole.scatter / whole.count / np.outer(self.sd, self.sd)).clip(-1, 1)
        self._r = np.abs(self.correlation)

    def oif(self, i: Index, j: Index, k: Index) -> np.ndarray:
        """The optimum index factor (Chavez et al. 1982): the sum of the SDs over the sum of the |r|."""
        overlap = self._r[i, j] + self._r[j, k] + self._r[i, k]
        return (self.sd[i] + self.sd[j] + self.sd[k]) / np.maximum(overlap, 1e-12)

    def max_r(self, i: Index, j: Index, k: Index) -> np.ndarray:
        return np.maximum(np.maximum(self._r[i, j], self._r[j, k]), self._r[i, k])

    def adaptive_index(self) -> np.ndarray:
        """ABS: each band's SD over its mean |r| with its neighbours, of which the end bands have one."""
        adjacent = np.pad(np.diag(self._r, 1), 1, mode="edge")
        return self.sd / np.maximum((adjacent[:-1] + adjacent[1:]) / 2, 1e-12)


class Separability:
    """Distances between classes, each taken as a Gaussian.

    A class of under `TINY_CLASS` spectra borrows the pooled covariance, as all do if `pooled`. A trace of
    variance is added to every band, so singular covariances give finite distances. `extra` is a
    covariance to add to every class's.
    """

    def __init__(
        self, classes: Sequence[Moments], pooled: bool = False, extra: np.ndarray | float = 0
    ) -> None:
        self.counts = np.array([each.count for each in classes])
        self.means = np.array([each.mean for each in classes])
        within = np.sum([each.scatter for each in classes], axis=0) / max(1, (self.counts - 1).sum())
        self.covariances = np.array(
            [within if pooled or c.count < TINY_CLASS else c.covariance for c in classes]
        )
        self.covariances += extra
        diagonals = np.einsum("cii->ci", self.covariances)
        total = np.diag(within) + self.means.var(axis=0)
        diagonals[:] = np.maximum(diagonals, _LEAST_VARIANCE * np.diag(within)) + _RIDGE * total + 1e-60
        self.pairs = np.triu_indices(len(classes), 1)

    def bhattacharyya(self, i: Index, j: Index, k: Index) -> np.ndarray:
        """(pairs, ...): B = d' S⁻¹ d / 8 + ln(|S| / sqrt(|S1| |S2|)) / 2, with S = (S1 + S2) / 2."""
        entries = self._entries(i, j, k)
        means = [self.means[:, index] for index in (i, j, k)]
        own = np.log(_solve(entries, [0, 0, 0])[0]) / 4
        distances = np.empty((len(self.pairs[0]), *own.shape[1:]))
        for row, (a, b) in enumerate(zip(*self.pairs, strict=True)):
            determinant, squared = _solve([e[a] + e[b] for e in entries], [m[a] - m[b] for m in means])
            distances[row] = squared / 4 + np.log(determinant / 8) / 2 - own[a] - own[b]
        return distances.clip(0, out=distances)

    def jm(self, i: Index, j: Index, k: Index) -> np.ndarray:
        """(pairs, ...): the Jeffries–Matusita distance, 2 (1 - e^-B), from 0 to 2."""
        return -2 * np.expm1(-self.bhattacharyya(i, j, k))

    def worst(self, i: Index, j: Index, k: Index) -> np.ndarray:
        """Rises with the JM of the closest pair, and goes on rising where JM rounds to 2."""
        return self.bhattacharyya(i, j, k).min(axis=0)

    def mean(self, i: Index, j: Index, k: Index) -> np.ndarray:
        """Rises with the mean JM of all pairs, and goes on rising where JM rounds to 2."""
        distances = self.bhattacharyya(i, j, k)
        least = distances.min(axis=0)
        return least - np.log(np.exp(np.maximum(least - distances, -50)).mean(axis=0))

    def classify(self, triple: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The likeliest class of each of (3, pixels) values, all classes being equally likely beforehand."""
        entries = self._entries(*triple[:, None])
        determinant, squared = _solve(entries, [values[n] - self.means[:, triple[n], None] for n in range(3)])
        return (squared + np.log(determinant)).argmin(axis=0)

    def _entries(self, i: Index, j: Index, k: Index) -> list[np.ndarray]:
        pairs = ((i, i), (j, j), (k, k), (i, j), (j, k), (i, k))
        flat = self.covariances.reshape(len(self.covariances), -1)
        return [flat.take(a * self.means.shape[1] + b, axis=1) for a, b in pairs]


def search(measure: Measure, bands: np.ndarray, keep: int) -> np.ndarray:
    """The `keep` triples of `bands` with the highest measure, best first: (triples, 3)."""
    count, floor = len(bands), -np.inf
    scores, codes, held = [], [], 0
    for middle in range(1, count - 1):
        lower, upper = np.arange(middle)[:, None], np.arange(middle + 1, count)[None]
        for rows in np.array_split(lower, lower.size * upper.size // _SLAB_VALUES + 1):
            slab = measure(bands[rows], bands[middle].reshape(1, 1), bands[upper])
            above = slab > floor
            scores.append(slab[above])
            codes.append(((rows * count + middle) * count + upper)[above])
            held += len(scores[-1])
        if held > 4 * keep:
            scores, codes = ([part] for part in _top(scores, codes, keep))
            floor, held = scores[0][-1], keep
    return bands[np.column_stack(np.unravel_index(_top(scores, codes, keep)[1], (count,) * 3))]


def _top(scores: list[np.ndarray], codes: list[np.ndarray], keep: int) -> tuple[np.ndarray, np.ndarray]:
    joined = np.concatenate(scores)
    order = np.argsort(-joined)[:keep]
    return joined[order], np.concatenate(codes)[order]


def _solve(entries: list[np.ndarray], d: Sequence) -> tuple[np.ndarray, np.ndarray]:
    """|S| and d' S⁻¹ d of a symmetric 3 x 3 matrix, by eliminating the middle band first."""
    ii, jj, kk, ij, jk, ik = entries
    by_i, by_k = ij / jj, jk / jj
    first = np.maximum(ii - ij * by_i, ii * 1e-15)
    cross = ik - by_i * jk
    ratio = cross / first
    last = np.maximum(kk - jk * by_k - ratio * cross, kk * 1e-15)
    u = d[0] - by_i * d[1]
    v = d[2] - by_k * d[1] - ratio * u
    return jj * first * last, d[1] ** 2 / jj + u**2 / first + v**2 / last
