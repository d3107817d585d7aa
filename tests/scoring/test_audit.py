import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.scoring.audit import Audit
from skyleaf.scoring.squares import random_squares


def test_the_figures_of_a_worked_example():
    audit = Audit(
        np.full(4, 100.0), np.array([10, 12, 8, 10]), np.array([9, 9, 9, 9]), np.array([8, 9, 7, 8])
    )
    assert (audit.precision().value, audit.recall().value) == (32 / 36, 32 / 40)
    # One tree more a square, on 96 more squares; 12 errors, and t = 3.182 for 3 degrees of freedom.
    reach = 3.1824 * (14 * 96 * 100) ** 0.5 / 4
    assert audit.count(900, 9_600) == pytest.approx((996, 996 - reach, 996 + reach), rel=1e-4)
    assert audit.count(0, 0) == (0, 0, 0)


@pytest.mark.parametrize("squares", [4, 12])
@pytest.mark.parametrize("patchiness", [2, 200])
def test_intervals_cover_the_truth_on_simulated_sites(squares, patchiness):
    rng = np.random.default_rng(0)
    true = rng.poisson(rng.gamma(3, 5, 300))
    matched = rng.binomial(true, rng.beta(4 * patchiness, patchiness, 300))
    found, covered = matched + rng.poisson(rng.gamma(1, 1, 300)), []
    for _ in range(300):
        drawn, rest = np.split(rng.permutation(300), [squares])
        audit = Audit(np.ones(squares), true[drawn], found[drawn], matched[drawn])
        estimates = audit.precision(), audit.recall(), audit.count(found[rest].sum(), len(rest))
        truths = matched.sum() / found.sum(), matched.sum() / true.sum(), true[rest].sum()
        covered.append([e.lower <= truth <= e.upper for e, truth in zip(estimates, truths, strict=True)])
    assert np.mean(covered, axis=0).min() > 0.92


@given(st.floats(7, 60), st.floats(10, 5_000))
def test_the_squares_cover_the_ground_once(side_m, apart_m):
    ground = shapely.Point(0, 0).buffer(30).union(shapely.box(apart_m, 0, apart_m + 40, 25))
    squares = list(random_squares(ground, side_m))
    assert shapely.area(squares).sum() == pytest.approx(ground.area, rel=2e-3)
    assert shapely.union_all(squares).area == pytest.approx(shapely.area(squares).sum())


def test_the_order_is_even_and_outlives_a_change_of_the_edge():
    squares = list(random_squares(shapely.box(0, 0, 400, 400), 10))
    first = shapely.get_coordinates(shapely.centroid(squares[:400]))
    assert np.histogram2d(*first.T, 2)[0] == pytest.approx(np.full((2, 2), 100), abs=25)
    moved = list(random_squares(shapely.box(0.3, 0.2, 399.9, 400), 10))
    assert shapely.covers(squares, moved).all()
