"""Styles that QGIS applies by itself: a GeoPackage's `layer_styles` table, and a .qml beside a raster."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from skyleaf.report.pictures import WHITE, Colour, class_colour
from skyleaf.sources.raster import Raster

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FILL_ALPHA = 1  # QGIS selects and highlights by the fill, so there is one, too faint to see.
_TABLE = """
CREATE TABLE IF NOT EXISTS layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT,
    f_table_name TEXT, f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT,
    useAsDefault BOOLEAN, description TEXT, owner TEXT, ui TEXT, update_time DATETIME
)"""
_REGISTER = """
INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id)
VALUES ('layer_styles', 'attributes', 'layer_styles', 0)"""
_INSERT = """
INSERT INTO layer_styles
    (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML, useAsDefault)
SELECT '', '', table_name, column_name, 'skyleaf', ?, 1 FROM gpkg_geometry_columns WHERE table_name = ?"""


def style_layer(
    path: Path, layer: str, *, classes: Sequence[str] = (), caption: str | None = None, colour: Colour = WHITE
) -> None:
    """Have QGIS draw a polygon layer as outlines, so that the mosaic shows through.

    `classes` are coloured by the `label` column as in the report, and the rest in `colour`. The column
    `caption` is written on each polygon.
    """
    style = Element("qgis", version="3.22.0", styleCategories="Symbology|Labeling")
    style.append(_by_class(classes, colour) if classes else _single(colour))
    if caption:
        style.set("labelsEnabled", "1")
        style.append(_captions(caption))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(_TABLE)
        database.execute(_REGISTER)
        database.execute("DELETE FROM layer_styles WHERE f_table_name = ?", [layer])
        database.execute(_INSERT, [_text(style), layer])


def style_class_map(path: Path, classes: Sequence[str]) -> None:
    """Have QGIS name the classes of a map with a colour table (1 is the first), and hide its background."""
    raster = Raster(path)
    with raster.dataset() as dataset:
        colours = dataset.colormap(1)
    raster.close()
    style = Element("qgis", version="3.22.0")
    pipe = SubElement(style, "pipe")
    renderer = SubElement(pipe, "rasterrenderer", type="paletted", band="1", opacity="0.6", alphaBand="-1")
    palette = SubElement(renderer, "colorPalette")
    for value, name in enumerate(classes, 1):
        colour = "#" + bytes(colours[value][:3]).hex()
        SubElement(palette, "paletteEntry", value=str(value), label=name, color=colour, alpha="255")
    path.with_suffix(".qml").write_text(_text(style), encoding="utf-8")


def _single(colour: Colour) -> Element:
    renderer = Element("renderer-v2", type="singleSymbol")
    SubElement(renderer, "symbols").append(_outline("0", colour))
    return renderer


def _by_class(classes: Sequence[str], other: Colour) -> Element:
    """QGIS takes the empty value as every other one, such as a class that is typed in later."""
    renderer = Element("renderer-v2", type="categorizedSymbol", attr="label")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for index, name in enumerate([*classes, ""]):
        SubElement(
            categories, "category", value=name, label=name or "other", symbol=str(index), render="true"
        )
        symbols.append(_outline(str(index), class_colour(index) if name else other))
    return renderer


def _outline(name: str, colour: Colour) -> Element:
    symbol = Element("symbol", name=name, type="fill", alpha="1")
    fill = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
    options, rgb = SubElement(fill, "Option", type="Map"), ",".join(map(str, colour))
    values = {"color": f"{rgb},{_FILL_ALPHA}", "outline_color": f"{rgb},255", "outline_width": "0.4"}
    for key, value in values.items():
        SubElement(options, "Option", name=key, value=value, type="QString")
    return symbol


def _captions(column: str) -> Element:
    labeling = Element("labeling", type="simple")
    settings = SubElement(labeling, "settings")
    text = SubElement(settings, "text-style", fieldName=column, isExpression="0", fontSize="9")
    text.attrib |= {"textColor": "255,255,255,255", "textOpacity": "1", "fontWeight": "75"}
    SubElement(text, "text-buffer", bufferDraw="1", bufferSize="0.6", bufferColor="0,0,0,255").set(
        "bufferOpacity", "1"
    )
    SubElement(settings, "placement", placement="1")
    SubElement(settings, "rendering", drawLabels="1", fitInPolygonOnly="1")
    return labeling


def _text(style: Element) -> str:
    return _NOT_XML.sub(" ", tostring(style, encoding="unicode"))
