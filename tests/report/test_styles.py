from xml.etree import ElementTree

import numpy as np
import pyogrio
import rasterio

from skyleaf.report.files import write_layer
from skyleaf.report.styles import style_class_map, style_layer
from tests.scenes import crown_layer
from tests.support import write_raster
from tests.surveys import HOSTILE


def test_a_layer_gets_one_default_style_with_a_colour_a_class(tmp_path):
    write_layer(crown_layer(np.array([[50, 50, 20, 0]])), path := tmp_path / "a.gpkg", "trees")
    style_layer(path, "trees")
    style_layer(path, "trees", classes=["pine\x07", HOSTILE], caption="tree_id")
    (row,) = pyogrio.read_dataframe(path, "layer_styles").to_dict("records")
    assert (row["f_table_name"], row["f_geometry_column"], row["useAsDefault"]) == ("trees", "geom", True)
    style = ElementTree.fromstring(row["styleQML"])
    assert [category.get("value") for category in style.iter("category")] == ["pine ", HOSTILE, ""]
    colours = [option.get("value") for option in style.findall(".//Option[@name='outline_color']")]
    assert colours == ["255,235,0,255", "255,60,220,255", "255,255,255,255"]
    assert style.find(".//text-style").get("fieldName") == "tree_id"


def test_a_class_map_s_style_names_its_colours(tmp_path):
    with rasterio.open(write_raster(tmp_path / "classes.tif", np.eye(3, dtype=np.uint8)), "r+") as file:
        file.write_colormap(1, {1: (0, 128, 0), 2: (255, 0, 0)})
    style_class_map(tmp_path / "classes.tif", ["crop", HOSTILE])
    entries = ElementTree.parse(tmp_path / "classes.qml").iter("paletteEntry")
    assert [tuple(map(entry.get, ("value", "label", "color"))) for entry in entries] == [
        ("1", "crop", "#008000"),
        ("2", HOSTILE, "#ff0000"),
    ]
