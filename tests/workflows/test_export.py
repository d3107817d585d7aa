import json

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image

import skyleaf
from skyleaf.errors import SkyleafError
from skyleaf.report.exports.rings import one_ring
from skyleaf.sources.geometry import repaired
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.labels.masks import outline_of
from skyleaf.workflows.export import FORMATS
from tests import labelled as scene
from tests.labelled import BOXES, OUTLINES, assert_scene, layer, mosaic, save
from tests.support import cli, run_doc_commands


def exported(tmp_path, data, form, **options):
    result = skyleaf.export(data, form, **options)
    return result, result.save(tmp_path / "out")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("write", [mosaic, scene.photo])
def test_round_trip(tmp_path, form, write):
    classes = ("pine", "死树: <b>", "never used")
    save(tmp_path / "in/classes.txt", "\n".join(classes))
    for name in "ab":
        write(tmp_path / f"in/{name}.tif"), scene.yolo(tmp_path / f"in/{name}.txt")
    out = exported(tmp_path, tmp_path / "in", form)[1]
    dataset = read_dataset(out)
    assert (dataset.classes, len(dataset.samples), dataset.notes) == (classes, 2, [])
    assert_scene(dataset.samples[1], names=[classes[0], classes[1], classes[0]])
    assert (np.asarray(Image.open(out / "images/a.png")) == scene.picture()).all()
    assert (
        "<b>" not in (out / "report.html").read_text(encoding="utf-8").split("never used")[0].split("死树")[1]
    )


@pytest.mark.parametrize("form", ["geojson", "shapefile", "gpkg"])
def test_one_mosaics_labels_keep_their_ground(tmp_path, form):
    image, area = mosaic(tmp_path / "a.tif"), layer(tmp_path / "area.gpkg", [shapely.box(0, 0, 155, 115)])
    out = exported(tmp_path, image, form, labels=scene.coco(tmp_path / "a.json", BOXES), labelled_area=area)[
        1
    ]
    dataset = read_dataset(image, labels=out)
    assert dataset.classes == scene.CLASSES
    assert_scene(dataset.samples[0], BOXES)
    assert dataset.samples[0].labels.is_box.all()
    assert dataset.samples[0].area.area == pytest.approx(15.5 * 11.5, rel=1e-4)


@pytest.mark.parametrize("form", ["yolo", "coco", "labelme", "mask", "geojson"])
def test_tiles_put_back_together_are_the_labels(tmp_path, form):
    shapes = [
        OUTLINES[0],
        BOXES[1].difference(shapely.box(70, 35, 75, 40)),
        BOXES[2].difference(shapely.box(135, 0, 140, 120)),
    ]
    options = {"labels": layer(tmp_path / "a.gpkg", shapes), "labelled_area": "all", "tile_px": 64}
    samples = read_dataset(exported(tmp_path, mosaic(tmp_path / "a.tif"), form, **options)[1]).samples
    whole = shapely.union_all([shape for sample in samples for shape in sample.labels.geometry])
    assert [(sample.raster.grid.width, sample.raster.grid.height) for sample in samples] == [(64, 64)] * 6
    assert whole.symmetric_difference(gpd.read_file(options["labels"]).union_all()).area < 0.01


@given(arrays(bool, (7, 7)).filter(np.any))
def test_one_ring_encloses_just_the_shape(mask):
    shape = outline_of(mask, 0, 0)
    assert repaired([shapely.Polygon(one_ring(shape))])[0].symmetric_difference(shape).area < 1e-6


def test_the_split_is_in_blocks(tmp_path):
    options = {"labels": layer(tmp_path / "a.gpkg"), "labelled_area": "all", "tile_px": 32, "split": "7:2:1"}
    image = mosaic(tmp_path / "a.tif", 320, 128)
    result, out = exported(tmp_path, image, "yolo", **options)
    assert result.images.groupby("split").left_px.agg(["min", "max", "size"]).T.to_dict("list") == {
        "train": [0, 192, 28],
        "val": [224, 256, 8],
        "test": [288, 288, 4],
    }
    assert [sample.split for sample in read_dataset(out / "data.yaml").samples].count("val") == 8
    shuffled = skyleaf.export(image, "yolo", random_split=True, **options)
    assert shuffled.images.query("split == 'val'").left_px.nunique() > 2
    assert "optimistic" in shuffled.summary["notes"][-1]


def test_tiles_of_one_image_stay_together(tmp_path):
    for name in range(6):
        scene.photo(tmp_path / f"{name}.png"), scene.yolo(tmp_path / f"{name}.txt")
    images = skyleaf.export(tmp_path, "coco", tile_px=64, split="4:1:1").images
    assert images.groupby("split").source.nunique().to_dict() == {"train": 4, "val": 1, "test": 1}


def test_unlabelled_ground_is_left_out(tmp_path):
    options = {
        "labels": layer(tmp_path / "a.gpkg"),
        "labelled_area": layer(tmp_path / "b.gpkg", [shapely.box(0, 0, 50, 60)]),
    }
    result, out = exported(tmp_path, mosaic(tmp_path / "a.tif"), "mask", tile_px=64, **options)
    image = np.asarray(Image.open(out / "images/a_0_0.png"))
    assert (len(result.images), result.summary["object_count"]) == (1, 1)
    assert (image[:60, :50] == scene.picture()[:60, :50]).all()
    assert not image[:, 52:].any()


def test_boxes_for_a_detector(tmp_path):
    options = {"labels": layer(tmp_path / "a.gpkg", OUTLINES[:1]), "boxes": True}
    out = exported(tmp_path, mosaic(tmp_path / "a.tif"), "yolo", **options)[1]
    assert (out / "labels/a.txt").read_text() == "0 0.156250 0.291667 0.187500 0.250000\n"


def survey(folder):
    """The files of a survey's result that an export reads."""
    layer(
        folder / "trees.gpkg",
        columns={"tree_id": [1, 2, 3], "label": scene.NAMES, "score": [0.9, 0.8, 0.7]},
        layer="trees",
    )
    rasters = [{"path": str(mosaic(folder.parent / "ortho.tif"))}]
    summary = {
        "command": "trees",
        "skyleaf_version": "0",
        "format_version": 1,
        "settings": {},
        "inputs": {"rasters": rasters},
    }
    return save(folder / "summary.json", summary).parent


def test_a_survey(tmp_path):
    cli("export", survey(tmp_path / "survey"), "-o", tmp_path / "web")
    features = json.loads((tmp_path / "web/trees.geojson").read_text())["features"]
    assert [feature["properties"]["score"] for feature in features] == [0.9, 0.8, 0.7]
    assert features[0]["geometry"]["coordinates"][0][0] == pytest.approx([15, 60], abs=0.1)
    assert_scene(read_dataset(exported(tmp_path, tmp_path / "survey", "labelme")[1]).samples[0])
    assert_scene(read_dataset(tmp_path / "ortho.tif", labels=tmp_path / "survey/trees.gpkg").samples[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "dxf"}, "give one of"),
        ({"tile_px": 0}, "--tile 0"),
        ({"split": "70%"}, "7:2:1"),
        ({"split": "7:2:1"}, "only 1 image"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(SkyleafError, match=message):
        skyleaf.export(survey(tmp_path / "survey"), **options)


def test_the_manuals_commands(tmp_path):
    survey(tmp_path / "survey"), layer(tmp_path / "crowns.gpkg")
    scene.photo(tmp_path / "photos/a.png"), scene.labelme(tmp_path / "photos/a.json")
    run_doc_commands("labels.md", tmp_path, {"--tile 640": "--tile 32"})
    assert {sample.split for sample in read_dataset(tmp_path / "tiles").samples} == {"train", "val", "test"}
