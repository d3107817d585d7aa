"""Vegetation indices: which ones a raster's bands allow, and their values."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.features.formulas import Formula
from skyleaf.sources import bands
from skyleaf.sources.bands import COLOURS
from skyleaf.sources.spectra import Spectra
from skyleaf.sources.tables import listed

INDICES = {
    "ndvi": "(nir - red) / (nir + red)",
    "gndvi": "(nir - green) / (nir + green)",
    "ndre": "(nir - rededge) / (nir + rededge)",
    "cig": "nir / green - 1",
    "cire": "nir / rededge - 1",
    "psri": "(red - blue) / rededge",
    "osavi": "(nir - red) / (nir + red + 0.16)",
    "evi2": "2.5 * (nir - red) / (nir + 2.4 * red + 1)",
    "ngrdi": "(green - red) / (green + red)",
    "gli": "(2 * green - red - blue) / (2 * green + red + blue)",
    "exg": "(2 * green - red - blue) / (red + green + blue)",
    "bgi": "blue / green",
    "pri": "(r531 - r570) / (r531 + r570)",
    "wi": "r900 / r970",
}
# The first that the bands allow tells green canopy from soil. NDVI alone passes dark, damp soil.
CANOPY = ("ndvi > 0.4 and exg > 0.1", "exg > 0.1", "ndvi > 0.5", "ngrdi > 0")
_NEED_REFLECTANCE = ("osavi", "evi2")  # Their constants mean nothing in other units.
_REACH_NM = 8
_TAKEN = re.compile(
    rf"{'|'.join(COLOURS)}|(b|r|wl)[\d.]+|cover|plot_id|geometry|date|pixels|height.*|.*_canopy"
)

Formulas = Sequence[str] | Mapping[str, str]


def parse_named(formulas: Formulas) -> dict[str, Formula]:
    """Formulas by name, from a mapping or from texts such as 'sr=nir/red'."""
    pairs = formulas.items() if isinstance(formulas, Mapping) else (f.partition("=")[::2] for f in formulas)
    parsed = {}
    for name, text in ((name.strip().lower(), text) for name, text in pairs):
        if not text or not name.isidentifier() or _TAKEN.fullmatch(name) or name in parsed:
            raise SkyleafError(f"--index {name}: give each formula a name of its own, as in sr=nir/red.")
        parsed[name] = Formula.parse(text)
    return parsed


def band_labels(spectra: Spectra) -> dict[int, str]:
    """A column name for each good band: its colour, else its wavelength (wl550), else its number (b3)."""
    names = [band.name for band in spectra.good]
    labels = [
        band.name if band.name and names.count(band.name) == 1 else f"wl{round(band.wavelength_nm or 0, 1):g}"
        for band in spectra.good
    ]
    return {
        band.number: label if label != "wl0" and labels.count(label) == 1 else f"b{band.number}"
        for band, label in zip(spectra.good, labels, strict=True)
    }


class Indices:
    """The built-in indices that a raster allows, the user's own, and the test for `canopy` if there is one.

    A formula may use the indices before it. Users' formulas that this raster cannot give are `refused`.
    """

    def __init__(self, spectra: Spectra, own: Mapping[str, Formula], canopy: Formula | None = None) -> None:
        self._spectra = spectra
        self._rows: dict[str, int | None] = {}
        self.formulas: dict[str, Formula] = {}
        self.refused: dict[str, str] = {}
        unfit = {*own, *(() if _is_reflectance(spectra) else _NEED_REFLECTANCE)}
        built_in = {name: Formula.parse(text) for name, text in INDICES.items() if name not in unfit}
        for name, formula in {**built_in, **own}.items():
            if not self._missing(formula):
                self.formulas[name] = formula
            elif name in own:
                self.refused[name] = self._refusal(formula)
        if canopy and self._missing(canopy):
            raise SkyleafError(self._refusal(canopy))
        usable = (formula for formula in map(Formula.parse, CANOPY) if not self._missing(formula))
        self.canopy = canopy or next(usable, None)

    def evaluate(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Every index, and the bands that they use, from the good bands' `values`, (bands, pixels)."""
        rows = {name: row for name, row in self._rows.items() if row is not None}
        known = {name: np.ascontiguousarray(values[row], np.float32) for name, row in rows.items()}
        for name, formula in self.formulas.items():
            known[name] = formula(known.__getitem__)
        return known

    def _missing(self, formula: Formula) -> list[str]:
        for name in formula.names - self._rows.keys():
            band = _find(self._spectra.good, name)
            self._rows[name] = self._spectra.good.index(band) if band else None
        return sorted(name for name in formula.names - self.formulas.keys() if self._rows[name] is None)

    def _refusal(self, formula: Formula) -> str:
        return (
            f"{self._spectra.name}: has no {listed(self._missing(formula))} for '{formula.text}'; name its "
            f"bands with --bands ({', '.join(COLOURS)}), or write b3 for band 3 and r670 for 670 nm."
        )


def _find(good: Sequence[bands.Band], name: str) -> bands.Band | None:
    if found := re.fullmatch(r"b([0-9]+)", name):
        return next((band for band in good if band.number == int(found[1])), None)
    if found := re.fullmatch(r"(?:r|wl)([0-9]+)", name):
        gaps = {band: abs(band.wavelength_nm - int(found[1])) for band in good if band.wavelength_nm}
        return min((band for band in gaps if gaps[band] <= _REACH_NM), key=gaps.__getitem__, default=None)
    return bands.find(good, name) if name in COLOURS else None


def _is_reflectance(spectra: Spectra) -> bool:
    pixels = spectra.read(spectra.middle)
    return (
        pixels.values.dtype.kind == "f"
        and bool(pixels.valid.any())
        and (np.percentile(pixels.values[:, pixels.valid], 99) <= 1.5)
    )
