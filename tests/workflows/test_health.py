import json
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

import skyleaf
from skyleaf.features.tracking import same_trees
from skyleaf.report.journal import Mark
from skyleaf.report.saved_survey import SavedSurvey
from tests.pixel_models import BLUE, colour_model, forest, on_map
from tests.support import UTM, cli, write_raster

TREES = [(60, 60, 12), (224, 100, 15), (400, 150, 10, BLUE), (224, 256, 60), (520, 420, 14)]


@pytest.fixture(scope="module")
def model():
    return colour_model()


def surveyed(folder, model, trees=TREES, name="a", **options):
    return skyleaf.health(write_raster(folder / f"{name}.tif", forest(trees)), model=model, **options)


def at(trees, column, row):
    (found,) = trees[trees.intersects(on_map(shapely.Point(column, row)))].to_dict("records")
    return found


def edit_csv(folder, cells, **form):
    table = pd.read_csv(folder / "trees.csv", keep_default_na=False)
    for (tree, column), text in cells.items():
        table.loc[table["tree_id"] == tree, column] = text
    table[::-1].to_csv(folder / "trees.csv", index=False, **form)


def edit_layer(folder, tree, text):
    layer = gpd.read_file(folder / "trees.gpkg", layer="trees")
    layer.loc[layer["tree_id"] == tree, "status"] = text
    layer.to_file(folder / "trees.gpkg", layer="trees")


def test_trees_on_seams_come_once_and_whole_with_every_output(tmp_path, model):
    halves = [on_map(shapely.box(0, 0, 300, 500)), on_map(shapely.box(300, 0, 600, 500))]
    gpd.GeoDataFrame({"name": ["west", "east"]}, geometry=halves, crs=UTM).to_file(tmp_path / "plots.gpkg")
    result = surveyed(tmp_path, model, plots=tmp_path / "plots.gpkg")
    out = result.save(tmp_path / "out")
    assert len(result.trees) == 5
    for column, row, radius, *colour in TREES:
        tree = at(result.trees, column, row)
        assert tree["area_m2"] == pytest.approx(np.pi * radius**2 / 100, rel=0.04)
        assert (tree["label"], tree["plot_id"]) == (
            "dead" if colour else "sick",
            "west" if column < 300 else "east",
        )
    assert pd.read_csv(out / "plots.csv")[["count_sick", "count_dead"]].values.tolist() == [[3, 0], [1, 1]]
    expected = gpd.GeoSeries([on_map(shapely.Point(60.5, 60.5))], crs=UTM).to_crs(4326)[0]
    for layer in (gpd.read_file(out / "trees.gpx", layer="waypoints"), gpd.read_file(out / "trees.kml")):
        assert len(layer) == 5
        assert min(point.distance(expected) for point in layer.geometry) < 1e-6
    with rasterio.open(out / "density.tif") as file:
        assert file.read(1).sum() * np.prod(file.res) / 1e4 == pytest.approx(5)


def test_blobs_either_side_of_a_seam_merge(tmp_path, model):
    trees = surveyed(tmp_path, model, [(211, 100, 10), (237, 100, 10), (209, 300, 10), (240, 300, 10)]).trees
    assert sorted(trees["area_m2"].round()) == [3, 3, 6]


def test_healthy_forest_gives_empty_outputs_that_a_later_flight_can_follow(tmp_path, model):
    out = surveyed(tmp_path, model, []).save(tmp_path / "out")
    assert len(pd.read_csv(out / "trees.csv")) == len(ElementTree.parse(out / "trees.gpx").getroot()) == 0
    assert surveyed(tmp_path, model, name="b", since=out).summary["changes"]["new"] == 5
    assert surveyed(tmp_path, model, [], since=out).save(out)


def test_a_later_flight_keeps_ids_and_statuses_across_a_shift(tmp_path, model):
    first = surveyed(tmp_path, model)
    may, ids = first.save(tmp_path / "may"), [at(first.trees, *tree[:2])["tree_id"] for tree in TREES]
    edit_csv(
        may,
        {(ids[0], "status"): "felled", (ids[1], "Note"): "<b>steep"},
        sep=";",
        decimal=",",
        encoding="utf-8-sig",
    )
    edit_layer(may, ids[1], "confirmed")
    later = [(column + 18, row - 9, *rest) for column, row, *rest in TREES[1:]] + [(100, 400, 12)]
    second = surveyed(tmp_path, model, later, "b", since=may)
    assert [at(second.trees, *tree[:2])["tree_id"] for tree in later] == [*ids[1:], 6]
    assert [at(second.trees, *later[0][:2])[key] for key in ("status", "Note", "change")] == [
        "confirmed",
        "<b>steep",
        "still there",
    ]
    assert second.gone[["tree_id", "status", "change"]].values.tolist() == [[ids[0], "felled", "gone"]]
    assert second.summary["changes"] == {"new": 1, "still there": 4, "gone": 1, "not surveyed": 0}
    assert second.summary["shift_m"] == pytest.approx((1.8, 0.9), abs=0.02)
    third = surveyed(
        tmp_path, model, [(78, 51, 12), *later, (500, 50, 9)], "c", since=second.save(tmp_path / "june")
    )
    assert [at(third.trees, 78, 51)[key] for key in ("tree_id", "status")] == [ids[0], "felled"]
    assert at(third.trees, 500, 50)["tree_id"] == 7
    assert len(gpd.read_file(third.save(tmp_path / "july") / "trees.gpx", layer="waypoints")) == 6


def test_ground_that_was_not_flown_again_has_lost_no_trees(tmp_path, model):
    may = surveyed(tmp_path, model).save(tmp_path / "may")
    part = write_raster(tmp_path / "b.tif", forest(TREES)[:, :330])
    changes = skyleaf.health(part, model=model, since=may).summary["changes"]
    assert changes == {"new": 0, "still there": 3, "gone": 0, "not surveyed": 2}
    far = write_raster(tmp_path / "c.tif", forest(TREES), crs=pyproj.CRS(32634).to_wkt())
    with pytest.raises(skyleaf.SkyleafError, match="does not overlap"):
        skyleaf.health(far, model=model, since=may)


@pytest.mark.parametrize("follows", [False, True])
def test_a_rerun_into_the_same_folder_loses_no_status(tmp_path, model, follows):
    options = {"since": surveyed(tmp_path, model, TREES[2:]).save(tmp_path / "may")} if follows else {}
    first = surveyed(tmp_path, model, **options)
    out, ids = first.save(tmp_path / "out"), [at(first.trees, *tree[:2])["tree_id"] for tree in TREES]
    edit_csv(out, {(ids[0], "status"): "felled", (ids[4], "status"): "confirmed"})
    for _ in range(2):
        surveyed(tmp_path, model, TREES[1:], **options).save(out)
        kept = at(gpd.read_file(out / "trees.gpkg", layer="trees"), *TREES[4][:2])
        assert (kept["tree_id"], kept["status"]) == (ids[4], "confirmed")
        assert pd.read_csv(out / "gone.csv")["status"].tolist() == ["felled"]
    edit_layer(out, ids[4], "felled")
    surveyed(tmp_path, model, TREES[1:], **options).save(out)
    assert pd.read_csv(out / "trees.csv")["status"].dropna().tolist() == ["felled"]


def test_statuses_that_disagree_are_refused_and_kept(tmp_path, model):
    out = surveyed(tmp_path, model).save(tmp_path / "out")
    edit_csv(out, {(2, "status"): "felled"})
    edit_layer(out, 2, "confirmed")
    with pytest.raises(skyleaf.SkyleafError, match="tree 2 is 'confirmed' in the GeoPackage and 'felled'"):
        surveyed(tmp_path, model).save(out)
    assert "felled" in (out / "trees.csv").read_text()


@given(st.integers(0, 10_000))
def test_a_shifted_stand_is_matched_tree_for_tree(seed):
    rng = np.random.default_rng(seed)
    spots, shift = (
        4 * rng.permutation(np.argwhere(np.ones((12, 12))))[:40] + rng.uniform(0, 1, (40, 2)),
        rng.uniform(-1.5, 1.5, 2),
    )
    before, now = (
        shapely.buffer(shapely.points(p), 1)
        for p in (spots, spots[:30] + shift + rng.normal(0, 0.1, (30, 2)))
    )
    matches, found = same_trees(now, before, 3)
    assert matches.tolist() == list(range(30))
    assert found == pytest.approx(shift, abs=0.15)


def test_evaluate_by_trees_chips_pixels_and_ground_points(tmp_path, model):
    raster = write_raster(tmp_path / "a.tif", forest(TREES))
    marked = [*TREES[:3], (100, 420, 12)]
    discs = [
        on_map(shapely.Point(column + 0.5, row + 0.5).buffer(radius)) for column, row, radius, *_ in marked
    ]
    gpd.GeoDataFrame({"label": ["sick", "sick", "dead", "sick"]}, geometry=discs, crs=UTM).to_file(
        tmp_path / "labels.gpkg"
    )
    gpd.GeoSeries([on_map(shapely.box(0, 0, 600, 500))], crs=UTM).to_file(tmp_path / "area.gpkg")
    result = skyleaf.evaluate(
        model, raster, labels=tmp_path / "labels.gpkg", labelled_area=tmp_path / "area.gpkg"
    )
    trees, chips, pixels = (result.summary[key] for key in ("trees", "chips", "pixels"))
    assert (trees["users_accuracy"], trees["producers_accuracy"], trees["false_per_ha"]) == pytest.approx(
        (0.6, 0.75, 2 / 0.3)
    )
    assert trees["recall_by_label"] == pytest.approx({"dead": 1, "sick": 2 / 3})
    assert [chips[key] for key in ("hits", "false_alarms", "misses", "true_negatives")] == [3, 2, 1, 23]
    assert pixels["iou"] == pytest.approx(469 / (469 + 3_600 + 196 + 144), rel=0.03)
    result.save(tmp_path / "scores")

    spots = gpd.GeoSeries(on_map(shapely.points([(85, 60), (60, 62), (100, 420), (900, 0)])), crs=UTM).to_crs(
        4326
    )
    pd.DataFrame({"lon": spots.x, "lat": spots.y}).to_csv(tmp_path / "gps.csv", index=False)
    (tmp_path / "model").mkdir()
    model.write(tmp_path / "model")
    cli("evaluate", tmp_path / "model", raster, "--points", tmp_path / "gps.csv", "-o", tmp_path / "gps")
    assert pd.read_csv(tmp_path / "gps/points.csv")["found"].tolist() == [False, True, False]
    assert "1 points lie off" in json.loads((tmp_path / "gps/summary.json").read_text())["notes"][0]


def test_a_later_flight_knows_what_the_review_page_drew_and_rejected(tmp_path, model):
    first = surveyed(tmp_path, model)
    may, false = first.save(tmp_path / "may"), at(first.trees, 60, 60)["geometry"]
    missed = on_map(shapely.Point(100, 400).buffer(12))
    marks = [
        Mark("tree", None, "rejected", false, "sick", false),
        Mark("tree", None, "added", missed, "sick"),
    ]
    SavedSurvey(may).journal.add("test", marks)
    second = surveyed(tmp_path, model, [*TREES, (100, 400, 12)], "b", since=may)
    assert second.summary["changes"]["still there"] == 6
    assert at(second.trees, 60, 60)["status"] == "rejected"
    assert len(gpd.read_file(second.save(tmp_path / "june") / "trees.kml")) == 5


def test_the_shipped_model_is_small_and_sees_nothing_where_there_is_no_data():
    shipped = skyleaf.Model.load(None, "health")
    assert len(shipped.weights) + len(shipped.trainable) < 15e6
    assert shipped.network()(np.zeros((64, 64, 3), np.uint8))[0][0].min() == 1


def test_the_shipped_model_finds_a_real_red_crown(data):
    (frame,) = (data / "health/huoditang/train/images").glob("*_0034_V_*")
    assert skyleaf.health(frame, gsd_m=0.2).summary["counts_by_label"]["sick"] >= 1
