import numpy as np
import pytest
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.sources.labels import read_dataset
from tests import labelled as scene
from tests.labelled import BOXES, assert_scene, layer, mosaic, photo, save
from tests.support import ORIGIN, north_up, write_raster


def counts(dataset):
    return {sample.group: len(sample.labels) for sample in dataset.samples}


@pytest.mark.parametrize("pattern", ["{split}/{kind}", "{kind}/{split}"])
def test_images_of_one_name_get_their_own_labels(tmp_path, pattern):
    save(tmp_path / "data.yaml", "names: [pine, dead]")
    save(tmp_path / "README.txt", "About this set")
    for split, count in (("train", 3), ("valid", 2), ("test", 1)):
        photo(tmp_path / pattern.format(split=split, kind="images") / "a.jpg")
        scene.yolo(tmp_path / pattern.format(split=split, kind="labels") / "a.txt", BOXES[:count])
    dataset = read_dataset(tmp_path / "data.yaml")
    assert {sample.split: len(sample.labels) for sample in dataset.samples} == {
        "train": 3,
        "val": 2,
        "test": 1,
    }
    assert (dataset.classes, dataset.notes) == (scene.CLASSES, [])


def test_a_subfolder_finds_the_sets_names(tmp_path):
    save(tmp_path / "data.yaml", "names:\n  0: pine\n  1: no")
    photo(tmp_path / "train/images/a.png")
    scene.yolo(tmp_path / "train/labels/a.txt")
    assert read_dataset(tmp_path / "train").classes == ("pine", "no")


def test_coco_files_for_each_split(tmp_path):
    for split, count in (("train2017", 3), ("val2017", 1)):
        photo(tmp_path / split / "1.png")
        scene.coco(tmp_path / f"annotations/instances_{split}.json", BOXES[:count], "1.png")
    photo(tmp_path / "train2017/unlisted.png")
    assert counts(read_dataset(tmp_path)) == {"train2017/1": 3, "val2017/1": 1}


@pytest.mark.parametrize(
    ("name", "write"), [("a.txt", scene.yolo), ("a.xml", scene.voc), ("all.csv", scene.deepforest)]
)
def test_whole_tiles_count_and_one_without_labels_is_a_negative(tmp_path, name, write):
    mosaic(tmp_path / "a.tif"), mosaic(tmp_path / "b.tif"), write(tmp_path / name, BOXES[:1])
    dataset = read_dataset(tmp_path)
    assert counts(dataset) == {"a": 1, "b": 0}
    assert all(sample.area.equals(sample.raster.grid.footprint) for sample in dataset.samples)


def test_tiles_that_a_layer_does_not_reach_are_not_negatives(tmp_path):
    mosaic(tmp_path / "RGB/a.tif"), layer(tmp_path / "ITC/site.shp", crs=4326)
    write_raster(
        tmp_path / "RGB/far.tif", scene.picture(), transform=north_up(origin=(ORIGIN[0] + 99, ORIGIN[1]))
    )
    dataset = read_dataset(tmp_path)
    assert counts(dataset) == {"RGB/a": 3}
    assert "left out: 1 (first: RGB/far.tif)" in dataset.notes[0]


def test_labels_kept_in_several_forms_count_once(tmp_path):
    mosaic(tmp_path / "a.tif"), scene.labelme(tmp_path / "a.json"), scene.voc(tmp_path / "a.xml")
    scene.deepforest(tmp_path / "boxes.csv"), layer(tmp_path / "stems.shp", shapely.centroid(BOXES))
    assert_scene(read_dataset(tmp_path).samples[0])


def test_a_survey_saved_among_the_images_is_not_taken_for_labels(tmp_path):
    mosaic(tmp_path / "a.tif"), scene.voc(tmp_path / "a.xml"), layer(tmp_path / "out/trees.gpkg")
    save(tmp_path / "out/summary.json", {}), save(tmp_path / "out/report.html", "")
    assert_scene(read_dataset(tmp_path).samples[0], BOXES)


def test_labels_for_a_folder_from_another_folder(tmp_path):
    photo(tmp_path / "x/a.png"), scene.labelme(tmp_path / "y/renamed.json", image="..\\x\\a.png")
    assert_scene(read_dataset(tmp_path / "x", labels=tmp_path / "y").samples[0])


def test_one_table_for_several_rasters_leaves_out_those_that_it_does_not_name(tmp_path):
    rasters = [mosaic(tmp_path / "a.tif"), mosaic(tmp_path / "b.tif")]
    (sample,) = read_dataset(rasters, labels=scene.deepforest(tmp_path / "all.csv")).samples
    assert_scene(sample, BOXES)


def test_crops_sorted_into_folders(tmp_path):
    for index, name in enumerate(["Alive", "Alive", "Dead", "Dead"]):
        photo(tmp_path / name / f"{index}.png", 20 + index, 30)
    assert [sample.labels.label[0] for sample in read_dataset(tmp_path).samples] == [
        "Alive",
        "Alive",
        "Dead",
        "Dead",
    ]


def test_no_labels_is_an_error(tmp_path):
    photo(tmp_path / "north/a.png"), photo(tmp_path / "south/b.png")
    with pytest.raises(SkyleafError, match="has no labels"):
        read_dataset(tmp_path)
    scene.yolo(tmp_path / "north/7.txt")
    with pytest.raises(SkyleafError, match="same names"):
        read_dataset(tmp_path)


def test_augmented_copies_are_one_group(tmp_path):
    for name in ("a_jpg.rf.01ab", "a_jpg.rf.99ff"):
        photo(tmp_path / f"{name}.jpg"), scene.yolo(tmp_path / f"{name}.txt", BOXES[:1])
    dataset = read_dataset(tmp_path)
    assert ([sample.group for sample in dataset.samples], dataset.classes) == (["a", "a"], ("tree",))


def test_labelled_area_as_a_file_or_a_layer(tmp_path):
    image, half = mosaic(tmp_path / "a.tif"), [shapely.box(-50, 0, 90, 120)]
    labels = layer(tmp_path / "a.gpkg", layer="labels")
    given = read_dataset(image, labels=labels, labelled_area=layer(tmp_path / "area.kml", half, 4326))
    stored = read_dataset(image, labels=layer(labels, half, layer="labelled_area"))
    assert [item.samples[0].area.area for item in (given, stored)] == pytest.approx([108, 108], rel=1e-4)
    with pytest.raises(SkyleafError, match=r"far\.gpkg: does not overlap"):
        read_dataset(
            image, labels=labels, labelled_area=layer(tmp_path / "far.gpkg", [shapely.box(900, 0, 990, 9)])
        )


def test_checked_ground_with_no_trees_is_a_negative(tmp_path):
    labels = layer(layer(tmp_path / "a.gpkg", [], layer="labels"), BOXES[:1], layer="labelled_area")
    (sample,) = read_dataset(mosaic(tmp_path / "a.tif"), labels=labels).samples
    assert (len(sample.labels), sample.area.area) == (0, pytest.approx(9))


def test_a_list_of_sets(tmp_path, monkeypatch):
    monkeypatch.setenv("SURVEYS", str(tmp_path))
    for name in ("B01_1", "B01_2", "B02_1", "B03_1"):
        photo(tmp_path / f"larch/{name}.png"), scene.yolo(tmp_path / f"larch/{name}.txt")
    photo(tmp_path / "roofs/a.png"), mosaic(tmp_path / "a.tif"), layer(tmp_path / "a.gpkg")
    text = """
        [[set]]
        path = "$SURVEYS/larch"
        gsd = 0.04
        weight = 0.5
        exclude = "B03*"
        group = 'B\\d+'
        classes = { 0 = "Pine", 1 = "" }
        [[set]]
        path = "../roofs"
        negative = true
        name = "no trees"
        [[set]]
        path = "../a.tif"
        labels = "../a.gpkg"
        labelled_area = "all"
        bands = [3, 2, 1]
    """
    dataset = read_dataset(save(tmp_path / "lists/sets.toml", text))
    assert dataset.classes == ("Pine", "dead")
    assert [(item.subset, item.weight, len(item.labels), item.bands) for item in dataset.samples] == [
        *[("larch", 0.5, 2, None)] * 3,
        ("no trees", 1, 0, None),
        ("a", 1, 3, (3, 2, 1)),
    ]
    assert [item.group for item in dataset.samples[:3]] == ["B01", "B01", "B02"]
    assert np.isclose(dataset.samples[0].raster.grid.gsd_m, 0.04)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[set]]\npath = "."\nwieght = 2', "set 1: wieght.*the keys are"),
        ('[[set]]\npath = "."\ngsd = -1', "gsd"),
        ('[[set]]\npath = "."\ngroup = "("', "group"),
        ('[[set]]\npath = "$NOT_SET_ANYWHERE/a"', "NOT_SET_ANYWHERE, which is not set"),
        ('path = "."', r"only \[\[set\]\] tables"),
        ("[[set]\n", "TOML"),
    ],
)
def test_a_bad_list(tmp_path, text, message):
    with pytest.raises(SkyleafError, match=message):
        read_dataset(save(tmp_path / "sets.toml", text))


@pytest.mark.parametrize(
    ("folder", "images", "labels"),
    [
        ("crowns/neon-sjer", 33, 270),
        ("crowns/neon-mixed-voc", 16, 1121),
        ("crowns/oam-tcd", 3, 54),
        ("formats/labelme", 8, 337),
    ],
)
def test_real_folders(data, folder, images, labels):
    found = counts(read_dataset(data / folder))
    assert (len(found), sum(found.values())) == (images, labels)
