import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine

import skyleaf
from tests.pixel_models import BLUE, GREEN, RED, colour_model, forest, on_map
from tests.support import ORIGIN, UTM, write_raster

TREES = [(100, 100, 30), (256, 256, 40, BLUE), (590, 490, 25)]


@pytest.fixture(scope="module")
def model():
    return colour_model("classes", ("high", "low"))


def truth_of(image):
    return (image == RED).all(axis=2) + 2 * (image == BLUE).all(axis=2)


def test_the_map_is_a_masked_cog_on_the_rasters_grid_without_seams(tmp_path, model):
    image, mask = forest(TREES), np.ones((500, 600), bool)
    mask[:90, :300] = False
    result = skyleaf.segment(write_raster(tmp_path / "a.tif", image, mask=mask), model=model)
    with rasterio.open(result.save(tmp_path / "out") / "classes.tif") as file:
        assert (file.read(1) == truth_of(image) * mask).all()
        assert ((file.read_masks(1) > 0) == mask).all()
        assert (file.crs, file.transform.c, file.res) == (UTM, ORIGIN[0], (0.1, 0.1))
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (file.colormap(1)[2][:3], file.tags()["CLASS_2"]) == ((0, 200, 0), "low")
    assert result.summary["tiles"]["all"] == 6
    assert result.summary["area_m2"]["low"] == pytest.approx((truth_of(image) == 2).sum() / 100)


@pytest.mark.parametrize(
    "transform",
    [
        Affine.scale(0.04, -0.04),
        Affine.scale(0.23, -0.23),
        Affine.scale(0.1),
        Affine.rotation(30) @ Affine.scale(0.07, -0.1),
    ],
)
def test_other_grids_give_the_same_map(tmp_path, model, transform):
    image = forest(TREES)
    path = write_raster(tmp_path / "a.tif", image, transform=Affine.translation(*ORIGIN) @ transform)
    assert (skyleaf.segment(path, model=model).read() != truth_of(image)).mean() < 0.001


def trial(folder):
    image = np.full((200, 700, 3), GREEN, np.uint8)
    image[20:120, 20:120] = image[20:120, 200:300] = image[20:95, 380:480] = RED
    image[95:120, 380:480] = image[20:120, 560:660] = BLUE
    boxes = [on_map(shapely.box(left, 20, left + 100, 120)) for left in (20, 200, 380, 560, 900)]
    columns = {"Line": ["=B", "=B", "A", "A", "C"], "label": ["high", "high", "high", "high", "low"]}
    gpd.GeoDataFrame(columns, geometry=boxes, crs=UTM).to_file(folder / "plots.gpkg")
    return write_raster(folder / "a.tif", image), folder / "plots.gpkg"


def test_plots_get_a_class_and_lines_a_rank(tmp_path, model):
    raster, plots = trial(tmp_path)
    out = skyleaf.segment(raster, model=model, plots=plots).save(tmp_path / "out")
    table, lines = pd.read_csv(out / "plots.csv"), pd.read_csv(out / "lines.csv")
    assert table["class"].fillna("").tolist() == ["high", "high", "high", "low", ""]
    assert table["confidence"][:4].tolist() == pytest.approx([1, 1, 0.75, 1], abs=0.005)
    assert table["line_rank"][:4].tolist() == [1, 1, 2, 2]
    assert lines["line"].tolist() == ["'=B", "A", "C"]
    assert lines["score"][:2].tolist() == pytest.approx([1, 0.375], abs=0.005)
    assert skyleaf.segment(raster, model=model, plots=plots, order="Low,high").lines["line"][0] == "A"


def test_evaluate_scores_pixels_and_plots(tmp_path, model):
    raster, plots = trial(tmp_path)
    gpd.GeoSeries([on_map(shapely.box(0, 0, 700, 200))], crs=UTM).to_file(tmp_path / "area.gpkg")
    result = skyleaf.evaluate(model, raster, labels=plots, labelled_area=tmp_path / "area.gpkg")
    assert result.summary["confusion"] == [[100_000, 0, 0], [0, 27_500, 12_500], [0, 0, 0]]
    assert result.summary["mean_iou"] == pytest.approx((1 + 27.5 / 40 + 0) / 3)
    assert (result.summary["plots"], result.summary["plots_right"]) == (4, 0.75)
    assert "Worst errors" in (result.save(tmp_path / "out") / "report.html").read_text()


def test_several_rasters_an_empty_one_and_resuming(tmp_path, model):
    first = write_raster(tmp_path / "a.tif", forest(TREES))
    empty = write_raster(tmp_path / "b.tif", np.zeros((40, 40, 3), np.uint8), nodata=0)
    compute = skyleaf.Compute(checkpoints=tmp_path / "work")
    skyleaf.segment([first, empty], model=model, compute=compute)
    again = skyleaf.segment([first, empty], model=model, compute=compute)
    assert again.summary["tiles"] == {"all": 7, "resumed": 7}
    assert (again.read(0) == truth_of(forest(TREES))).all()
    assert not again.read(1).any()


def test_what_would_give_a_wrong_map_is_refused(tmp_path, model):
    numbered = model.with_card(bands=("1", "2", "3"), full_scale=4_095, options={"file_bands": 5})
    for bands, value, message in ((4, 3_000, "trained on files of 5"), (5, 0.7, "same units")):
        path = write_raster(tmp_path / "a.tif", np.full((40, 40, bands), value, np.float32))
        with pytest.raises(skyleaf.SkyleafError, match=message):
            skyleaf.segment(path, model=numbered)
    raster, plots = trial(tmp_path)
    with pytest.raises(skyleaf.SkyleafError, match="each of high, low once"):
        skyleaf.segment(raster, model=model, plots=plots, order="high")
