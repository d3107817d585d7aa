import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from skyleaf import SkyleafError
from skyleaf.inference.blobs import decode
from skyleaf.inference.model import Card


def trees_of(*planes, gsd_m=0.08, threshold=0.5, **options):
    card = Card(task="health", arch="a", decoder="pixels", classes=("a", "b"), gsd_m=gsd_m, options=options)
    first, second = (*planes, np.zeros_like(planes[0]))[:2]
    return decode([np.float32([1 - first - second, first, second])], card, threshold)


def discs(*centres, radius=12):
    plane = np.zeros((64, 96), np.float32)
    for centre in centres:
        cv2.circle(plane, centre, radius, 0.9, -1)
    return plane


def test_blobs_under_nine_pixels_of_8_cm_are_dropped():
    plane = np.zeros((64, 64))
    plane[5:8, 5:8] = plane[40:42, 40:44] = 1
    assert shapely.area(trees_of(plane).shapes).tolist() == [9]
    assert len(trees_of(plane, gsd_m=0.16)) == 2


@pytest.mark.parametrize(("gsd_m", "gap_px", "count"), [(0.08, 8, 1), (0.08, 9, 2), (0.2, 3, 1), (0.2, 4, 2)])
def test_blobs_under_72_cm_apart_are_one_tree(gsd_m, gap_px, count):
    plane = np.zeros((32, 64))
    plane[5:15, 5:15] = plane[5:15, 15 + gap_px : 25 + gap_px] = 1
    found = trees_of(plane, gsd_m=gsd_m)
    assert len(found) == count
    assert shapely.area(found.shapes).sum() == pytest.approx(200, abs=1)


def test_touching_crowns_split_at_a_neck_or_where_the_class_changes():
    pair = discs((30, 30), (53, 30))
    assert len(trees_of(pair)) == 1
    halves = trees_of(pair, split=True)
    assert shapely.area(halves.shapes) == pytest.approx([(pair > 0).sum() / 2] * 2, rel=0.03)
    whole, left = discs(*((x, 30) for x in range(34, 63))), np.arange(96) < 48
    assert len(trees_of(whole, split=True)) == 1
    assert sorted(trees_of(whole * left, whole * ~left, split=True).classes) == [0, 1]


def test_a_round_crown_with_patches_of_both_classes_is_one_tree():
    whole, (rows, columns) = discs((48, 30), radius=22), np.indices((64, 96))
    quarters = (rows < 30) ^ (columns < 48)
    assert len(trees_of(whole * quarters, whole * ~quarters, split=True)) == 1


def test_the_threshold_picks_trees_and_moves_no_outline():
    plane = cv2.GaussianBlur(discs((20, 30)) + discs((70, 30)) / 3, (0, 0), 2)
    both, sure = trees_of(plane, threshold=0.2), trees_of(plane, threshold=0.6)
    assert both.scores == pytest.approx([0.9, 0.3], abs=0.01)
    assert list(sure.shapes) == [both.shapes[0]]


@given(st.integers(0, 10_000), st.booleans(), st.sampled_from([0.08, 0.3, 1]))
def test_noise_gives_valid_single_polygons(seed, split, gsd_m):
    rng = np.random.default_rng(seed)
    noise = [cv2.GaussianBlur(rng.normal(size=(48, 48)), (0, 0), rng.uniform(0.5, 4)) for _ in range(2)]
    found = trees_of(
        *((plane / plane.std() - 0.7).clip(0, 0.5) for plane in noise),
        gsd_m=gsd_m,
        threshold=0.2,
        split=split,
    )
    assert shapely.is_valid(found.shapes).all()
    assert {shape.geom_type for shape in found.shapes} <= {"Polygon"}
    assert (found.scores >= 0.2).all()


def test_a_bad_rule_on_the_card_is_named():
    with pytest.raises(SkyleafError, match="merge_m"):
        trees_of(discs(), merge_m=-1)


def test_smoothing_ranks_a_speck_below_a_crown():
    found = trees_of(discs((20, 30)) + discs((70, 30), radius=2), gsd_m=0.2, threshold=0.1, smooth_m=0.4)
    assert found.scores == pytest.approx([0.9, 0.9 * (1 - np.exp(-13 / np.pi / 8))], abs=0.02)
