import geopandas as gpd
import numpy as np
import pytest
import shapely

import skyleaf
from skyleaf.report.edits import current_trees
from skyleaf.sources.grid import moved
from tests.scenes import squares
from tests.support import UTM, north_up, write_raster
from tests.surveys import Client, discs, write_survey

ROW = [(50 + 60 * index, 50, 20) for index in range(6)]


@pytest.fixture
def mosaic(tmp_path):
    return write_raster(tmp_path / "a.tif", squares(400, 200, []))


@pytest.fixture
def client(tmp_path, mosaic):
    with skyleaf.view(write_survey(tmp_path / "out", mosaic, discs(ROW), np.linspace(0.4, 0.9, 6))) as viewer:
        yield Client(viewer.url)


def verdicts(folder):
    """Each tree's column in the mosaic, and what was done to it."""
    trees = current_trees(folder).to_crs(UTM)
    columns = shapely.get_x(moved(trees.centroid.to_numpy(), ~north_up())).round().astype(int)
    return sorted(zip(columns.tolist(), trees["review"], strict=True))


def test_edits_follow_their_trees_through_a_rerun(tmp_path, mosaic, client):
    client.edit("reject", 1)
    client.edit("accept", 2)
    client.edit("relabel", 3, label="palm")
    client.edit("reshape", 4, discs([230, 50, 8])[0])
    client.edit("draw", shape=discs([50, 150, 20])[0], label="Palm")
    edited = [(50, "drawn"), (110, "accepted"), (170, "relabelled"), (230, "reshaped")]
    assert verdicts(tmp_path / "out") == [*edited, (290, "unchecked"), (350, "unchecked")]

    # Another order and other outlines; the accepted tree is missed, and a part of the drawn one is found.
    found = [(353, 50, 19), (233, 50, 19), (173, 50, 19), (53, 50, 19), (53, 150, 10), (200, 150, 20)]
    write_survey(tmp_path / "out", mosaic, discs(found), model="two")
    assert verdicts(tmp_path / "out") == sorted([*edited, (200, "unchecked"), (353, "unchecked")])
    trees = current_trees(tmp_path / "out")
    assert trees["label"].value_counts().to_dict() == {"tree": 4, "palm": 2}
    np.testing.assert_allclose(trees["area_m2"], trees.area, rtol=1e-4)
    assert client.count() == trees["tree_id"].nunique() == 6


def test_a_tree_that_is_drawn_over_another_takes_its_place(client):
    client.edit("accept", 2)
    drawn = [client.edit("draw", shape=discs([column, 50, 18])[0]) for column in (52, 112, 49)]
    assert (drawn, client.count()) == ([1, 2, 1], 6)


def test_checked_ground_keeps_what_was_shown_whatever_is_found_later(tmp_path, mosaic, client):
    client.edit("check", shape=shapely.box(0, 0, 160, 200), threshold=0.45)
    accepted = [(110, "accepted"), (170, "accepted")]
    assert verdicts(tmp_path / "out")[:3] == [*accepted, (230, "unchecked")]
    write_survey(tmp_path / "out", mosaic, discs([(80, 150, 20), (159, 50, 20), (300, 150, 20)]), model="two")
    assert verdicts(tmp_path / "out") == [*accepted, (300, "unchecked")]
    client.edit("uncheck", client.ask("at", x=5, y=5)["area"])
    assert verdicts(tmp_path / "out")[0] == (80, "unchecked")


def test_edits_follow_a_mosaic_into_another_crs_but_not_onto_another_mosaic(tmp_path, mosaic, client):
    client.edit("reject", 1)
    other = write_raster(tmp_path / "next year.tif", squares(400, 200, [(0, 0, 9, 9)]))
    write_survey(tmp_path / "out", other, discs(ROW))
    assert client.count() == 6
    assert "another mosaic" in client.ask("state")["notes"][0]

    shifted = "+proj=tmerc +lon_0=15 +k=0.9996 +x_0=0 +datum=WGS84"
    write_raster(mosaic, squares(400, 200, []), crs=shifted, transform=north_up(0.1, (0, 6_650_000)))
    write_survey(tmp_path / "out", mosaic, discs(ROW))
    assert [column for column, _ in verdicts(tmp_path / "out")] == [110, 170, 230, 290, 350]


def test_a_survey_without_trees_can_be_drawn_on(tmp_path, mosaic):
    with skyleaf.view(write_survey(tmp_path / "out", mosaic, [])) as viewer:
        client = Client(viewer.url)
        assert client.fetch("tiles/overlay/0/0/0")[0] == 200
        assert client.ask("doubtful")["tree"] is None
        assert skyleaf.corrected(tmp_path / "out").save(tmp_path / "none")
        client.edit("square", client.ask("square")["key"])
        client.edit("draw", shape=shapely.box(-10, 20, 30, 40))
    tree = current_trees(tmp_path / "out").iloc[0]
    assert (tree["tree_id"], tree["label"], tree["area_m2"], tree["at_edge"]) == (1, "tree", 6, True)


def test_exports_hold_the_corrections(tmp_path, client):
    client.edit("reject", 1)
    client.edit("relabel", 2, label="palm")
    client.edit("draw", shape=shapely.box(10, 120, 30, 140))
    skyleaf.export(tmp_path / "out", "shapefile").save(tmp_path / "shapes")
    assert list(gpd.read_file(tmp_path / "shapes/trees.shp")["label"]) == ["palm", *["tree"] * 5]
    assert skyleaf.export(tmp_path / "out", "coco").summary["classes"] == {"palm": 1, "tree": 5}
