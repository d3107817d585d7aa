"""Masks (0/255, class numbers, palette or colour) as polygons that follow their pixels exactly."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import rasterio.features
import shapely
from affine import Affine
from rasterio.enums import ColorInterp

from skyleaf.errors import SkyleafError
from skyleaf.sources import vectors
from skyleaf.sources.geometry import repaired
from skyleaf.sources.labels.legend import Legend, is_background
from skyleaf.sources.labels.shapes import (
    IGNORE,
    MAX_CLASSES,
    UNNAMED,
    Labels,
    Shapes,
    fitted,
    placed,
    together,
)
from skyleaf.sources.raster import Pixels, Raster
from skyleaf.sources.windows import cover

MAX_MASK_PIXELS = 1_000_000_000
MAX_PATCHES = 1_000_000
_FEW_CLASSES = 32
_BARE = re.compile(r"bg|(bare )?(soil|ground)|none|void|other|unlabell?ed|no[nt]? ?tree", re.IGNORECASE)
_STRIP_PIXELS = 1 << 24


@dataclass
class Mask(Labels):
    legend: Legend

    @property
    def has_position(self) -> bool:
        return self._raster.georeferenced

    def on(self, raster: Raster) -> Shapes:
        grid = self._raster.grid
        if self.has_position and raster.georeferenced:
            footprint = np.array([grid.footprint])
            there = vectors.place(footprint, grid.crs, raster.grid)
            vectors.require_overlap(self.path, footprint, grid.crs, there, raster.grid)
            names, patches = self._patches
            outlines = vectors.place(grid.to_map(patches), grid.crs, raster.grid)
            keep = vectors.touching(outlines, raster.grid)
            beyond = raster.grid.footprint.difference(there[0])
            names, outlines = np.append(names[keep], IGNORE), np.append(outlines[keep], beyond)
            return Shapes(names, outlines, np.zeros(len(names), bool))
        size, turn = fitted(self.path, (grid.width, grid.height), raster)
        shapes = placed(*self._patches, size, turn, raster)
        return replace(shapes, is_box=np.zeros_like(shapes.is_box))

    def near(self, raster: Raster) -> Shapes | None:
        grid = self._raster.grid
        there = vectors.place(np.array([grid.footprint]), grid.crs, raster.grid)
        return self.on(raster) if there[0].relate_pattern(raster.grid.footprint, "T********") else None

    @cached_property
    def _raster(self) -> Raster:
        return Raster(self.path)

    @cached_property
    def _patches(self) -> tuple[np.ndarray, np.ndarray]:
        """The class name and outline, in pixels, of each connected patch that is not background."""
        codes = self._codes()
        if codes.dtype == np.uint8 and _is_blurred(codes):
            codes = np.where(codes > 127, np.uint8(255), np.uint8(0))
        names = self._names(_values(codes))
        shown = np.isin(codes, [value for value, name in names.items() if not is_background(name)])
        values, outlines = trace(codes, shown, self.path)
        return np.array([names[value] for value in values], object), outlines

    def _codes(self) -> np.ndarray:
        """One whole number a pixel: its value or, with three bands, minus its colour as 0xRRGGBB."""
        raster, grid = self._raster, self._raster.grid
        if grid.width * grid.height > MAX_MASK_PIXELS:
            raise SkyleafError(
                f"{self.path}: is over the limit of {MAX_MASK_PIXELS:,} pixels for a mask; split it."
            )
        strips = cover(grid.width, grid.height, grid.width, max(1, _STRIP_PIXELS // grid.width))
        codes = np.concatenate([self._strip(raster.read(strip)) for strip in strips])
        if len(raster.bands) >= 3 and codes.dtype != np.uint8:
            codes = self._colours(codes)
        raster.close()
        return codes

    def _strip(self, pixels: Pixels) -> np.ndarray:
        if len(pixels.values) >= 3:
            red, green, blue = pixels.values[:3].astype(np.int32)
            return (red << 16 | green << 8 | blue) * pixels.valid
        band = pixels.values[0]
        if band.dtype.kind == "f":
            band = np.where(np.isfinite(band) & (band >= 0), band, 0)
            if (band % 1).any():
                raise SkyleafError(f"{self.path}: holds fractions, so it is not a mask; give class numbers.")
        return band if band.dtype == np.uint8 else band.astype(np.int32)

    def _colours(self, codes: np.ndarray) -> np.ndarray:
        """Grey saved as RGB is taken as its values; smeared colours, as the nearest that is named."""
        colours = np.unique(codes)
        if not (colours % 0x010101).any() and not set(colours) - {0} & set(self.legend.colours):
            return codes.astype(np.uint8)
        if len(colours) > MAX_CLASSES and self.legend.colours:
            named = np.array(sorted({0, *self.legend.colours}), np.int32)
            gaps = [((_channels(colours) - colour) ** 2).sum(axis=1) for colour in _channels(named)]
            return -named[np.argmin(gaps, axis=0)][np.searchsorted(colours, codes)]
        if len(colours) > MAX_CLASSES:
            raise SkyleafError(
                f"{self.path}: has {len(colours):,} colours, so it is a photo or a mask that was smoothed; "
                "save masks as PNG, or list their colours in class_dict.csv (name, r, g, b)."
            )
        return -codes

    def _names(self, values: list[int]) -> dict[int, str]:
        if len(self._raster.bands) >= 3 and min(values) < 0:
            return {value: self._colour_name(-value) for value in values}
        palette = self._palette()
        colours = [palette.get(value, 0) for value in values]
        # Image editors number a palette as they please; labelling tools start it with black.
        if palette and (set(colours) <= set(self.legend.colours) or (palette[0] and 0 in colours)):
            return dict(zip(values, map(self._colour_name, colours), strict=True))
        return {value: self._value_name(value, values) for value in values}

    def _colour_name(self, colour: int) -> str:
        named = self.legend.colours
        if colour == 0 and not (0 in named and any(map(is_background, named.values()))):
            return "background"
        return named.get(colour, UNNAMED if colour == 0xFFFFFF else f"#{colour:06x}")

    def _value_name(self, value: int, values: list[int]) -> str:
        others = set(values) - {0, value}
        if value == 0:
            return "background"
        if value < 0 or (value == self._raster.nodata and (others or value != 255)):
            return IGNORE
        if value == 255 and others and max(others) < _FEW_CLASSES:
            return IGNORE  # VOC's mark for pixels that were left undecided.
        # One class: 0/255, or a number for each object.
        if len(self.classes) <= 1 and (len(values) > MAX_CLASSES or (value == 255 and not others)):
            return self.classes[0] if self.classes else UNNAMED
        lists_zero = self.legend.names.get(0) not in self.classes
        return self.legend.names.get(value if lists_zero else value - 1, str(value))

    def _palette(self) -> dict[int, int]:
        with self._raster.dataset() as dataset:
            entries = dataset.colormap(1) if dataset.colorinterp[0] == ColorInterp.palette else {}
        self._raster.close()
        return {value: int.from_bytes(bytes(colour[:3])) for value, colour in entries.items()}


def read_mask(path: Path, image: str, legend: Legend) -> list[Labels]:
    """The background is the class called so; else the black one; else the first, if that is bare ground."""
    background = list(filter(is_background, legend.classes))
    if not background and 0 in legend.colours:
        background = [legend.colours[0]]
    if not background and legend.classes and _BARE.fullmatch(re.sub(r"[-_]", " ", legend.classes[0])):
        background = [legend.classes[0]]
    return [Mask(path, (image,), tuple(name for name in legend.classes if name not in background), legend)]


def trace(
    codes: np.ndarray, shown: np.ndarray, source: object, corner: tuple[int, int] = (0, 0)
) -> tuple[list[int], np.ndarray]:
    """The value and valid outline of each patch of equal `codes` (joined by corners too) that is `shown`."""
    values, outlines = [], []
    if not shown.any():
        return [], np.array([], object)
    for outline, value in rasterio.features.shapes(codes, shown, 8, Affine.translation(*corner)):
        shell, *holes = outline["coordinates"]
        values.append(int(value))
        outlines.append(shapely.Polygon(shell, holes))
        if len(values) > MAX_PATCHES:
            raise SkyleafError(f"{source}: has over {MAX_PATCHES:,} patches, the limit for a mask; split it.")
    return values, repaired(np.array(outlines, object))


def outline_of(mask: np.ndarray, left: int, top: int) -> shapely.Geometry:
    """One object, from a boolean mask whose first pixel is at `left`, `top`."""
    mask = np.ascontiguousarray(mask)
    return together(list(trace(mask.view(np.uint8), mask, "An object's mask", (left, top))[1]))


def _values(codes: np.ndarray) -> list[int]:
    return (np.flatnonzero(_histogram(codes)) if codes.dtype == np.uint8 else np.unique(codes)).tolist()


def _histogram(codes: np.ndarray) -> np.ndarray:
    return cv2.calcHist([codes], [0], None, [256], [0, 256]).ravel()


def _is_blurred(codes: np.ndarray) -> bool:
    """Whether this is a 0/255 mask with the greys that JPEG or resizing leaves."""
    counts = _histogram(codes)
    return bool(np.count_nonzero(counts[232:]) > 3 and counts[232:].sum() > 0.3 * counts[32:].sum())


def _channels(colours: np.ndarray) -> np.ndarray:
    return colours[:, None] >> np.array([16, 8, 0]) & 255
