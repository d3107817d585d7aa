"""Tuning each candidate, and picking among them, from held-out outputs.

With a few hundred rows, the winner of a contest is often just lucky. So tuning averages over the settings
that might be best, and the pick leaves a steady default only as far as that pays on folds it did not see.
"""

from typing import NamedTuple

import numpy as np

STEADY = ("ridge", "pls", "kernel_ridge", "xgboost")
_EQUATIONS = ("linear", "power_law")
_DRAWS, _SHARES = 40, 10


class Pick(NamedTuple):
    """Each candidate's `mixes` (weights over its settings), and the `weights` of those in the average."""

    mixes: dict[str, np.ndarray]
    weights: dict[str, float]

    def alone(self, name: str) -> "Pick":
        return Pick(self.mixes, {name: 1.0})

    def blend(self, outputs: dict[str, np.ndarray]) -> np.ndarray:
        """(rows, outputs) from the candidates' (rows, settings, outputs)."""
        return np.sum([w * (self.mixes[name] @ outputs[name]) for name, w in self.weights.items()], axis=0)


def pick(outputs: dict[str, np.ndarray], y: np.ndarray, fold: np.ndarray, prefer_equation: bool) -> Pick:
    """The average of candidates to use for `y` (rows, outputs), whose rows were held out in `fold`s from 0.

    With `prefer_equation`, a straight line gives way to a power law, and either to an average, only if
    it is clearly beaten.
    """
    rng = np.random.default_rng(0)
    draws = rng.exponential(size=(_DRAWS, len(y))) * rng.exponential(size=(_DRAWS, fold.max() + 1))[:, fold]
    mixes = {name: _mix(path - y[:, None], draws) for name, path in outputs.items()}
    errors = {name: mixes[name] @ path - y for name, path in outputs.items()}
    weights, average_errors = _average(
        np.stack(list(errors.values()), axis=-1), fold, np.isin([*errors], STEADY)
    )
    average = Pick(
        mixes, {name: float(weight) for name, weight in zip(errors, weights, strict=True) if weight}
    )
    equations = [name for name in _EQUATIONS if name in errors]
    if not (prefer_equation and equations):
        return average
    name = equations[-1 if _clearly_beats(errors[equations[-1]], errors[equations[0]], fold) else 0]
    return average if _clearly_beats(average_errors, errors[name], fold) else average.alone(name)


def _mix(errors: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """How often each setting is the best, when folds and rows are reweighted (a Bayesian bootstrap)."""
    return np.bincount((draws @ _squares(errors)).argmin(axis=1), minlength=errors.shape[1]) / len(draws)


def _average(errors: np.ndarray, fold: np.ndarray, is_steady: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights for (rows, outputs, candidates) errors, and the errors to expect of their average."""
    parts = [errors[fold == each].reshape(-1, errors.shape[-1]) for each in range(fold.max() + 1)]
    products = np.array([part.T @ part for part in parts])
    best = _greedy(products.sum(axis=0))
    others = np.array([_greedy(np.delete(products, each, 0).sum(axis=0)) for each in range(len(parts))])
    unseen = (errors * others[fold][:, None]).sum(axis=-1)
    if not is_steady.any():
        return best, unseen
    steady = is_steady / is_steady.sum()
    start = errors @ steady
    step = unseen - start
    trust = np.clip(-(start * step).sum() / max((step**2).sum(), 1e-300), 0, 1)
    weights = steady + trust * (best - steady)
    weights[weights < 0.04] = 0
    return weights / weights.sum(), start + trust * step


def _greedy(products: np.ndarray) -> np.ndarray:
    """Ensemble selection (Caruana et al. 2004), a tenth at a time, from the errors' cross products."""
    shares = np.zeros(len(products))
    for _ in range(_SHARES):
        shares[(2 * products @ shares + products.diagonal()).argmin()] += 1
    return shares / _SHARES


def _squares(errors: np.ndarray) -> np.ndarray:
    return (errors**2).sum(axis=-1)


def _clearly_beats(challenger: np.ndarray, holder: np.ndarray, fold: np.ndarray) -> bool:
    """Whether the squared error falls by a third, or by a twentieth and over two standard errors."""
    gains = np.bincount(fold, _squares(holder) - _squares(challenger))
    share = gains.sum() / max(_squares(holder).sum(), 1e-300)
    is_steady = len(gains) > 1 and gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(share > 1 / 3 or (share > 0.05 and is_steady))
