"""Which rows are held out together."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.sources.tables import id_texts, name_key

FOLDS = 5
MAX_FOLDS = 40
_ONE_GROUP_A_FOLD = 10
_MAX_INNER = 6


class Split(NamedTuple):
    """Masks of the rows to learn from and the rows to predict."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Folds:
    """Each row's `fold` (from 0; -1 is never held out) and `group` (from 0), which no split ever cuts.

    `scheme` is given, groups, blocks, contiguous or random; `description` completes "Held out: ...".
    """

    fold: np.ndarray
    group: np.ndarray
    scheme: str
    description: str

    @classmethod
    def given(cls, labels: Any, groups: Any = None) -> "Folds":
        """The caller's own folds: one label a row. Rows with a missing label are only trained on."""
        fold, name = _codes(labels), getattr(labels, "name", None) or "fold"
        if not 1 < len(set(fold)) <= MAX_FOLDS:
            raise SkyleafError(f"'{name}' has {len(set(fold))} distinct values; folds need 2 to {MAX_FOLDS}.")
        group = _groups(groups) if groups is not None else fold if fold.max() > 1 else _runs(len(fold), 20)
        return cls(fold, group, "given", f"the folds of '{name}'")

    @classmethod
    def by_group(cls, groups: Any) -> "Folds":
        """Whole groups: one at a time if there are ten or fewer, else in five folds of even size."""
        group, name = _groups(groups), getattr(groups, "name", None) or "group"
        if (count := group.max() + 1) < 2:
            raise SkyleafError(f"'{name}' has one value, so no group can be held out; name another column.")
        fold = group if count <= _ONE_GROUP_A_FOLD else _dealt(group, FOLDS)
        return cls(fold, group, "groups", f"whole groups by '{name}' ({count:,} in {fold.max() + 1} folds)")

    @classmethod
    def spatial(cls, xy: np.ndarray) -> "Folds":
        """Five compact blocks with about as many of the (rows, 2) positions in each."""
        points, point = np.unique(xy, axis=0, return_inverse=True)
        block = np.empty(len(points), int)
        for number, members in enumerate(_blocks(points, np.arange(len(points)), min(FOLDS, len(points)))):
            block[members] = number
        return cls(block[point.ravel()], point.ravel(), "blocks", f"{block.max() + 1} spatial blocks")

    @classmethod
    def contiguous(cls, rows: int, count: int = FOLDS) -> "Folds":
        """Runs of neighbouring rows, which tend to be neighbours in the field too."""
        return cls(_runs(rows, count), np.arange(rows), "contiguous", f"{count} runs of neighbouring rows")

    @classmethod
    def shuffled(cls, rows: int, seed: int = 0) -> "Folds":
        fold = np.random.default_rng(seed).permutation(_runs(rows, FOLDS))
        return cls(fold, np.arange(rows), "random", f"{FOLDS} random folds (optimistic)")

    @classmethod
    def random(cls, rows: int, seed: int = 0, share: float = 0.3) -> "Folds":
        """One random split, 7:3 by default, as the papers make."""
        order = np.random.default_rng(seed).permutation(rows)
        fold = np.where(order < round(rows * share), 0, -1)
        return cls(fold, order, "random", f"a random {share:.0%} of the rows (optimistic)")

    @property
    def is_optimistic(self) -> bool:
        return self.scheme == "random"

    def of(self, rows: np.ndarray) -> "Folds":
        """The folds of some of the rows."""
        return replace(self, fold=self.fold[rows], group=self.group[rows])

    def only(self, test: np.ndarray) -> "Folds":
        """The one split that holds out these rows."""
        return replace(self, fold=np.where(test, 0, -1))

    def outer(self) -> list[Split]:
        return [Split(self.fold != each, self.fold == each) for each in np.unique(self.fold[self.fold >= 0])]

    def inner(self, outer: Split) -> list[Split]:
        """Splits that never see `outer`'s test rows, for tuning and picking.

        They leave out a second fold, so that one fit without folds i and j serves both i and j.
        """
        labels, fold = np.unique(self.fold, return_inverse=True)
        if (labels >= 0).sum() < 3:
            part = np.full(len(fold), -1)
            group = np.unique(self.group[outer.train], return_inverse=True)[1]
            part[outer.train] = _dealt(group, FOLDS) if group.max() else _runs(len(group), FOLDS)
            return [Split(outer.train & (part != each), part == each) for each in np.unique(part[part >= 0])]
        part = fold if len(labels) <= _MAX_INNER else _dealt(fold, FOLDS)
        rest = part != part[outer.test][0]
        return [Split(rest & (part != each), part == each) for each in np.unique(part[rest])]


def _codes(labels: Any) -> np.ndarray:
    """Labels as numbers from 0 in order of appearance, whatever their case and spaces; -1 where missing."""
    return pd.factorize(pd.Series([name_key(text) or None for text in id_texts(labels)]))[0]


def _groups(labels: Any) -> np.ndarray:
    """Rows without a label make one group: they may well belong together."""
    codes = _codes(labels)
    return np.where(codes < 0, codes.max() + 1, codes)


def _runs(rows: int, count: int) -> np.ndarray:
    return np.repeat(np.arange(count), [len(run) for run in np.array_split(np.arange(rows), count)])


def _dealt(group: np.ndarray, count: int) -> np.ndarray:
    """Each row's fold, when groups go, largest first, to the fold with the fewest rows."""
    sizes, totals = np.bincount(group), np.zeros(count)
    folds = np.empty(len(sizes), int)
    for each in np.argsort(-sizes, kind="stable"):
        folds[each] = totals.argmin()
        totals[folds[each]] += sizes[each]
    return folds[group]


def _blocks(points: np.ndarray, members: np.ndarray, count: int) -> list[np.ndarray]:
    if count == 1:
        return [members]
    members = members[np.argsort(points[members, np.ptp(points[members], axis=0).argmax()], kind="stable")]
    cut = len(members) * (count // 2) // count
    return _blocks(points, members[:cut], count // 2) + _blocks(points, members[cut:], count - count // 2)
