import json
import webbrowser

import pytest
import shapely

import skyleaf
from skyleaf.errors import SkyleafError
from skyleaf.report.edits import Review, current_trees
from skyleaf.report.saved_survey import SavedSurvey
from skyleaf.viewer.server import Viewer
from skyleaf.workflows.retrain import _drop_calibration, checked_labels
from tests.pixel_models import on_map
from tests.scenes import orchard
from tests.support import run_doc_commands, write_raster
from tests.surveys import Client, discs, write_survey

IMAGE, TREES = orchard(460, 380)
AREA = shapely.box(0, 0, 296, 380)


def test_random_squares_are_kept_for_measuring(tmp_path):
    folder = write_survey(tmp_path / "out", write_raster(tmp_path / "a.tif", IMAGE), discs(TREES[:, :3]))
    with pytest.raises(SkyleafError, match="hold 0 trees"):
        skyleaf.retrain(folder)
    with skyleaf.view(folder) as viewer:
        client = Client(viewer.url)
        client.edit("check", shape=AREA)
        for _ in range(6):
            client.edit("square", client.ask("square")["key"])
    review = Review(SavedSurvey(folder))
    ground, labels = checked_labels(review, include_random=False)
    assert ground.hausdorff_distance(on_map(AREA)) < 1e-6 and len(labels) == 20
    assert checked_labels(review, include_random=True)[0].area > ground.area + 10


def test_a_calibration_of_the_earlier_model_is_left_out():
    options = {"biomass": "stands", "chm": "chm.tif"}
    assert _drop_calibration(options, {"biomass": {"calibration": {"crown_models": []}}}) == ()
    (note,) = _drop_calibration(options, {"biomass": {"calibration": {"crown_models": ["earlier"]}}})
    assert options == {"chm": "chm.tif"} and note.startswith("stands holds only for the earlier")


def test_the_manuals_loop(tmp_path, monkeypatch):
    pytest.importorskip("torch")

    def correct(viewer):
        client = Client(viewer.url)
        for shape in discs(TREES[:20, :3]):
            client.edit("draw", shape=shape, label="olive")
        client.edit("check", shape=AREA, threshold=1)

    monkeypatch.setattr(webbrowser, "open", lambda url: None)
    monkeypatch.setattr(Viewer, "wait", correct)
    write_raster(tmp_path / "grove.tif", IMAGE)
    run_doc_commands("review.md", tmp_path, {"--minutes 5": "--minutes 0.01"})

    folder = tmp_path / "survey"
    model = skyleaf.Model.load(folder / "rounds/1/model")
    assert model.card.classes == ("olive",)
    assert model.card.training["training_labels"] + model.card.training["validation_labels"] >= 20
    new, old = (
        json.loads((at / "summary.json").read_text()) for at in (folder, folder / "rounds/1/survey-before")
    )
    assert (new["model"]["digest"], old["model"]["digest"]) == (
        model.identity["digest"],
        model.card.training["start"],
    )
    assert Review(SavedSurvey(folder)).trained.hausdorff_distance(on_map(AREA)) < 1e-6
    trees = current_trees(folder)
    assert list(trees[trees.centroid.within(on_map(AREA))]["review"]) == ["drawn"] * 20
    assert json.loads((tmp_path / "final/summary.json").read_text())["tree_count"] == len(trees)
