"""Which features a model leans on, measured on held-out rows."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from skyleaf.regression.inputs import Feature, Filler, owners

_FAMILIES, _CENTRES = 15, 300
_ROWS = 300

HeldOut = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]


def importance(
    features: list[Feature], x: np.ndarray, y: np.ndarray, folds: Sequence[HeldOut]
) -> pd.DataFrame:
    """`feature`, `columns` and `importance`: the rise in squared error on shuffling it, over y's variance.

    Each fold is its rows and the model that never saw them. In a wide table, correlated features are
    shuffled together, since any one of them alone has stand-ins.
    """
    rng, owner = np.random.default_rng(0), owners(features)
    families = _families(Filler.of(x)(x)[:, np.unique(owner, return_index=True)[1]], y)
    lost, count = np.zeros(len(families)), 0
    for rows, predict in folds:
        rows = np.resize(rng.permutation(rows), min(_ROWS, max(len(rows), 60)))
        donors, count = x[rng.integers(len(x), size=len(rows))], count + len(rows)
        before = ((predict(x[rows]) - y[rows]) ** 2).sum()
        for index, members in enumerate(families.values()):
            shuffled = np.where(np.isin(owner, members), donors, x[rows])
            lost[index] += ((predict(shuffled) - y[rows]) ** 2).sum() - before
    table = pd.DataFrame(
        {
            "feature": [features[leader].name for leader in families],
            "columns": [len(members) for members in families.values()],
            "importance": lost / count / y.var(axis=0).sum(),
        }
    )
    return table.sort_values("importance", ascending=False, ignore_index=True)


def _families(x: np.ndarray, y: np.ndarray) -> dict[int, np.ndarray]:
    """Columns grouped by correlation, each group under its member that best follows the target."""
    if x.shape[1] <= _FAMILIES:
        return {index: np.array([index]) for index in range(x.shape[1])}
    z = x - x.mean(axis=0)
    z /= np.maximum(np.linalg.norm(z, axis=0), 1e-300)
    relevance = np.abs(z.T @ y).max(axis=1)
    likeness = (z.T @ z[:, :: -(-z.shape[1] // _CENTRES)]) ** 2
    centres, covered = [], np.zeros((z.shape[1], 1))
    for _ in range(_FAMILIES):  # Each new centre is the one that adds most to how well all are stood for.
        centres.append(np.maximum(likeness, covered).sum(axis=0).argmax())
        covered = np.maximum(covered, likeness[:, centres[-1:]])
    family = likeness[:, centres].argmax(axis=1)
    groups = [np.flatnonzero(family == each) for each in np.unique(family)]
    return {int(members[relevance[members].argmax()]): members for members in groups}
