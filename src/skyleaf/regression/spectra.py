"""Yield from three of the plots' bands, chosen inside each fold."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.features.moments import Moments
from skyleaf.features.selection import Rule, Selector, varying
from skyleaf.regression.fitting import fit_model
from skyleaf.regression.folds import Folds

# The models that suit few rows and many smooth, correlated columns.
SPECTRAL_MODELS = ("ridge", "pls", "kernel_ridge")
MOST_BANDS = 400


class ThreeBands(NamedTuple):
    """The `bands` chosen on all plots, those chosen in each fold, and their held-out `predictions`."""

    bands: list[str]
    by_fold: dict[int, list[str]]
    predictions: pd.DataFrame


def three_bands(
    spectra: pd.DataFrame,
    classes: pd.Series,
    target: pd.Series,
    folds: Folds,
    rule: Rule,
    models: Sequence[str] = SPECTRAL_MODELS,
) -> ThreeBands:
    """Predict `target` from the three columns of `spectra` that `rule` picks to tell `classes` apart."""
    by_fold, parts = {}, []
    for train, test in folds.outer():
        if target[test].notna().any():
            number = int(folds.fold[test][0]) + 1
            by_fold[number] = choose(spectra[train], classes[train], rule)
            fit = fit_model(spectra[by_fold[number]], target, folds.only(test), models)
            parts.append(fit.predictions.assign(fold=number))
    return ThreeBands(choose(spectra, classes, rule), by_fold, pd.concat(parts).sort_index())


def choose(spectra: pd.DataFrame, classes: pd.Series, rule: Rule) -> list[str]:
    """Classes share one covariance: tens of plots are too few to give each its own."""
    known = classes.notna() & spectra.notna().any(axis=1)
    table = spectra[known].dropna(axis=1, how="all").iloc[:, :: (spectra.shape[1] - 1) // MOST_BANDS + 1]
    table = table.fillna(table.mean())
    whole = Moments.of(table.to_numpy(float).T)
    parts = [[Moments.of(rows.to_numpy(float).T)] for _, rows in table.groupby(classes[known], observed=True)]
    if len(parts) < 2:
        raise SkyleafError(
            "With some lines held out, the other plots are all of one class; change the classes."
        )
    rule.check(len(varying(whole)), len(parts), "The plots' imagery")
    return table.columns[Selector(whole, parts, pooled=True).rank(rule)[0]].tolist()
