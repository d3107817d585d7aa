"""What randomly drawn, fully checked squares say of a whole site, with 95% intervals.

The squares are the sampling units, since errors come in patches. The estimators are ratio estimators for
a cluster sample (Cochran, Sampling Techniques, chapters 6 and 9A).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LEAST_SQUARES = 3
_UNSEEN_ERRORS = 2  # Squares without an error do not show that the site has none.


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Audit:
    """For each square: its area, and how many trees are there, were found by the model, and both."""

    area_m2: np.ndarray
    true: np.ndarray
    found: np.ndarray
    matched: np.ndarray

    def precision(self) -> Estimate | None:
        return self._share(self.found)

    def recall(self) -> Estimate | None:
        return self._share(self.true)

    def count(self, found: int, area_m2: float) -> Estimate:
        """The trees on unchecked ground: those `found` there, plus the squares' net error per area.

        The variance is at least what independent errors would give, which few squares often understate.
        """
        net, sampled_m2 = self.true - self.found, self.area_m2.sum()
        errors = (self.true + self.found - 2 * self.matched).sum()
        variance = max(_variance_of_sum(net, self.area_m2), errors + _UNSEEN_ERRORS)
        value = found + area_m2 * net.sum() / sampled_m2
        reach = self._t * math.sqrt(variance * area_m2 * (area_m2 + sampled_m2)) / sampled_m2
        return Estimate(*(max(0.0, float(number)) for number in (value, value - reach, value + reach)))

    def _share(self, whole: np.ndarray) -> Estimate | None:
        """Wilson's interval, for the number of independent trees that the squares are worth."""
        if not (total := whole.sum()):
            return None
        share = self.matched.sum() / total
        independent = total * share * (1 - share)
        effect = max(1, _variance_of_sum(self.matched, whole) / independent) if independent else 1
        weight = self._t**2 * effect / total
        centre = (share + weight / 2) / (1 + weight)
        reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
        return Estimate(float(share), float(max(0, centre - reach)), float(min(1, centre + reach)))

    @property
    def _t(self) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(len(self.true) - 1, 0.975))


def _variance_of_sum(values: np.ndarray, sizes: np.ndarray) -> float:
    """Of the sum of `values`, about their ratio to `sizes`."""
    residuals = values - sizes * values.sum() / sizes.sum()
    return float(np.sum(residuals**2) * len(values) / (len(values) - 1))
