"""COCO JSON: boxes, polygons and run-length masks, for many images."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from skyleaf.sources.labels.masks import MAX_MASK_PIXELS, outline_of
from skyleaf.sources.labels.shapes import Drawing, Labels, box, parsing, polygon, together


def read_coco(path: Path, content: dict[str, Any]) -> list[Labels]:
    with parsing(path, "COCO labels"):
        names = _categories(content)
        found = defaultdict(list)
        for annotation in content["annotations"]:
            found[str(annotation["image_id"])].append(annotation)
        if unknown := set(found) - {str(image["id"]) for image in content["images"]}:
            raise ValueError(f"an annotation is for image {min(unknown)}, which is not listed")
        return [_drawing(path, image, found[str(image["id"])], names) for image in content["images"]]


def _drawing(
    path: Path, image: dict[str, Any], found: list[dict[str, Any]], names: dict[str, str]
) -> Drawing:
    numbers = [str(annotation.get("category_id", "")) for annotation in found]
    return Drawing(
        path,
        images=(str(image["file_name"]),),
        classes=tuple(names.values()),
        names=[names.get(number, number) for number in numbers],
        geometries=list(map(_geometry, found)),
        size=(float(image.get("width") or 0), float(image.get("height") or 0)),
        lists_images=True,
    )


def _categories(content: dict[str, Any]) -> dict[str, str]:
    """Names by id, in order, without the unused parent category that Roboflow adds."""
    categories = sorted(content.get("categories", []), key=lambda category: int(category["id"]))
    used = {str(annotation.get("category_id")) for annotation in content["annotations"]}
    parents = {item.get("supercategory") for item in categories if item.get("supercategory") != item["name"]}
    return {
        str(item["id"]): str(item["name"] or "").strip()
        for item in categories
        if str(item["id"]) in used or item["name"] not in parents
    }


def _geometry(annotation: dict[str, Any]) -> shapely.Geometry:
    outline = annotation.get("segmentation")
    if outline and isinstance(outline, dict):
        return _decoded(outline["counts"], *map(int, outline["size"]))
    if outline and any(outline):
        return together([polygon(part) for part in (outline if isinstance(outline[0], list) else [outline])])
    left, top, width, height = map(float, annotation["bbox"])
    return box(left, top, left + width, top + height)


def _decoded(counts: str | list[int], height: int, width: int) -> shapely.Geometry:
    """The outline of a mask given as runs of off and on, column by column."""
    runs = np.array(_uncompressed(counts) if isinstance(counts, str) else counts, np.int64)
    if height <= 0 or (runs < 0).any() or runs.sum(dtype=object) > height * width:
        raise ValueError("a run-length mask does not fit its size")
    runs = runs[: len(runs) // 2 * 2]
    if not runs[1::2].any():
        return shapely.Polygon()
    left, runs[0] = divmod(runs[0], height)  # Only the columns that hold the object are unpacked.
    runs = np.append(runs, -runs.sum() % height)
    if runs.sum() > MAX_MASK_PIXELS:
        raise ValueError(f"a run-length mask is over the limit of {MAX_MASK_PIXELS:,} pixels")
    mask = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height).T
    rows = np.flatnonzero(mask.any(axis=1))
    return outline_of(mask[rows[0] : rows[-1] + 1], int(left), int(rows[0]))


def _uncompressed(text: str) -> list[int]:
    """COCO packs each run as signed 5-bit digits; from the fourth on, as the change from two runs before."""
    runs: list[int] = []
    value = shift = 0
    for digit in (ord(character) - 48 for character in text):
        if not 0 <= digit < 64 or shift > 60:
            raise ValueError("a run-length mask is garbled")
        value, shift = value | (digit & 31) << shift, shift + 5
        if digit < 32:
            value -= (1 << shift) if digit & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
