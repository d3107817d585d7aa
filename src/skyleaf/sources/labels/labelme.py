"""labelme JSON: one file an image."""

import base64
import io
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import Image

from skyleaf.sources.labels.legend import Legend
from skyleaf.sources.labels.masks import outline_of
from skyleaf.sources.labels.shapes import Drawing, Labels, box, parsing, polygon, together


def read_labelme(path: Path, content: dict[str, Any], legend: Legend) -> list[Labels]:
    """Shapes of one label and `group_id` are the parts of one object."""
    with parsing(path, "labelme labels"):
        objects = defaultdict(list)
        for index, shape in enumerate(content["shapes"]):
            geometry, group = _geometry(shape), shape.get("group_id")
            alone = group is None or geometry.geom_type == "Point"
            objects[str(shape["label"] or "").strip(), (index,) if alone else group].append(geometry)
        names, geometries = [name for name, _ in objects], list(map(together, objects.values()))
        size = float(content.get("imageWidth") or 0), float(content.get("imageHeight") or 0)
        images = (path.name, str(content.get("imagePath") or ""))
        return [Drawing(path, images, legend.classes, names, geometries, size)]


def _geometry(shape: dict[str, Any]) -> shapely.Geometry:
    points = np.array(shape["points"], float).reshape(-1, 2)
    match shape.get("shape_type") or "polygon":
        case "rectangle":
            return box(*points.min(axis=0), *points.max(axis=0))
        case "circle":
            return shapely.Point(points[0]).buffer(math.dist(*points), quad_segs=8)
        case "point":
            return shapely.Point(points[0])
        case "mask":
            with Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]) as image:
                return outline_of(np.asarray(image.convert("L")) > 0, *map(int, points[0]))
        case "line" | "linestrip" | "points":
            return shapely.Polygon()
    return polygon(points)
