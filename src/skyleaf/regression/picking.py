"""Tuning each candidate, and picking among them, from held-out outputs."""

from typing import NamedTuple

import numpy as np

_SHARES = 10
_EQUATIONS = ("linear", "power_law")


class Pick(NamedTuple):
    """Each candidate's best setting, and the `weights` of those in the model's average."""

    settings: dict[str, int]
    weights: dict[str, float]

    def alone(self, name: str) -> "Pick":
        return Pick(self.settings, {name: 1.0})

    def blend(self, outputs: dict[str, np.ndarray]) -> np.ndarray:
        """(rows, outputs) from the candidates' (rows, settings, outputs)."""
        return np.sum([w * outputs[name][:, self.settings[name]] for name, w in self.weights.items()], axis=0)


def pick(outputs: dict[str, np.ndarray], y: np.ndarray, fold: np.ndarray, prefer_equation: bool) -> Pick:
    """The average of candidates with the least squared error on `y` (rows, outputs).

    It grows a tenth at a time (ensemble selection, Caruana et al. 2004), so it may be one candidate alone.
    With `prefer_equation`, a line or power law wins unless the average beats it by more than chance.
    """
    settings = {
        name: int(_squares(path - y[:, None]).mean(axis=0).argmin()) for name, path in outputs.items()
    }
    errors = {name: outputs[name][:, setting] - y for name, setting in settings.items()}
    stacked, shares = np.stack(list(errors.values()), axis=1), np.zeros(len(errors))
    for _ in range(_SHARES):
        total = np.tensordot(stacked, shares, (1, 0))
        shares[_squares(total[:, None] + stacked).mean(axis=0).argmin()] += 1
    best = Pick(settings, {name: float(n / _SHARES) for name, n in zip(errors, shares, strict=True) if n})
    equations = [name for name in _EQUATIONS if name in errors]
    if prefer_equation and equations:
        name = min(equations, key=lambda name: _squares(errors[name]).mean())
        if not _is_clear(_squares(errors[name]) - _squares(best.blend(outputs) - y), fold):
            return best.alone(name)
    return best


def _squares(errors: np.ndarray) -> np.ndarray:
    return np.nan_to_num((errors**2).sum(axis=-1), nan=np.inf)


def _is_clear(gains: np.ndarray, fold: np.ndarray) -> bool:
    """Whether the gain over the folds is more than two standard errors."""
    sums = np.bincount(np.unique(fold, return_inverse=True)[1], gains)
    return len(sums) > 1 and bool(sums.mean() > 2 * sums.std(ddof=1) / np.sqrt(len(sums)))
