"""The interval of a sum over many cells or trees, whose errors are partly shared."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

Z90 = 1.6449
MIN_SITES = 3
_SITE_SDS = np.geomspace(0.02, 1.5, 200)

Basis = Literal["sites", "own site", "assumed", "harvests"]


class TotalError(BaseModel):
    """A 90% interval for a sum T in kg: T × exp(±√(shared² + 1.645² × ln(1 + scatter_kg / T))).

    `shared` is the error common to a whole site, which no area averages away. The parts' own errors add up
    to a variance of `scatter_kg` × T. `basis` says how `shared` is known.
    """

    shared: float
    scatter_kg: float
    basis: Basis

    def interval(self, total_kg: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        own = np.log1p(self.scatter_kg / np.maximum(total_kg, 1e-9))
        factor = np.exp(np.sqrt(self.shared**2 + Z90**2 * own))
        return total_kg / factor, total_kg * factor


# `shared` of ReforesTree's six sites, and Jucker's errors on BAAD's harvests: python -m benchmarks.biomass.
ASSUMED_SHARED = 0.47
JUCKER_SHARED, JUCKER_LOG_SD = 1.42, 0.94


def between_sites(observed: np.ndarray, predicted: np.ndarray, site: np.ndarray) -> TotalError:
    """The error at a new site, from plots (kg) that were predicted with their whole `site` held out."""
    scatter, weights, site_variance, mean_variance = _site_effects(observed, predicted, site)
    return TotalError(
        shared=_quantile(site_variance + mean_variance, weights), scatter_kg=scatter, basis="sites"
    )


def within_site(observed: np.ndarray, predicted: np.ndarray, block: np.ndarray) -> TotalError:
    """The error over the site that the plots sample, in `block`s: that of the calibration's own mean."""
    _, weights, _, mean_variance = _site_effects(observed, predicted, block)
    scatter = ((observed - predicted) ** 2).sum() / max(predicted.sum(), 1e-9)
    return TotalError(shared=_quantile(mean_variance, weights), scatter_kg=scatter, basis="own site")


def at_unknown_site(own: TotalError) -> TotalError:
    """Too few sites cannot show how sites differ, so a difference measured elsewhere is added."""
    return TotalError(shared=np.hypot(own.shared, ASSUMED_SHARED), scatter_kg=own.scatter_kg, basis="assumed")


def of_jucker(agb_kg: np.ndarray) -> TotalError:
    """The error of a sum of these trees' masses by Jucker's equation."""
    scatter = np.expm1(JUCKER_LOG_SD**2) * (agb_kg**2).sum() / max(agb_kg.sum(), 1e-9)
    return TotalError(shared=JUCKER_SHARED, scatter_kg=scatter, basis="harvests")


def _site_effects(
    observed: np.ndarray, predicted: np.ndarray, site: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """A random-effects model of the sites' log ratios of observed to predicted mass.

    Returns the scatter in kg and, for each SD between sites that is tried, its posterior weight (restricted
    likelihood, flat in log SD), its variance, and the variance of the sites' mean.
    """
    site = np.unique(site, return_inverse=True)[1]
    count, sums = site.max() + 1, np.maximum(np.bincount(site, predicted), 1e-9)
    ratios = np.clip(np.bincount(site, observed) / sums, 0.05, 20)
    if len(site) >= 2 * count:
        residuals = observed / ratios[site] - predicted
        scatter = (residuals**2).sum() / sums.sum() * len(site) / (len(site) - count)
    else:
        scatter = ((observed - predicted) ** 2).sum() / sums.sum()
    deviations = np.log(ratios) * (count - 1) / count  # A site that is left out lies farther from the rest.
    precisions = 1 / (_SITE_SDS[:, None] ** 2 + np.log1p(scatter / sums))
    mean_variance = 1 / precisions.sum(axis=1)
    fit = ((np.log(precisions) - precisions * deviations**2).sum(axis=1) + np.log(mean_variance)) / 2
    weights = np.exp(fit - fit.max())
    return float(scatter), weights / weights.sum(), _SITE_SDS**2, mean_variance


def _quantile(variances: np.ndarray, weights: np.ndarray) -> float:
    """The 95th percentile of a mixture of centred normal distributions."""
    from scipy.special import ndtr

    tried = np.geomspace(1e-3, 10, 400)
    return float(np.interp(0.95, ndtr(tried[:, None] / np.sqrt(variances)) @ weights, tried))
