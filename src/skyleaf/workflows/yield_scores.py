"""Scores of yield classes on held-out plots."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from skyleaf.features.yield_classes import Grading
from skyleaf.regression.outcome import score

_SIGNIFICANCE = 0.05


def as_classes(predictions: pd.DataFrame, grading: Grading | None) -> pd.Series:
    """Predicted classes, or the classes of predicted yields."""
    predicted = predictions["predicted"]
    return (grading.grade(predicted) if grading and "lower" in predictions else predicted).astype(object)


def compare(
    held_out: Mapping[str, pd.DataFrame], classes: pd.Series, grading: Grading | None
) -> pd.DataFrame:
    """A row a model: the share of plots classed right, that of the commonest class, and any R²."""
    rows = []
    for name, predictions in held_out.items():
        truth = classes[predictions.index].astype(object)
        right = as_classes(predictions, grading) == truth
        amounts = score(predictions["observed"], predictions) if "lower" in predictions else {}
        rows.append(
            {
                "model": name,
                "plots": len(truth),
                "accuracy": right.mean(),
                "mean_recall": right.groupby(truth).mean().mean(),
                "chance": truth.value_counts(normalize=True).max(),
                "r2": amounts.get("r2", np.nan),
            }
        )
    return pd.DataFrame(rows)


def verdict(truth: pd.Series, plot_model: pd.Series, network: pd.Series) -> str:
    """Which does better on the same plots, and whether by more than chance (McNemar's exact test)."""
    ours, theirs = (found == truth.astype(object) for found in (plot_model, network))
    wins, losses = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
    shares = (
        f"{max(ours.mean(), theirs.mean()):.0%} against {min(ours.mean(), theirs.mean()):.0%} of {len(truth)}"
    )
    if wins == losses:
        return f"The plot model and the network do equally well: {shares} held-out plots."
    better, worse = ("plot model", "network") if wins > losses else ("network", "plot model")
    is_clear = binomtest(wins, wins + losses).pvalue < _SIGNIFICANCE
    caveat = "" if is_clear else ", a gap that could be chance"
    return f"The {better} does better than the {worse}: {shares} held-out plots{caveat}."
