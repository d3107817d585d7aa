"""Dates in tables, as people type them."""

import re
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.sources.tables import id_texts

_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.:年]\s?(\d\d?)[-/.:月]\s?(\d\d?)|(\d\d)(\d\d))(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])\s?(\d\d?)\2\s?(\d{4}|\d\d)(?!\d)")
_NAMED_MONTH = re.compile(r"(?=.*[A-Za-z]{3})(?=.*\b\d\d?(st|nd|rd|th)?\b)(?=.*(\d{4}|-\d\d$))")


def day_numbers(table: pd.DataFrame, column: str, source: object) -> np.ndarray:
    """A column of dates as days (`date.toordinal`), NaN where it is empty.

    Whether 01/02/2024 is in January or February must be settled by another date in the column.
    """
    texts = id_texts(table[column])
    distinct = [text for text in dict.fromkeys(texts) if text]
    readings = [{text: _day(text, day_first) for text in distinct} for day_first in (True, False)]
    whole = [reading for reading in readings if None not in reading.values()]
    if not whole or whole[0] != whole[-1]:
        first, second = readings
        unread = [text for text in distinct if first[text] is second[text] is None]
        example = (unread or [text for text in distinct if first[text] != second[text]])[0]
        fault = "is no date" if unread else "may be day/month or month/day"
        raise SkyleafError(f"{source}: '{example}' in column '{column}' {fault}; write dates as 2024-06-21.")
    return np.array([whole[0].get(text, np.nan) for text in texts], float)


def iso_dates(days: np.ndarray) -> list[str | None]:
    return [date.fromordinal(int(day)).isoformat() if day > 0 else None for day in days]


def _day(text: str, day_first: bool) -> int | None:
    with suppress(ValueError, OverflowError):
        if found := _YEAR_FIRST.match(text):
            return date(*map(int, filter(None, found.groups()))).toordinal()
        if found := _YEAR_LAST.match(text):
            day, month = (found[1], found[3]) if day_first or found[2] == "." else (found[3], found[1])
            return date(int(found[4]) + (2000 if len(found[4]) == 2 else 0), int(month), int(day)).toordinal()
        if _NAMED_MONTH.match(text):
            return pd.Timestamp(text).toordinal()
    return None
