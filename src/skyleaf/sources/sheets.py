"""A CSV or Excel file as rows of text, from its header down."""

import csv
import io
import re
from collections import Counter
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from skyleaf.errors import SkyleafError
from skyleaf.sources.cells import is_word
from skyleaf.sources.names import is_id_name
from skyleaf.sources.text import decoded

MAX_BYTES = 500_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TOP_ROWS = 40
_END_OF_FILE = b"\x1a"
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|mean|average)\W*|合计|总计|平均", re.IGNORECASE)

Rows = list[list[str]]


class Sheet(NamedTuple):
    """`rows` are as wide as `header`. `delimiter` is empty for a workbook."""

    header: list[str]
    rows: Rows
    delimiter: str
    notes: list[str]


def read_rows(path: Path) -> Rows:
    """Every row that is not empty, for a file without a header, such as a field map."""
    return _read(path)[0]


def _read(path: Path) -> tuple[Rows, str, list[str]]:
    if not path.is_file():
        raise SkyleafError(f"{path}: no such file; give a CSV or Excel table.")
    if path.stat().st_size > MAX_BYTES:
        raise SkyleafError(f"{path}: is over the limit of {MAX_BYTES // 10**6} MB for a table; split it.")
    notes: list[str] = []
    rows, delimiter = (_workbook(path, notes), "") if path.suffix.lower() in _WORKBOOKS else _text(path)
    return [row for row in rows if any(row)], delimiter, notes


def read_sheet(path: Path) -> Sheet:
    """The table in a file, without titles, empty rows, repeated headers, totals and footnotes."""
    rows, delimiter, notes = _read(path)
    if not rows:
        raise SkyleafError(f"{path}: is empty; give a table with a row of column names.")
    top = max(range(min(len(rows), _TOP_ROWS)), key=lambda index: _header_score(rows[index]))
    header, body = rows[top], [row for row in rows[top + 1 :] if row != rows[top]]
    while body and _is_footer(body[-1], header):
        notes.append(f"The last row of {path.name}, '{' '.join(filter(None, body.pop()))}', is not data.")
    return Sheet(header, _aligned(body, len(header), path), delimiter, notes)


def _workbook(path: Path, notes: list[str]) -> Rows:
    """The first visible sheet with numbers in a table: a cover sheet has none."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            merges = path.suffix.lower() not in (".xlsb", ".ods")
            sheets = {
                name: _unmerged(book.get_sheet_by_name(name, load_merged_cells=merges)) for name in names
            }
    except CalamineError as error:
        raise SkyleafError(f"{path}: is not a readable workbook ({error}); save it again.") from error
    filled = {
        name: [[_as_text(cell) for cell in row] for row in rows] for name, rows in sheets.items() if rows
    }
    name = next((name for name, rows in filled.items() if _has_data(rows)), next(iter(filled), ""))
    if len(filled) > 1:
        notes.append(f"{path.name} has {len(filled)} sheets; only '{name}' was read.")
    return filled.get(name, [])


def _unmerged(sheet: Any) -> list[list[Any]]:
    """A sheet's cells. A label that is merged down several rows, such as a plot's, stands in each."""
    rows = sheet.to_python(skip_empty_area=False) if sheet.height else []
    for (top, column), (bottom, _) in (sheet.merged_cell_ranges or []) if rows else []:
        if top < min(bottom, len(rows)) and column < len(rows[top]):
            is_id = any(is_id_name(row[column]) for row in rows[: min(top, _TOP_ROWS)])
            if is_id or isinstance(rows[top][column], str):  # A mass must not be counted twice.
                for row in rows[top + 1 : bottom + 1]:
                    row[column] = rows[top][column]
    return rows


def _has_data(rows: Rows) -> bool:
    return sum(sum(map(bool, row)) > max(1, sum(map(is_word, row))) for row in rows[:_TOP_ROWS]) > 1


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell).strip()


def _text(path: Path) -> tuple[Rows, str]:
    text = decoded(path.read_bytes().rstrip(_END_OF_FILE))
    if text is None or "\0" in text:
        raise SkyleafError(f"{path}: is not a text table; save it as CSV UTF-8 or as .xlsx.")
    text = re.sub(r'\A"?sep=.[^\r\n]*', "", text)
    try:
        delimiter = max("\t;,|", key=lambda each: _fit(text[:200_000], each))
        return [[cell.strip() for cell in row] for row in _parse(text, delimiter, True)], delimiter
    except csv.Error as error:
        raise SkyleafError(f"{path}: has a stray or unclosed quotation mark ({error}); mend it.") from error


def _parse(text: str, delimiter: str, strict: bool = False) -> "csv.Reader":  # type: ignore[name-defined]
    stream = io.StringIO(text, newline="")
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fit(text: str, delimiter: str) -> int:
    """How many of the first rows a delimiter splits, with those that it splits alike counted twice."""
    widths = Counter(len(row) for row in islice(_parse(text[:130_000], delimiter), _TOP_ROWS) if row[1:])
    return widths.total() + max(widths.values(), default=0)


def _header_score(row: list[str]) -> int:
    """A header is fuller than a title, and has more words than data."""
    return sum(map(bool, row)) + sum(map(is_word, row))


def _is_footer(row: list[str], header: list[str]) -> bool:
    first, *others = filter(None, row)
    is_note = not others and len(header) > 1 and (first.startswith("#") or first.count(" ") > 1)
    return is_note or bool(_TOTAL.fullmatch(first))


def _aligned(rows: Rows, width: int, path: Path) -> Rows:
    for row in rows:
        if any(row[width:]):
            raise SkyleafError(
                f"{path}: the row '{', '.join(row)[:60]}' has {len(row)} cells under {width} column names; "
                "name every column, and put quotes round values that hold the delimiter."
            )
    return [row if len(row) == width else (row + [""] * width)[:width] for row in rows]
