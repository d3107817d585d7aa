"""A frame or a plot as the square picture that a network takes, and its plain statistics.

Both use only ratios between values, so neither the brightness of the day nor a file's scale matters, and
nothing here is fitted to data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features.formulas import Formula
from skyleaf.features.indices import CANOPY, INDICES
from skyleaf.sources.raster import Raster
from skyleaf.sources.windows import Window

SIDE_PX = 224
_INDICES = ("ndvi", "gndvi", "ndre", "ngrdi", "exg")
_PERCENTILES = (10, 50, 90)
_MOST_READ_PX = 4 * SIDE_PX
_LEAST_COVERED = 0.5


@dataclass(frozen=True)
class Chip:
    """`planes` by band name and which pixels are `valid`, all SIDE_PX square."""

    planes: dict[str, np.ndarray]
    valid: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, bands: Sequence[str]) -> "Chip":
        """A whole picture, (bands, height, width), squeezed into the square."""
        planes = {band: _resized(plane) for band, plane in zip(bands, values, strict=True)}
        return cls(planes, np.ones((SIDE_PX, SIDE_PX), bool))

    def image(self, bands: Sequence[str]) -> np.ndarray:
        """uint8 (side, side, bands): square roots, which leave room for infrared; the mean value is 112."""
        values = self._relative(bands) * self.valid
        return np.ascontiguousarray(np.moveaxis(np.sqrt(values) * 112, 0, -1).clip(0, 255).round(), np.uint8)

    def statistics(self, bands: Sequence[str]) -> np.ndarray:
        """The values of `statistic_names`."""
        known = dict(zip(bands, self._relative(bands)[:, self.valid][:, ::3], strict=True))
        found = [value for band in bands for value in (np.log(known[band].mean() + 1e-6), known[band].std())]
        indices, canopy = _formulas(tuple(bands))
        for name, formula in indices.items():
            known[name] = index = np.nan_to_num(formula(known.__getitem__), posinf=0, neginf=0)
            found += [index.mean(), index.std(), *np.percentile(index, _PERCENTILES)]
        return np.array([*found, *([np.mean(canopy(known.__getitem__))] if canopy else [])], np.float32)

    def _relative(self, bands: Sequence[str]) -> np.ndarray:
        values = np.maximum(np.stack([self.planes[band] for band in bands]), 0)
        return values / max(float(values.mean(where=self.valid)), 1e-30)


def statistic_names(bands: Sequence[str]) -> list[str]:
    indices, canopy = _formulas(tuple(bands))
    kinds = ["mean", "sd", *(f"p{share}" for share in _PERCENTILES)]
    names = [f"{band}_{kind}" for band in bands for kind in ("log_share", "sd")]
    return names + [f"{name}_{kind}" for name in indices for kind in kinds] + ["cover"] * bool(canopy)


def cut_plot(mosaic: Raster, numbers: dict[str, int], plot: shapely.Geometry, name: str) -> Chip:
    """A plot (in map coordinates) turned so that its length runs down the square, and filling it."""
    outline = mosaic.grid.to_pixels(plot)
    left, top, right, bottom = outline.bounds
    window = (
        Window(int(left), int(top), int(right), int(bottom))
        .grown(2)
        .clipped(mosaic.grid.width, mosaic.grid.height)
    )
    refusal = SkyleafError(f"{mosaic.name}: has no picture of most of plot {name}, so it is left out.")
    if window.width < 1 or window.height < 1:
        raise refusal
    step = max(1, min(window.width, window.height) / _MOST_READ_PX)
    shape = (round(window.height / step), round(window.width / step))
    pixels = mosaic.read(window, list(numbers.values()), shape=shape if step > 1 else None)
    outline = shapely.transform(outline, lambda xy: (xy - window[:2]) / step - 0.5)
    to_square, size = _squaring(outline)
    inside = np.zeros(size[::-1], np.uint8)
    for part in shapely.get_parts(outline):
        ring = cv2.transform(shapely.get_coordinates(part.exterior)[None], to_square)
        cv2.fillPoly(inside, (ring * 16).round().astype(np.int32), 1, shift=4)

    def squared(plane: np.ndarray) -> np.ndarray:
        return _resized(cv2.warpAffine(np.where(pixels.valid, plane, 0).astype(np.float32), to_square, size))

    weight, in_plot = squared(pixels.valid), _resized(inside) > 0.5
    valid = in_plot & (weight > 0.5)
    if valid.sum() <= _LEAST_COVERED * in_plot.sum():
        raise refusal
    return Chip(
        {band: squared(plane) / weight.clip(0.5) for band, plane in zip(numbers, pixels.values, strict=True)},
        valid,
    )


def _squaring(outline: shapely.Geometry) -> tuple[np.ndarray, tuple[int, int]]:
    """The affine map from the outline's least rectangle to an upright picture, and that picture's size."""
    corners = shapely.get_coordinates(shapely.orient_polygons(shapely.oriented_envelope(outline)))[:4]
    sides = np.linalg.norm(np.roll(corners, -1, axis=0) - corners, axis=1)
    short = [0, 2] if sides[0] <= sides[1] * (1 + 1e-6) else [1, 3]
    start = min(short, key=lambda index: corners[index].sum())
    width, height = (int(np.clip(sides[(start + turn) % 4], SIDE_PX, 8 * SIDE_PX)) for turn in (0, 1))
    square = np.array([[0, 0], [width, 0], [width, height]], np.float32) - 0.5
    return cv2.getAffineTransform(np.roll(corners, -start, axis=0)[:3].astype(np.float32), square), (
        width,
        height,
    )


def _resized(plane: np.ndarray) -> np.ndarray:
    method = cv2.INTER_AREA if min(plane.shape) >= SIDE_PX else cv2.INTER_LINEAR
    return cv2.resize(plane.astype(np.float32), (SIDE_PX, SIDE_PX), interpolation=method)


@cache
def _formulas(bands: tuple[str, ...]) -> tuple[dict[str, Formula], Formula | None]:
    """The indices that the bands allow, and the test for green canopy."""
    indices = {name: f for name in _INDICES if (f := Formula.parse(INDICES[name])).names <= set(bands)}
    return indices, next((f for f in map(Formula.parse, CANOPY) if f.names <= set(indices)), None)
