import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.errors import SkyleafError
from skyleaf.regression.columns import default_folds, left_out
from skyleaf.regression.fitting import fit_model
from skyleaf.regression.folds import Folds
from skyleaf.regression.model import ARRAYS, CARD, Model

QUICK = ["linear", "ridge", "pls", "knn"]


def sample(rows, seed=0):
    """Errors that grow with the target, a text column and gaps."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"a": rng.uniform(1, 10, rows), "kind": rng.choice(["oak", "ash"], rows), "b": rng.random(rows)}
    )
    target = (3 * table["a"] + 5 * (table["kind"] == "oak")) * rng.normal(1, 0.1, rows)
    return table.assign(b=table["b"].where(table["b"] > 0.1)), target.rename("y")


@pytest.fixture(scope="module")
def fitted():
    return fit_model(*sample(300), Folds.contiguous(300), QUICK)


def test_intervals_hold_for_small_and_large_targets_alike(fitted):
    table, target = sample(4_000, 1)
    new = fitted.model.predict(table)
    inside = target.between(new["lower"], new["upper"])
    assert fitted.scores["r2"] > 0.9
    assert 0.85 < fitted.scores["coverage"] < 0.95
    assert inside.groupby(table["a"] > 5.5).mean().between(0.85, 0.95).all()
    assert fitted.importance()["feature"].tolist() == ["a", "kind", "b"]


def test_rows_unlike_the_training_rows_are_flagged(fitted):
    rows = pd.DataFrame(
        {" A": [5, 50, 5, None], "kind": ["OAK", "oak", "elm", None], "b": [None, 0.5, 0.5, None]}
    )
    new = fitted.model.predict(rows)
    assert new["outside_features"].tolist()[:3] == ["", "a", "kind"]
    assert new["predicted"][0] == pytest.approx(20, abs=1)
    assert np.isnan(new["predicted"][3])


@pytest.mark.parametrize(
    "folds", [Folds.contiguous(48), Folds.by_group(np.arange(48) // 6), Folds.random(48)]
)
def test_a_folds_targets_have_no_say_in_its_predictions(folds):
    table, target = sample(48)
    changed = target.where(folds.fold != 0, target[::-1].to_numpy() * 9)
    before, after = (
        fit_model(table, y, folds, QUICK).predictions.query("fold == 1") for y in (target, changed)
    )
    pd.testing.assert_frame_equal(before.drop(columns="observed"), after.drop(columns="observed"))


def test_noise_is_not_mistaken_for_signal():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 300)))
    assert fit_model(noise.iloc[:, 1:], noise[0], Folds.shuffled(60), QUICK).scores["r2"] < 0.05


def test_a_clear_curve_gets_a_power_law_and_a_line_stays_a_line():
    x = pd.DataFrame({"area": np.random.default_rng(0).uniform(1, 50, 30)})
    curve, line = (
        fit_model(x, y.rename("kg"), Folds.contiguous(30), ["linear", "power_law", "knn"]).model.equation()
        for y in (2 * x["area"] ** 2, 7 + 3 * x["area"])
    )
    assert line == "kg = 7 + 3 × area"
    assert [float(part) for part in curve[5:].split(" × area^")] == pytest.approx([2, 2], rel=1e-4)


def test_the_middle_of_three_ordered_classes_is_found():
    x = pd.DataFrame({"a": np.random.default_rng(0).random(90)})
    target = pd.cut(x["a"], 3, labels=["low", "mid", "high"]).rename("class")
    result = fit_model(x, target, Folds.contiguous(90), ["ridge"])
    new = result.model.predict(pd.DataFrame({"a": [0.1, 0.5, 0.9]}))
    assert result.scores["accuracy"] > 0.85
    assert new["predicted"].tolist() == ["low", "mid", "high"]
    np.testing.assert_allclose(new.filter(like="probability_").sum(axis=1), 1)


@pytest.mark.parametrize("name", ["ridge", "svm", "knn", "lightgbm"])
def test_a_saved_model_predicts_the_same(name, tmp_path):
    table, target = sample(30)
    model = fit_model(table, target, Folds.random(30), [name]).model
    model.save(tmp_path)
    pd.testing.assert_frame_equal(Model.load(tmp_path).predict(table), model.predict(table))


def test_newer_and_damaged_models_are_refused(fitted, tmp_path):
    fitted.model.save(tmp_path)
    (tmp_path / ARRAYS).write_bytes((tmp_path / ARRAYS).read_bytes()[:-9])
    with pytest.raises(SkyleafError, match="damaged"):
        Model.load(tmp_path)
    (tmp_path / CARD).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(SkyleafError, match="newer Skyleaf"):
        Model.load(tmp_path)


@given(st.lists(st.integers(0, 14), min_size=8, max_size=60).filter(lambda groups: len(set(groups)) > 2))
def test_no_split_cuts_a_group_or_sees_the_outer_fold(groups):
    folds, groups = Folds.by_group(groups), np.array(groups)
    assert (sum(split.test for split in folds.outer()) == 1).all()
    for outer in folds.outer():
        for split in (outer, *folds.inner(outer)):
            assert split.train.any() and not set(groups[split.train]) & set(groups[split.test | outer.test])
        assert not any((split.test & outer.test).any() for split in folds.inner(outer))


def test_ids_positions_folds_and_the_targets_kin_are_not_features():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.random((20, 7)), columns=["agb_kg", "ndvi", "x", "y", "Lat", "carbon_t", "stem_count"]
    )
    table = table.assign(
        PlotID=rng.random(20), n=rng.permutation(20), CV=np.arange(20) % 4, w=table["agb_kg"] * 2
    )
    table = table.assign(
        label=list("abcdefghijklmnopqrst"), crop=["a", "b"] * 10, rain=rng.integers(9, size=20)
    )
    assert set(table) - set(left_out(table, "agb_kg")) == {"agb_kg", "ndvi", "crop", "rain"}


def test_the_default_holds_out_the_coarsest_thing_that_the_table_names():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"fold": np.arange(20) % 4, "Site": np.arange(20) // 5, "lon": rng.permutation(20)})
    table = table.assign(lat=rng.random(20), t=rng.random(20))
    schemes = [default_folds(table.iloc[:, first:], "t", "").scheme for first in range(4)]
    assert schemes == ["given", "groups", "blocks", "contiguous"]
    assert (default_folds(table.iloc[:, 2:], "t", "").fold == table["lon"] // 4).all()
    assert default_folds(table[["t"]].sort_values("t"), "t", "").is_optimistic
