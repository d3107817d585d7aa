"""Labelled ground, held in memory at the model's pixel size."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from skyleaf.errors import SkyleafError
from skyleaf.inference.model import Card
from skyleaf.sources.dataset import Sample
from skyleaf.sources.grid import moved
from skyleaf.sources.scene import Scene
from skyleaf.sources.windows import Window, cover

MAX_BYTES = 6 << 30
_SIDE_PX, _CONTEXT_PX = 1_536, 32


@dataclass(frozen=True)
class Tile:
    """An image with the labels on it, in its pixels. Only `known` pixels may be taught.

    `classes` index the card's classes. `share` is how often the tile should be drawn.
    """

    image: np.ndarray
    valid: np.ndarray
    known: np.ndarray
    shapes: np.ndarray
    classes: np.ndarray
    is_box: np.ndarray
    share: float


def load_tiles(samples: list[Sample], card: Card) -> list[Tile]:
    """Read the labelled ground. Each subset gets its weight, which its tiles share by their area."""
    tiles: list[tuple[Sample, Tile]] = []
    held_bytes = 0
    for sample in samples:
        for tile in _cut(sample, card):
            tiles.append((sample, tile))
            held_bytes += tile.image.nbytes + 2 * tile.known.nbytes
            if held_bytes > MAX_BYTES:
                raise SkyleafError(
                    f"{sample.raster.name}: the labelled ground takes over {MAX_BYTES >> 30} GB at "
                    f"{card.gsd_m:g} m; train on a part of it with --labelled-area."
                )
        sample.raster.close()
    totals: Counter[str] = Counter()
    for sample, tile in tiles:
        totals[sample.subset] += int(tile.share)
    return [
        Tile(**{**vars(tile), "share": sample.weight * tile.share / totals[sample.subset]})
        for sample, tile in tiles
    ]


def _cut(sample: Sample, card: Card) -> Iterator[Tile]:
    scene = Scene(sample.raster, card.gsd_m, card.bands, sample.bands, card.full_scale)
    area = scene.grid.to_pixels(sample.area)
    shapes = scene.grid.to_pixels(sample.labels.geometry.to_numpy())
    classes = np.array([card.classes.index(name) for name in sample.labels["label"]], int)
    is_box = sample.labels["is_box"].to_numpy(bool)
    for window in _windows(area, scene.grid.width, scene.grid.height):
        picture, shift = scene.read(window), Affine.translation(-window.left, -window.top)
        labelled = rasterize([moved(area, shift)], picture.valid.shape, dtype="uint8").view(bool)
        if pixels := int((labelled & picture.valid).sum()):
            on = shapely.intersects(shapes, shapely.box(*window))
            known = labelled | ~picture.valid
            yield Tile(
                picture.image, picture.valid, known, moved(shapes[on], shift), classes[on], is_box[on], pixels
            )


def _windows(area: shapely.Geometry, width: int, height: int) -> Iterator[Window]:
    """Windows round each patch of labelled ground, large ones in even parts."""
    for patch in shapely.get_parts(shapely.buffer(area, _CONTEXT_PX, join_style="mitre")):
        if patch.is_empty or (whole := Window(*map(round, patch.bounds)).clipped(width, height)).is_empty:
            continue
        across, down = (-(-side // -(-side // _SIDE_PX)) for side in (whole.width, whole.height))
        for part in cover(whole.width, whole.height, across, down):
            if patch.intersects(shapely.box(*(part := part.shifted(whole.left, whole.top)))):
                yield part
