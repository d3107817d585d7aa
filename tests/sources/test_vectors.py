import geopandas as gpd
import pytest
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.sources import vectors
from skyleaf.sources.raster import Raster
from skyleaf.sources.vectors import read_layer, read_plots
from tests.labelled import BOXES, layer, mosaic, photo, save


@pytest.fixture
def grid(tmp_path):
    return Raster(mosaic(tmp_path / "a.tif")).grid


def assert_boxes(table, grid):
    assert table.crs == grid.crs
    assert shapely.hausdorff_distance(grid.to_pixels(table.geometry.to_numpy()), BOXES).max() < 0.01


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("Área 1/林班 7.gpkg", 3857),
        ("a.shp", 4326),
        ("a.geojson", 4326),
        ("a.kml", 4326),
        ("a.shp", None),
        ("a.geojson", None),
        ("a.gpkg", None),
    ],
)
def test_every_form_lands_on_the_same_pixels(tmp_path, grid, name, crs):
    assert_boxes(read_layer(layer(tmp_path / name, BOXES, crs), grid), grid)


def test_degrees_without_a_prj(tmp_path, grid):
    path = layer(tmp_path / "a.shp", BOXES, 4326)
    path.with_suffix(".prj").unlink()
    assert_boxes(read_layer(path, grid), grid)


@pytest.mark.parametrize("encoding", ["GBK", "UTF-8"])
@pytest.mark.parametrize("stated", [True, False])
def test_chinese_text(tmp_path, encoding, stated):
    path = layer(tmp_path / "a.shp", BOXES, columns={"树种": ["松树", "枯死木", "松树"]}, encoding=encoding)
    if not stated:
        path.with_suffix(".cpg").unlink()
    assert list(read_layer(path)["树种"]) == ["松树", "枯死木", "松树"]


def test_real_gbk_shapefile(data):
    assert read_layer(data / "formats/shapefile-gbk/chinese_encoding.shp").PRO_NAME[0] == "安徽"


@pytest.mark.parametrize("sign", [1, -1])
def test_rows_of_a_photo_in_either_sign(tmp_path, sign):
    grid = Raster(photo(tmp_path / "a.png")).grid
    gpd.GeoSeries(shapely.transform(BOXES, lambda xy: xy * (1, sign)), crs=4326).to_file(tmp_path / "a.gpkg")
    assert_boxes(read_layer(tmp_path / "a.gpkg", grid), grid)


def test_degrees_are_not_taken_for_a_photos_pixels(tmp_path):
    with pytest.raises(SkyleafError, match="does not overlap"):
        read_layer(layer(tmp_path / "a.kml", crs=4326), Raster(photo(tmp_path / "a.png")).grid)


def test_no_overlap_shows_both_extents(tmp_path, grid):
    with pytest.raises(SkyleafError, match=r"x 500100 to 500101, .* raster x 500000 to 500016"):
        read_layer(layer(tmp_path / "a.gpkg", [shapely.box(1000, 0, 1010, 10)]), grid)


def test_a_bow_tie_keeps_both_lobes_and_nothing_is_dropped_but_emptiness(tmp_path):
    shapes = [
        shapely.Polygon([(0, 0), (20, 20), (20, 0), (0, 20)]),
        None,
        shapely.Polygon([(0, 0), (5, 0), (9, 0)]),
    ]
    assert list(read_layer(layer(tmp_path / "a.gpkg", shapes)).area) == pytest.approx([2.0])


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        ({"NAME": list("abc"), "Plot ID": ["007", "7", "8"]}, ["007", "7", "8"]),
        ({"PLOT": [101.0, 102.0, 103.0]}, ["101", "102", "103"]),
        ({"id": [None] * 3, "name": list("abc")}, list("abc")),
        ({"plot_id": list("aab")}, ["1", "2", "3"]),
    ],
)
def test_plot_ids(tmp_path, columns, ids):
    plots = read_plots(layer(tmp_path / "a.gpkg", BOXES, columns=columns))
    assert plots.columns[0] == "plot_id"
    assert list(plots.plot_id) == ids
    assert len(plots.columns) == len(columns) + 2


def test_plots_are_not_clipped_and_must_be_polygons(tmp_path, grid):
    assert read_plots(layer(tmp_path / "a.gpkg", [shapely.box(-10, 0, 10, 10)]), grid).area[
        0
    ] == pytest.approx(2)
    with pytest.raises(SkyleafError, match="no polygons"):
        read_plots(layer(tmp_path / "b.gpkg", [shapely.Point(5, 5)]), grid)


def test_choosing_a_layer(tmp_path):
    path = layer(tmp_path / "a.gpkg", BOXES, layer="north")
    layer(path, BOXES[:1], layer="south")
    with pytest.raises(SkyleafError, match="north, south"):
        read_plots(path)
    assert len(read_plots(f"{path}|layername=south")) == 1
    assert len(read_plots(layer(path, BOXES[:2], layer="Plots"))) == 2


def test_all_folders_of_a_kml_are_read(tmp_path):
    point = "<Point><coordinates>15,60,0</coordinates></Point>"
    mark = "<Folder><name>{0}</name><Placemark><name>{0}</name>" + point + "</Placemark></Folder>"
    path = save(tmp_path / "a.kml", f"<kml><Document>{mark.format('a')}{mark.format('b')}</Document></kml>")
    assert list(read_layer(path).Name) == ["a", "b"]


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson", "a.kml", "a.docx"])
def test_a_damaged_file_is_one_line(tmp_path, name):
    with pytest.raises(SkyleafError, match=rf"{name}: [^\n]*$"):
        read_layer(save(tmp_path / name, '{"type": "FeatureColl'))


def test_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "MAX_FEATURES", 2)
    with pytest.raises(SkyleafError, match="limit of 2 features"):
        read_layer(layer(tmp_path / "a.gpkg"))
