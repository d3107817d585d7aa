"""Pascal VOC XML, as labelImg and DeepForest write it: one file an image."""

from pathlib import Path
from xml.etree.ElementTree import Element

import shapely
from defusedxml import ElementTree

from skyleaf.sources.labels.legend import Legend
from skyleaf.sources.labels.shapes import Drawing, Labels, box, parsing, polygon, read_text


def read_voc(path: Path, legend: Legend) -> list[Labels]:
    """Nothing, if the file is XML of another kind."""
    with parsing(path, "VOC labels"):
        root = ElementTree.fromstring(read_text(path).lstrip())
        if root.tag != "annotation":
            return []
        objects = root.findall("object")
        names = [(item.findtext("name") or "").strip() for item in objects]
        width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
        images = (path.name, root.findtext("filename") or "")
        return [Drawing(path, images, legend.classes, names, list(map(_shape, objects)), (width, height))]


def _shape(item: Element) -> shapely.Polygon:
    if outline := [float(node.text or "") for node in item.iterfind("polygon//*") if node.tag[0] in "xy"]:
        return polygon(outline)
    sides = {node.tag: node.text or "" for node in item.iterfind("bndbox/*")}
    return box(*(float(sides[side]) for side in ("xmin", "ymin", "xmax", "ymax")))
