"""Field sheets, keyed by capture, plot, flight or date, and the numbers in them that go with a picture."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.sources.dates import day_numbers, iso_dates
from skyleaf.sources.names import PLOT_NAMES
from skyleaf.sources.tables import first_column, id_texts, join, listed, name_key, name_words, read_table

WITHIN_DAYS = 3
_KEYS = {"capture_id": ("capture_id",), "capture": ("capture",), "plot_id": PLOT_NAMES}
_KEYS |= {"flight": ("flight",), "date": ("date",)}
_SOWING = ("sowing_date", "sown", "sowing", "planting_date", "planted")
# The published model's eight: four from the frame's tags, and four from the field.
_NUMBERS = re.compile(
    r"(pitch|roll|yaw)deg|altitudem|(illuminance)?lux|illuminance(lx)?|days(ofgrowth|aftersowing)?|da[ps]"
    r"|(rowspacing|(plant|crop|canopy)?height)(mm|cm|m)?"
)


def with_sheets(table: pd.DataFrame, paths: Sequence[PathLike]) -> tuple[pd.DataFrame, list[str]]:
    """The table with each sheet's columns, and notes on rows that found no match.

    A sheet is joined by its capture ids or else by all of plot, flight and date that both have. Sheets of
    captures go first, as they may say which plot a capture shows. `attrs["by_flight"]` lists the columns
    that came from sheets keyed by more than the plot.
    """
    sheets, notes, by_flight = [(path, read_table(path)) for path in paths], [], list[str]()
    for path, sheet in sorted(sheets, key=lambda item: not first_column(item[1], ["capture_id", "capture"])):
        keys = _shared_keys(table, sheet, path)
        ours, theirs = _key_texts(table, sheet, keys, path)
        label, added = " and ".join(keys), _added(sheet.drop(columns=list(keys.values())), table, path)
        _check_unambiguous(ours, theirs, keys, added, path)
        found = join(
            pd.DataFrame({label: ours}),
            added.assign(**{label: theirs}),
            (label, label),
            ("the pictures", path),
        )
        table = _updated(table, found.table.drop(columns=label).set_axis(table.index))
        notes += [*sheet.attrs["notes"], *found.notes]
        by_flight += [] if list(keys) == ["plot_id"] else map(name_key, added)
    table = _with_days(table, listed(paths) or "The plots")
    table.attrs["by_flight"] = [name for name in table if name_key(name) in by_flight]
    return table, notes


def number_columns(table: pd.DataFrame) -> list[str]:
    """The columns that hold any of the eight numbers."""
    return [
        name for name in table if _NUMBERS.fullmatch("".join(name_words(name))) and table[name].notna().any()
    ]


def _shared_keys(table: pd.DataFrame, sheet: pd.DataFrame, path: PathLike) -> dict[str, str]:
    usable = [key for key in _KEYS if key in table and table[key].notna().any()]
    keys = {key: column for key in usable if (column := first_column(sheet, _KEYS[key]))}
    if not keys:
        other = ", or give --plots" if first_column(sheet, PLOT_NAMES) else ""
        raise SkyleafError(
            f"{path}: has no column that ties its rows to pictures; add one of {listed(usable)}{other}."
        )
    if "capture_id" in keys:
        return {"capture_id": keys["capture_id"]}
    return {key: column for key, column in keys.items() if key != "plot_id" or "capture" not in keys}


def _added(sheet: pd.DataFrame, table: pd.DataFrame, path: PathLike) -> pd.DataFrame:
    """What a sheet may add: not the pictures' identities, nor dates where they have their own."""
    if plot := first_column(sheet, PLOT_NAMES):
        sheet = sheet.rename(columns={plot: "plot_id"})
    if dated := first_column(sheet, ["date"]):
        dates = {} if table["date"].notna().any() else {"date": iso_dates(day_numbers(sheet, dated, path))}
        sheet = sheet.drop(columns=dated).assign(**dates)
    return sheet[[name for name in sheet if name_key(name) not in ("geometry", "capture", "flight")]]


def _check_unambiguous(
    ours: list[str], theirs: list[str], keys: dict[str, str], added: pd.DataFrame, path: PathLike
) -> None:
    shared = {name_key(text) for text, count in Counter(ours).items() if count > 1}
    if "capture" in keys and (repeated := [text for text in theirs if name_key(text) in shared]):
        raise SkyleafError(
            f"{path}: several captures are called {listed(repeated, 3)}; add a 'flight' column, or use the "
            "capture_id of 'skyleaf frames'."
        )
    if "plot_id" in added and len(set(theirs)) < len(theirs) and set(keys) <= {"flight", "date"}:
        raise SkyleafError(f"{path}: has a row a plot, but the frames' plots are not known; give --plots.")


def _key_texts(
    table: pd.DataFrame, sheet: pd.DataFrame, keys: dict[str, str], path: PathLike
) -> tuple[list[str], list[str]]:
    """Each row's keys as one text. A sheet's date stands for the nearest flight's, within a few days."""
    ours = {key: id_texts(table[key]) for key in keys}
    theirs = {key: id_texts(sheet[column]) for key, column in keys.items()}
    if "capture" in keys:
        theirs["capture"] = [re.sub(r"(?i)\.(jpe?g|tiff?)$", "", name) for name in theirs["capture"]]
    if "date" in keys:
        flown = np.unique(day_numbers(table.dropna(subset="date"), "date", path))
        days = day_numbers(sheet, keys["date"], path)
        nearest = flown[np.abs(np.nan_to_num(days)[:, None] - flown).argmin(axis=1)]
        theirs["date"] = id_texts(iso_dates(np.where(abs(nearest - days) <= WITHIN_DAYS, nearest, days)))
    if "flight" in keys:  # A flight's folder stands for the folders below it.
        named = {name_key(flight): flight for flight in theirs["flight"]}
        ours["flight"] = [_named_part(flight, named) for flight in ours["flight"]]
    our_texts, their_texts = (
        [" ".join(row).strip() for row in zip(*each.values(), strict=True)] for each in (ours, theirs)
    )
    return our_texts, their_texts


def _named_part(flight: str, named: dict[str, str]) -> str:
    parts = flight.split("/")
    spans = ("/".join(parts[start:end]) for end in range(len(parts), 0, -1) for start in range(end))
    return next((named[name_key(span)] for span in spans if name_key(span) in named), flight)


def _updated(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """A sheet's values replace those that a column of the same name had."""
    known = {name_key(name): name for name in table}
    columns = {}
    for name, values in added.items():
        name = known.get(name_key(name), name)
        columns[name] = (
            values.astype(object).where(values.notna(), table[name]).infer_objects()
            if name in table
            else values
        )
    return table.assign(**columns)


def _with_days(table: pd.DataFrame, source: object) -> pd.DataFrame:
    sowing = first_column(table, _SOWING)
    if not (sowing and "date" in table and table["date"].notna().any()):
        return table
    days = day_numbers(table, "date", source) - day_numbers(table, sowing, source)
    if (days < 0).any():
        row = table.iloc[int(np.argmax(days < 0))]
        raise SkyleafError(
            f"{source}: '{sowing}' {row[sowing]} is after the flight of {row['date']}; mend it."
        )
    return table.assign(days=days)
