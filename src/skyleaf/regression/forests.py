"""Random forests and boosted trees, fitted by their libraries and copied into plain arrays."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skyleaf.regression.forms import Trees
from skyleaf.regression.smooth import Training

_ROUNDS = np.array([10, 20, 35, 60, 100])


class _Tree(NamedTuple):
    """Nodes from the root on; a leaf's `left` is negative."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray


_NOTHING = _Tree(np.zeros(1), np.zeros(1), np.full(1, -1), np.full(1, -1), np.zeros((1, 1)))


def random_forest(data: Training) -> Trees:
    from sklearn.tree import DecisionTreeRegressor

    rows, inputs = data.x.shape
    x, rng, trees = np.asfortranarray(data.x, np.float32), np.random.default_rng(data.seed), []
    tried = inputs if inputs < 4 else max(2, round(min(inputs / 3, 1.5 * inputs**0.5)))
    for _ in range(_ROUNDS[-1]):
        drawn = np.bincount(rng.integers(rows, size=min(rows, 3_000)), minlength=rows).astype(float)
        grower = DecisionTreeRegressor(
            max_features=tried, min_samples_leaf=2, random_state=rng.integers(2**31)
        )
        tree = grower.fit(x, data.deviations, drawn, check_input=False).tree_
        values = tree.value[:, :, 0] / _ROUNDS[-1]
        trees.append(_Tree(tree.feature, tree.threshold, tree.children_left, tree.children_right, values))
    return _joined(trees, data, _ROUNDS[-1:])


def xgboost(data: Training) -> Trees:
    import xgboost

    options = {"eta": 0.1, "max_depth": 4, "subsample": 0.8, "base_score": 0.0, "max_bin": _bins(data)}
    options |= {"colsample_bytree": _column_share(data), "seed": data.seed, "nthread": 1}

    def boost(x: np.ndarray, y: np.ndarray) -> list[_Tree]:
        booster = xgboost.train(options, xgboost.DMatrix(x, y, nthread=1), int(_ROUNDS[-1]))
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        return [_from_xgboost(tree) for tree in model["trees"]]

    return _boosted(data, boost)


def lightgbm(data: Training) -> Trees:
    """With the learning rate (0.1) and leaves (30) of the published LAI model."""
    import lightgbm

    options = {
        "learning_rate": 0.1,
        "num_leaves": 30,
        "min_data_in_leaf": int(np.clip(len(data.x) // 10, 2, 20)),
    }
    options |= {"max_bin": _bins(data), "min_data_in_bin": 1, "feature_fraction": _column_share(data)}
    options |= {"seed": data.seed, "num_threads": 1, "verbose": -1, "force_col_wise": True}

    def boost(x: np.ndarray, y: np.ndarray) -> list[_Tree]:
        rows = lightgbm.Dataset(x, y, params={**options, "feature_pre_filter": False})
        text = lightgbm.train(options, rows, int(_ROUNDS[-1]), keep_training_booster=True).model_to_string()
        return [_from_lightgbm(tree) for tree in text.partition("end of trees")[0].split("\nTree=")[1:]]

    return _boosted(data, boost)


def _bins(data: Training) -> int:
    return 255 if data.x.shape[1] <= 20 else 32


def _column_share(data: Training) -> float:
    """Each tree sees all of a narrow table, and a sample of a wide one, whose columns repeat each other."""
    return float(np.clip(40 / data.x.shape[1], 0.1, 1))


def _boosted(data: Training, boost: Callable[[np.ndarray, np.ndarray], list[_Tree]]) -> Trees:
    """Boost each standardised output, and lay the trees out round by round."""
    x, sds = data.x.astype(np.float32), np.where(data.y.std(axis=0) > 0, data.y.std(axis=0), 1)
    outputs = []
    for y, unit in zip((data.deviations / sds).T, np.diag(sds), strict=True):
        trees = boost(x, y)
        trees += [_NOTHING] * (_ROUNDS[-1] - len(trees))
        outputs.append([tree._replace(values=tree.values * unit) for tree in trees])
    return _joined([tree for turn in zip(*outputs, strict=True) for tree in turn], data, _ROUNDS * len(sds))


def _from_xgboost(tree: dict[str, list]) -> _Tree:
    conditions = np.array(tree["split_conditions"], np.float32)  # A leaf's condition is its value.
    below = np.nextafter(conditions, np.float32(-np.inf))  # XGBoost goes right from the condition on.
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    return _Tree(np.array(tree["split_indices"]), below, left, right, conditions[:, None])


def _from_lightgbm(text: str) -> _Tree:
    lines = dict(line.partition("=")[::2] for line in text.splitlines())
    feature, threshold, left, right, leaves = (
        np.array(lines.get(key, "").split(), float)
        for key in ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
    )
    left, right = (np.where(child < 0, len(feature) - 1 - child, child) for child in (left, right))
    splits = [np.r_[array, np.full(len(leaves), -1)] for array in (feature, threshold, left, right)]
    return _Tree._make([*splits, np.r_[np.zeros(len(feature)), leaves][:, None]])


def _joined(trees: list[_Tree], data: Training, counts: np.ndarray) -> Trees:
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    feature, threshold, left, right, values = (np.concatenate(parts) for parts in zip(*trees, strict=True))
    children = np.stack([left, right], axis=1) + np.repeat(roots, sizes)[:, None]
    children = np.where(left[:, None] < 0, np.arange(len(left))[:, None], children).astype(np.int64)
    feature = np.maximum(feature, 0).astype(np.int64)
    return Trees(roots, feature, threshold.astype(float), children, values, data.y.mean(axis=0), counts)
