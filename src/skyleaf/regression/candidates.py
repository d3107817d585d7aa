"""The models that compete."""

from collections.abc import Callable, Iterable

import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.regression import forests, smooth
from skyleaf.regression.forms import Form
from skyleaf.sources.tables import listed, name_words

CANDIDATES: dict[str, Callable[[smooth.Training], Form]] = {
    "linear": smooth.linear,
    "power_law": smooth.power_law,
    "ridge": smooth.ridge,
    "pls": smooth.pls,
    "elastic_net": smooth.elastic_net,
    "kernel_ridge": smooth.kernel_ridge,
    "svm": smooth.svm,
    "knn": smooth.knn,
    "random_forest": forests.random_forest,
    "xgboost": forests.xgboost,
    "lightgbm": forests.lightgbm,
}
PAPER = ("linear", "knn", "svm", "random_forest", "xgboost")
_POWER_INPUTS = 8


def choose(names: Iterable[str] | None, x: np.ndarray, y: np.ndarray) -> list[str]:
    """The named candidates (`paper` stands for the biomass paper's five), or all that suit the data."""
    suits_power = y.shape[1] == 1 and x.shape[1] <= _POWER_INPUTS and not (y < 0).any() and not (x < 0).any()
    if not names:
        return [name for name in CANDIDATES if suits_power or name != "power_law"]
    keys = ["_".join(name_words(name.lower())) for name in names]
    chosen = [name for key in keys for name in (PAPER if key == "paper" else [key])]
    if unknown := [name for name in chosen if name not in CANDIDATES]:
        raise SkyleafError(
            f"There is no model '{unknown[0]}'; choose from {listed([*CANDIDATES, 'paper'], 20)}."
        )
    if "power_law" in chosen and not suits_power:
        raise SkyleafError(
            f"A power law needs a numeric target and at most {_POWER_INPUTS} features, none of them negative."
        )
    return [name for name in CANDIDATES if name in chosen]
