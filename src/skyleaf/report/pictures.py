"""Outlines drawn on imagery."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.sources.grid import moved
from skyleaf.sources.scene import Scene
from skyleaf.sources.windows import Window

Colour = tuple[int, int, int]
Layers = Sequence[tuple[np.ndarray, Colour]]
YELLOW, CYAN, WHITE = (255, 235, 0), (0, 230, 255), (255, 255, 255)
CLASS_COLOURS = {
    "yellow": YELLOW,
    "magenta": (255, 60, 220),
    "cyan": CYAN,
    "orange": (255, 130, 0),
    "blue": (70, 110, 255),
    "red": (255, 40, 40),
}
_FRACTION_BITS = 4


def class_colour(index: int) -> Colour:
    return list(CLASS_COLOURS.values())[index % len(CLASS_COLOURS)]


def class_legend(classes: Sequence[str]) -> str:
    """Which colour is which class, as words for a caption."""
    names = list(CLASS_COLOURS)
    return ", ".join(f"{label} in {names[index % len(names)]}" for index, label in enumerate(classes))


def draw(image: np.ndarray, shapes: np.ndarray, colour: Colour, thickness: int = 1) -> None:
    """Outline polygons, given in the image's pixels, in place."""
    if len(rings := shapely.get_rings(shapely.get_parts(shapes))):
        cv2.polylines(image, _fixed_point(rings), False, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def fill(image: np.ndarray, shapes: np.ndarray, colours: np.ndarray) -> None:
    """Fill polygons, given in the image's pixels, each with its row of `colours`, in place."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    rings = _fixed_point(shapely.get_exterior_ring(parts))
    for ring, colour in zip(rings, colours[owners].tolist(), strict=True):
        cv2.fillPoly(image, [ring], colour, cv2.LINE_8, _FRACTION_BITS)


def viridis(shares: np.ndarray, missing: Colour) -> np.ndarray:
    """RGB bytes from dark blue (0) to yellow (1) for 2-D `shares`; NaN is `missing`."""
    levels = (np.nan_to_num(shares).clip(0, 1) * 255).astype(np.uint8)
    colours = cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1]
    return np.where(np.isnan(shares)[..., None], np.array(missing, np.uint8), colours)


def window_picture(scene: Scene, window: Window, layers: Layers, side_px: int) -> np.ndarray:
    """A window of a scene, `side_px` on its longer side, with outlines given in map coordinates."""
    zoom = side_px / max(window.width, window.height)
    size = (max(1, round(window.width * zoom)), max(1, round(window.height * zoom)))
    method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    image = cv2.resize(scene.read(window).rgb, size, interpolation=method)
    to_image = Affine.scale(zoom) @ Affine.translation(-window.left, -window.top) @ ~scene.grid.transform
    for shapes, colour in layers:
        draw(
            image,
            moved(shapes[shapely.intersects(shapes, scene.grid.to_map(shapely.box(*window)))], to_image),
            colour,
        )
    return image


def scene_picture(scene: Scene, layers: Layers, side_px: int = 900) -> np.ndarray:
    """A whole scene, with outlines given in map coordinates."""
    small = scene.overview(side_px)
    return window_picture(small, Window(0, 0, small.grid.width, small.grid.height), layers, side_px)


def close_up(scene: Scene, subject: shapely.Geometry, layers: Layers, side_px: int = 220) -> np.ndarray:
    """The ground round one object, with outlines; all are in map coordinates."""
    low, high = np.reshape(scene.grid.to_pixels(subject).bounds, (2, 2))
    column, row = map(int, (low + high) / 2)
    reach = int(np.clip(1.1 * (high - low).max(), 32, 1_024))
    return window_picture(scene, Window(column, row, column, row).grown(reach), layers, side_px)


def _fixed_point(rings: np.ndarray) -> list[np.ndarray]:
    """Each ring's vertices as OpenCV takes fractions of a pixel."""
    points = ((shapely.get_coordinates(rings) - 0.5) * 2**_FRACTION_BITS).clip(-1e8, 1e8).astype(np.int32)
    return np.split(points, np.cumsum(shapely.get_num_coordinates(rings))[:-1])
