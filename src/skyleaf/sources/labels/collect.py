"""Finding a set's images, and the labels that belong to each."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePath

import numpy as np
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.sources import vectors
from skyleaf.sources.labels import layout
from skyleaf.sources.labels.formats import FORMS, read_labels
from skyleaf.sources.labels.layers import AREA_LAYER, Layer, PointLayer, holds_area, read_area
from skyleaf.sources.labels.legend import FILES, find_legend, read_legend
from skyleaf.sources.labels.notes import Notes
from skyleaf.sources.labels.sets import LabelSet
from skyleaf.sources.labels.shapes import Drawing, Labels, Shapes, box
from skyleaf.sources.labels.yolo import YoloFile
from skyleaf.sources.raster import Raster

_CROP_PX = 512


@dataclass
class Picture:
    """An image, its `name` within its set, and what each file of labels says of it."""

    raster: Raster
    name: PurePath
    in_folder: bool
    labels: list[tuple[Labels, Shapes]] = field(default_factory=list)


@dataclass
class Collection:
    """A set's pictures, every one of its `labels` that is in use, and the outlines of its labelled ground."""

    pictures: list[Picture]
    labels: list[Labels]
    areas: list[Labels]


def collect(spec: LabelSet, notes: Notes) -> Collection:
    images, files = _images(spec)
    pictures = {
        image: Picture(Raster(image, spec.gsd), name, in_folder)
        for image, (name, in_folder) in images.items()
        if spec.takes(name)
    }
    if not pictures:
        raise SkyleafError(
            f"{spec.path[0]}: none of its {len(images)} images is included; check include and exclude."
        )
    if spec.labels:
        files = _label_files(spec.labels)
    areas = _areas(spec, files)
    if spec.negative:
        return Collection(list(pictures.values()), [], areas)
    labels = _read([file for file in files if Path(file).stem.lower() != AREA_LAYER], spec)
    used = _attach(pictures, list(images), labels or _crops(pictures), spec, notes)
    return Collection(list(pictures.values()), used, areas)


def _images(spec: LabelSet) -> tuple[dict[str, tuple[PurePath, bool]], list[str]]:
    """Each image's name within the set and whether it was found in a folder; and the label files found."""
    images: dict[str, tuple[PurePath, bool]] = {}
    files: list[str] = []
    for text in spec.path:
        folder = Path(text).parent if _is_yaml(text) else Path(text)
        if not folder.is_dir():
            images[text] = (PurePath(text.partition("?")[0]), False)
            continue
        found, labels = layout.list_folder(folder)
        if spec.labels:
            given = vectors.without_layer(spec.labels).resolve()
            found = [
                path
                for path in found
                if not path.resolve().is_relative_to(given) or folder.resolve().is_relative_to(given)
            ]
        if not found:
            raise SkyleafError(
                f"{folder}: holds no images; give the folder that has the images and their labels."
            )
        images |= {str(path): (path.relative_to(folder), True) for path in found}
        files += map(str, labels)
    return images, files


def _label_files(given: str) -> list[str]:
    path = vectors.without_layer(given)
    if not path.exists():
        raise SkyleafError(f"{path}: no such file; check the path.")
    if path.is_file():
        return [given]
    masks, others = layout.list_folder(path)
    described = {file.with_suffix("") for file in others}
    return [str(file) for file in others + [mask for mask in masks if mask.with_suffix("") not in described]]


def _read(files: list[str], spec: LabelSet) -> list[Labels]:
    legend_in = cache(find_legend)
    given = read_legend(Path(spec.path[0])) if _is_yaml(spec.path[0]) else None
    labels = [
        item
        for file in files
        if file == spec.labels or Path(file).name not in FILES
        for item in read_labels(file, given or legend_in(vectors.without_layer(file).parent))
    ]
    if spec.labels and not labels:
        raise SkyleafError(f"{spec.labels}: holds no labels; give {FORMS}.")
    return labels


def _areas(spec: LabelSet, files: list[str]) -> list[Labels]:
    """The outline that was given; else those saved with the labels, as a file or a layer `labelled_area`."""
    saved = (
        file
        for file in map(vectors.without_layer, files)
        if file.stem.lower() == AREA_LAYER or holds_area(file)
    )
    chosen = (
        [] if spec.is_all_labelled else [spec.labelled_area] if spec.labelled_area else list(map(str, saved))
    )
    areas = [read_area(file) for file in chosen]
    areas = [area for area in areas if (shapely.get_dimensions(area.geometries) == 2).any()]
    if chosen and spec.labelled_area and not areas:
        raise SkyleafError(f"{spec.labelled_area}: holds no polygons; draw the labelled ground as polygons.")
    return list(areas)


def _attach(
    pictures: dict[str, Picture], images: list[str], labels: list[Labels], spec: LabelSet, notes: Notes
) -> list[Labels]:
    """Give each picture its labels, by name or else by position, and return those that found one."""
    paired, unmatched = layout.pair(images, labels)
    if len(images) == len(labels) == 1 and (spec.labels or labels[0].has_position):
        if unmatched and isinstance(labels[0], Drawing):
            notes.add("were given labels made for an image of another name", "images", labels[0].images[-1])
        paired, unmatched = {images[0]: labels}, []
    elif spec.labels and len(labels) == 1 and isinstance(labels[0], Layer) and labels[0].crs:
        paired, unmatched = {}, labels  # A map layer labels every mosaic under it, not only its namesake.
    roaming = [item for item in unmatched if item.has_position]
    if any(not isinstance(item, PointLayer) for items in (roaming, *paired.values()) for item in items):
        roaming = [item for item in roaming if not isinstance(item, PointLayer)]  # Field data, not labels.
    for image, picture in pictures.items():
        placeable = roaming if picture.raster.georeferenced or len(images) == 1 else []
        picture.labels = _best(picture, paired.get(image, []), placeable, notes)
    used = {id(item): item for picture in pictures.values() for item, _ in picture.labels}
    if not used and not paired:
        _refuse(next(iter(pictures.values())), unmatched, spec)
    for item in unmatched:
        if id(item) not in used and not isinstance(item, Layer) and item.images[0] and not _is_prose(item):
            notes.add("have labels but are missing", "images", item.images[0])
    return list(used.values())


def _best(
    picture: Picture, named: list[Labels], roaming: list[Labels], notes: Notes
) -> list[tuple[Labels, Shapes]]:
    """Labels kept in several forms would count twice, so only the files of the richest form are read."""
    nearby = {id(item): shapes for item in roaming if (shapes := item.near(picture.raster))}
    found = named + [item for item in roaming if id(item) in nearby]
    best = min(map(_rank, found), default=None)
    for item in [item for item in found if _rank(item) != best][:1]:
        notes.add("have labels in several forms, of which the poorer were passed over", "images", item.path)
    return [(item, nearby.get(id(item)) or item.on(picture.raster)) for item in found if _rank(item) == best]


def _rank(item: Labels) -> tuple[bool, int]:
    suffix, forms = item.path.suffix.lower(), layout.LABEL_SUFFIXES
    return isinstance(item, PointLayer), forms.index(suffix) if suffix in forms else len(forms)


def _refuse(picture: Picture, unmatched: list[Labels], spec: LabelSet) -> None:
    for item in unmatched:
        if item.has_position:
            item.on(picture.raster)
    if named := [item for item in unmatched if item.images and not _is_prose(item)]:
        raise SkyleafError(
            f"{named[0].path}: is for an image named {PurePath(named[0].images[0]).stem}, but the images "
            f"have names such as {picture.name.stem}; give labels and images the same names."
        )
    raise SkyleafError(
        f"{spec.path[0]}: has no labels; give them with --labels ({FORMS}), or list images that hold no "
        "objects in a TOML set with negative = true."
    )


def _crops(pictures: dict[str, Picture]) -> list[Labels]:
    """Small crops of varying size, sorted into a folder a class, are each one box."""
    sizes = [(picture.raster.grid.width, picture.raster.grid.height) for picture in pictures.values()]
    classes = [picture.name.parent.name if picture.in_folder else "" for picture in pictures.values()]
    is_sorted = len(set(classes)) > 1 and all(classes) and not any(map(layout.is_inner_folder, classes))
    if not is_sorted or np.max(sizes) > _CROP_PX or len(set(sizes)) < min(len(sizes), 4):
        return []
    return [
        Drawing(Path(image), (Path(image).name,), (), [name], [box(0, 0, *size)])
        for image, name, size in zip(pictures, classes, sizes, strict=True)
    ]


def _is_prose(item: Labels) -> bool:
    """Whether an unmatched text file is likelier a README or a list than labels."""
    return isinstance(item, YoloFile) and not any(map(str.isdigit, item.path.stem))


def _is_yaml(text: str) -> bool:
    return text.lower().endswith((".yaml", ".yml")) and Path(text).is_file()
