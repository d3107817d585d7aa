import json
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import skyleaf
from skyleaf.report import site_check
from skyleaf.report.journal import TRAINING, Mark
from skyleaf.report.saved_survey import SavedSurvey
from tests.pixel_models import colour_model, forest, on_map
from tests.scenes import Oracle, squares
from tests.support import UTM, write_raster
from tests.surveys import HOSTILE, Client, discs, write_survey

BOXES = [(20, 20, 80, 80), (120, 20, 180, 80), (220, 120, 280, 180)]


def write_plots(folder):
    outlines = [on_map(shapely.box(0, 0, 200, 200)), on_map(shapely.box(200, 0, 400, 200))]
    gpd.GeoDataFrame({"plot": [HOSTILE, "east"]}, geometry=outlines, crs=UTM).to_file(folder / "plots.gpkg")
    return folder / "plots.gpkg"


def test_totals_plots_and_biomass_follow_the_edits(tmp_path, monkeypatch):
    mosaic = write_raster(tmp_path / "a.tif", squares(400, 200, BOXES))
    chm = write_raster(tmp_path / "chm.tif", np.full((20, 40), 20, np.float32), 1)
    own = skyleaf.trees(mosaic, model=Oracle(monkeypatch), plots=write_plots(tmp_path), chm=chm)
    untouched = skyleaf.corrected(own.save(tmp_path / "out"))
    for name in ("tree_count", "crown_area_m2", "cover", "surveyed_ha", "agb_t", "agb_upper_t"):
        assert untouched.summary[name] == pytest.approx(own.summary[name])
    pd.testing.assert_frame_equal(untouched.plots, own.plots, check_like=True)

    with skyleaf.view(tmp_path / "out") as viewer:
        client = Client(viewer.url)
        client.edit("reject", client.ask("at", x=50, y=50)["tree"]["id"])
        client.edit("draw", shape=shapely.box(270, 120, 330, 180))
        client.edit("draw", shape=shapely.box(320, 20, 380, 80))
    result = skyleaf.corrected(tmp_path / "out")
    assert result.summary["crown_area_m2"] == pytest.approx(4 * 36)
    assert result.summary["cover"] == pytest.approx((4 * 36 - 6) / 800)
    assert result.summary["agb_t"] == pytest.approx(own.summary["agb_t"] * 4 / 3, rel=1e-3)
    assert list(result.plots["tree_count"]) == [1, 3]
    assert list(result.trees["height_m"]) == [20] * 4


def test_a_crew_gets_the_corrected_trees_and_hostile_names_stay_text(tmp_path):
    mosaic = write_raster(tmp_path / "a.tif", forest([(50, 50, 20), (150, 50, 20), (250, 50, 20)], 400, 200))
    folder = skyleaf.health(mosaic, model=colour_model(), plots=write_plots(tmp_path)).save(tmp_path / "out")
    with skyleaf.view(folder) as viewer:
        client = Client(viewer.url)
        first, second, third = (client.ask("at", x=x, y=50)["tree"]["id"] for x in (50, 150, 250))
        client.edit("reject", first)
        client.edit("relabel", second, label=HOSTILE)
        client.edit("reshape", third, discs([250, 50, 25])[0])
        drawn = client.edit("draw", shape=discs([350, 150, 20])[0])
        sheet = pd.read_csv(folder / "trees.csv")
        sheet.assign(status=np.where(sheet["tree_id"] == third, "felled", "")).to_csv(
            folder / "trees.csv", index=False
        )
        client.order("export")
    table = pd.read_csv(folder / "corrected/trees.csv", index_col="tree_id")
    assert table.loc[second, ["label", "plot_id"]].tolist() == [f"'{HOSTILE}"] * 2
    assert (table.loc[drawn, "plot_id"], table.loc[third, "status"]) == ("east", "felled")
    marks = ElementTree.parse(folder / "corrected/trees.kml").findall(".//{*}Placemark")
    assert [int(mark.findtext("{*}name")) for mark in marks] == [second, drawn]
    assert marks[0].findtext("{*}description").startswith("=1+1&lt;img")
    report = (folder / "corrected/report.html").read_text(encoding="utf-8")
    assert "=1+1&lt;img src=x" in report and "<img src=x" not in report


def check_squares(client, count, false, missed):
    """Correct random squares, given the `false` finds by id and the `missed` crowns."""
    for _ in range(count):
        square = client.ask("square")
        outline = shapely.Polygon(square["rings"][0])
        for shape in [shape for shape in missed if shape.intersects(outline)]:
            client.edit("draw", shape=shape)
        for tree_id in [tree_id for tree_id, shape in false.items() if shape.intersects(outline)]:
            client.edit("reject", tree_id)
        client.edit("square", square["key"])


def test_random_squares_measure_the_model_but_not_where_it_was_trained(tmp_path, monkeypatch):
    """Each square holds 12 found trees, 3 missed ones and a false find."""
    places = np.indices((24, 24)).reshape(2, -1).T
    shapes, kind = discs(np.column_stack([places * 25 + 12.5, np.full(576, 8)])), places % 4 @ [4, 1]
    false = dict(enumerate(shapes[kind == 0], 1))
    mosaic = write_raster(tmp_path / "a.tif", squares(600, 600, []))
    folder = write_survey(tmp_path / "out", mosaic, [*false.values(), *shapes[kind >= 4]])
    monkeypatch.setattr(site_check, "suitable_side_m", lambda *_: 10.0)
    with skyleaf.view(folder) as viewer:
        check_squares(Client(viewer.url), 4, false, shapes[(kind > 0) & (kind < 4)])
    result = skyleaf.corrected(folder)
    check = result.summary["site_check"]
    assert (check["squares"], check["trees"], result.summary["tree_count"]) == (4, 60, 36 * 13 + 4 * 2)
    values = [check[name]["value"] for name in ("precision", "recall", "count")]
    assert values == pytest.approx([12 / 13, 12 / 15, 36 * 15])
    assert check["count"]["lower"] < 540 < check["count"]["upper"]

    taught = shapely.union_all(result.layers["checked"].geometry[-2:])
    SavedSurvey(folder).journal.add(TRAINING, [Mark("trained", None, "trained", taught, "two")])
    assert skyleaf.corrected(folder).summary["site_check"] == check
    write_survey(folder, mosaic, shapes, model="two")
    after = skyleaf.corrected(folder).summary["site_check"]
    assert after["squares"] == 2 and "count" not in after

    summary = json.loads((folder / "summary.json").read_text())
    card = {"training": {"raster_digests": [summary["inputs"]["rasters"][0]["digest"][:12]]}}
    (tmp_path / "card.json").write_text(json.dumps(card))
    summary["model"] = {"name": str(tmp_path), "digest": "trained with 'skyleaf train'"}
    (folder / "summary.json").write_text(json.dumps(summary))
    assert skyleaf.corrected(folder).summary["site_check"]["squares"] == 0
