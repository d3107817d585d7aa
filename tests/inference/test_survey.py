"""The engine, with a network that makes no mistakes."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

import skyleaf
from skyleaf.inference.found import suppress
from skyleaf.inference.tiling import cores, window_for
from skyleaf.sources.grid import moved
from tests.scenes import Oracle, squares
from tests.support import UTM, north_up, write_raster


@pytest.fixture
def oracle(monkeypatch):
    return Oracle(monkeypatch)


def found_boxes(result):
    return sorted(
        map(tuple, shapely.bounds(moved(result.trees.geometry.to_numpy(), ~north_up())).round().tolist())
    )


@given(st.integers(1, 5000), st.integers(1, 5000), st.sampled_from([256, 1024]))
def test_cores_cover_the_raster_and_windows_lie_on_the_lattice(width, height, most):
    found = cores(width, height, most)
    assert sum(core.width * core.height for core in found) == width * height
    for core in found:
        window = window_for(core, 96, width, height)
        assert not np.mod(window, 32).any()
        assert shapely.box(*window).covers(shapely.box(*core))
        assert max(window.width, window.height) <= most + 192


@pytest.mark.parametrize(("width", "height"), [(512, 512), (256 + 37, 700), (90, 70)])
@pytest.mark.parametrize("seed", range(3))
def test_each_tree_is_found_once_and_whole(width, height, seed, oracle, tmp_path):
    rng = np.random.default_rng(seed)
    starts = (
        np.mgrid[rng.integers(5, 15) : width - 45 : 47, rng.integers(5, 15) : height - 45 : 47]
        .reshape(2, -1)
        .T
    )
    boxes = np.hstack([starts, starts + rng.integers(8, 40, starts.shape)])
    result = skyleaf.trees(write_raster(tmp_path / "a.tif", squares(width, height, boxes)), model=oracle)
    assert found_boxes(result) == sorted(map(tuple, boxes.tolist()))
    assert list(result.trees["tree_id"]) == list(range(1, len(boxes) + 1))
    assert not result.trees["at_edge"].any()
    area_m2 = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum() / 100
    assert result.summary["crown_area_m2"] == pytest.approx(area_m2)
    assert result.summary["surveyed_ha"] == pytest.approx(width * height / 1e6)
    assert result.summary["cover"] == pytest.approx(area_m2 / (width * height / 100), abs=1e-5)


@pytest.mark.parametrize("box", [(236, 236, 276, 276), (150, 140, 370, 380), (40, 200, 700, 330)])
def test_a_crown_on_a_corner_or_wider_than_the_margin_comes_out_whole(box, oracle, tmp_path):
    result = skyleaf.trees(write_raster(tmp_path / "a.tif", squares(768, 512, [box])), model=oracle)
    assert found_boxes(result) == [box]
    assert not result.trees["at_edge"].any()


def test_a_crown_cut_by_the_end_of_the_data_is_flagged(oracle, tmp_path):
    image = squares(300, 200, [(-10, 50, 20, 80), (100, 100, 130, 130), (180, 20, 220, 50)])
    image[:, 200:] = 0
    result = skyleaf.trees(write_raster(tmp_path / "a.tif", image, nodata=0), model=oracle)
    assert sorted(zip(result.trees["area_m2"], result.trees["at_edge"], strict=True)) == [
        (6, True),
        (6, True),
        (9, False),
    ]
    assert result.summary["surveyed_ha"] == pytest.approx(0.04)


def test_empty_ground_never_reaches_the_network(oracle, tmp_path):
    image = np.pad(squares(200, 200, [(50, 50, 80, 80)]), [(0, 824), (0, 824), (0, 0)])
    result = skyleaf.trees(write_raster(tmp_path / "a.tif", image), model=oracle)
    assert (result.summary["tiles"]["all"], oracle.calls, result.summary["tree_count"]) == (16, 1, 1)


@pytest.mark.parametrize("order", [1, -1])
def test_overlapping_flights_count_once(order, oracle, tmp_path):
    boxes = [(left, 40 + left // 3, left + 30, 70 + left // 3) for left in range(10, 560, 37)]
    image = squares(600, 300, boxes)
    west = write_raster(tmp_path / "west.tif", image[:, :400])
    east = write_raster(
        tmp_path / "east.tif", image[:, 250:], transform=north_up() @ Affine.translation(250, 0)
    )
    result = skyleaf.trees([west, east][::order], model=oracle)
    assert found_boxes(result) == boxes
    assert result.summary["surveyed_ha"] == pytest.approx(0.18)
    assert result.summary["cover"] == pytest.approx(len(boxes) * 9 / 1800, abs=1e-5)


def test_cover_counts_overlapping_crowns_once(oracle, tmp_path):
    """L-shaped patches are found as their boxes, which overlap by 10 x 10 px; one pair lies across a seam."""
    arms = [(0, 0, 40, 4), (0, 0, 4, 40), (30, 66, 70, 70), (66, 30, 70, 70)]
    boxes = [np.add(arm, (left, 50) * 2) for arm in arms for left in (40, 221)]
    summary = skyleaf.trees(write_raster(tmp_path / "a.tif", squares(512, 200, boxes)), model=oracle).summary
    assert summary["crown_area_m2"] == pytest.approx(4 * 16)
    assert summary["cover"] * 1024 == pytest.approx(4 * 16 - 2, abs=0.01)


def test_plots_get_count_density_area_and_cover(oracle, tmp_path):
    raster = write_raster(
        tmp_path / "a.tif", squares(400, 200, [(20, 20, 50, 50), (85, 50, 105, 70), (320, 20, 340, 40)])
    )
    outlines = shapely.box(
        *np.array([(0, 0, 100, 100), (100, 0, 200, 100), (300, 0, 500, 100), (900, 0, 950, 50)]).T
    )
    plots = gpd.GeoDataFrame(
        {"plot": ["007", "b", "half off", "away"], "cover": "mine"},
        geometry=moved(outlines, north_up()),
        crs=UTM,
    )
    plots.to_crs(4326).to_file(tmp_path / "plots.gpkg")
    table = skyleaf.trees(raster, model=oracle, plots=tmp_path / "plots.gpkg").plots
    assert list(table["plot_id"]) == ["007", "b", "half off", "away"]
    figures = table[["tree_count", "trees_per_ha", "crown_area_m2", "cover"]].astype(float)
    expected = [[2, 200, 13, 0.12], [0, 0, 0, 0.01], [1, 100, 4, 0.04], [np.nan] * 4]
    np.testing.assert_allclose(figures, expected, rtol=1e-4)
    assert set(table["cover_in_file"]) == {"mine"}


def test_a_surer_box_suppresses_its_repeats_but_not_its_neighbours():
    boxes = np.array([(0, 0, 10, 10), (1, 1, 11, 11), (8, 0, 18, 10), (2, 2, 5, 5)], float)
    assert list(suppress(boxes, np.array([0.8, 0.9, 0.5, 0.6]))) == [1, 2]
