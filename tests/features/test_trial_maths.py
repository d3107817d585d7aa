import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.errors import SkyleafError
from skyleaf.features.formulas import Formula
from skyleaf.features.genetics import analyse
from skyleaf.features.layouts import Layout
from skyleaf.features.yield_classes import Grading, as_grades, unit_in

BANDS = {"nir": np.float32([4, 9]), "red": np.float32([1, 0])}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(NIR - Red) / (nir + red)", [0.6, 1]),
        ("-nir^2 + 1", [-15, -80]),
        ("max(sqrt(nir), 2.5)", [2.5, 3]),
        ("1 < nir < 5 or not red", [1, 1]),
        ("(nir > 5) - (red > 0)", [-1, 1]),
        ("nir / red + 9^9^9^9 * 0", [np.nan, np.nan]),
    ],
)
def test_formulas(text, expected):
    np.testing.assert_allclose(Formula.parse(text)(BANDS.get), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "text", ["print(nir)", "nir.real", "nir[0]", "'a' + nir", "sqrt(nir, red)", "", "2", "(" * 400]
)
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(SkyleafError, match="formula"):
        Formula.parse(text)


@given(st.lists(st.sampled_from([*"+-*/^()<,.\0 ", "nir", "2", "1e999", "min", " not ", "log"]), max_size=7))
def test_any_formula_is_refused_or_gives_a_value_a_pixel(parts):
    with contextlib.suppress(SkyleafError):
        assert Formula.parse("".join(parts) + "nir")(lambda _: BANDS["nir"]).shape == (2,)


def test_a_balanced_trial_gives_the_textbook_anova():
    values = np.array([[10.0, 12], [14, 15], [19, 24]])
    found = analyse(pd.DataFrame({"y": values.ravel()}), pd.Series([*"aabbcc"]), pd.Series([1, 2] * 3))
    lines = 2 * values.mean(axis=1).var(ddof=1)
    error = ((values - values.mean(axis=0) - values.mean(axis=1)[:, None] + values.mean()) ** 2).sum() / 2
    assert found.heritability["heritability"][0] == pytest.approx(1 - error / lines)
    assert found.means["y"].tolist() == pytest.approx([11, 14.5, 21.5])


def test_a_lost_plot_does_not_shift_its_line():
    traits = pd.DataFrame({"y": [1, 11, 2, 12, 3, np.nan], "flat": 1.0, "empty": np.nan})
    found = analyse(traits, pd.Series([*"aabbcc"]), pd.Series([1, 2] * 3))
    assert found.means["y"].tolist() == pytest.approx([6, 7, 8])
    np.testing.assert_allclose(found.heritability["heritability"], [1, np.nan, np.nan])


def test_variances_are_recovered_from_incomplete_blocks():
    random = np.random.default_rng(0)
    line, block = random.integers(0, 600, 2_000), random.integers(0, 40, 2_000)
    values = random.normal(0, 2, 600)[line] + random.normal(0, 9, 40)[block] + random.normal(0, 1, 2_000)
    found = analyse(pd.DataFrame({"y": values}), pd.Series(line), pd.Series(block)).heritability
    assert found.loc[0, ["line_variance", "error_variance"]].tolist() == pytest.approx([4, 1], rel=0.12)


def test_numbering():
    assert Layout(2, 3).order(True, False).tolist() == [[0, 1, 2], [5, 4, 3]]
    assert Layout(2, 3).order(True, True).tolist() == [[0, 3, 4], [1, 2, 5]]


@pytest.mark.parametrize(
    ("name", "scale", "thresholds"),
    [
        ("Yield (kg/mu)", 1, None),
        ("产量(公斤/亩)", 1, None),
        ("yield", 1, [700, 750]),
        ("yield_kg_mu", 1, "10.5,11.25 t/ha"),
        ("yield_t_ha", 0.015, "700,750 kg/mu"),
        ("yield", 1, "25%,75%"),
    ],
)
def test_yield_classes(name, scale, thresholds):
    yields = (pd.Series([699, 700, 720, 750, 751, np.nan], name=name) * scale).round(6)
    assert Grading.of(yields, thresholds, None).grade(yields).cat.codes.tolist() == [0, 1, 1, 1, 2, -1]


@pytest.mark.parametrize("thresholds", ["3,2", "1,2,3", "x", "2,3 t/ha", "200%", "7,8", "1..2"])
def test_bad_thresholds(thresholds):
    with pytest.raises(SkyleafError, match="--thresholds"):
        Grading.of(pd.Series([1.0, 2, 3, 4], name="yield"), thresholds, None)


def test_drawn_classes_are_ordered_by_their_names():
    assert list(as_grades(pd.Series(["High yield", "low", "中产"])).cat.categories) == [
        "low",
        "中产",
        "High yield",
    ]
    assert not as_grades(pd.Series(["yellow", "high"])).cat.ordered
    assert unit_in("yield at harvest") is None


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("Yield (t/ha)", "t/ha"),
        ("yield_dt_ha", "dt/ha"),
        ("Yield, t ha-1", "t/ha"),
        ("YieldKgPerHa", "kg/ha"),
        ("产量(kg/667 m²)", "kg/mu"),
        ("yield", None),
    ],
)
def test_the_unit_in_a_yield_columns_name(name, unit):
    assert unit_in(name) == unit
