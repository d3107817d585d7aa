"""Trees and plots drawn on clear tiles, so that the browser's work does not grow with their number."""

from functools import cached_property

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.report import pictures
from skyleaf.report.edits import UNCHECKED, Review
from skyleaf.report.stored_layer import StoredLayer
from skyleaf.sources.grid import apply, moved
from skyleaf.viewer.frame import TILE_PX, tile_bounds
from skyleaf.viewer.palette import Categories, Ramp

_LEAST_OUTLINE_PX = 16
_FEW_TREES = 2_000
_MARGIN_PX = 6
_FILL = 0.7
_CROSS = np.array([[(-4, -4), (4, 4)], [(-4, 4), (4, -4)]])
_RED = (255, 70, 70, 255)


class Colouring:
    """A layer by one column: its `palette`, and each stored row's shade in it."""

    def __init__(self, layer: StoredLayer, column: str, classes: list[str]) -> None:
        self.layer, self.column = layer, column
        values = layer.column(column) if column in layer.columns else np.full(len(layer), UNCHECKED, object)
        known = {"label": classes, "review": [UNCHECKED]}.get(column, [])
        self.palette = Ramp(values) if values.dtype == float else Categories(known)
        self.shades = self.palette.shades(values)

    @cached_property
    def usual_size(self) -> float:
        """The median width of a feature, in map units."""
        bounds = self.layer.bounds
        return float(np.median(bounds[:, 2] - bounds[:, 0])) if len(bounds) else np.inf


class Canvas:
    """One tile, RGBA with the alpha multiplied in; `transform` takes its pixels to map coordinates."""

    def __init__(self, transform: Affine) -> None:
        self.image = np.zeros((TILE_PX, TILE_PX, 4), np.uint8)
        self._to_pixels, self._bounds = ~transform, tile_bounds(transform, _MARGIN_PX)
        self._pixel_size = np.hypot(transform.a, transform.b)

    def plots(self, layer: StoredLayer, colouring: Colouring | None) -> None:
        """White outlines, filled where there is a `colouring`."""
        rows = layer.meeting(self._bounds)
        shapes = moved(layer.outlines(rows), self._to_pixels)
        if colouring:
            for shape, colour in zip(shapes, colouring.palette.colours[colouring.shades[rows]], strict=True):
                rings = [np.array(ring.coords) for ring in shapely.get_rings(shapely.get_parts(shape))]
                points = [(ring.clip(-1e6, 1e6) * 16 - 8).astype(np.int32) for ring in rings]
                cv2.fillPoly(self.image, points, (np.append(colour, 255) * _FILL).tolist(), shift=4)
        if not colouring or colouring.usual_size > _LEAST_OUTLINE_PX * self._pixel_size:
            self._draw(shapes, pictures.WHITE, 1)

    def trees(self, review: Review, colouring: Colouring, threshold: float) -> None:
        """Outlines, bold where someone has looked, and a cross for a rejected tree; dots from afar."""
        stored, colours = colouring.layer, colouring.palette.colours
        rows = stored.meeting(self._bounds)
        rows = rows[review.shown(threshold)[rows]]
        near = review.index.query(shapely.box(*self._bounds))
        shapes, rejected = review.outlines[near], review.is_rejected[near]
        shades = colouring.palette.shades(review.changed[colouring.column].to_numpy()[near[~rejected]])
        size_px = colouring.usual_size / self._pixel_size
        if size_px < _LEAST_OUTLINE_PX / (2 if len(stored) < _FEW_TREES else 1):
            side = int(np.clip(size_px / 2.2, 1, 5))
            self._dots(stored.bounds[rows], colours[colouring.shades[rows]], side)
            self._dots(shapely.bounds(shapes[~rejected]), colours[shades], side)
            return
        self._outlines(stored.outlines(rows), colouring.shades[rows], colours, 1)
        self._outlines(shapes[~rejected], shades, colours, 2)
        crosses = self._centres(shapely.bounds(shapes[rejected]))[:, None, None] + _CROSS
        cv2.polylines(
            self.image, list(crosses.reshape(-1, 2, 2).astype(np.int32)), False, _RED, 2, cv2.LINE_AA
        )

    def png(self) -> bytes:
        straight = cv2.cvtColor(self.image, cv2.COLOR_mRGBA2RGBA)
        return cv2.imencode(".png", cv2.cvtColor(straight, cv2.COLOR_RGBA2BGRA))[1].tobytes()

    def _outlines(self, shapes: np.ndarray, shades: np.ndarray, colours: np.ndarray, thickness: int) -> None:
        shapes = moved(shapes, self._to_pixels)
        for shade in np.unique(shades):
            self._draw(shapes[shades == shade], colours[shade].tolist(), thickness)

    def _draw(self, shapes: np.ndarray, colour: pictures.Colour, thickness: int) -> None:
        pictures.draw(self.image, shapes, (*colour, 255), thickness)  # type: ignore[arg-type]

    def _dots(self, bounds: np.ndarray, colours: np.ndarray, side: int) -> None:
        corners = np.floor(self._centres(bounds) - (side - 1) / 2).astype(int)
        packed = np.column_stack([colours, np.full(len(colours), 255, np.uint8)]).view(np.uint32)[:, 0]
        for offset in np.ndindex(side, side):
            x, y = (corners + offset).T
            on = (x >= 0) & (x < TILE_PX) & (y >= 0) & (y < TILE_PX)
            self.image.view(np.uint32)[y[on], x[on], 0] = packed[on]

    def _centres(self, bounds: np.ndarray) -> np.ndarray:
        return apply(self._to_pixels, (bounds[:, :2] + bounds[:, 2:]) / 2)
