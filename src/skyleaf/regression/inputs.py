"""A table's columns as the matrix that models take."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from skyleaf.sources import cells
from skyleaf.sources.tables import find_column, id_texts, name_key, numbers

MAX_LEVELS = 100
_WIDE = 10


class Feature(BaseModel):
    """A column of numbers with its training range, or of text with its `levels`, each an input of 0 or 1."""

    name: str
    low: float = 0.0
    high: float = 1.0
    levels: list[str] | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, name: str, source: object) -> "Feature":
        if is_text(table[name]):
            counts = Counter(filter(None, _levels(table[name])))
            return cls(name=name, levels=sorted(level for level, _ in counts.most_common(MAX_LEVELS)) or [""])
        values = numbers(table, name, source)
        known = values[~np.isnan(values)]
        return cls(name=name, low=known.min(), high=known.max()) if len(known) else cls(name=name)

    def encode(self, table: pd.DataFrame, source: object) -> np.ndarray:
        """(rows, inputs), with NaN for a gap or for text not seen in training."""
        column = find_column(table, self.name, source)
        if self.levels is None:
            return numbers(table, column, source)[:, None]
        matches = np.array(_levels(table[column]), str)[:, None] == np.array(self.levels, str)
        return np.where(matches.any(axis=1, keepdims=True), matches, np.nan)

    @property
    def inputs(self) -> list[str]:
        return [self.name] if self.levels is None else [f"[{self.name} is {level}]" for level in self.levels]


class Filler(NamedTuple):
    """What stands in for each input's gaps, and the limits within which it is held."""

    fill: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Filler":
        """Gaps take the mean. Among many inputs, one wild value is cut off a whole range past the rest."""
        known = ~np.isnan(x)
        fill = np.where(known, x, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        filled = np.where(known, x, fill)
        reach = np.ptp(filled, axis=0) if x.shape[1] >= _WIDE else 1e30
        return cls(fill, filled.min(axis=0) - reach, filled.max(axis=0) + reach)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.clip(np.where(np.isnan(x), self.fill, x), self.low, self.high)


def is_text(values: pd.Series) -> bool:
    """Whether a column holds categories. One of numbers with a few slips in it does not."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(values):
        return False
    texts = [text for text in id_texts(values.dropna().head(1_000)) if not cells.is_gap(text)]
    return sum(map(cells.is_word, texts)) > len(texts) / 2


def encode(features: list[Feature], table: pd.DataFrame, source: object) -> np.ndarray:
    """(rows, inputs) floats with NaN for gaps."""
    return np.hstack([feature.encode(table, source) for feature in features])


def owners(features: list[Feature]) -> np.ndarray:
    """For each input, the index of its feature."""
    return np.repeat(np.arange(len(features)), [len(feature.inputs) for feature in features])


def _levels(values: Any) -> list[str]:
    return [name_key(text) for text in id_texts(values)]
