"""From a map of class probabilities to trees.

The two rules of the pine wilt paper (Zhang et al.), in metres: blobs under `least_area_m2` are dropped,
and those under `merge_m` apart are one tree. With `split`, a tree is then cut where it has a neck.
Blurring by `smooth_m` first makes specks score less than crowns.
"""

import cv2
import numpy as np
import shapely
from pydantic import BaseModel, Field, ValidationError
from rasterio.features import shapes as trace

from skyleaf.errors import SkyleafError
from skyleaf.inference.found import Found
from skyleaf.inference.model import Card
from skyleaf.sources.geometry import repaired

LEAST_SCORE = 0.1
_PEAK_REACH_PX = 12
_NECK = 0.6  # Of a blob's greatest thickness.
_APART = 1.3  # Of the same, between two crowns' middles.
_LEAST_CORE_PX = 3


class Rules(BaseModel):
    """What a card's options say about blobs; `pixel_threshold` is for class maps of a health model."""

    least_area_m2: float = Field(default=0.0576, ge=0, allow_inf_nan=False)
    merge_m: float = Field(default=0.72, ge=0, le=10)
    smooth_m: float = Field(default=0, ge=0, le=10)
    split: bool = False
    pixel_threshold: float | None = Field(default=None, gt=0, le=1)

    @classmethod
    def of(cls, card: Card) -> "Rules":
        try:
            return cls(**card.options)
        except ValidationError as error:
            fault = error.errors()[0]
            raise SkyleafError(f"{fault['loc'][0]} {fault['input']}: {fault['msg']}; correct it.") from None


def decode(outputs: list[np.ndarray], card: Card, threshold: float) -> Found:
    """Trees in the window's pixels. A tree's score is its highest probability of not being background."""
    rules, probabilities = Rules.of(card), outputs[0]
    likelihood = 1 - probabilities[0]
    if rules.smooth_m:
        likelihood = cv2.GaussianBlur(likelihood, (0, 0), rules.smooth_m / card.gsd_m)
    if likelihood.max() < threshold:
        return Found.nothing()
    blobs = _blobs(likelihood, min(threshold, LEAST_SCORE), rules.least_area_m2 / card.gsd_m**2)
    rows, columns = np.divmod(np.flatnonzero(blobs > 0), blobs.shape[1])
    if not len(rows):
        return Found.nothing()
    shapes, tree_of_blob = _merged(_outlines(blobs), rules.merge_m / card.gsd_m)
    trees, votes = tree_of_blob[blobs[rows, columns] - 1], probabilities[1:, rows, columns]
    if rules.split:
        cores = _cores(rows, columns, trees, votes.argmax(axis=0), blobs.shape)
        shapes, trees = _cut(shapes, trees, np.column_stack([columns, rows]) + 0.5, *cores)
    scores = np.zeros(len(shapes))
    np.maximum.at(scores, trees, likelihood[rows, columns].astype(float))
    classes = np.argmax([np.bincount(trees, plane, len(shapes)) for plane in votes], axis=0)
    return Found(shapes, scores, classes)[(scores >= threshold) & ~shapely.is_empty(shapes)]


def _blobs(likelihood: np.ndarray, floor: float, least_px: float) -> np.ndarray:
    """Numbered blobs, each outlined at half the height of its peak, so the threshold moves no outline."""
    peaks = cv2.dilate(likelihood, np.ones((2 * _PEAK_REACH_PX + 1,) * 2, np.uint8))
    mask = (peaks >= floor) & (2 * likelihood >= peaks)
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    kept = stats[:, cv2.CC_STAT_AREA] >= least_px - 1e-6
    kept &= np.bincount(blobs[mask & (likelihood >= floor)], minlength=len(kept)) > 0
    return blobs if kept[1:].all() else (kept.cumsum() * kept).astype(np.int32)[blobs]


def _outlines(blobs: np.ndarray) -> np.ndarray:
    traced = {value: patch["coordinates"] for patch, value in trace(blobs, blobs > 0)}
    return np.array([shapely.Polygon(rings[0], rings[1:]) for _, rings in sorted(traced.items())])


def _merged(blobs: np.ndarray, gap_px: float) -> tuple[np.ndarray, np.ndarray]:
    """The trees, with thin bridges between their blobs, and each blob's tree."""
    first, second = shapely.STRtree(blobs).query(blobs, "dwithin", gap_px - 1e-6)
    first, second = first[first < second], second[first < second]
    if not len(first):
        return repaired(blobs), np.arange(len(blobs))
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(first)), (first, second)), (len(blobs),) * 2)
    trees = csgraph.connected_components(links, directed=False)[1]
    bridges = shapely.buffer(shapely.shortest_line(blobs[first], blobs[second]), 0.05, quad_segs=1)
    parts, owners = repaired(np.concatenate([blobs, bridges])), np.concatenate([trees, trees[first]])
    groups = np.split(parts[np.argsort(owners, kind="stable")], np.bincount(owners).cumsum()[:-1])
    return np.array([group[0] if len(group) == 1 else shapely.union_all(group) for group in groups]), trees


def _cores(
    rows: np.ndarray, columns: np.ndarray, trees: np.ndarray, classes: np.ndarray, size: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The (x, y) middle of each thick part of one class, and the tree that it lies in.

    Middles that are close for their tree's thickness are patches of one crown: the largest stands for them.
    """

    def painted(own: np.ndarray) -> np.ndarray:
        mask = np.zeros(size, np.uint8)
        mask[rows[own], columns[own]] = 1
        return mask

    def greatest(values: np.ndarray) -> np.ndarray:
        most = np.zeros(trees.max() + 1, np.float32)
        np.maximum.at(most, trees, values)
        return most

    whole, *by_class = (
        cv2.distanceTransform(painted(own), cv2.DIST_L2, 5)[rows, columns]
        for own in (trees >= 0, *(classes == index for index in np.unique(classes)))
    )
    thickness = np.max(by_class, axis=0)
    thick = thickness >= np.maximum(_NECK * greatest(thickness)[trees], _LEAST_CORE_PX)
    count, cores, stats, middles = cv2.connectedComponentsWithStats(painted(thick))
    owners = np.zeros(count, int)
    owners[cores[rows, columns]] = trees
    order = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")
    points, owners = shapely.points(middles[order]), owners[order]
    smaller, larger = shapely.STRtree(points).query(points, "dwithin", _APART * greatest(whole)[owners])
    kept = ~np.isin(np.arange(len(order)), smaller[(smaller > larger) & (owners[smaller] == owners[larger])])
    return middles[order[kept]] + 0.5, owners[kept]


def _cut(
    shapes: np.ndarray, trees: np.ndarray, pixels: np.ndarray, middles: np.ndarray, owners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Share each tree with several cores between them; gives the shapes, and each pixel's tree."""
    pieces, trees = list(shapes), trees.copy()
    for tree in np.flatnonzero(np.bincount(owners) > 1):
        seeds, own = shapely.points(np.unique(middles[owners == tree].round(), axis=0)), trees == tree
        if len(seeds) > 1:
            cells = shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=shapes[tree], ordered=True)
            nearest = shapely.STRtree(seeds).nearest(shapely.points(pixels[own]))
            trees[own], pieces[tree] = len(pieces) + nearest, shapely.Polygon()
            pieces += map(_largest, shapely.intersection(shapely.get_parts(cells), shapes[tree]))
    return np.array(pieces), trees


def _largest(shape: shapely.Geometry) -> shapely.Geometry:
    return max(shapely.get_parts(shape.buffer(0)), key=shapely.area, default=shapely.Polygon())
