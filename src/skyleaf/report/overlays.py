"""Photos with what was measured drawn on them, to check by eye."""

import cv2
import numpy as np

from skyleaf.features.leaf_area import Blob
from skyleaf.features.plant_height import Height

_FOUND, _SCALE = (255, 0, 255), (0, 140, 255)


def height(rgb: np.ndarray, found: Height) -> np.ndarray:
    """The crop tinted, the rod traced, and lines at the base and at the mean height."""
    picture = np.where(found.crop[..., None], rgb // 2 + np.array([127, 127, 0], np.uint8), rgb)
    level = found.base - found.height_cm * found.px_per_cm
    for y in (found.base, level):
        cv2.line(picture, (0, round(y)), (rgb.shape[1], round(y)), _FOUND, _pen(rgb))
    cv2.polylines(picture, [found.rod.round().astype(np.int32)], False, _SCALE, 2 * _pen(rgb))
    _label(picture, f"{found.height_cm:.1f} cm", (rgb.shape[1] / 8, level - 8 * _pen(rgb)))
    return picture


def leaves(rgb: np.ndarray, found: list[Blob], scale: Blob | None) -> np.ndarray:
    """Each leaf outlined and numbered, and the scale object in another colour."""
    picture = rgb.copy()
    for number, leaf in enumerate(found, 1):
        cv2.drawContours(picture, leaf.outlines, -1, _FOUND, _pen(rgb))
        _label(picture, str(number), cv2.minAreaRect(leaf.outlines[0])[0])
    if scale:
        cv2.drawContours(picture, scale.outlines, 0, _SCALE, 3 * _pen(rgb))
    return picture


def _pen(picture: np.ndarray) -> int:
    return max(1, max(picture.shape) // 500)


def _label(picture: np.ndarray, text: str, centre: tuple[float, float]) -> None:
    pen = _pen(picture)
    font = (cv2.FONT_HERSHEY_SIMPLEX, max(picture.shape) / 1000)
    (width, height), _ = cv2.getTextSize(text, *font, pen)
    x, y = round(centre[0] - width / 2), max(round(centre[1]), height + 2 * pen)
    cv2.rectangle(
        picture, (x - 2 * pen, y - height - 2 * pen), (x + width + 2 * pen, y + 2 * pen), (255,) * 3, -1
    )
    cv2.putText(picture, text, (x, y), *font, (0, 0, 0), pen, cv2.LINE_AA)
