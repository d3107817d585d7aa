"""Pictures of a trial: its plots coloured by a value, and outlined on a mosaic."""

from collections.abc import Mapping

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.report import pictures
from skyleaf.report.page import Page, number
from skyleaf.sources.bands import RGB, find
from skyleaf.sources.grid import Ground, moved
from skyleaf.sources.raster import Raster
from skyleaf.sources.windows import Window

_SIDE_PX = 1_000
_GREY = (205, 205, 205)
_BITS = 4
_MOST_LABELS = 600


class FieldMap:
    """Plots in map coordinates, drawn with north up; a long, narrow trial lies with north to the left."""

    def __init__(self, plots: np.ndarray, ground: Ground) -> None:
        flat = ground.to_metres(plots) if ground.crs and ground.crs.is_geographic else plots
        left, bottom, right, top = shapely.total_bounds(flat)
        self.north = "left" if top - bottom > 1.5 * (right - left) else "up"
        turned = moved(flat, Affine.scale(1, -1) @ Affine.rotation(90 if self.north == "left" else 0))
        low, high = shapely.total_bounds(turned).reshape(2, 2)
        scale = min(np.array([_SIDE_PX, 0.6 * _SIDE_PX]) / (high - low))
        self._shapes = moved(turned, Affine.scale(scale) @ Affine.translation(*-low))
        self._size = np.ceil((high - low) * scale).astype(int)
        parts, self._owners = shapely.get_parts(self._shapes, return_index=True)
        rings = shapely.get_exterior_ring(parts)
        points = ((shapely.get_coordinates(rings) - 0.5) * 2**_BITS).astype(np.int32)
        self._rings = np.split(points, shapely.get_num_coordinates(rings).cumsum()[:-1])

    def paint(self, colours: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """Each plot in its (plots, 3) colour, with its label if they are few enough to read."""
        image = np.full((*self._size[::-1], 3), 255, np.uint8)
        for ring, colour in zip(self._rings, colours[self._owners].tolist(), strict=True):
            cv2.fillPoly(image, [ring], colour, cv2.LINE_8, _BITS)
        if len(self._shapes) <= _MOST_LABELS:
            pictures.draw(image, self._shapes, pictures.WHITE)
            if labels is not None:
                write_labels(image, self._shapes, labels, (0, 0, 0))
        return image

    def add_values(self, page: Page, values: np.ndarray, name: str) -> None:
        """A map from dark blue (low) to yellow (high)."""
        known = np.isfinite(values)
        if not known.any():
            return
        low, high = np.percentile(values[known], [2, 98])
        shades = (np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1) * 255).astype(np.uint8)
        colours = np.where(
            known[:, None], cv2.applyColorMap(shades[:, None], cv2.COLORMAP_VIRIDIS)[:, 0, ::-1], _GREY
        )
        scale = f"from {number(low)} (dark blue) to {number(high)} (yellow); grey has no value"
        page.image(self.paint(colours), f"{name}, {scale}. North is {self.north}.")

    def add_classes(
        self, page: Page, names: np.ndarray, palette: Mapping[str, pictures.Colour], caption: str
    ) -> None:
        colours = np.array([palette.get(name, _GREY) for name in names])
        page.image(self.paint(colours), f"{caption} North is {self.north}.")


def write_labels(image: np.ndarray, shapes: np.ndarray, labels: np.ndarray, colour: pictures.Colour) -> None:
    """Write each label in its shape, where it fits."""
    font = (cv2.FONT_HERSHEY_SIMPLEX, 0.35)
    for (left, top, right, bottom), label in zip(shapely.bounds(shapes), map(str, labels), strict=True):
        (width, height), _ = cv2.getTextSize(label, *font, 1)
        if width < right - left and height < bottom - top:
            corner = (round((left + right - width) / 2), round((top + bottom + height) / 2))
            cv2.putText(image, label, corner, *font, colour, 1, cv2.LINE_AA)


def stretched(values: np.ndarray, valid: np.ndarray, limits: np.ndarray | None = None) -> np.ndarray:
    """(3, height, width) values as an RGB picture, each band from its 2nd to its 98th percentile."""
    low, high = (percentiles(values, valid) if limits is None else limits).astype(np.float32)[
        :, :, None, None
    ]
    shades = (np.where(valid, values, low) - low) / np.where(high > low, high - low, 1)
    return np.ascontiguousarray((shades.clip(0, 1) * 255).round().astype(np.uint8).transpose(1, 2, 0))


def percentiles(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The limits of `stretched`, (2, bands)."""
    return np.percentile(values[:, valid], [2, 98], axis=1) if valid.any() else np.zeros((2, len(values)))


def on_mosaic(mosaic: Raster, plots: np.ndarray) -> np.ndarray:
    """The part of a mosaic that holds the plots, with their outlines, turned to lie flat on the page."""
    shapes = mosaic.grid.to_pixels(plots)
    window = Window(*shapely.total_bounds(shapes).astype(int).tolist())
    window = window.grown(max(window.width, window.height) // 40 + 1).clipped(
        mosaic.grid.width, mosaic.grid.height
    )
    zoom = _SIDE_PX / max(window.width, window.height)
    size = (max(1, round(window.width * zoom)), max(1, round(window.height * zoom)))
    good = [band for band in mosaic.bands if not band.bad]
    numbers = [(find(good, name) or good[0]).number for name in RGB]
    pixels = mosaic.read(window, numbers, shape=size[::-1])
    image = stretched(pixels.values, pixels.valid)
    pictures.draw(
        image,
        moved(shapes, Affine.scale(zoom) @ Affine.translation(-window.left, -window.top)),
        pictures.YELLOW,
    )
    return np.ascontiguousarray(np.rot90(image)) if size[1] > 1.5 * size[0] else image
