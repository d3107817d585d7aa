"""Dry above-ground biomass of single trees, from their sizes."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.features.formulas import Formula
from skyleaf.sources.tables import listed, name_key

CARBON_SHARE = 0.47  # IPCC 2006, volume 4, table 4.3.
CO2_PER_CARBON = 44 / 12
TIMBER_LEAST_CM = 4.7  # The timber parabola rises again below this diameter.
VARIABLES = {"d": "diameter", "h": "height", "rho": "density", "cd": "crown_diameter"}


class Equation(NamedTuple):
    """Mass in kg from D (stem diameter, cm), H and CD (height, crown diameter; m) and rho (wood, g/cm³)."""

    text: str
    source: str

    @property
    def needs(self) -> list[str]:
        """The measures that it uses, by their names in `VARIABLES`."""
        return [measure for name, measure in VARIABLES.items() if name in Formula.parse(self.text).names]

    def agb_kg(self, **measures: np.ndarray | float) -> np.ndarray:
        return Formula.parse(self.text)(lambda name: np.asarray(measures[VARIABLES[name]], float))

    def __str__(self) -> str:
        return f"{self.text} ({self.source})"


EQUATIONS = {
    "banana": Equation("0.030 * D^2.13", "van Noordwijk 2002"),
    "cacao": Equation("0.1208 * D^1.98", "Yuliasmara 2009"),
    "timber": Equation("21.3 - 6.95 * D + 0.74 * D^2", "Brown and Iverson 1992"),
    "fruit": Equation("10^-1.11 * D^2.64", "ReforesTree's field table"),
    "other": Equation("0.1466 * D^2.223", "ReforesTree's field table"),
    "chave": Equation("0.0673 * (rho * D^2 * H)^0.976", "Chave et al. 2014"),
    "angiosperm": Equation("0.016 * (H * CD)^2.013 * exp(0.204^2 / 2)", "Jucker et al. 2017"),
    "gymnosperm": Equation("0.109 * (H * CD)^1.790 * exp(0.204^2 / 2)", "Jucker et al. 2017"),
}
_SYNONYMS = {
    **dict.fromkeys(["musa", "musacea", "musaceae", "plantain"], "banana"),
    **dict.fromkeys(["cocoa", "theobroma", "theobromacacao"], "cacao"),
    "citrus": "fruit",
    "broadleaf": "angiosperm",
    "conifer": "gymnosperm",
}


def published(name: str) -> Equation | None:
    """The equation for a group such as banana, or by a name such as chave."""
    return EQUATIONS.get(_SYNONYMS.get(name_key(name), name_key(name)))


def jucker(group: str) -> Equation:
    """The equation from height and crown diameter, for angiosperms or gymnosperms."""
    equation = published(group)
    if equation is None or "crown_diameter" not in equation.needs:
        raise SkyleafError(f"'{group}' is no group of Jucker's equation; give angiosperm or gymnosperm.")
    return equation


def parse_choices(choices: Iterable[str] | Mapping[str, str]) -> dict[str, Equation]:
    """Equations by group, from `GROUP=EQUATION`, or `EQUATION` for every other group (the key "")."""
    pairs = (
        choices.items() if isinstance(choices, Mapping) else (each.rpartition("=")[::2] for each in choices)
    )
    return {name_key(group): published(text) or _own(text) for group, text in pairs}


def for_groups(groups: Iterable[str], chosen: Mapping[str, Equation], source: object) -> dict[str, Equation]:
    """Each group's equation: the one chosen for it, else the one chosen for all, else its published one."""
    found = {group: chosen.get(name_key(group)) or chosen.get("") or published(group) for group in groups}
    if unknown := [group or "(no group)" for group, equation in found.items() if not equation]:
        raise SkyleafError(
            f"{source}: no equation is known for {listed(unknown)}; give --equation NAME or --equation "
            f"'GROUP=0.1*D^2.4'. Names are {listed(EQUATIONS)}."
        )
    return {group: equation for group, equation in found.items() if equation}


def carbon_and_co2(agb: np.ndarray | float) -> tuple[np.ndarray | float, np.ndarray | float]:
    """In the unit of the dry mass."""
    return agb * CARBON_SHARE, agb * CARBON_SHARE * CO2_PER_CARBON


def _own(text: str) -> Equation:
    if not any(map(str.isalpha, text)) or not Formula.parse(text).names <= set(VARIABLES):
        raise SkyleafError(
            f"'{text}' is neither an equation's name ({listed(EQUATIONS)}) nor a formula in D (cm), H (m), "
            "rho (g/cm³) and CD (m), such as 0.1*D^2.4."
        )
    return Equation(text.strip(), "the user's own")
