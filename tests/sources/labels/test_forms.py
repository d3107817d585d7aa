"""One scene in every form gives the same labels."""

import base64
import io
import json

import numpy as np
import pytest
import rasterio.features
import shapely
from PIL import Image, ImageOps

from skyleaf.errors import SkyleafError
from skyleaf.sources.labels import read_dataset, read_points, shapes
from skyleaf.sources.raster import Raster
from tests import labelled as scene
from tests.labelled import BOXES, HEIGHT, OUTLINES, WIDTH, assert_scene, in_pixels, layer, save


@pytest.fixture
def image(tmp_path):
    save(tmp_path / "classes.txt", "pine\ndead\n")
    return scene.mosaic(tmp_path / "a.tif")


def read(image, labels, **options):
    return read_dataset(image, labels=labels, **options).samples[0]


def runs(shape):
    column_major = rasterio.features.rasterize([shape], (HEIGHT, WIDTH)).T.ravel()
    edges = np.flatnonzero(np.diff(column_major, prepend=0, append=2))
    return {"counts": np.diff(edges, prepend=0).tolist(), "size": [HEIGHT, WIDTH]}


FORMS = {
    "a.gpkg": layer,
    "a.shp": lambda path, shapes: layer(path, shapes, 3857),
    "a.geojson": lambda path, shapes: layer(path, shapes, 4326),
    "a.kml": lambda path, shapes: layer(path, shapes, 4326),
    "geojson.json": lambda path, shapes: layer(path, shapes, driver="GeoJSON"),
    "a.txt": scene.yolo,
    "labelme.json": scene.labelme,
    "coco.json": scene.coco,
    "rle.json": lambda path, shapes: scene.coco(path, shapes, encode=runs),
}
BOX_FORMS = {
    "a.xml": scene.voc,
    "a.csv": scene.deepforest,
    "bbox.json": lambda path, shapes: scene.coco(path, shapes, encode=lambda shape: []),
}


@pytest.mark.parametrize(
    ("name", "boxes"), [(name, False) for name in FORMS] + [(name, True) for name in FORMS | BOX_FORMS]
)
def test_every_form(image, name, boxes):
    drawn = BOXES if boxes else OUTLINES
    dataset = read_dataset(image, labels=(FORMS | BOX_FORMS)[name](image.parent / name, drawn))
    assert dataset.classes == scene.CLASSES
    assert_scene(dataset.samples[0], drawn)
    assert list(dataset.samples[0].labels.is_box) == [boxes] * 3


def test_boxes_and_outlines_mixed(image):
    mixed = [BOXES[0], OUTLINES[1], BOXES[2]]
    assert list(read(image, scene.yolo(image.with_suffix(".txt"), mixed)).labels.is_box) == [
        True,
        False,
        True,
    ]


def test_a_box_drawn_in_a_turned_crs_is_a_box(image):
    path = layer(image.with_suffix(".gpkg"), BOXES, 32631)
    drawn = scene.gpd.read_file(path)
    drawn.set_geometry(drawn.envelope).to_file(path)
    assert read(image, path).labels.is_box.all()


def test_compressed_run_lengths(image):
    """The text is what pycocotools makes of ones in [10:50, 20:23], less [10:15, 21]."""
    rle = {"counts": "Z[2X1e2KK5^Q`0", "size": [120, 160]}
    sample = read(image, scene.coco(image.with_suffix(".json"), BOXES[:1], encode=lambda shape: rle))
    assert_scene(sample, [shapely.box(20, 10, 23, 50).difference(shapely.box(21, 10, 22, 15))], ["pine"])


def test_labelme_shape_types(image):
    stream = io.BytesIO()
    Image.fromarray(np.tri(4, dtype=np.uint8)).save(stream, "png")
    drawn = [
        {"shape_type": "rectangle", "points": [[30, 20], [10, 10]]},
        {"shape_type": "circle", "points": [[60, 60], [66, 68]]},
        {
            "shape_type": "mask",
            "points": [[100, 5], [103, 8]],
            "mask": base64.b64encode(stream.getvalue()).decode(),
        },
        {"shape_type": "line", "points": [[0, 0], [9, 9]]},
        {"points": [[0, 100], [10, 100], [0, 110]], "group_id": 1},
        {"points": [[20, 100], [30, 100], [20, 110]], "group_id": 1},
    ]
    sample = read(
        image, save(image.with_suffix(".json"), {"shapes": [{"label": "pine", **item} for item in drawn]})
    )
    assert shapely.area(in_pixels(sample)) == pytest.approx([200, 100 * np.pi, 10, 100], rel=0.01)


def test_clipped_repaired_dropped_and_counted(image):
    drawn = [
        shapely.box(-10, 0, 10, 10),
        shapely.Polygon([(20, 20), (40, 40), (40, 20), (20, 40)]),
        shapely.box(50, 50, 50, 60),
        shapely.box(500, 0, 510, 10),
    ]
    content = {"shapes": [{"label": "pine", "points": scene.ring(shape).tolist()} for shape in drawn]}
    dataset = read_dataset(image, labels=save(image.with_suffix(".json"), content))
    assert shapely.area(in_pixels(dataset.samples[0])) == pytest.approx([100, 200])
    assert list(dataset.samples[0].labels.is_box) == [True, False]
    for event in (
        "no area, and were dropped: 1",
        "off their image, and were dropped: 1",
        "repaired: 1",
        "clipped: 1",
    ):
        assert event in " ".join(dataset.notes)


@pytest.mark.parametrize("name", ["a.csv", "a.xml", "labelme.json", "coco.json"])
def test_map_coordinates_given_as_pixels(image, name):
    on_map = Raster(image).grid.to_map(BOXES)
    with pytest.raises(SkyleafError, match=r"x 500001 to 500015.* x 0 to 160, y 0 to 120"):
        read(image, (FORMS | BOX_FORMS)[name](image.parent / name, on_map))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 25 35 30 30", "YOLO's span 0 to 1"),
        ("0 .5 .5 .1 .1\n0 .5 .5", "line 2"),
        ("2 .5 .5 .1 .1", "class 2 is not among"),
    ],
)
def test_bad_yolo(image, text, message):
    with pytest.raises(SkyleafError, match=message):
        read(image, save(image.with_suffix(".txt"), text))


def test_labels_of_a_resized_copy_are_scaled_and_of_another_image_refused(image):
    halved = shapely.transform(BOXES, lambda points: points / 2)
    assert_scene(read(image, scene.voc(image.with_suffix(".xml"), halved, size=(80, 60))), BOXES)
    with pytest.raises(SkyleafError, match="80 x 80 pixels"):
        read(image, scene.voc(image.with_suffix(".xml"), halved, size=(80, 80)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_labelled_as_it_is_shown(tmp_path, orientation):
    pixels, exif = np.zeros((HEIGHT, WIDTH, 3), np.uint8), Image.Exif()
    pixels[16:48, 8:32], exif[0x0112] = 255, orientation
    path = scene.save_image(tmp_path / "a.jpg", Image.fromarray(pixels), exif=exif)
    with Image.open(path) as stored:
        shown = ImageOps.exif_transpose(stored)
    seen = shapely.box(*shown.point(lambda value: value > 127).getbbox())
    labels = scene.labelme(tmp_path / "a.json", [seen], size=shown.size)
    assert_scene(read(path, labels), [shapely.box(8, 16, 32, 48)], ["pine"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_text_as_windows_saves_it(image, encoding):
    path = scene.voc(image.with_suffix(".xml"))
    save(
        path,
        f'<?xml version="1.0" encoding="{encoding}"?>\r\n' + path.read_text().replace("dead", "枯死木"),
        encoding,
    )
    assert_scene(read(image, path), BOXES, ["pine", "枯死木", "pine"])


@pytest.mark.parametrize("name", ["耳嘉撮诽", "Raë Lômé-Riçmödö"])
def test_utf_8_is_never_taken_for_another_encoding(image, name):
    path = scene.coco(image.with_suffix(".json"))
    assert read_dataset(image, labels=save(path, path.read_text().replace("pine", name))).classes[0] == name


def test_spellings_of_one_class_and_a_label_with_none(image):
    path = layer(
        image.with_suffix(".gpkg"), [*BOXES, BOXES[0]], columns={"Class": ["Épi", "e\u0301pi ", "ÉPI", None]}
    )
    dataset = read_dataset(image, labels=path)
    assert dataset.samples[0].labels.label.nunique() == 2
    assert "no class, and were taken as 'tree': 1" in dataset.notes[0]


def test_a_table_as_a_spreadsheet_saves_it(image):
    text = "Crowns 2024\n\nImage Path;XMin;YMin;XMax;YMax;Label\nC:\\work\\a.tif;10,5;20;40;50;007\n"
    assert_scene(read(image, save(image.with_suffix(".csv"), text)), [shapely.box(10.5, 20, 40, 50)], ["007"])


def test_a_table_of_outlines(image):
    rows = [f'a.tif,"{shape.wkt}",{name}' for shape, name in zip(OUTLINES, scene.NAMES, strict=True)]
    assert_scene(
        read(image, save(image.with_suffix(".csv"), "\n".join(["image_path,geometry,label", *rows])))
    )


def test_ids_are_not_classes(tmp_path):
    path = layer(tmp_path / "a.kml", crs=4326, columns={"Name": ["T1", "T2", "T3"]})
    assert read_dataset(scene.mosaic(tmp_path / "a.tif"), labels=path).classes == ("tree",)


def test_points_become_discs_of_a_given_radius(image):
    path = layer(image.with_suffix(".gpkg"), shapely.centroid(BOXES), 4326)
    with pytest.raises(SkyleafError, match=r"3 points.*--point-radius"):
        read(image, path)
    assert list(read(image, path, point_radius_m=1).labels.area) == pytest.approx([np.pi] * 3, rel=0.01)


@pytest.mark.parametrize("form", ["gpx", "lon,lat", "X,Y", "Longitude,Latitude"])
def test_gps_points(image, form):
    grid = Raster(image).grid
    point = scene.gpd.GeoSeries([grid.to_map(shapely.Point(30, 40))], crs=grid.crs)
    x, y = (point if form == "X,Y" else point.to_crs(4326))[0].coords[0]
    path = save(image.with_suffix(".csv"), f"{form},status\n{x},{y},dead\n")
    if form == "gpx":
        path = save(image.with_suffix(".gpx"), f'<gpx version="1.1"><wpt lat="{y}" lon="{x}"/></gpx>')
    points = read_points(path, grid)
    assert points.geometry[0].distance(point[0]) < 0.001
    assert list(points.label) == ["tree" if form == "gpx" else "dead"]


def test_xml_entities_are_refused(image):
    text = '<!DOCTYPE annotation [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><annotation>&b;</annotation>'
    with pytest.raises(SkyleafError, match="EntitiesForbidden"):
        read(image, save(image.with_suffix(".xml"), text))


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_SHAPE_VERTICES"])
def test_limits(image, monkeypatch, limit):
    path = scene.labelme(image.with_suffix(".json"))
    monkeypatch.setattr(shapes, limit, 5)
    with pytest.raises(SkyleafError, match="limit"):
        read(image, path)


def test_a_vast_run_length_mask_is_refused_before_it_is_unpacked(image):
    rle = {"counts": [0, 10**12], "size": [10**6, 10**6]}
    with pytest.raises(SkyleafError, match="limit"):
        read(image, scene.coco(image.with_suffix(".json"), encode=lambda shape: rle))


def test_roboflows_parent_category_is_not_a_class(image):
    content = json.loads(scene.coco(image.with_suffix(".json")).read_text())
    content["categories"] = [{"id": 0, "name": "trees", "supercategory": "none"}] + [
        {**item, "supercategory": "trees"} for item in content["categories"]
    ]
    assert read_dataset(image, labels=save(image.with_suffix(".json"), content)).classes == scene.CLASSES
