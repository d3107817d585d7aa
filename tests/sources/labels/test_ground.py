import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.sources.georeference import PHOTO_TRANSFORM
from skyleaf.sources.grid import Grid, Ground
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.labels.ground import labelled_ground

GRID = Grid(1000, 1000, PHOTO_TRANSFORM, Ground(None))


def ground(centres, radius):
    crowns = shapely.buffer(shapely.points(centres), radius, quad_segs=4)
    return GRID.to_pixels(labelled_ground(GRID.to_map(crowns), GRID))


def planting(across, down):
    x, y = np.meshgrid(np.arange(across / 2, 1000, across), np.arange(down / 2, 1000, down))
    return np.column_stack([x.ravel(), y.ravel()]) + np.random.default_rng(0).normal(0, 1, (x.size, 2))


@pytest.mark.parametrize(("across", "down", "radius"), [(50, 50, 22), (50, 50, 5), (40, 80, 10)])
def test_the_gaps_in_a_labelled_block_count_and_its_neighbours_do_not(across, down, radius):
    trees = planting(across, down)
    chosen = (np.abs(trees - 500) < 210).all(axis=1)
    area = ground(trees[chosen], radius)
    assert area.contains(shapely.box(360, 360, 640, 640))
    assert not shapely.intersects(area, shapely.points(trees[~chosen])).any()


def test_the_ground_between_two_clusters_does_not_count():
    trees = planting(50, 50)
    area = ground(trees[(trees < 300).all(axis=1) | (trees > 600).all(axis=1)], 20)
    assert not area.intersects(shapely.box(330, 330, 570, 570))


def test_scattered_trees_stand_alone():
    centres = np.random.default_rng(1).uniform(50, 950, (15, 2))
    assert ground(centres, 10).area < 3 * 15 * np.pi * 100


def test_a_plot_labelled_to_its_edges_counts_whole():
    assert ground(planting(50, 50), 12).area > 0.99 * 1000**2


@given(
    st.lists(st.tuples(st.integers(20, 980), st.integers(20, 980)), min_size=1, max_size=30),
    st.integers(1, 19),
)
def test_every_label_is_on_valid_labelled_ground(centres, radius):
    area = ground(centres, radius)
    assert area.is_valid
    assert shapely.contains(area, shapely.buffer(shapely.points(centres), 0.95 * radius)).all()


def test_a_real_forest_plot_counts_nearly_whole(data):
    plot = data / "crowns/neon-mixed-voc/OSBS_003_2019.tif"
    (sample,) = read_dataset(plot, labels=plot.with_suffix(".xml")).samples
    assert sample.area.area > 0.95 * sample.raster.grid.footprint.area
