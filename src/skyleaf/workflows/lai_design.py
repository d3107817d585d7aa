"""What the sheets give a study: its target, numbers, crops and folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.regression.folds import Folds
from skyleaf.sources import tables
from skyleaf.sources.dates import day_numbers
from skyleaf.sources.field_sheets import WITHIN_DAYS, number_columns
from skyleaf.workflows.lai_backbones import Method
from skyleaf.workflows.lai_samples import Samples
from skyleaf.workflows.lai_study import Study

_SHEET = "The sheets and plots"


@dataclass(frozen=True)
class Columns:
    """The sheets' columns: the `target`, the `crop`, the `group` to hold out whole ('random' for none), and
    `numbers` to use instead of the eight that are found by their names.
    """

    target: str = "lai"
    crop: str | None = None
    group: str | None = None
    numbers: Sequence[str] | None = None


def with_target(samples: Samples, target: str) -> Samples:
    table = samples.table
    column = tables.find_column(table, target, _SHEET)
    known = ~np.isnan(tables.numbers(table, column, _SHEET))
    days = pd.Series(day_numbers(table, "date", _SHEET))
    is_series = days.max() - days.min() > WITHIN_DAYS or (
        "capture" not in table and table["flight"].nunique() > 1
    )
    if tables.name_key(column) == "lai" and is_series and column not in table.attrs["by_flight"]:
        raise SkyleafError(
            f"{_SHEET}: give one LAI a plot for several flights; add a 'flight' or 'date' column."
        )
    return samples.where(
        known, [f"{(~known).sum():,} pictures have no '{column}' and are left out."] * (not known.all())
    )


def design(samples: Samples, columns: Columns, method: Method, statistics: dict) -> Study:
    table = samples.table
    target = tables.find_column(table, columns.target, _SHEET)
    names = (
        number_columns(table)
        if columns.numbers is None
        else [tables.find_column(table, n, _SHEET) for n in columns.numbers]
    )
    numbers = pd.DataFrame(
        {name: tables.numbers(table, name, _SHEET) for name in names if name != target}, table.index
    )
    crop = _crop(table, columns.crop)
    if method.epochs and crop is None:
        raise SkyleafError(
            f"{_SHEET}: name fewer than two crops, so a backbone has nothing to learn; name a column of "
            "classes, such as growth stages, with --crop-column, or give --epochs 0."
        )
    observed = pd.Series(tables.numbers(table, target, _SHEET), name=target)
    return Study(
        method,
        samples.items[0].kind,
        observed,
        numbers,
        crop,
        _folds(table, columns.group, method.seed),
        statistics,
    )


def _crop(table: pd.DataFrame, name: str | None) -> pd.Series | None:
    column = tables.find_column(table, name, _SHEET) if name else tables.first_column(table, ["crop"])
    texts = pd.Series(
        [text or None for text in tables.id_texts(table[column] if column else [])], dtype=object
    )
    crop = texts.groupby(texts.str.casefold()).transform("first").astype("category").rename("crop")
    return crop if crop.nunique() > 1 else None


def _folds(table: pd.DataFrame, group: str | None, seed: int) -> Folds:
    """Whole groups or plots; frames of no known plot go by where they were taken, as plots would."""
    if group == "random":
        return Folds.shuffled(len(table), seed)
    column = tables.find_column(table, group, _SHEET) if group else None
    if column := column or next((name for name in ("plot_group", "plot_id") if name in table), None):
        return Folds.by_group(table[column])
    places = table[["longitude", "latitude"]].to_numpy(float)
    if not np.isfinite(places).all() or len(np.unique(places, axis=0)) < 5:
        raise SkyleafError(
            f"{_SHEET}: do not say which plot a frame shows; add a 'plot' column, or give --group."
        )
    return Folds.spatial(places * (np.cos(np.radians(places[0, 1])), 1))
