"""What the text of a table's cells means: numbers as people write them, gaps and ids."""

import re
from collections.abc import Sequence

import numpy as np

GAPS = frozenset(
    {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "nan", "nd", "null", "none", "<na>"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "inf", "-inf"}
)
_SPACERS = str.maketrans("\u2212\xa0\u202f'\u2019０１２３４５６７８９．－", "-    0123456789.-")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NOT_PLAIN = re.compile(r"[^0-9eE.+\-\n]")
_CODE = re.compile(r"^(?:0\d+|\d{16,})$", re.MULTILINE)


def is_gap(cell: str) -> bool:
    return cell.lower() in GAPS


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return any(pattern.fullmatch(cell.translate(_SPACERS)) for pattern in _NUMBER.values())


def is_word(cell: str) -> bool:
    return not is_gap(cell) and not is_number(cell)


def is_ambiguous(cell: str) -> bool:
    """Whether a cell, like 1,234, may be a decimal or a thousand."""
    return bool(_EITHER.fullmatch(cell))


def holds_codes(cells: Sequence[str]) -> bool:
    """Whether a number would lose something of a cell: leading zeros, or digits past the 15th."""
    return bool(_CODE.search("\n".join(cells)))


def decimal_marks(cells: Sequence[str]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    marks = set()
    for cell in cells:
        fits = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell.translate(_SPACERS))]
        marks.update(fits if len(fits) == 1 else [])
    return marks


def to_numbers(cells: Sequence[str], mark: str) -> np.ndarray | None:
    """Floats with NaN for gaps, or None unless every other cell is a number with this decimal mark."""
    if mark == "." and not _NOT_PLAIN.search("\n".join(cells)):
        try:
            return _finite([float(cell or "nan") for cell in cells])
        except ValueError:
            pass
    values = []
    for cell in cells:
        text = cell.translate(_SPACERS).strip()
        if is_gap(cell):
            values.append(np.nan)
        elif _NUMBER[mark].fullmatch(text):
            values.append(float(re.sub(r"[ ,]" if mark == "." else r"[ .]", "", text).replace(",", ".")))
        else:
            return None
    return _finite(values)


def _finite(values: list[float]) -> np.ndarray:
    array = np.array(values, float)
    return np.where(np.isfinite(array), array, np.nan)
