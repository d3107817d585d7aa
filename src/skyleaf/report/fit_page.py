"""A fitted model in a report: its scores, leaderboard, errors, correlations and features."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from skyleaf.regression.fitting import PICKED, Fit
from skyleaf.regression.outcome import Classes
from skyleaf.report.page import Page, literal, new_figure, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CAPTIONS = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "macro_f1": "macro F1", "brier": "Brier score"}
_CAPTIONS["coverage"] = "share within the 90% interval"
_GREEN = "#2a7f62"
_MOST_POINTS = 3_000


def headline(fit: Fit) -> str:
    """The model and its held-out score, in a sentence."""
    scores = ", ".join(f"{caption(name)} {number(value)}" for name, value in list(fit.scores.items())[:2])
    return f"{scores}, holding out {fit.model.card.validation}. Model: {fit.model.name}."


def add_fit(page: Page, fit: Fit, table: pd.DataFrame, importance: pd.DataFrame | None = None) -> None:
    """Add all that is known of a fit. `table` holds its features, on the index of its predictions."""
    card, held = fit.model.card, f"Held out: {fit.model.card.validation}."
    page.totals({caption(name): value for name, value in fit.scores.items()})
    if equation := fit.model.equation():
        page.text(equation)
    if isinstance(card.outcome, Classes):
        counts = confusion(fit.predictions["observed"], fit.predictions["predicted"], card.outcome.names)
        page.heading("Predicted against observed").text(held).table(counts)
    else:
        page.figure(
            predicted_against_observed(fit.predictions, card.target), f"{held} Bars are 90% intervals."
        )
    page.heading("Leaderboard").text(
        f"{held} '{PICKED}' is the whole procedure: in each fold, models were tuned and picked without that "
        "fold's rows. The best single row below it is flattered by being the best of many."
    )
    page.table(fit.leaderboard.round(6).replace(-0.0, 0.0).rename(columns=caption))
    importance = fit.importance() if importance is None else importance
    page.heading("Features").figure(
        _importance(importance),
        "The rise in held-out squared error when a feature is shuffled, over the target's variance.",
    )
    _add_correlations(page, table.loc[fit.predictions.index, importance["feature"][:11]], fit)
    ranges = [
        (each.name, *((each.low, each.high) if each.levels is None else (", ".join(each.levels), "")))
        for each in card.features
    ]
    page.table(pd.DataFrame(ranges, columns=["feature", "trained from", "to"]), most=20)


def predicted_against_observed(predictions: pd.DataFrame, target: str) -> "Figure":
    """Points coloured by fold, with their intervals and the line of equality."""
    shown = predictions.sample(min(len(predictions), _MOST_POINTS), random_state=0)
    figure = new_figure(5.6, 5.2)
    axes = figure.subplots()
    axes.vlines(shown["observed"], shown["lower"], shown["upper"], color="0.6", alpha=0.3, linewidth=0.7)
    axes.scatter(
        shown["observed"],
        shown["predicted"],
        14,
        (shown["fold"] - 1) % 10,
        cmap="tab10",
        vmin=0,
        vmax=9,
        zorder=2,
    )
    middle = shown["observed"].mean()
    axes.axline((middle, middle), slope=1, color="black", linewidth=0.8)
    axes.set(xlabel=f"observed {literal(target)}", ylabel="predicted (a colour for each fold)")
    return figure


def confusion(observed: pd.Series, predicted: pd.Series, names: Sequence[str]) -> pd.DataFrame:
    """Counts, with a row for each observed class and a column for each predicted one."""
    counts = pd.crosstab(observed, predicted).reindex(index=names, columns=names, fill_value=0)
    return counts.add_prefix("predicted ").reset_index(names=observed.name)


def caption(name: str) -> str:
    """A score's name as reports show it."""
    if name.startswith("train_"):
        return f"training {caption(name.removeprefix('train_'))}"
    return _CAPTIONS.get(name, name)


def _importance(importance: pd.DataFrame) -> "Figure":
    labels = [
        _short(name) + (f" and {count - 1} like it" if count > 1 else "")
        for name, count in zip(importance["feature"], importance["columns"], strict=True)
    ]
    figure = new_figure(7, 0.8 + 0.26 * len(labels))
    axes = figure.subplots()
    axes.barh(range(len(labels)), importance["importance"], color=_GREEN, tick_label=labels)
    axes.invert_yaxis()
    return figure


def _add_correlations(page: Page, features: pd.DataFrame, fit: Fit) -> None:
    table = features.assign(**{fit.model.card.target: fit.predictions["observed"]}).select_dtypes("number")
    if table.shape[1] > 1:
        figure = new_figure(3.2 + 0.4 * table.shape[1], 2.2 + 0.4 * table.shape[1])
        _heat_map(figure.subplots(), table.corr())
        page.figure(figure, "Pearson correlations of the leading features and the target.")


def _heat_map(axes: "Axes", correlations: pd.DataFrame) -> None:
    labels = [_short(name) for name in correlations]
    axes.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.set_yticks(range(len(labels)), labels)
    for (row, column), value in np.ndenumerate(correlations):
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(
            column, row, f"{value:.2f}", ha="center", va="center", size=8, color=colour, in_layout=False
        )


def _short(name: str) -> str:
    return literal(name if len(name) <= 28 else f"{name[:27]}…")
