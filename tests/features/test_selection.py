import itertools

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.features import band_trials, moments
from skyleaf.features.moments import Moments, scan_cube
from skyleaf.features.selection import METHODS, Rule, Selector
from skyleaf.sources import raster
from skyleaf.sources.spectra import Spectra
from tests.cubes import write_envi


def classes_of(seed, bands=7):
    random = np.random.default_rng(seed)
    return [
        1_000
        + random.normal(size=(bands, 1))
        + random.normal(size=(bands, bands)) @ random.normal(size=(bands, 40))
        for _ in range(3)
    ]


def selector_of(classes):
    return Selector(Moments.of(np.hstack(classes)), [[Moments.of(each)] for each in classes])


def oif(values):
    return values.std(axis=1).sum() / np.abs(np.corrcoef(values)[np.triu_indices(3, 1)]).sum()


def jm(a, b):
    mean, d, det = (np.cov(a) + np.cov(b)) / 2, a.mean(axis=1) - b.mean(axis=1), np.linalg.det
    distance = (
        d @ np.linalg.solve(mean, d) / 8 + np.log(det(mean) / np.sqrt(det(np.cov(a)) * det(np.cov(b)))) / 2
    )
    return 2 * (1 - np.exp(-distance))


@given(st.integers(0, 1_000))
def test_measures_and_rankings_equal_brute_force(seed):
    classes = classes_of(seed, 6)
    triples, selector = np.array(list(itertools.combinations(range(6), 3))), selector_of(classes)
    pairs = np.array([[jm(a[t], b[t]) for a, b in itertools.combinations(classes, 2)] for t in triples])
    expected = {
        "oif": ([oif(np.hstack(classes)[t]) for t in triples], Rule("oif")),
        "jm_mean": (pairs.mean(axis=1), Rule()),
        "jm_worst": (pairs.min(axis=1), Rule(criterion="worst")),
    }
    for name, (values, rule) in expected.items():
        np.testing.assert_allclose(selector.describe(triples)[name], values, rtol=1e-8)
        np.testing.assert_equal(selector.rank(rule, 2), triples[np.argsort(values)[::-1][:2]])


def test_stepwise_finds_the_groups_and_keeps_to_both_limits():
    random = np.random.default_rng(0)
    gains = np.outer([1, 2, 3, 4, 5], [1, 1, 1.5, 1]).reshape(-1, 1)
    classes = [
        (random.normal(size=(5, 500)) + np.array([[shift], [0], [0], [0], [0]])).repeat(4, axis=0) * gains
        + random.normal(0, 0.05, (20, 500))
        for shift in (0, 6)
    ]
    selector = selector_of(classes)
    ranked = selector.rank(Rule("stepwise"), 99)
    table = selector.describe(ranked)
    assert selector.group_width() == 4
    assert set(ranked.ravel()) == {2, 6, 10, 14, 18}
    assert table["qualifies"].tolist() == (ranked[:, 0] == 2).tolist() == [True] * 6 + [False] * 4
    assert table["oif"][:6].is_monotonic_decreasing


def test_abs_is_sd_over_the_correlation_with_neighbours():
    values = np.hstack(classes_of(1))
    r, sd = np.abs(np.corrcoef(values)), values.std(axis=1)
    expected = [sd[b] / np.mean([r[b, n] for n in (b - 1, b + 1) if 0 <= n < 7]) for b in range(7)]
    assert set(Selector(Moments.of(values)).rank(Rule("abs"))[0]) == set(np.argsort(expected)[-3:])


@pytest.mark.parametrize("method", METHODS)
def test_constant_and_repeated_bands_and_tiny_classes(method):
    classes = [np.vstack([np.full((1, 40), 0.1), each, each[:1]]) for each in classes_of(2)]
    classes[1][3], classes[2] = 1_000, classes[2][:, :1]
    selector = selector_of(classes)
    ranked = selector.rank(Rule(method), 99)
    assert 0 not in ranked
    assert np.isfinite(selector.describe(ranked).to_numpy(float)).all()


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_one_pass_in_float32_equals_numpy(tmp_path, monkeypatch, interleave):
    monkeypatch.setattr(raster, "_WINDOW_PX", 500)
    monkeypatch.setattr(moments, "_DOUBLE_BELOW", 0)
    monkeypatch.setattr(moments, "_CHUNK_PX", 100)
    cube = (30_000 + np.random.default_rng(0).integers(-50, 50, (60, 40, 20)).cumsum(axis=2)).astype("uint16")
    cube[:15] = 0
    spectra = Spectra(write_envi(tmp_path / "a.dat", cube, None, interleave))
    zone = spectra.grid.to_map(np.array([shapely.box(5, 10, 25, 50)]))
    scan = scan_cube(spectra, zone, np.array([7]), lambda _: None)
    for found, pixels in ((scan.whole, cube[15:]), (scan.keyed[7], cube[15:50, 5:25])):
        expected = np.cov(pixels.reshape(-1, 20).T)
        np.testing.assert_allclose(found.covariance, expected, atol=1e-6 * expected.max())
        np.testing.assert_allclose(found.mean, pixels.mean(axis=(0, 1)))


def test_a_held_out_field_has_no_say_in_its_bands():
    random = np.random.default_rng(0)
    fields = {key: random.normal(size=(8, 200)) for key in (0, 1, 5, 6)}
    fields[5][:3] += 2
    fields[6][5:] += 2
    keyed = {key: Moments.of(values) for key, values in fields.items()}
    scan = moments.Scan(Moments.of(np.hstack(list(fields.values()))), keyed, fields)
    (trial,) = band_trials.compare(scan, [Rule()])
    assert [triple.tolist() for triple in trial.triples.values()] == [[5, 6, 7], [0, 1, 2]]
    assert trial.accuracy < 0.6
