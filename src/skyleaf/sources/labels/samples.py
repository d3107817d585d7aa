"""From a set's shapes to samples: named, repaired, clipped, and with their labelled ground."""

import re
import unicodedata
from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.sources.dataset import Sample
from skyleaf.sources.geometry import clipped, polygonal, repaired
from skyleaf.sources.labels import layout
from skyleaf.sources.labels.collect import Collection, Picture, collect
from skyleaf.sources.labels.ground import RIM, labelled_ground
from skyleaf.sources.labels.layers import Layer
from skyleaf.sources.labels.legend import is_background
from skyleaf.sources.labels.notes import Notes
from skyleaf.sources.labels.sets import LabelSet
from skyleaf.sources.labels.shapes import IGNORE, UNNAMED, Drawing, Shapes
from skyleaf.sources.names import natural_key

# A georeferenced image longer than this is a mosaic, not a tile: under labels in pixels, or on the map.
_TILE_PX, _MAP_TILE_PX = 4096, 1024
_LEAST_AREA_PX = 1e-3


class Classes:
    """The class names of a dataset in order. Names that differ only in letter case are one class."""

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}

    def add(self, name: str) -> str:
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
        return self._spellings.setdefault(key, " ".join(name.split()))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._spellings.values())


def read_samples(spec: LabelSet, classes: Classes, notes: Notes, rim: float = RIM) -> list[Sample]:
    found = collect(spec, notes)
    names = _final_names(found, spec, classes)
    samples = []
    for picture in found.pictures:
        labels, ignored = _labels(picture, names, spec, notes)
        area = _area(picture, labels, found, spec, notes, rim)
        area = area.difference(shapely.union_all(ignored)) if len(ignored) else area
        if area.area > 0:
            group, split = (
                spec.group_of(picture.name),
                layout.split_of(picture.name) if picture.in_folder else "",
            )
            samples.append(
                Sample(picture.raster, labels, area, group, spec.title, spec.weight, spec.bands, split)
            )
    if not samples:
        for outline in found.areas:
            outline.on(found.pictures[0].raster)
        raise SkyleafError(
            f"{spec.labels or spec.path[0]}: leaves no labelled ground; check that it holds polygons that "
            "lie on the images."
        )
    return samples


def _final_names(found: Collection, spec: LabelSet, classes: Classes) -> dict[str, str]:
    """What each name in the files becomes; '' drops it."""
    used = {name for picture in found.pictures for _, shapes in picture.labels for name in shapes.names} - {
        IGNORE
    }
    declared = list(dict.fromkeys(name for item in found.labels for name in item.classes))
    stored = [*declared, *sorted(used - set(declared), key=natural_key)]
    real = [name for name in stored if not is_background(name)]
    shown = {name: name or UNNAMED for name in real}
    if len(real) == 1 and not declared and re.fullmatch(r"[01]|#[0-9a-f]{6}", real[0]):
        shown[real[0]] = UNNAMED
    renamed = {old.casefold(): new.strip() for old, new in spec.classes.items()}
    final = {
        name: renamed.get(name.casefold(), renamed.get(title.casefold(), title))
        for name, title in shown.items()
    }
    return {name: new and classes.add(new) for name, new in final.items()}


def _labels(
    picture: Picture, names: dict[str, str], spec: LabelSet, notes: Notes
) -> tuple[gpd.GeoDataFrame, np.ndarray]:
    """A picture's labels, and the shapes of the ground that its files say to ignore."""
    grid, shapes = picture.raster.grid, _joined(shapes for _, shapes in picture.labels)
    labels = np.array([names.get(name, "") for name in shapes.names], object)
    wanted = labels != ""
    drawn = _as_discs(shapes.geometries[wanted], picture, spec.point_radius)
    whole = polygonal(repaired(drawn))
    inside = clipped(whole, grid.footprint)
    least = _LEAST_AREA_PX * abs(grid.transform.determinant)
    has_area, keep = shapely.area(whole) > least, shapely.area(inside) > least
    for event, which in (
        (f"have no class, and were taken as '{names.get('')}'", (shapes.names == "") & (len(names) > 1)),
        ("had no area, and were dropped", ~has_area),
        ("lay off their image, and were dropped", has_area & ~keep),
        ("crossed themselves, and were repaired", keep & ~shapely.is_valid(drawn)),
        (
            "ran over their image's edge, and were clipped",
            keep & (shapely.area(inside) < 0.99 * shapely.area(whole)),
        ),
    ):
        notes.add(event, "labels", picture.name, which.sum())
    columns = {"label": labels[wanted][keep].astype(str), "is_box": shapes.is_box[wanted][keep]}
    table = gpd.GeoDataFrame(columns, geometry=gpd.array.from_shapely(inside[keep], grid.crs))
    return table, polygonal(repaired(shapes.geometries[shapes.names == IGNORE]))


def _as_discs(geometries: np.ndarray, picture: Picture, radius_m: float | None) -> np.ndarray:
    points = shapely.get_dimensions(geometries) == 0
    if points.any():
        if radius_m is None:
            raise SkyleafError(
                f"{picture.labels[0][0].path}: holds {points.sum():,} points, which have no size; give a "
                "crown's radius in metres with --point-radius, or draw boxes or outlines."
            )
        picture.raster.require_scale()
        ground, geometries = picture.raster.grid.ground, geometries.copy()
        geometries[points] = ground.from_metres(
            shapely.buffer(ground.to_metres(geometries[points]), radius_m)
        )
    return geometries


def _area(
    picture: Picture, labels: gpd.GeoDataFrame, found: Collection, spec: LabelSet, notes: Notes, rim: float
) -> shapely.Geometry:
    """The labelled ground of a picture; empty if the picture is to be left out."""
    raster, sources = picture.raster, [item for item, _ in picture.labels]
    if found.areas:
        outlines = _joined(shapes for outline in found.areas if (shapes := outline.near(raster))).geometries
        area = shapely.union_all(clipped(polygonal(repaired(outlines)), raster.grid.footprint))
        notes.add("lie outside the labelled area, and were left out", "images", picture.name, area.is_empty)
        return area
    if spec.is_all_labelled:
        return raster.grid.footprint
    is_tile = _is_tile(picture, found)
    if not sources and not (is_tile and _silence_means_empty(found)):
        notes.add("no file of labels covers, and were left out", "images", picture.name)
        return shapely.Polygon()
    drawn = sum(len(shapes.names) for _, shapes in picture.labels)
    if is_tile or (not drawn and not any(item.has_position for item in sources)):
        notes.add("have no labels, and count as empty ground", "images", picture.name, not drawn)
        return raster.grid.footprint
    if labels.empty:
        return shapely.Polygon()
    notes.add(
        "count as labelled only round their labels, for want of --labelled-area", "images", picture.name
    )
    return labelled_ground(labels.geometry.to_numpy(), raster.grid, rim)


def _is_tile(picture: Picture, found: Collection) -> bool:
    grid = picture.raster.grid
    if any(isinstance(item, Layer) for item, _ in picture.labels):
        is_small = max(grid.width, grid.height) <= _MAP_TILE_PX and len(found.pictures) > 1
    else:
        is_small = max(grid.width, grid.height) <= _TILE_PX or not picture.raster.georeferenced
    return picture.in_folder and is_small


def _silence_means_empty(found: Collection) -> bool:
    """Most tools save nothing for an empty image; but COCO lists those, and a layer may stop short."""
    return not all(
        isinstance(item, Layer) or (isinstance(item, Drawing) and item.lists_images) for item in found.labels
    )


def _joined(parts: Iterable[Shapes]) -> Shapes:
    none = Shapes(np.array([], object), np.array([], object), np.array([], bool))
    columns = zip(*((part.names, part.geometries, part.is_box) for part in (none, *parts)), strict=True)
    return Shapes(*map(np.concatenate, columns))
