"""`skyleaf export`: labels or a survey's trees, in the form that another tool reads."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.report.edits import current_trees
from skyleaf.report.exports import pieces as cutting
from skyleaf.report.exports.result import Export
from skyleaf.report.exports.writers import MAX_MASK_CLASSES, VECTOR_SUFFIXES
from skyleaf.report.folder import read_summary
from skyleaf.report.saved_survey import holds_survey
from skyleaf.sources.bands import BandChoice
from skyleaf.sources.dataset import Dataset, Sample
from skyleaf.sources.identity import identify
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.labels.layers import AREA_LAYER
from skyleaf.sources.raster import Raster

FORMATS = (*VECTOR_SUFFIXES, "coco", "yolo", "labelme", "mask")
_TILE_PX = (32, cutting.MAX_IMAGE_PX)


def export(
    data: Paths,
    format: str = "geojson",
    *,
    labels: PathLike | None = None,
    labelled_area: PathLike | None = None,
    tile_px: int | None = None,
    split: str | None = None,
    random_split: bool = False,
    boxes: bool = False,
    gsd_m: float | None = None,
    bands: BandChoice = None,
    point_radius_m: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Export:
    """Export labelled data (as `train` takes it) or the result folder of a survey, corrections included.

    `tile_px` cuts the labelled ground into square tiles. `split`, such as '7:2:1', shares them between
    training, validation and test by group or in blocks. `boxes` reduces outlines to their boxes.
    """
    paths, format = as_list(data), format.lower()
    _check(format, tile_px)
    shares = cutting.parse_split(split) if split else None
    as_layer = format in VECTOR_SUFFIXES and not (tile_px or shares)
    settings = {
        "format": format,
        "tile_px": tile_px,
        "split": split,
        "random_split": random_split,
        "boxes": boxes,
        "seed": seed,
    }
    summary = {
        "settings": settings,
        "inputs": {"data": [identify(path) for path in paths], "labels": labels and identify(labels)},
    }
    if _is_survey(paths) and as_layer:
        trees = _outlines(current_trees(Path(paths[0])), boxes)
        return _result(summary, Dataset([], tuple(sorted(set(trees.label)))), {"trees": trees}, [], progress)
    if _is_survey(paths):
        dataset = _survey_dataset(Path(paths[0]), bands)
    else:
        dataset = read_dataset(
            paths,
            labels=labels,
            labelled_area=labelled_area,
            gsd_m=gsd_m,
            bands=bands,
            point_radius_m=point_radius_m,
        )
    samples = [replace(sample, labels=_outlines(sample.labels, boxes)) for sample in dataset.samples]
    if as_layer and len(samples) == 1:
        area = gpd.GeoDataFrame(geometry=[samples[0].area], crs=samples[0].labels.crs)
        return _result(summary, dataset, {"labels": samples[0].labels, AREA_LAYER: area}, [], progress)
    if format == "mask" and len(dataset.classes) > MAX_MASK_CLASSES:
        raise SkyleafError(
            f"{paths[0]}: has {len(dataset.classes)} classes, and a mask holds {MAX_MASK_CLASSES}; use coco."
        )
    pieces = cutting.cut(samples, tile_px)
    return _result(
        summary,
        dataset,
        {},
        cutting.split(pieces, shares, random_split, seed) if shares else pieces,
        progress,
    )


def _check(format: str, tile_px: int | None) -> None:
    if format not in FORMATS:
        raise SkyleafError(f"--format {format}: give one of {', '.join(FORMATS)}.")
    if tile_px is not None and not _TILE_PX[0] <= tile_px <= _TILE_PX[1]:
        raise SkyleafError(
            f"--tile {tile_px}: give a side of {_TILE_PX[0]} to {_TILE_PX[1]:,} pixels, such as 640."
        )


def _is_survey(paths: list[str]) -> bool:
    return len(paths) == 1 and holds_survey(Path(paths[0]))


def _survey_dataset(folder: Path, bands: BandChoice) -> Dataset:
    """A survey's trees as labels of its rasters, on all of their ground."""
    summary, trees = read_summary(folder), current_trees(folder)
    settings, samples = summary["settings"], []
    for source in summary["inputs"]["rasters"]:
        raster = Raster(source["path"], settings.get("gsd_m"))
        samples.append(_survey_sample(raster, trees, bands or settings.get("bands")))
    note = "These labels are a model's finds, with any corrections made on the review page."
    return Dataset(samples, tuple(sorted(set(trees.label))), [note])


def _survey_sample(raster: Raster, trees: gpd.GeoDataFrame, bands: BandChoice) -> Sample:
    grid = raster.grid
    trees = trees.to_crs(grid.crs) if trees.crs and grid.crs else trees
    return Sample(raster, trees.assign(is_box=False), grid.footprint, raster.name, bands=bands)


def _outlines(labels: gpd.GeoDataFrame, boxes: bool) -> gpd.GeoDataFrame:
    return labels.assign(geometry=labels.envelope, is_box=True) if boxes else labels


def _result(
    summary: dict[str, Any],
    dataset: Dataset,
    layers: dict[str, gpd.GeoDataFrame],
    pieces: list[cutting.Piece],
    progress: bool,
) -> Export:
    tables = [piece.labels for piece in pieces] + [
        layer for name, layer in layers.items() if name != AREA_LAYER
    ]
    objects, images = (
        Counter(label for table in tables for label in table.label),
        Counter(piece.split for piece in pieces),
    )
    notes = list(dataset.notes)
    if summary["settings"]["split"] and summary["settings"]["random_split"]:
        notes.append(
            "The split is random, so neighbouring tiles are on both sides of it: scores will be optimistic."
        )
    figures = {
        "object_count": objects.total(),
        "image_count": len(pieces),
        "classes": {name: objects[name] for name in dataset.classes},
        "splits": {name: images[name] for name in cutting.SPLITS if images[name]},
        "notes": notes,
    }
    return Export(figures | summary, summary["settings"]["format"], dataset.classes, layers, pieces, progress)
