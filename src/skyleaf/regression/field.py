"""A field table of stems or plot totals, as masses with their plots or positions."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.regression import allometry
from skyleaf.regression.allometry import Equation
from skyleaf.regression.columns import POSITIONS, SITES
from skyleaf.regression.masses import MassUnit, mass_unit, unit_in
from skyleaf.sources.names import PLOT_NAMES
from skyleaf.sources.tables import (
    find_column,
    first_column,
    id_texts,
    listed,
    name_words,
    numbers,
    read_table,
)

_SUM = re.compile(r"(plot |sub-?|grand )?(total|sum)\W*|小计|合计", re.IGNORECASE)
_GIRTHS = ("girth", "gbh", "cbh", "circumference")
_METRES = {"mm": 1e-3, "cm": 1e-2, "m": 1.0, "in": 0.0254, "inches": 0.0254, "ft": 0.3048}
_METRES |= {"inch": 0.0254, "feet": 0.3048, "metres": 1.0, "meters": 1.0}
_OTHER_AREAS = {"m2", "m²", "hm2", "hm²", "km2", "km²", "acre", "acres", "ac", "mu", "亩"}
_USUAL_METRES = {"diameter": 1e-2, "height": 1.0, "crown_diameter": 1.0}
_LARGEST = {"diameter": 1_200, "height": 130, "crown_diameter": 100, "density": 1.5}
_LENGTHS = {
    "diameter": ("dbh", "diameter", "stem diameter", "diam", "d", "dap", "胸径", *_GIRTHS),
    "height": ("height", "tree height", "h", "ht", "树高"),
    "crown_diameter": ("crown diameter", "crown width", "cd"),
}
NAMES = {
    "plot": (*PLOT_NAMES, "样地"),
    "site": SITES,
    "group": ("group", "species", "taxon", "type", "name", "树种"),
    "density": ("wood density", "wood density g cm3", "density", "density g cm3", "rho", "wd", "wsg"),
    **{role: tuple(f"{n} {u}" for n in names for u in ("", *_METRES)) for role, names in _LENGTHS.items()},
}
ROLES = (*NAMES, "mass", "x", "y")


@dataclass(frozen=True)
class Field:
    """`rows` has `mass` (in `unit`; NaN if not measured), `equation`, `plot`, `site`, `x` and `y`.

    `columns` says which of the file's columns played each role.
    """

    rows: pd.DataFrame
    unit: MassUnit
    columns: dict[str, str]
    notes: list[str]

    @property
    def has_positions(self) -> bool:
        return "x" in self.columns


def read_field(path: PathLike, equations: Mapping[str, Equation], named: Mapping[str, str]) -> Field:
    """A row's mass is the one given, else its group's equation's. `named` gives columns by their `ROLES`."""
    table = read_table(path)
    columns = _columns(table, named, path, wants_equation=bool(equations) or "diameter" in named)
    if not len(table) or not {"mass", *_LENGTHS} & set(columns):
        raise SkyleafError(
            f"{path}: has no rows with a diameter or a mass (its columns are {listed(table.columns)}); name "
            "the column with --column diameter=NAME or --column mass=NAME."
        )
    rows = pd.DataFrame(index=table.index)
    for role in ("plot", "site", "group"):
        rows[role] = id_texts(table[columns[role]]) if role in columns else ""
    for role in ("mass", "x", "y"):
        rows[role] = _measure(table, columns[role], role, path) if role in columns else np.nan
    unit, notes = unit_in(columns.get("mass", "kg")), list(table.attrs["notes"])
    is_sum = (
        table.select_dtypes(exclude=["number", "bool"])
        .map(lambda cell: bool(_SUM.fullmatch(str(cell))))
        .any(axis=1)
    )
    if is_sum.any() and not is_sum.all():
        notes.append(f"Data rows {listed(np.flatnonzero(is_sum) + 1)} are subtotals, and are left out.")
        rows = rows[~is_sum].copy()
    if not unit.stated:
        notes.append(f"'{columns['mass']}' names no unit; it is read as {'t/ha' if unit.per_ha else 'kg'}.")
    rows["equation"] = np.where(rows["mass"].notna(), f"as given in '{columns.get('mass')}'", "")
    if not unit.per_ha:
        notes += _apply_equations(rows, table, equations, columns, unit, path)
    if len(missing := rows.index[rows["mass"].isna()] + 1):
        notes.append(
            f"{len(missing):,} field rows lack a measure and are left out: data rows {listed(missing, 30)}."
        )
    return Field(rows, unit, columns, notes)


def _columns(
    table: pd.DataFrame, named: Mapping[str, str], path: PathLike, wants_equation: bool
) -> dict[str, str]:
    if unknown := set(named) - set(ROLES):
        raise SkyleafError(
            f"--column {listed(unknown)}: give ROLE=NAME, with a role from {listed(ROLES, 20)}."
        )
    found = {role: first_column(table, names) for role, names in NAMES.items()}
    if not (wants_equation and found["diameter"]):
        masses = [name for name in table if mass_unit(name) and table[name].count()]
        found["mass"] = min(masses, key=lambda name: unit_in(name).per_ha, default=None)
    pairs = ([first_column(table, [name]) for name in pair] for pair in POSITIONS)
    found["x"], found["y"] = next(filter(all, pairs), (None, None))
    found |= {role: find_column(table, name, path) for role, name in named.items()}
    if bool(found["x"]) != bool(found["y"]):
        raise SkyleafError(f"{path}: a position needs two columns; give both --column x=NAME and y=NAME.")
    return {role: name for role, name in found.items() if name}


def _measure(table: pd.DataFrame, column: str, role: str, path: PathLike) -> np.ndarray:
    """A column in the unit that the equations take. A size of zero is one that was not measured."""
    values, words = numbers(table, column, path), name_words(column.lower())
    if role in _USUAL_METRES:
        stated = _METRES.get(words[-1], _USUAL_METRES[role]) if words else _USUAL_METRES[role]
        values = values * stated / _USUAL_METRES[role] / (math.pi if set(words) & set(_GIRTHS) else 1)
    if role == "mass" and _OTHER_AREAS.intersection(words):
        raise SkyleafError(f"{path}: '{column}' is a mass per area, but not per hectare; give it in t/ha.")
    if role == "density" and (values > 50).any():
        values = values / 1_000  # kg/m³
    wrong = np.flatnonzero((values < 0) | (values > _LARGEST.get(role, np.inf)))
    if len(wrong) and role not in ("x", "y"):
        raise SkyleafError(
            f"{path}: '{column}' is {table[column].iloc[wrong[0]]} in data row {wrong[0] + 1}, which no tree "
            "can be; mend or empty that cell, or put the unit in the column's name, as in dbh_mm."
        )
    return np.where(values > 0, values, np.nan) if role in _LARGEST else values


def _apply_equations(
    rows: pd.DataFrame,
    table: pd.DataFrame,
    chosen: Mapping[str, Equation],
    columns: dict[str, str],
    unit: MassUnit,
    path: PathLike,
) -> list[str]:
    """Fill `mass` and `equation` in place, and return notes."""
    is_measured = table[[columns[role] for role in _LENGTHS if role in columns]].notna().any(axis=1)
    waiting, notes = rows[rows["mass"].isna() & is_measured[rows.index]], []
    measured = cache(lambda role: _measure(table, columns[role], role, path))  # Unused columns may be faulty.
    equations = allometry.for_groups(waiting["group"].unique(), chosen, path)
    for group, stems in waiting.groupby("group"):
        equation = equations[group]
        if absent := [measure for measure in equation.needs if measure not in columns]:
            raise SkyleafError(
                f"{path}: {equation} needs a column of {absent[0]}; name it with --column {absent[0]}=NAME."
            )
        kg = equation.agb_kg(**{measure: measured(measure)[stems.index] for measure in equation.needs})
        if ((kg < 0) | np.isinf(kg)).any():
            raise SkyleafError(f"{path}: {equation} gives some stems a negative or endless mass; check it.")
        rows.loc[stems.index, "mass"] = kg / unit.kg
        rows.loc[stems.index, "equation"] = f"{group.casefold() or 'all stems'}: kg = {equation}"
        is_timber = equation == allometry.EQUATIONS["timber"]
        if is_timber and (thin := (measured("diameter")[stems.index] < allometry.TIMBER_LEAST_CM).sum()):
            notes.append(
                f"{thin:,} '{group}' stems are under 4.7 cm, where the timber equation gives too much."
            )
    return notes
