"""Colours for the values of one column."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
import pandas as pd

from skyleaf.report.page import number
from skyleaf.report.pictures import CLASS_COLOURS, Colour

_GREY = (190, 190, 190)
_SHADES = 24
_MORE = [(120, 255, 120), (255, 180, 190), (170, 110, 255), (0, 160, 140), (160, 100, 40), (200, 220, 255)]
_DISTINCT: list[Colour] = [*CLASS_COLOURS.values(), *_MORE]


class Categories:
    """A colour a value: `known` ones first, and others as they turn up."""

    def __init__(self, known: Iterable[object] = ()) -> None:
        self.colours = np.array([*_DISTINCT, _GREY], np.uint8)
        self._places = {value: place for place, value in enumerate(known)}

    def shades(self, values: np.ndarray) -> np.ndarray:
        """Indices into `colours`; the last is for no value."""
        codes, names = pd.factorize(values)
        places = [self._places.setdefault(name, len(self._places)) % len(_DISTINCT) for name in names]
        return np.array([*places, len(_DISTINCT)], np.uint8)[codes]

    def legend(self) -> dict[str, Any]:
        shown = [[str(name), css(colour)] for name, colour in zip(self._places, _DISTINCT, strict=False)]
        return {"classes": shown, "more": len(self._places) - len(shown)}


class Ramp:
    """From the 2nd to the 98th percentile of `values`, in colours that stand out on vegetation."""

    def __init__(self, values: np.ndarray) -> None:
        finite = values[np.isfinite(values)]
        self._ends = np.percentile(finite, [2, 98]).tolist() if len(finite) else [0.0, 1.0]
        ramp = cv2.applyColorMap(np.linspace(35, 225, _SHADES).astype(np.uint8), cv2.COLORMAP_TURBO)
        self.colours = np.array([*ramp.reshape(-1, 3)[:, ::-1], _GREY], np.uint8)

    def shades(self, values: np.ndarray) -> np.ndarray:
        """Indices into `colours`; the last is for no value."""
        (low, high), values = self._ends, np.asarray(values, float)
        places = ((values - low) / ((high - low) or 1) * _SHADES).clip(0, _SHADES - 1)
        return np.nan_to_num(places, nan=_SHADES).astype(np.uint8)

    def legend(self) -> dict[str, Any]:
        return {"ramp": [css(colour) for colour in self.colours[:-1]], "ends": list(map(number, self._ends))}


def css(colour: Iterable[int]) -> str:
    return "#" + bytes(list(colour)[:3]).hex()
