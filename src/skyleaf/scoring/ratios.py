"""Ratios that are NaN where the data cannot give them."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

_ROUNDING = 1e-8


def ratio(part: Any, whole: Any) -> np.ndarray:
    return np.divide(part, np.where(np.asarray(whole) > 0, whole, np.nan))


def share(part: float, whole: float) -> float:
    return float(ratio(part, whole))


def known_mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return share(sum(known), len(known))


def r2(observed: np.ndarray, predicted: np.ndarray) -> float:
    """R² about the 1:1 line, so that a bias counts against it; NaN unless the observed values vary."""
    if observed.std() <= _ROUNDING * abs(observed.mean()):
        return math.nan
    return float(1 - np.mean((predicted - observed) ** 2) / observed.var())
