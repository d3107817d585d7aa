"""From sums over a class map to each plot's class, and to a ranking of lines."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError

_BEST_FIRST = ("very high", "high", "高产", "mid", "medium", "middle", "中产", "low", "低产", "very low")


def plot_classes(names: Sequence[str], pixels: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    """A row a plot, from (plots, names) sums. Its class has the highest mean probability: its confidence.

    A plot without valid pixels has no figures.
    """
    counts = pixels.sum(axis=1, keepdims=True)
    shares, means = (sums / np.where(counts > 0, counts, np.nan) for sums in (pixels, probabilities))
    best = np.array(names, object)[probabilities.argmax(axis=1)]
    table = {"class": np.where(counts[:, 0] > 0, best, None), "confidence": means.max(axis=1)}
    table |= {f"share_{name}": shares[:, index] for index, name in enumerate(names)}
    table |= {f"probability_{name}": means[:, index] for index, name in enumerate(names)}
    return pd.DataFrame(table).round(4)


def best_first(classes: Sequence[str], order: str | Sequence[str] | None) -> list[str] | None:
    """The classes from best to worst: as given, else by their names, else None."""
    if order is None:
        known = len(classes) > 1 and all(name.casefold() in _BEST_FIRST for name in classes)
        return sorted(classes, key=lambda name: _BEST_FIRST.index(name.casefold())) if known else None
    given = [name.strip().casefold() for name in (order.split(",") if isinstance(order, str) else order)]
    if sorted(given) != sorted(name.casefold() for name in classes):
        raise SkyleafError(f"--order {','.join(given)}: give each of {', '.join(classes)} once, best first.")
    return sorted(classes, key=lambda name: given.index(name.casefold()))


def rank_lines(plots: pd.DataFrame, lines: Sequence[str], order: Sequence[str]) -> pd.DataFrame:
    """A row a line, best first. Its `score` is its plots' mean expected class: 1 the best, 0 the worst.

    Background counts as the worst, as a plot that failed is no better.
    """
    odds = plots[[f"probability_{name}" for name in order]].to_numpy()
    table = pd.DataFrame({"line": lines, "score": odds @ np.linspace(1, 0, len(order))})
    table = table.assign(**{f"plots_{name}": (plots["class"] == name).to_numpy() for name in order})
    groups = table[table["line"] != ""].groupby("line")
    ranked = groups.sum().assign(score=groups["score"].mean().round(4))
    ranked.insert(1, "plots", groups["score"].count())
    ranked.insert(0, "rank", ranked["score"].rank(method="min", ascending=False).astype("Int64"))
    return ranked.sort_values("rank", kind="stable").reset_index()
