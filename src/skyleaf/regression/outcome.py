"""From a model's raw outputs to the columns that users get, and how those are scored."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from pydantic import BaseModel

from skyleaf.regression.intervals import Spread
from skyleaf.scoring.ratios import r2


class Amount(BaseModel):
    """A numeric target. One that was never negative in training is never predicted so."""

    spread: Spread
    never_negative: bool

    @classmethod
    def of(cls, y: np.ndarray, held_out: np.ndarray) -> "Amount":
        """From (rows, 1) targets and the held-out outputs for them."""
        never_negative = bool((y >= 0).all())
        predicted = np.maximum(held_out[:, 0], 0 if never_negative else -np.inf)
        return cls(spread=Spread.of(y[:, 0], predicted), never_negative=never_negative)

    def columns(self, outputs: np.ndarray) -> pd.DataFrame:
        least = 0 if self.never_negative else -np.inf
        predicted = np.maximum(outputs[:, 0], least)
        half = self.spread(predicted)
        bounds = {"lower": np.maximum(predicted - half, least), "upper": predicted + half}
        return pd.DataFrame({"predicted": predicted, **bounds})


class Classes(BaseModel):
    """A class target: a softmax of `outputs @ weights + intercept` gives the probabilities of `names`."""

    names: list[str]
    weights: list[list[float]]
    intercept: list[float]

    @classmethod
    def of(cls, y: np.ndarray, held_out: np.ndarray, names: list[str]) -> "Classes":
        """From one-hot targets and the held-out outputs for them.

        Least squares on one-hot targets alone would never pick the middle one of three ordered classes.
        """
        from sklearn.linear_model import LogisticRegression

        scale = held_out.std() or 1.0
        anchors = np.tile(held_out.mean(axis=0), (len(names), 1))  # No class is then absent or impossible.
        fitted = LogisticRegression(max_iter=200).fit(
            np.vstack([held_out, anchors]) / scale,
            np.r_[y.argmax(axis=1), np.arange(len(names))],
            np.r_[np.ones(len(y)), np.full(len(names), 0.1)],
        )
        weights, intercept = fitted.coef_ / scale, fitted.intercept_
        if len(names) == 2:
            weights, intercept = np.vstack([0 * weights, weights]), np.r_[0, intercept]
        return cls(names=names, weights=weights.T.tolist(), intercept=intercept.tolist())

    def columns(self, outputs: np.ndarray) -> pd.DataFrame:
        logits = outputs @ np.array(self.weights) + self.intercept
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        table = pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), columns=probability_columns(self.names))
        table.insert(0, "predicted", np.array(self.names)[logits.argmax(axis=1)])
        return table


def probability_columns(names: Iterable[str]) -> list[str]:
    return [f"probability_{name}" for name in names]


def class_probabilities(predictions: pd.DataFrame) -> pd.DataFrame:
    """A classifier's probabilities, a column a class."""
    probabilities = predictions.filter(regex="^probability_")
    return probabilities.rename(columns=lambda name: name.removeprefix("probability_"))


def score(observed: Iterable[object], columns: pd.DataFrame) -> dict[str, float]:
    """R², RMSE, MAE, bias (predicted less observed) and interval coverage; or accuracy, F1 and Brier."""
    truth, predicted = np.asarray(observed), columns["predicted"].to_numpy()
    if "lower" not in columns:
        probabilities = class_probabilities(columns)
        is_true = truth.astype(str)[:, None] == probabilities.columns.to_numpy()
        f1 = [
            2 * np.sum((truth == c) & (predicted == c)) / np.sum(np.r_[truth, predicted] == c)
            for c in set(truth)
        ]
        brier = ((probabilities.to_numpy() - is_true) ** 2).sum(axis=1).mean()
        scores = {"accuracy": np.mean(truth == predicted), "macro_f1": np.mean(sorted(f1)), "brier": brier}
    else:
        errors = predicted - truth
        scores = {
            "r2": r2(truth, predicted),
            "rmse": np.sqrt(np.mean(errors**2)),
            "mae": np.abs(errors).mean(),
            "bias": errors.mean(),
            "coverage": np.mean(
                (columns["lower"].to_numpy() <= truth) & (truth <= columns["upper"].to_numpy())
            ),
        }
    return {name: float(value) for name, value in scores.items()}
