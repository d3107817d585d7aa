"""Choosing three bands: stepwise (Lu, Qi and Li), by OIF, by ABS, or by a search of all triples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.features.moments import Moments
from skyleaf.features.triples import Index, Information, Separability, search

METHODS = ("exhaustive", "stepwise", "oif", "abs")
CRITERIA = ("fields", "mean", "worst")
LEAST_JM, MOST_R = 1.8, 0.3
MAX_DISTANCES = 10**10
_GROUP_R = 0.9
_WIDE_GROUP, _ENOUGH_GROUPS = 12, 20  # Groups grow wider than 12 bands only while 20 of them remain.
_ABS_BANDS = 12


@dataclass(frozen=True)
class Rule:
    """A method, its `criterion` over pairs of classes (exhaustive) and its `group_width` (stepwise)."""

    method: str = "exhaustive"
    criterion: str = "fields"
    group_width: int | None = None

    def __post_init__(self) -> None:
        for option, value, known in (
            ("method", self.method, METHODS),
            ("criterion", self.criterion, CRITERIA),
        ):
            if value not in known:
                raise SkyleafError(f"--{option} {value}: choose from {', '.join(known)}.")

    def check(self, bands: int, classes: int, source: object) -> None:
        """Refuse a search that cannot be made, or would take many minutes."""
        if bands < 3:
            raise SkyleafError(f"{source}: has {bands} usable band(s); choosing three needs at least three.")
        if self.group_width is not None and not (self.group_width >= 1 and bands > 2 * self.group_width):
            raise SkyleafError(
                f"--group-width {self.group_width}: give 1 to {(bands - 1) // 2} for three groups."
            )
        if self.method == "exhaustive" and classes < 2:
            raise SkyleafError(f"{source}: the exhaustive search needs --labels of two classes or more.")
        if self.method == "exhaustive" and math.comb(bands, 3) * math.comb(classes, 2) > MAX_DISTANCES:
            raise SkyleafError(
                f"{source}: {bands} bands and {classes} classes make over {MAX_DISTANCES:,} distances; use "
                "--method stepwise with a small --group-width."
            )


class Selector:
    """Ranks triples of the bands that vary, `usable`; triples index the bands of `whole`.

    Each of `classes` is given as its fields, or its sets of fields.
    """

    def __init__(
        self, whole: Moments, classes: Sequence[Sequence[Moments]] = (), pooled: bool = False
    ) -> None:
        self.usable = varying(whole)
        self.information = Information(whole.only(self.usable))
        self._fields = [[field.only(self.usable) for field in fields] for fields in classes]
        self._classes, self._pooled = [reduce(add, fields) for fields in self._fields], pooled
        self.separability = Separability(self._classes, pooled) if len(classes) > 1 else None

    def rank(self, rule: Rule, keep: int = 1) -> np.ndarray:
        """The best triples first, (at most `keep`, 3)."""
        bands = np.arange(len(self.usable))
        if rule.method == "stepwise":
            triples = search(
                self._stepwise, self._representatives(rule.group_width or self.group_width()), keep
            )
        elif rule.method == "abs":
            index = self.information.adaptive_index()
            best = np.sort(np.argsort(-index)[:_ABS_BANDS])
            triples = search(lambda i, j, k: index[i] + index[j] + index[k], best, keep)
        elif rule.method == "oif":
            triples = search(self.information.oif, bands, keep)
        elif rule.criterion == "fields":
            triples = search(
                Separability(self._classes, self._pooled, self._between_fields()).mean, bands, keep
            )
        else:
            triples = search(getattr(self.separability, rule.criterion), bands, keep)
        return self.usable[triples]

    def describe(self, triples: np.ndarray) -> pd.DataFrame:
        """Each triple's `oif`, `max_r`, `jm_worst` and `jm_mean`, and whether it `qualifies` by the paper."""
        at = np.searchsorted(self.usable, triples).T
        table = pd.DataFrame({"oif": self.information.oif(*at), "max_r": self.information.max_r(*at)})
        if self.separability:
            distances = self.separability.jm(*at)
            table["jm_worst"], table["jm_mean"] = distances.min(axis=0), distances.mean(axis=0)
        return table.assign(qualifies=self._shortfall(*at) == 0)

    def group_width(self) -> int:
        """The widest groups in which the median group's bands all correlate at 0.9."""
        r, count = np.abs(self.information.correlation), len(self.usable)
        widest = min(count // 3, max(_WIDE_GROUP, count // _ENOUGH_GROUPS))

        def holds(width: int) -> bool:
            starts = range(0, count - width + 1, width)
            return bool(np.median([r[s : s + width, s : s + width].min() for s in starts]) >= _GROUP_R)

        return next((width for width in range(widest, 1, -1) if holds(width)), 1)

    def _between_fields(self) -> np.ndarray:
        """How the means of fields of one class vary, pooled over classes; zero if each has one field.

        A few fields' pixels understate how far a new field will stray, and would favour bands that tell
        those very fields apart.
        """
        means = [np.array([field.mean for field in fields]) for fields in self._fields]
        deviations = np.vstack([each - each.mean(axis=0) for each in means])
        return deviations.T @ deviations / max(1, len(deviations) - len(means))

    def _representatives(self, width: int) -> np.ndarray:
        sd, width = self.information.sd, min(width, (len(self.usable) - 1) // 2)
        return np.array([start + sd[start : start + width].argmax() for start in range(0, len(sd), width)])

    def _stepwise(self, i: Index, j: Index, k: Index) -> np.ndarray:
        """The OIF of triples within the limits; below all of them come the others, nearest first."""
        shortfall = self._shortfall(i, j, k)
        return np.where(shortfall > 0, -shortfall, self.information.oif(i, j, k))

    def _shortfall(self, i: Index, j: Index, k: Index) -> np.ndarray:
        """How far outside the two limits, each as a share of the furthest that it could be."""
        shortfall = ((self.information.max_r(i, j, k) - MOST_R) / (1 - MOST_R)).clip(0)
        if self.separability:
            shortfall = shortfall + (1 - self.separability.jm(i, j, k).min(axis=0) / LEAST_JM).clip(0)
        return shortfall


def varying(whole: Moments) -> np.ndarray:
    """The bands that are not constant."""
    return np.flatnonzero(np.diag(whole.covariance) > (1e-7 * whole.mean) ** 2)
