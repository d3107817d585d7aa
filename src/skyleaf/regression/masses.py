"""Units of mass, as a column's name gives them."""

import numpy as np
from pydantic import BaseModel

from skyleaf.features.stands import M2_PER_HA
from skyleaf.sources.tables import name_words

_MASS = {"agb", "biomass", "mass", "weight"}
_KG = {"kg": 1.0, "g": 1e-3, "t": 1e3, "mg": 1e3, "ton": 1e3, "tons": 1e3, "tonnes": 1e3, "lb": 0.45359237}
_FILLER = {
    "dry",
    "above",
    "ground",
    "aboveground",
    "total",
    "field",
    "plot",
    "tree",
    "stem",
    "per",
    "ha",
    "1",
}


class MassUnit(BaseModel):
    """Kilograms in one unit of a column of totals, or of masses `per_ha`; assumed unless `stated`."""

    kg: float
    per_ha: bool
    stated: bool

    def to_kg(self, values: np.ndarray, area_m2: np.ndarray | float) -> np.ndarray:
        return values * self.kg * (area_m2 / M2_PER_HA if self.per_ha else 1)


def mass_unit(name: str) -> MassUnit | None:
    """The unit of a column of dry biomass such as `agb_kg` or `Biomass (Mg/ha)`; None for any other."""
    words = set(name_words(name.lower()))
    if not words & _MASS or words - _MASS - _FILLER - set(_KG):
        return None
    return unit_in(name)


def unit_in(name: str) -> MassUnit:
    """The unit that a name states; without one, kg for a total and tonnes for a mass per hectare."""
    words = name_words(name.lower())
    stated = next((_KG[word] for word in words if word in _KG), None)
    return MassUnit(kg=stated or (1e3 if "ha" in words else 1.0), per_ha="ha" in words, stated=bool(stated))
