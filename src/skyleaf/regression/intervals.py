"""Prediction intervals from held-out errors."""

import math

import numpy as np
from pydantic import BaseModel

LEVEL = 0.9
_ROWS_FOR_A_SLOPE = 20


class Spread(BaseModel):
    """Half the width of a 90% interval: `base + slope · predicted`, and no less than `least`."""

    base: float
    slope: float
    least: float

    @classmethod
    def of(cls, observed: np.ndarray, predicted: np.ndarray) -> "Spread":
        """Normalised conformal intervals (Lei et al. 2018, section 5.2): errors grow with most targets."""
        errors = np.abs(observed - predicted)
        if not (mean := errors.mean()):
            return cls(base=0, slope=0, least=0)
        centred, slope = predicted - predicted.mean(), 0.0
        if len(errors) >= _ROWS_FOR_A_SLOPE and np.ptp(predicted) > 0:
            slope = centred @ errors / (centred @ centred)
        shape = cls(base=mean - slope * predicted.mean(), slope=slope, least=mean * 0.3)
        ratios = np.sort(errors / shape(predicted))
        factor = ratios[min(math.ceil((len(ratios) + 1) * LEVEL), len(ratios)) - 1]
        return cls(base=shape.base * factor, slope=slope * factor, least=shape.least * factor)

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        return np.maximum(self.base + self.slope * predicted, self.least)
