import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from skyleaf.scoring.chips import chip_confusion
from skyleaf.scoring.compared import Compared
from skyleaf.scoring.pixels import UNKNOWN, Confusion, paint


def test_the_pine_wilt_papers_matrix_gives_its_four_figures():
    figures = Confusion.of_two(hits=72, false_alarms=5, misses=2, rejections=66).detection()
    percents = [
        round(100 * figures[key], 2) for key in ("users_accuracy", "producers_accuracy", "overall_accuracy")
    ]
    assert percents == [93.51, 97.30, 95.17]
    assert round(figures["kappa"], 2) == 0.90


@given(st.integers(0, 10_000))
def test_figures_agree_with_scikit_learn(seed):
    truth, mapped = np.random.default_rng(seed).integers(4, size=(2, 60))
    figures = Confusion(metrics.confusion_matrix(truth, mapped, labels=range(5))).figures("abcde")
    assert figures["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, mapped))
    assert figures["mean_iou"] == pytest.approx(metrics.jaccard_score(truth, mapped, average="macro"))
    assert figures["mean_f1"] == pytest.approx(metrics.f1_score(truth, mapped, average="macro"))


def test_a_box_marks_its_ellipse_and_small_labels_lie_on_top():
    shapes = np.array([shapely.box(18, 18, 22, 22), shapely.box(0, 0, 40, 40)])
    painted = paint(shapes, np.array([2, 1]), np.array([False, True]), (50, 50))
    assert (painted[0, 0], painted[20, 5], painted[20, 20], painted[45, 45]) == (UNKNOWN, 1, 2, 0)
    assert np.isin(painted, (1, 2)).sum() == pytest.approx(np.pi * 400, rel=0.03)


def test_a_match_across_a_chips_edge_is_one_hit():
    truth = shapely.buffer(shapely.points([(9.5, 5), (25, 5)]), 2)
    found = shapely.buffer(shapely.points([(10.5, 5), (45, 5), (65, 5)]), 2)
    image = Compared("a", truth, ["x"] * 2, [False] * 2, found, ["x"] * 3, [0.9, 0.9, 0.2])
    assert chip_confusion([image], [1_000], 0.5, chip_m=10).counts.tolist() == [[7, 1], [1, 1]]
