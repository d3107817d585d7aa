"""`skyleaf fit`."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.regression import calibration, columns
from skyleaf.regression.fitting import MIN_ROWS, Fit, fit_model
from skyleaf.regression.folds import Folds
from skyleaf.regression.inputs import is_text
from skyleaf.regression.model import Model
from skyleaf.report.files import write_csv
from skyleaf.report.fit_page import add_fit, headline
from skyleaf.report.folder import read_summary
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.tables import find_column, id_texts, listed, load_table, numbers


@dataclass(repr=False)
class Fitted(Result):
    """A model, and its held-out `predictions` beside the table's ids and groups."""

    command = "fit"
    fit: Fit
    table: pd.DataFrame
    predictions: pd.DataFrame
    importance: pd.DataFrame

    @property
    def model(self) -> Model:
        return self.fit.model

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.fit.leaderboard

    def headline(self) -> str:
        return " ".join([headline(self.fit), *self.summary["notes"]])

    def write(self, folder: Path) -> None:
        self.model.save(folder)
        for name in ("predictions", "leaderboard", "importance"):
            write_csv(getattr(self, name), folder / f"{name}.csv")

    def page(self) -> Page:
        page = Page(f"Model of {self.model.card.target}", headline(self.fit)).notes(self.summary["notes"])
        add_fit(page, self.fit, self.table, self.importance)
        if left_out := self.summary["columns_left_out"]:
            page.heading("Columns left out").text("To use any of these, name the features with --features.")
            page.table(pd.DataFrame(left_out.items(), columns=["column", "taken for"]))
        return page


def fit(
    table: PathLike | pd.DataFrame,
    target: str,
    *,
    features: str | Iterable[str] | None = None,
    group: str | None = None,
    folds: str | None = None,
    split: str = "auto",
    models: str | Iterable[str] | None = None,
    classes: bool = False,
    plot_area_m2: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Fitted:
    """Find the model that best predicts a column of a table from others, and score it on held-out rows.

    `features` are names or patterns such as `wl*`. Held out are the table's own `folds`, whole `group`s, or
    as `split` says (contiguous, random, shuffled). A text target is a class, as is any with `classes`.
    """
    rows, source, identity = load_table(table)
    target = find_column(rows, target, source)
    group, folds = (name and find_column(rows, name, source) for name in (group, folds))
    _check_options(split, group or folds, plot_area_m2, seed)
    notes = list(rows.attrs.get("notes", []))
    rows = _with_target(rows, target, classes, source, notes)
    left_out = columns.left_out(rows, target, [group, folds])
    if features:
        names = columns.named_features(rows, _several(features), target, source)
    else:
        names = _default_features(rows, target, left_out, table)
    if not names:
        raise SkyleafError(
            f"{source}: no column is left to predict from "
            f"({listed(f'{n}: {why}' for n, why in left_out.items())}); "
            "name some with --features."
        )
    groups = rows[group] if group else None
    if folds or group:
        held = Folds.given(rows[folds], groups) if folds else Folds.by_group(groups)
    else:
        held = columns.split_folds(split, rows, target, source, seed)
    candidates = models and [name for each in _several(models) for name in each.split(",") if name.strip()]
    fitted = fit_model(
        rows[names], rows[target], held, candidates, seed=seed, source=source, progress=progress
    )
    fitted.model.card.about = calibration.describe(fitted, rows, groups, plot_area_m2, identity)
    settings = {
        "target": target,
        "group": group,
        "folds": folds,
        "split": split,
        "models": candidates,
        "seed": seed,
    }
    summary = {
        **fitted.scores,
        "model": fitted.model.name,
        "equation": fitted.model.equation(),
        "validation": {"scheme": held.scheme, "held_out": held.description, "optimistic": held.is_optimistic},
        "rows": len(rows),
        "features": names,
        "columns_left_out": {} if features else {n: why for n, why in left_out.items() if n not in names},
        "biomass": fitted.model.card.about.get("biomass"),
        "notes": notes + _gap_notes(rows[names]),
        "settings": settings | {"features": features and _several(features), "plot_area_m2": plot_area_m2},
        "inputs": {"table": identity},
    }
    labels = [
        name for name, why in left_out.items() if why in columns.LABELS and name not in fitted.predictions
    ]
    predictions = rows.loc[fitted.predictions.index, labels].join(fitted.predictions)
    if "data_row" not in predictions:
        predictions.insert(0, "data_row", predictions.index + 1)
    return Fitted(summary, fitted, rows, predictions, fitted.importance())


def _several(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check_options(split: str, column: str | None, plot_area_m2: float | None, seed: int) -> None:
    if split not in columns.SPLITS:
        raise SkyleafError(f"--split {split}: give one of {listed(columns.SPLITS)}.")
    if column and split != "auto":
        raise SkyleafError(f"--split {split} would cut across '{column}'; give only one of them.")
    if plot_area_m2 is not None and not 0 < plot_area_m2 < math.inf:
        raise SkyleafError(f"--plot-area {plot_area_m2}: give a plot's area in m², such as 400.")
    if not 0 <= seed < 2**31:
        raise SkyleafError(f"--seed {seed}: give a whole number from 0 to {2**31 - 1}.")


def _with_target(
    rows: pd.DataFrame, target: str, classes: bool, source: str, notes: list[str]
) -> pd.DataFrame:
    """The rows that have a target, as numbers or as classes; the others are noted."""
    if classes or is_text(rows[target]) or pd.api.types.is_bool_dtype(rows[target]):
        values = pd.Categorical(
            [None if text in ("", "NA", "-") else text for text in id_texts(rows[target])]
        )
    else:
        values = numbers(rows, target, source)
    if len(missing := np.flatnonzero(pd.isna(values)) + 1):
        notes.append(
            f"{len(missing):,} rows have no '{target}' and are left out: data rows {listed(missing, 30)}."
        )
    if (count := len(rows) - len(missing)) < MIN_ROWS:
        raise SkyleafError(f"{source}: has {count} rows with '{target}'; a fit needs {MIN_ROWS} or more.")
    return rows.assign(**{target: values})[pd.notna(values)]


def _default_features(rows: pd.DataFrame, target: str, left_out: dict[str, str], table: object) -> list[str]:
    """Of Skyleaf's own tables, only what imagery gives; the others are added to `left_out`."""
    usable = [name for name in rows if name != target and name not in left_out]
    names = calibration.crown_features(rows, target)
    if names is None and isinstance(table, str | Path):
        with suppress(SkyleafError):
            traits = read_summary(Path(table).parent).get("traits") or []
            names = [name for name in usable if name in traits]
    left_out |= {
        name: "not among the survey's own features" for name in usable if names and name not in names
    }
    return names or usable


def _gap_notes(features: pd.DataFrame) -> list[str]:
    gaps = features.isna().sum()
    if not gaps.any():
        return []
    return [f"{gaps.sum():,} empty cells take their column's mean, in {listed(gaps.index[gaps > 0], 5)}."]
