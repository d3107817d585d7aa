"""The stored forms against the libraries that they stand in for."""

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR

from skyleaf.regression import forests, smooth

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(3, 2, (2, 60, 6))
Y = X[:, 0] * 2 + np.sin(X[:, 1]) + RNG.normal(0, 0.3, 60)
DATA = smooth.Training(X, Y[:, None])


@pytest.mark.parametrize(
    ("candidate", "setting", "peer"),
    [
        (smooth.linear, 0, LinearRegression()),
        (smooth.ridge, 9, Ridge(6)),
        (smooth.pls, 2, PLSRegression(3)),
        (smooth.knn, 3, KNeighborsRegressor(5)),
        (smooth.svm, 1, SVR(gamma=0.5 / 6)),
    ],
)
def test_smooth_models_agree_with_scikit_learn(candidate, setting, peer):
    peer.fit(DATA.z, (Y - Y.mean()) / Y.std())
    expected = peer.predict((NEW - DATA.centre) / DATA.scale).ravel() * Y.std() + Y.mean()
    np.testing.assert_allclose(candidate(DATA).only(np.array([setting]))(NEW).ravel(), expected, atol=1e-2)


def test_ridge_on_more_columns_than_rows():
    wide = smooth.Training(RNG.normal(size=(20, 90)), Y[:20, None])
    expected = Ridge(90).fit(wide.z, Y[:20]).predict(wide.z)
    np.testing.assert_allclose(smooth.ridge(wide)(wide.x)[:, 9, 0], expected)


@pytest.mark.parametrize("library", [xgboost, lightgbm])
def test_copied_trees_predict_as_their_booster_does(library, monkeypatch):
    boosters, train = [], library.train
    monkeypatch.setattr(library, "train", lambda *a, **k: boosters.append(train(*a, **k)) or boosters[0])
    form, rows = getattr(forests, library.__name__)(DATA), np.vstack([X, NEW]).astype(np.float32)
    expected = boosters[0].predict(xgboost.DMatrix(rows) if library is xgboost else rows)
    np.testing.assert_allclose(form(rows)[:, -1, 0], expected * Y.std() + Y.mean(), atol=1e-4)


@pytest.mark.parametrize("candidate", [forests.random_forest, smooth.kernel_ridge, smooth.elastic_net])
def test_the_others_learn_a_known_relation(candidate):
    errors = candidate(DATA)(NEW)[..., 0] - (NEW[:, 0] * 2 + np.sin(NEW[:, 1]))[:, None]
    assert (errors**2).mean(axis=0).min() < 0.3 * Y.var()


def test_the_power_law_finds_its_exponent_and_passes_through_zero():
    x = np.linspace(0, 9, 20)[:, None]
    form = smooth.power_law(smooth.Training(x, 3 * x**1.5))
    np.testing.assert_allclose(form(np.array([[0.0], [100.0]])).ravel(), [0, 3_000], rtol=1e-3, atol=1e-3)
