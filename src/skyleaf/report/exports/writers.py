"""One writer a format. Each is given a folder, the pieces whose images lie in it, and the classes."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyogrio
import rasterio
import rasterio.features
import shapely
import yaml
from PIL import Image

from skyleaf.quiet import ignoring
from skyleaf.report.exports.pieces import Piece
from skyleaf.report.exports.rings import one_ring, part_rings
from skyleaf.report.files import write_layer
from skyleaf.sources.georeference import PHOTO_TRANSFORM
from skyleaf.sources.grid import Grid
from skyleaf.sources.vectors import DEGREES

VECTOR_SUFFIXES = {"geojson": ".geojson", "shapefile": ".shp", "gpkg": ".gpkg"}
MAX_MASK_CLASSES = 254


def write_vector(layer: gpd.GeoDataFrame, stem: Path, form: str) -> None:
    """GeoJSON is written in degrees, as its standard asks, to a tenth of a millimetre."""
    path = stem.with_name(stem.name + VECTOR_SUFFIXES[form])
    path.parent.mkdir(parents=True, exist_ok=True)
    if form == "gpkg":
        write_layer(layer, path, stem.name)
        return
    options: dict[str, Any] = {"encoding": "UTF-8"}
    if form == "geojson":
        layer = layer.to_crs(DEGREES) if layer.crs and layer.crs.geodetic_crs else layer
        options = {"COORDINATE_PRECISION": 9}
    with ignoring("'crs' was not provided|Column names longer|Normalized/laundered"):
        pyogrio.write_dataframe(layer, path, **options)


def write_image(folder: Path, piece: Piece) -> None:
    """A PNG, with its georeference, if it has one, in the .aux.xml file that QGIS and Skyleaf read."""
    grid, path = piece.grid, _file(folder, "images", piece, ".png")
    place = {"crs": grid.crs, "transform": grid.transform} if piece.scene.raster.georeferenced else {}
    with (
        ignoring("Dataset has no geotransform"),
        rasterio.open(path, "w", "PNG", *piece.size, 3, dtype="uint8", zlevel=1, **place) as file,
    ):
        file.write(np.moveaxis(piece.image(), -1, 0))


def write_names(folder: Path, form: str, classes: Sequence[str], splits: Sequence[str]) -> None:
    """The file that keeps the classes' order."""
    if form == "yolo":
        places = {split or "train": f"{split}/images".lstrip("/") for split in splits}
        content = {"val": next(iter(places.values())), **places, "names": dict(enumerate(classes))}
        _write(folder / "data.yaml", yaml.safe_dump(content, allow_unicode=True))
    elif form != "coco":
        names = ["_background_", *classes] if form == "mask" else classes
        _write(folder / "classes.txt", "".join(f"{name}\n" for name in names))


def _yolo(folder: Path, pieces: Sequence[Piece], classes: Sequence[str], as_boxes: bool) -> None:
    for piece in pieces:
        lines = []
        for label, geometry in zip(piece.labels.label, piece.labels.geometry, strict=True):
            points = np.reshape(geometry.bounds, (2, 2)) if as_boxes else one_ring(geometry)
            points = np.clip(points / piece.size, 0, 1)
            values = [*points.mean(axis=0), *np.ptp(points, axis=0)] if as_boxes else points.ravel()
            lines.append(f"{classes.index(label)} {' '.join(f'{value:.6f}' for value in values)}\n")
        _write(_file(folder, "labels", piece, ".txt"), "".join(lines))


def _coco(folder: Path, pieces: Sequence[Piece], classes: Sequence[str]) -> None:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, piece in enumerate(pieces, 1):
        images.append(
            {"id": number, "file_name": f"{piece.name}.png", "width": piece.size[0], "height": piece.size[1]}
        )
        annotations += [
            {"image_id": number, "category_id": classes.index(label) + 1, **_coco_shape(geometry)}
            for label, geometry in zip(piece.labels.label, piece.labels.geometry, strict=True)
        ]
    content: dict[str, Any] = {
        "info": {"description": "Exported by Skyleaf"},
        "images": images,
        "categories": [{"id": number, "name": name} for number, name in enumerate(classes, 1)],
        "annotations": [{"id": number, **item} for number, item in enumerate(annotations, 1)],
    }
    _write(folder / "annotations.json", json.dumps(content))


def _coco_shape(geometry: shapely.Geometry) -> dict[str, Any]:
    left, top, right, bottom = geometry.bounds
    return {
        "bbox": _rounded([left, top, right - left, bottom - top]),
        "area": _rounded(geometry.area),
        "segmentation": [_rounded(ring.ravel()) for ring in part_rings(geometry)],
        "iscrowd": 0,
    }


def _labelme(folder: Path, pieces: Sequence[Piece], classes: Sequence[str]) -> None:
    for piece in pieces:
        content: dict[str, Any] = {
            "version": "5.0.0",
            "flags": {},
            "shapes": [shape for row in piece.labels.itertuples() for shape in _labelme_shapes(row)],
            "imagePath": f"{piece.name}.png",
            "imageData": None,
            "imageWidth": piece.size[0],
            "imageHeight": piece.size[1],
        }
        _write(_file(folder, "images", piece, ".json"), json.dumps(content))


def _labelme_shapes(row: Any) -> list[dict[str, Any]]:
    rings = [np.reshape(row.geometry.bounds, (2, 2))] if row.is_box else part_rings(row.geometry)
    kind, group = "rectangle" if row.is_box else "polygon", row.Index if len(rings) > 1 else None
    return [
        {"label": row.label, "points": _rounded(ring), "group_id": group, "shape_type": kind, "flags": {}}
        for ring in rings
    ]


def _mask(folder: Path, pieces: Sequence[Piece], classes: Sequence[str]) -> None:
    """0 and 255 for one class; for several, their numbers from 1, shown through VOC's palette."""
    values = {name: number if len(classes) > 1 else 255 for number, name in enumerate(classes, 1)}
    for piece in pieces:
        mask = np.zeros(piece.size[::-1], np.uint8)
        if len(piece.labels):
            rasterio.features.rasterize(
                zip(piece.labels.geometry, piece.labels.label.map(values), strict=True), out=mask
            )
        image = Image.fromarray(mask)
        if len(classes) > 1:
            image.putpalette(_palette())
        image.save(_file(folder, "masks", piece, ".png"))


def _palette() -> bytes:
    """Each number's bits are dealt in turn to red, green and blue, from their highest bit down."""
    return bytes(
        sum((number >> (3 * place + channel) & 1) << (7 - place) for place in range(3))
        for number in range(256)
        for channel in range(3)
    )


def _layers(folder: Path, pieces: Sequence[Piece], classes: Sequence[str], form: str) -> None:
    for piece in pieces:
        grid, shapes = piece.grid, piece.labels.geometry.to_numpy()
        if not piece.scene.raster.georeferenced:
            grid = Grid(*piece.size, PHOTO_TRANSFORM, grid.ground)
        layer = piece.labels.set_geometry(gpd.array.from_shapely(grid.to_map(shapes), grid.crs))
        write_vector(layer, folder / "labels" / piece.name, form)


def writer(form: str, all_boxes: bool) -> Callable[[Path, Sequence[Piece], Sequence[str]], None]:
    """YOLO cannot mix boxes with outlines, so it has boxes only if all labels are."""
    if form in VECTOR_SUFFIXES:
        return partial(_layers, form=form)
    if form == "yolo":
        return partial(_yolo, as_boxes=all_boxes)
    return {"coco": _coco, "labelme": _labelme, "mask": _mask}[form]


def _file(folder: Path, kind: str, piece: Piece, suffix: str) -> Path:
    (folder / kind).mkdir(parents=True, exist_ok=True)
    return folder / kind / (piece.name + suffix)


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")


def _rounded(values: Any) -> Any:
    return (np.round(values, 3) + 0.0).tolist()
