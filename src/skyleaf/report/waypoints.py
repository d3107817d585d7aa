"""Trees as GPX and KML points, for a hand-held GPS or a phone."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import pandas as pd

_DONE_WITH = ("felled", "rejected")
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def write_waypoints(trees: pd.DataFrame, folder: Path) -> None:
    """Write `trees.gpx` and `trees.kml`, but for felled and rejected trees; neither without longitudes."""
    if "longitude" not in trees:
        return
    gpx = Element("gpx", version="1.1", creator="Skyleaf", xmlns="http://www.topografix.com/GPX/1/1")
    kml = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(kml, "Document")
    SubElement(document, "name").text = "Sick and dead trees"
    for name, words, longitude, latitude in _points(trees):
        waypoint = SubElement(gpx, "wpt", lat=latitude, lon=longitude)
        for tag, text in (("name", name), ("cmt", words), ("desc", words), ("sym", "Flag, Red")):
            SubElement(waypoint, tag).text = text
        placemark = SubElement(document, "Placemark")
        SubElement(placemark, "name").text = name
        SubElement(placemark, "description").text = html.escape(words)  # Viewers read this as HTML.
        SubElement(SubElement(placemark, "Point"), "coordinates").text = f"{longitude},{latitude}"
    for root in (gpx, kml):
        indent(root)
        ElementTree(root).write(folder / f"trees.{root.tag}", "utf-8", xml_declaration=True)


def _points(trees: pd.DataFrame) -> Iterator[tuple[str, str, str, str]]:
    for tree in trees.to_dict("records"):
        change, status = (
            tree[name] if isinstance(tree.get(name), str) else "" for name in ("change", "status")
        )
        if status.casefold() not in _DONE_WITH:
            score = f"score {tree['score']:.2f}" if pd.notna(tree["score"]) else ""
            words = filter(None, [str(tree["label"]), f"{tree['diameter_m']:.1f} m", score, change, status])
            position = (f"{tree[name]:.7f}" for name in ("longitude", "latitude"))
            yield str(tree["tree_id"]), _NOT_XML.sub(" ", ", ".join(words)), next(position), next(position)
