"""Which reader a file of labels goes to."""

import json
from pathlib import Path

from skyleaf.paths import PathLike
from skyleaf.sources import cubes, vectors
from skyleaf.sources.labels import layout
from skyleaf.sources.labels.coco import read_coco
from skyleaf.sources.labels.labelme import read_labelme
from skyleaf.sources.labels.layers import read_vector
from skyleaf.sources.labels.legend import Legend
from skyleaf.sources.labels.masks import read_mask
from skyleaf.sources.labels.shapes import Labels, parsing, read_text
from skyleaf.sources.labels.table import read_rows
from skyleaf.sources.labels.voc import read_voc
from skyleaf.sources.labels.yolo import read_yolo

FORMS = "a vector layer, labelme, COCO, YOLO, VOC, a DeepForest table or a mask"


def read_labels(path: PathLike, legend: Legend) -> list[Labels]:
    """The labels in a file; none if it is a file of another kind."""
    file = vectors.without_layer(path)
    match file.suffix.lower():
        case ".txt":
            return read_yolo(file, legend)
        case ".xml":
            return read_voc(file, legend)
        case ".json":
            return _read_json(file, legend)
        case ".csv" | ".tsv" | ".xlsx":
            return read_rows(file, legend)
        case suffix if suffix in vectors.SUFFIXES:
            return read_vector(path, legend)
        case suffix if suffix in (*layout.IMAGE_SUFFIXES, *cubes.SUFFIXES):
            return read_mask(file, layout.image_of_mask(file), legend)
    return []


def _read_json(path: Path, legend: Legend) -> list[Labels]:
    with parsing(path, "JSON"):
        content = json.loads(read_text(path))
    match content:
        case {"shapes": _}:
            return read_labelme(path, content, legend)
        case {"images": _, "annotations": _}:
            return read_coco(path, content)
        case {"type": "FeatureCollection" | "Feature"}:
            return read_vector(path, legend)
    return []
