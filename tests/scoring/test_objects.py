import math

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.scoring import objects
from skyleaf.scoring.compared import Compared
from skyleaf.scoring.curves import best_threshold
from skyleaf.scoring.matching import BOX, CENTRE, OUTLINE, Rule, match
from skyleaf.sources.dataset import Sample
from skyleaf.sources.raster import Raster
from tests.labelled import photo


def squares(*lefts, side=4):
    return np.array([shapely.box(left, 0, left + side, side) for left in lefts], object)


def compared(truth, found, scores=None, *, truth_labels=None, found_labels=None, boxes=False):
    scores = np.ones(len(found)) if scores is None else scores
    truth_labels, found_labels = truth_labels or "t" * len(truth), found_labels or "t" * len(found)
    return Compared("a", truth, list(truth_labels), [boxes] * len(truth), found, list(found_labels), scores)


def test_the_surer_find_takes_the_label():
    assert list(match(squares(0, 1), squares(0), scores=[0.2, 0.9])) == [-1, 0]
    assert list(match(squares(1, 0), squares(0))) == [-1, 0]


def test_iou_at_the_limit():
    whole = [shapely.box(0, 0, 10, 1)]
    assert list(match([shapely.box(0, 0, 4, 1)], whole, BOX)) == [-1]
    assert list(match([shapely.box(0, 0, 5, 1)], whole, OUTLINE)) == [0]


def test_the_rules_differ():
    upper, lower = shapely.Polygon([(0, 0), (4, 4), (0, 4)]), shapely.Polygon([(0, 0), (4, 4), (4, 0)])
    assert [match([upper], [lower], rule)[0] for rule in (BOX, OUTLINE, CENTRE)] == [0, -1, -1]
    assert [match([shapely.box(1, 1, 2, 2)], squares(0), rule)[0] for rule in (BOX, CENTRE)] == [-1, 0]


discs = st.lists(st.tuples(st.floats(0, 20), st.floats(0, 20), st.floats(1, 6)), max_size=12).map(
    lambda rows: np.array([shapely.Point(x, y).buffer(radius, quad_segs=3) for x, y, radius in rows], object)
)


@given(discs, discs, st.floats(0, 1))
def test_matching_agrees_with_trying_every_pair(found, truth, threshold):
    scores, free, expected = np.linspace(0.9, 0.1, len(found)), list(truth), []
    for shape in found[scores >= threshold]:
        ious = [shape.intersection(other).area / shape.union(other).area for other in free]
        expected.append(max(ious, default=0) >= 0.3 + 1e-9)
        if expected[-1]:
            free.pop(int(np.argmax(ious)))
    counts = objects.count([compared(truth, found, scores)], Rule("outline", 0.3 + 1e-9), threshold)
    assert counts == (len(truth), len(expected), sum(expected))


def test_pooled_and_per_image_figures():
    images = [
        compared(squares(0, 10, 20), squares(0, 10)),
        compared(squares(0), squares(0, 30, 40)),
        compared([], []),
    ]
    figures = objects.score(images)
    expected = {
        "precision": 3 / 5,
        "recall": 3 / 4,
        "f1": 6 / 9,
        "image_precision": 2 / 3,
        "image_recall": 5 / 6,
        "image_f1": 0.65,
        "count_error": 0.25,
        "count_mae": 1,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert [row["found_m2"] for row in objects.per_image(images)] == [32, 48, 0]


def test_average_precision_by_hand():
    """Hit, miss, hit, with a third label unfound: 1/3 x 1 + 1/3 x 2/3."""
    image = compared(squares(0, 10, 20), squares(0, 50, 10), [0.9, 0.8, 0.1])
    assert objects.score([image], threshold=0.5)["map50"] == pytest.approx(5 / 9)


def test_classes():
    image = compared(squares(0, 10, 20), squares(0, 10, 20), truth_labels="aab", found_labels="abb")
    summary = objects.summarise([image])
    assert (summary["box"]["f1"], summary["by_class"]["box"]["f1"]) == pytest.approx((1, 2 / 3))
    assert (summary["classes"]["a"]["recall"], summary["classes"]["b"]["precision"]) == (0.5, 0.5)
    assert summary["by_class"]["outline"]["map50"] == 0.5


def test_boxes_are_compared_with_boxes():
    truth = [shapely.box(0, 0, side, side) for side in (2, 4, 8)]
    images = [compared([box], [box.centroid.buffer(box.length / 8)], boxes=True) for box in truth]
    summary = objects.summarise(images)
    assert "outline" not in summary
    assert (summary["box"]["image_area_r2"], summary["box"]["tree_area_r2"]) == pytest.approx((1, 1))


def test_a_bias_in_area_counts_against_r2():
    images = [compared([shapely.box(0, 0, 1, top)], [shapely.box(0, 0, 1, top + 1)]) for top in (4, 6, 8)]
    assert objects.score(images)["tree_area_r2"] == pytest.approx(1 - 3 / 8)


def test_best_threshold():
    assert best_threshold([compared(squares(0, 10), squares(0, 10, 50), [0.9, 0.8, 0.2])]) == 0.5
    late_hit = compared(squares(0, 10), squares(0, 50, 60, 70, 10), [0.9, 0.7, 0.6, 0.5, 0.4])
    assert best_threshold([late_hit]) == pytest.approx(0.8)
    assert best_threshold([late_hit], beta=2) <= 0.4
    assert best_threshold([compared(squares(0), [])], default=0.3) == 0.3


def test_of_thresholds_about_as_good_the_one_that_counts_right_is_kept():
    """Two of four trees found give F1 0.67; three, among five finds, the same."""
    image = compared(squares(0, 10, 20, 30), squares(0, 10, 50, 60, 20), [0.9, 0.8, 0.5, 0.5, 0.4])
    assert best_threshold([image]) == pytest.approx(0.65)
    assert best_threshold([image], count_cost=0.15) < 0.4


def test_worst_errors():
    truth = [*squares(0, 10), *squares(20, side=8)]
    false, missed = objects.worst_errors([compared(truth, squares(0, 50, 60, 70), [0.9, 0.6, 0.8, 0.1])], 0.5)
    assert [mistake.score for mistake in false] == [0.8, 0.6]
    assert [mistake.geometry.area for mistake in missed] == [64, 16]


def test_nothing_gives_no_numbers():
    assert all(
        math.isnan(objects.score([compared([], [])])[name]) for name in ("f1", "map50", "tree_area_r2")
    )


def test_only_labelled_ground_is_scored(tmp_path):
    labels = gpd.GeoDataFrame({"label": "t", "is_box": False}, index=[0, 1], geometry=squares(0, 17.5))
    sample = Sample(Raster(photo(tmp_path / "a.png"), 0.5), labels, shapely.box(0, 0, 20, 4), "a")
    image = Compared.on(sample, squares(0, 8, 18.5, 40), ["t"] * 4, [1] * 4)
    assert objects.count([image]) == (2, 3, 2)
    assert list(shapely.area(image.found)) == [4, 4, 4]
