"""The one table reader: CSV and Excel as people save them, their columns, and joins between them."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.sources import cells
from skyleaf.sources.identity import identify
from skyleaf.sources.names import is_id_name as is_id_name
from skyleaf.sources.names import name_key as name_key
from skyleaf.sources.names import name_words as name_words
from skyleaf.sources.sheets import Sheet, read_sheet

_GUARDED = re.compile(r"'[=+\-@\t\r]")


def read_table(path: PathLike) -> pd.DataFrame:
    """A CSV or Excel table, with columns of numbers, booleans or text, and NaN in empty cells.

    Ids such as 007 stay text. `attrs["notes"]` lists what was passed over, such as a row of totals.
    """
    sheet = read_sheet(Path(path))
    columns = list(zip(*sheet.rows, strict=True)) or [()] * len(sheet.header)
    named = [
        (_unguarded(" ".join(name.split())) or f"column_{index + 1}", column)
        for index, (name, column) in enumerate(zip(sheet.header, columns, strict=True))
        if name or any(column)
    ]
    _check_header([name for name, _ in named], path)
    mark = _table_mark(sheet)
    table = pd.DataFrame({name: _typed(name, column, mark) for name, column in named})
    table.attrs["notes"] = sheet.notes
    return table


def load_table(table: PathLike | pd.DataFrame) -> tuple[pd.DataFrame, str, dict[str, Any]]:
    """A table or its file as rows counted from 0, its name for messages, and what identifies it."""
    if isinstance(table, pd.DataFrame):
        return (
            pd.DataFrame(table).rename(columns=str).reset_index(drop=True),
            "The table",
            {"rows": len(table)},
        )
    return read_table(table), str(table), identify(table)


def first_column(table: pd.DataFrame, names: Iterable[str]) -> str | None:
    """The column that has the first of these names, ignoring case, spaces and punctuation; or None."""
    keys = {"".join(name_words(column)): column for column in reversed(table.columns)}
    return next((keys[key] for name in names if (key := "".join(name_words(name))) in keys), None)


def find_column(table: pd.DataFrame, name: str, source: object) -> str:
    """The column called `name`, ignoring case and spaces. `source` names the table in an error."""
    if name in table.columns:
        return name
    found = [column for column in table.columns if name_key(column) == name_key(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise SkyleafError(f"{source}: '{name}' could be {listed(found)}; give the column's exact name.")
    names = [str(column) for column in table.columns]
    nearest = names if len(names) <= 12 else difflib.get_close_matches(name, names, len(names), 0)
    raise SkyleafError(f"{source}: has no column '{name}'; its columns are {listed(nearest, 12)}.")


def numbers(table: pd.DataFrame, column: str, source: object) -> np.ndarray:
    """A column as floats, NaN where it is empty; an error names the first cell that is no number."""
    values = table[column]
    if pd.api.types.is_numeric_dtype(values):
        array = values.to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(array), array, np.nan)
    texts = ["" if pd.isna(value) else str(value).strip() for value in values]
    marks = cells.decimal_marks(texts)
    if marks or not any(map(cells.is_ambiguous, texts)):
        parsed = cells.to_numbers(texts, min(marks, default="."))
        if parsed is not None:
            return parsed
    raise SkyleafError(f"{source}: column '{column}' {_why_not_numbers(texts)}.")


def listed(items: Iterable[object], most: int = 10) -> str:
    """The first few items, for a message."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def id_texts(ids: Iterable[object]) -> list[str]:
    """Ids as text: 7 and 7.0 are "7", and a missing one is empty."""
    return [
        ""
        if pd.isna(each)
        else str(each).removesuffix(".0")
        if isinstance(each, float)
        else str(each).strip()
        for each in ids
    ]


@dataclass(frozen=True)
class Join:
    """The left table with the right one's columns, which of its rows `matched`, and the ids that did not."""

    table: pd.DataFrame
    matched: np.ndarray
    left_only: list[str]
    right_only: list[str]
    notes: list[str]


def join(
    left: pd.DataFrame, right: pd.DataFrame, on: tuple[str, str], sources: tuple[object, object]
) -> Join:
    """Add `right`'s columns to each row of `left`, by the id columns `on`; `sources` name the two tables.

    Ids match whatever their case and leading zeros, unless that would confuse two of them. Right ids must
    be unique. A right column whose name is taken gets the suffix `_2`.
    """
    ours, theirs = id_texts(left[on[0]]), id_texts(right[on[1]])
    if repeated := [each for each, count in Counter(theirs).items() if each and count > 1]:
        raise SkyleafError(
            f"{sources[1]}: has several rows for {on[1]} {listed(repeated)}; keep one of each."
        )
    rows = matching_rows(ours, theirs)
    if len(rows) and (rows < 0).all():
        raise SkyleafError(
            f"{sources[1]}: no value of '{on[1]}' ({listed(theirs, 3)}) is in '{on[0]}' of {sources[0]} "
            f"({listed(ours, 3)}); name the columns that hold the same ids."
        )
    added = right.drop(columns=on[1]).reset_index(drop=True).reindex(rows).set_axis(left.index)
    added = added.rename(columns={name: f"{name}_2" for name in added if name in left})
    left_only = [ours[row] or "(empty)" for row in np.flatnonzero(rows < 0)]
    right_only = [theirs[row] or "(empty)" for row in np.setdiff1d(np.arange(len(theirs)), rows)]
    notes = [
        f"{len(ids):,} rows of {source} have no match in {other}: {listed(dict.fromkeys(ids), 30)}."
        for ids, source, other in ((left_only, *sources), (right_only, *sources[::-1]))
        if ids
    ]
    return Join(pd.concat([left, added], axis=1), rows >= 0, left_only, right_only, notes)


def matching_rows(ours: list[str], theirs: list[str]) -> np.ndarray:
    """For each of our ids, its index among theirs or -1, by the rule of `join`."""

    def loose(text: str) -> str:
        return re.sub(r"^0+(?=\d)", "", name_key(text))

    exact = {text: row for row, text in enumerate(theirs) if text}
    uses = Counter(map(loose, exact)) | Counter(map(loose, set(ours)))
    near = {loose(text): row for text, row in exact.items() if uses[loose(text)] == 1}
    return np.array([exact.get(text, near.get(loose(text), -1)) for text in ours], int)


def _check_header(names: list[str], path: PathLike) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise SkyleafError(f"{path}: has several columns called {listed(repeated)}; give each its own name.")
    values = cells.to_numbers(names, ".")
    if values is not None and not (len(values) > 4 and (np.diff(values) > 0).all()):  # Wavelengths rise.
        raise SkyleafError(f"{path}: starts with numbers ({listed(names, 4)}); add a row of column names.")


def _table_mark(sheet: Sheet) -> str | None:
    """The decimal mark by which to read a column in which every cell could be read both ways."""
    marks = cells.decimal_marks([cell for row in sheet.rows[:30] for cell in row[:300]])
    if not marks and sheet.delimiter == ";" and any("," in cell for row in sheet.rows[:30] for cell in row):
        return ","
    return marks.pop() if len(marks) == 1 else None


def _typed(name: str, column: Sequence[str], table_mark: str | None) -> np.ndarray | pd.Series:
    values = None if cells.holds_codes(column) else _as_numbers(column, table_mark)
    if values is not None and is_id_name(name):  # Plots 1.1 and 1.10 are two plots.
        distinct = {cell.removesuffix(".0") for cell in column if not cells.is_gap(cell)}
        values = values if len(distinct) == len(np.unique(values[~np.isnan(values)])) else None
    if values is not None:
        whole = ((values == np.round(values)) & (np.abs(values) < 1e15)).all()
        return values.astype(np.int64) if whole and len(values) else values
    if all(cell.lower() in ("true", "false") for cell in column):
        return np.array([cell.lower() == "true" for cell in column])
    return pd.Series([_unguarded(cell) or None for cell in column])


def _as_numbers(column: Sequence[str], table_mark: str | None) -> np.ndarray | None:
    """The column's numbers, or None if it holds text or could be read in two ways."""
    point = cells.to_numbers(column, ".")
    if point is not None and table_mark == ".":
        return point
    comma = cells.to_numbers(column, ",")
    if point is None or comma is None or np.array_equal(point, comma, equal_nan=True):
        return comma if point is None else point
    if any("," in cell for cell in column):
        return comma if table_mark == "," else None
    return None if table_mark == "," else point


def _unguarded(cell: str) -> str:
    """Text without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if _GUARDED.match(cell) else cell


def _why_not_numbers(texts: list[str]) -> str:
    for row, text in enumerate(texts):
        if cells.is_word(text):
            return (
                f"has '{text[:40]}' in data row {row + 1}, where a number is needed; mend or empty that cell"
            )
    if len(cells.decimal_marks(texts)) > 1:
        return "mixes decimal points and decimal commas; use one of them"
    example = next(filter(cells.is_ambiguous, texts), texts[0])
    return f"has '{example}', which may be a decimal or a thousand; save it with no thousands separator"
