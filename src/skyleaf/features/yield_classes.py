"""Yields as low, mid and high."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.sources.tables import listed

KG_PER_HA = {"kg/mu": 15.0, "t/ha": 1_000.0, "kg/ha": 1.0, "dt/ha": 100.0}
PAPER_THRESHOLDS = "700,750 kg/mu"
NAMES = {1: ("low", "high"), 2: ("low", "mid", "high")}
_UNITS = {
    "kg/mu": r"(kg|公斤|千克)_?(per_?)?(mu|亩|667_?m)",
    "kg/ha": r"kg_?(per_?)?(ha|hm)",
    "dt/ha": r"(?<![a-z])dt_?(per_?)?ha",
    "t/ha": r"(t|tons?|tonnes?)_?(per_?)?(ha|hm)_?(1|2|²)?$",
}
_GRADES = {"low": "(?<![a-z])low|低", "mid": "mid|medium|中", "high": "high|高"}


@dataclass(frozen=True)
class Grading:
    """One or two `thresholds` in the yields' own unit. A yield on a threshold of three classes is mid."""

    thresholds: tuple[float, ...]
    unit: str | None

    @classmethod
    def of(cls, yields: pd.Series, thresholds: str | Sequence[float] | None, unit: str | None) -> "Grading":
        """`thresholds` such as '700,750', '10.5,11.25 t/ha' or '25%,75%'.

        The unit may be in the column's name. The default is the paper's for kg/mu, else thirds.
        """
        if unit and not unit_in(unit):
            raise SkyleafError(f"--unit {unit}: choose from {listed(KG_PER_HA)}, or leave it out.")
        unit = unit_in(unit or str(yields.name))
        text = thresholds if isinstance(thresholds, str) else ",".join(map(str, thresholds or ()))
        text = text or (PAPER_THRESHOLDS if unit == "kg/mu" else f"{100 / 3}%,{200 / 3}%")
        grading = cls(tuple(_values(text, yields.dropna(), unit).tolist()), unit)
        if grading.grade(yields).nunique() < 2:
            raise SkyleafError(
                f"--thresholds {text}: every plot is in one class, as '{yields.name}' runs from "
                f"{yields.min():g} to {yields.max():g}; give others, such as 33%,67%."
            )
        return grading

    def grade(self, yields: pd.Series) -> pd.Series:
        codes = (yields > self.thresholds[-1]) * 1 + (yields >= self.thresholds[0]) * (
            len(self.thresholds) - 1
        )
        classes = pd.Categorical.from_codes(
            codes.where(yields.notna(), -1), NAMES[len(self.thresholds)], True
        )
        return pd.Series(classes, yields.index, name="yield_class")


def unit_in(text: str) -> str | None:
    """The unit that a text such as 'Yield (kg/mu)' names."""
    words = re.sub(r"[\W_]+", "_", text.casefold()).strip("_")
    return next((unit for unit, pattern in _UNITS.items() if re.search(pattern, words)), None)


def as_grades(labels: pd.Series) -> pd.Series:
    """Drawn classes, ordered from low to high if their names say which is which."""
    names = labels.dropna().unique()
    found = {n: [g for g, pattern in _GRADES.items() if re.search(pattern, n.casefold())] for n in names}
    ordered = [name for grade in _GRADES for name in names if found[name] == [grade]]
    is_graded = len({found[name][0] for name in ordered}) == len(names)
    return labels.astype(pd.CategoricalDtype(ordered if is_graded else names, is_graded)).rename(
        "yield_class"
    )


def _values(text: str, yields: pd.Series, unit: str | None) -> np.ndarray:
    stated = text.lstrip("0123456789 .,%")
    listing = text.removesuffix(stated)
    try:
        values = np.array(listing.replace("%", " ").replace(",", " ").split(), float)
        values = np.percentile(yields, values) if "%" in listing else values
    except ValueError:
        values = np.zeros(0)
    if len(values) not in NAMES or (np.diff(values) < 0).any() or (stated and not unit_in(stated)):
        raise SkyleafError(
            f"--thresholds {text}: give one or two rising values: 700,750 or '10,11 t/ha' or 33%,67%."
        )
    if stated and not unit:
        raise SkyleafError(
            f"--thresholds {text}: the unit of '{yields.name}' is not known; give it with --unit."
        )
    return (
        np.round(values * KG_PER_HA[unit_in(stated) or ""] / KG_PER_HA[unit], 9)
        if stated and unit
        else values
    )
