"""How well each method's three bands classify fields that had no say in choosing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from skyleaf.features.moments import Moments, Scan
from skyleaf.features.selection import Rule, Selector

FOLDS = 5


def fold_keys(classes: np.ndarray, areas: np.ndarray, folds: int = FOLDS) -> np.ndarray:
    """Each field's class x `FOLDS` + fold. A class's fields are dealt out, largest first."""
    place = pd.Series(-areas).groupby(classes).rank(method="first").to_numpy(int) - 1
    return classes * FOLDS + (place + classes) % folds


def class_moments(scan: Scan, without_fold: int = -1) -> dict[int, list[Moments]]:
    """For each class that has pixels, the moments of each fold."""
    found: dict[int, list[Moments]] = {}
    for key, moments in sorted(scan.keyed.items()):
        if moments.count and key % FOLDS != without_fold:
            found.setdefault(key // FOLDS, []).append(moments)
    return found


@dataclass(frozen=True)
class Trial:
    """A rule's triple in each fold, and the held-out `confusion` of sampled pixels (true classes in rows)."""

    rule: Rule
    triples: dict[int, np.ndarray]
    confusion: np.ndarray

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / self.confusion.sum())

    @property
    def mean_recall(self) -> float:
        return float(np.mean(np.diag(self.confusion) / self.confusion.sum(axis=1)))


def testable(scan: Scan) -> list[int]:
    """The classes with fields in more than one fold."""
    classes, counts = np.unique([key // FOLDS for key in scan.samples], return_counts=True)
    return classes[counts > 1].tolist()


def compare(scan: Scan, rules: Sequence[Rule]) -> list[Trial]:
    """Choose bands and fit Gaussian classes without each fold, and classify that fold's pixels."""
    classes = testable(scan)
    trials = [Trial(rule, {}, np.zeros((len(classes),) * 2, int)) for rule in rules]
    keys = [key for key in scan.samples if key // FOLDS in classes]
    for fold in sorted({key % FOLDS for key in keys}):
        held = [key for key in keys if key % FOLDS == fold]
        known = class_moments(scan, fold)
        selector = Selector(
            scan.whole - reduce(add, [scan.keyed[key] for key in held]), [known[c] for c in classes]
        )
        if len(selector.usable) < 3 or selector.separability is None:
            return []
        for trial in trials:
            triple = trial.triples[fold] = selector.rank(trial.rule)[0]
            for key in held:
                found = selector.separability.classify(
                    np.searchsorted(selector.usable, triple), scan.samples[key][triple]
                )
                trial.confusion[classes.index(key // FOLDS)] += np.bincount(found, minlength=len(classes))
    return trials
