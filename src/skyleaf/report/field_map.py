"""A trial's plots, coloured by a value or a class."""

from collections.abc import Mapping

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.report import pictures
from skyleaf.report.page import Page, number
from skyleaf.sources.grid import Ground, moved

_SIDE_PX = 1_000
_GREY = (205, 205, 205)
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

    def paint(self, colours: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """Each plot in its (plots, 3) colour, with its label if they are few enough to read."""
        image = np.full((*self._size[::-1], 3), 255, np.uint8)
        pictures.fill(image, self._shapes, colours)
        if len(self._shapes) <= _MOST_LABELS:
            pictures.draw(image, self._shapes, pictures.WHITE)
            if labels is not None:
                _write_labels(image, self._shapes, labels, (0, 0, 0))
        return image

    def add_values(self, page: Page, values: np.ndarray, name: str) -> None:
        """A map from dark blue (low) to yellow (high)."""
        known = np.isfinite(values)
        if not known.any():
            return
        low, high = np.percentile(values[known], [2, 98])
        shares = np.where(known, (values - low) / (high - low or 1), np.nan)
        colours = pictures.viridis(shares[:, None], _GREY)[:, 0]
        scale = f"from {number(low)} (dark blue) to {number(high)} (yellow); grey has no value"
        page.image(self.paint(colours), f"{name}, {scale}. North is {self.north}.")

    def add_classes(
        self, page: Page, names: np.ndarray, palette: Mapping[str, pictures.Colour], caption: str
    ) -> None:
        colours = np.array([palette.get(name, _GREY) for name in names])
        page.image(self.paint(colours), f"{caption} North is {self.north}.")


def _write_labels(image: np.ndarray, shapes: np.ndarray, labels: np.ndarray, colour: pictures.Colour) -> None:
    """Write each label in its shape, where it fits."""
    font = (cv2.FONT_HERSHEY_SIMPLEX, 0.35)
    for (left, top, right, bottom), label in zip(shapely.bounds(shapes), map(str, labels), strict=True):
        (width, height), _ = cv2.getTextSize(label, *font, 1)
        if width < right - left and height < bottom - top:
            corner = (round((left + right - width) / 2), round((top + bottom + height) / 2))
            cv2.putText(image, label, corner, *font, colour, 1, cv2.LINE_AA)
