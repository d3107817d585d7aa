import time

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

import skyleaf
from skyleaf.report.edits import current_trees
from skyleaf.sources.raster import Raster
from skyleaf.viewer import imagery
from skyleaf.viewer.frame import Frame, Tile
from skyleaf.viewer.imagery import Mosaic
from tests.pixel_models import BLUE, colour_model, forest
from tests.scenes import LEAF, SOIL, squares
from tests.support import ORIGIN, north_up, write_raster
from tests.surveys import Client, write_survey

BOX = (100, 60, 180, 120)
FORMS = {
    "utm": {},
    "degrees": {"crs": "EPSG:4326", "transform": Affine(1.2e-6, 0, 15, 0, -0.9e-6, 60)},
    "mercator": {"crs": "EPSG:3857", "transform": north_up(0.2, (1.6e6, 8.4e6))},
    "rotated": {"transform": north_up() @ Affine.rotation(30)},
    "south-up": {"transform": Affine(0.1, 0, ORIGIN[0], 0, 0.1, ORIGIN[1])},
    "photo": {"crs": None, "transform": None},
}


def picture(client, path):
    status, content = client.fetch(f"tiles/{path}")
    assert status == 200
    image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    return image[..., [2, 1, 0, 3][: image.shape[2]]].astype(int)


def extent(mask):
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return [left, top, left + width, top + height]


def test_the_closest_tiles_are_the_mosaic_s_own_pixels(tmp_path, scene):
    raster = Raster(write_raster(tmp_path / "a.tif", scene[0]))
    tile = Mosaic(Frame.round([raster.grid]), [raster], {}).tile(Tile(0, 1, 0))
    np.testing.assert_array_equal(tile[:, :128, :3], scene[0][:512, 512:])
    assert tile[:, :128, 3].all() and not tile[:, 128:, 3].any()


@pytest.mark.parametrize("form", FORMS)
def test_outlines_and_edits_lie_on_their_crowns_in_any_crs(tmp_path, form):
    mosaic = write_raster(tmp_path / "a.tif", squares(300, 200, [BOX]), **FORMS[form])
    folder = write_survey(
        tmp_path / "out", mosaic, [shapely.box(*BOX)], gsd_m=0.1 if form == "photo" else None
    )
    own = current_trees(folder)
    with skyleaf.view(folder) as viewer:
        client = Client(viewer.url)
        crown = extent(np.abs(picture(client, "0/0/0/0") - LEAF).max(axis=2) < 20)
        assert extent(picture(client, "overlay/0/0/0")[..., 3] > 100) == pytest.approx(crown, abs=3)
        client.edit("draw", shape=shapely.Polygon(client.ask("tree", tree=1)["tree"]["rings"][0]))
    trees = current_trees(folder)
    assert list(trees["review"]) == ["drawn"]
    assert trees["area_m2"][0] == pytest.approx(own["area_m2"][0], rel=1e-3)


def test_a_mosaic_without_overviews_is_reduced_once(tmp_path, monkeypatch):
    monkeypatch.setattr(imagery, "_QUICK_RASTER_PX", 0)
    monkeypatch.setattr(imagery, "_QUICK_TILE_PX", 512**2)
    mosaic = write_raster(tmp_path / "a.tif", squares(1600, 600, [(1200, 200, 1400, 560)]))
    folder = write_survey(tmp_path / "out", mosaic, [shapely.box(1200, 200, 1208, 208)])
    with skyleaf.view(folder) as viewer:
        client = Client(viewer.url)
        while client.ask("state")["prepared"] < 1:
            time.sleep(0.05)
        reduced = picture(client, "0/-2/0/0")
        assert extent(picture(client, "overlay/-2/0/0")[..., 3] > 0) == [301, 51, 302, 52]
    assert extent(np.abs(reduced - LEAF).max(axis=2) < 30) == pytest.approx([300, 50, 350, 140], abs=1)
    assert reduced[20, 20] == pytest.approx(SOIL, abs=3)
    with skyleaf.view(folder) as viewer:
        assert Client(viewer.url).ask("site")["start"] is None

    with rasterio.open(mosaic, "r+") as file:
        file.build_overviews([2, 4])
    with skyleaf.view(folder) as viewer:
        assert np.abs(picture(Client(viewer.url), "0/-2/0/0") - reduced).mean() < 1


def test_trees_and_plots_are_coloured_by_any_column(client, scene):
    def colour(tree, column):
        x, y = map(round, scene[1][tree].exterior.coords[0])
        rim = picture(client, f"overlay/0/0/0?colour={column}")[y - 2 : y + 2, x - 2 : x + 2].reshape(-1, 4)
        return pytest.approx(rim[rim[:, 3].argmax(), :3], abs=4)

    def rgb(css):
        return list(bytes.fromhex(css[1:]))

    classes = client.ask("state", colour="trees.label")["legend"]["classes"]
    assert [colour(tree, "trees.label") for tree in (0, 1)] == [rgb(css) for _, css in classes]
    ramp = client.ask("state", colour="trees.score")["legend"]["ramp"]
    assert colour(0, "trees.score") == rgb(ramp[0])
    assert colour(27, "trees.score") == rgb(ramp[len(ramp) // 2])
    fill = picture(client, "overlay/0/0/0?colour=plots.plot_id")[80, 80]
    assert fill == pytest.approx([*rgb(classes[0][1]), 178], abs=2)
    client.edit("draw", shape=scene[1][-1])
    for layer, columns in client.ask("site")["columns"].items():
        for column in columns:
            assert client.ask("state", colour=f"{layer}.{column}")["legend"]
            assert picture(client, f"overlay/-1/0/0?colour={layer}.{column}").any()


def test_a_class_map_lies_on_its_mosaic(tmp_path):
    mosaic = write_raster(tmp_path / "a.tif", forest([(100, 80, 30), (300, 200, 40, BLUE)]))
    folder = skyleaf.segment(mosaic, model=colour_model("classes", ("crop", "weed"))).save(tmp_path / "out")
    with skyleaf.view(folder) as viewer:
        client = Client(viewer.url)
        assert [client.ask("at", x=x, y=200)["class"] for x in (300, 100, -5)] == [
            "weed",
            "background",
            "background",
        ]
        weed = list(bytes.fromhex(dict(client.ask("site")["classes"])["weed"][1:] + "ff"))
        assert extent((picture(client, "classes/0/0/0") == weed).all(axis=2)) == [260, 160, 341, 241]
        assert extent(picture(client, "classes/-1/0/0")[..., 3]) == pytest.approx([35, 25, 170, 120], abs=1)
        with pytest.raises(ValueError, match="holds no trees"):
            client.edit("reject", 1)
