"""Simulated imagery whose trees are known."""

import cv2
import geopandas as gpd
import numpy as np
import shapely

from skyleaf.inference import decoders
from skyleaf.inference.found import Found
from skyleaf.inference.model import Card, Model
from skyleaf.sources.grid import moved
from tests.support import UTM, north_up

SOIL, LEAF = (185, 165, 135), (60, 110, 50)


def orchard(width=640, height=520, seed=0, spacing=72, colours=(LEAF,)):
    """Leafy crowns with shadows on soil, at 10 cm: the image, and rows of (column, row, radius, class)."""
    rng = np.random.default_rng(seed)
    centres = (
        np.mgrid[spacing * 0.6 : width - 30 : spacing, spacing * 0.6 : height - 30 : spacing].reshape(2, -1).T
    )
    count = len(centres)
    trees = np.column_stack(
        [
            centres + rng.uniform(-6, 6, (count, 2)),
            rng.uniform(15, 24, count),
            rng.integers(len(colours), size=count),
        ]
    )

    def grain(sigma):
        noise = cv2.GaussianBlur(rng.normal(size=(height, width)), (0, 0), sigma)
        return (noise / noise.std())[..., None]

    def discs(rows, shift=0):
        mask = np.zeros((height, width))
        for column, row, radius, _ in rows:
            cv2.circle(mask, (round(column + shift), round(row + shift)), round(radius), 1, -1)
        return cv2.GaussianBlur(mask, (0, 0), 1)[..., None]

    image = SOIL * (1 + 0.03 * grain(4)) * (1 - 0.55 * discs(trees, 7))
    for index, colour in enumerate(colours):
        crown = discs(trees[trees[:, 3] == index])
        image += crown * (colour * (1 + 0.22 * grain(1.6)) - image)
    return image.clip(8, 245).astype(np.uint8), trees


def crown_layer(trees, names=("tree",), boxes=False):
    """The trees of `orchard` as labels for a raster that `write_raster` placed."""
    shapes = shapely.buffer(shapely.points(trees[:, :2]), trees[:, 2])
    shapes = moved(shapely.envelope(shapes) if boxes else shapes, north_up())
    return gpd.GeoDataFrame({"label": np.array(names)[trees[:, 3].astype(int)]}, geometry=shapes, crs=UTM)


def squares(width, height, boxes):
    """Flat green (left, top, right, bottom) boxes on flat soil."""
    image = np.full((height, width, 3), SOIL, np.uint8)
    for left, top, right, bottom in boxes:
        image[max(top, 0) : bottom, max(left, 0) : right] = LEAF
    return image


class Oracle(Model):
    """Finds exactly the green boxes that a window shows, so that the engine's own errors stand out."""

    def __init__(self, monkeypatch, tile_px=320, margin_px=32):
        card = {"task": "crowns", "arch": "oracle", "decoder": "yolo", "classes": ["tree"], "gsd_m": 0.1}
        super().__init__(Card(**card, tile_px=tile_px, margin_px=margin_px), b"")
        self.calls = 0
        monkeypatch.setitem(decoders.DECODERS, "yolo", self._decode)

    def network(self, *_):
        return lambda image: [image]

    def _decode(self, outputs, card, threshold):
        self.calls += 1
        green = outputs[0][..., 1].astype(int) - outputs[0][..., 0] > 15
        left, top, width, height, _ = cv2.connectedComponentsWithStats(green.view(np.uint8))[2][1:].T
        shapes = shapely.box(left, top, left + width, top + height)
        return Found(shapes, np.full(len(shapes), 0.9), np.zeros(len(shapes), int))
