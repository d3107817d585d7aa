"""A survey's map, painted tile by tile so that the mosaic is not read twice."""

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.inference.survey import OVERVIEW_PX, Piece
from skyleaf.report import pictures
from skyleaf.sources.grid import apply, moved

_LEAST_OUTLINE_PX = 3
_BOLD_UNDER_M = 0.08


class Overview:
    """North is up. Crowns too small to outline at this scale are single dots."""

    def __init__(self, bounds_m: np.ndarray) -> None:
        left, bottom, right, top = bounds_m
        self.pixel_m = max(right - left, top - bottom) / OVERVIEW_PX
        scale = 1 / self.pixel_m
        self._to_pixels = Affine.scale(scale, -scale) @ Affine.translation(-left, -top)
        shape = (max(1, round((top - bottom) * scale)), max(1, round((right - left) * scale)), 3)
        self._ground, self._marks = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)

    def add(self, piece: Piece) -> None:
        if piece.thumbnail.size:
            self._paint(piece.thumbnail, apply(self._to_pixels, piece.corners[:3]))
        shapes = moved(piece.found.shapes, self._to_pixels)
        large = shapely.area(shapes) > _LEAST_OUTLINE_PX**2
        for index in np.unique(piece.found.classes):
            colour, chosen = pictures.class_colour(index), piece.found.classes == index
            pictures.draw(self._marks, shapes[chosen & large], colour, 1 + (self.pixel_m < _BOLD_UNDER_M))
            dots = shapely.bounds(shapes[chosen & ~large])[:, 1::-1].astype(int)
            self._marks[tuple(dots.clip(0, np.subtract(self._marks.shape[:2], 1)).T)] = colour

    def image(self, plots_m: np.ndarray | None = None) -> np.ndarray:
        opacity = cv2.merge([np.maximum.reduce(cv2.split(self._marks))] * 3)
        image = cv2.add(cv2.multiply(self._ground, ~opacity, scale=1 / 255), self._marks)
        if plots_m is not None:
            pictures.draw(image, moved(plots_m, self._to_pixels), pictures.WHITE, 2)
        return image

    def _paint(self, thumbnail: np.ndarray, corners: np.ndarray) -> None:
        height, width = thumbnail.shape[:2]
        source = np.array([(0, 0), (width, 0), (width, height)], np.float32)
        matrix = cv2.getAffineTransform(source - 0.5, corners.astype(np.float32) - 0.5)
        x, y, across, down = cv2.boundingRect(
            np.array([*corners, corners[0] + corners[2] - corners[1]], np.float32)
        )
        x, y = max(x, 0), max(y, 0)
        target = self._ground[y : y + down, x : x + across]
        if target.size:
            matrix[:, 2] -= x, y
            size = target.shape[1::-1]
            warped = cv2.warpAffine(thumbnail, matrix, size, borderMode=cv2.BORDER_REPLICATE)
            inside = cv2.warpAffine(np.ones((height, width), np.uint8), matrix, size, flags=cv2.INTER_NEAREST)
            target[:] = cv2.copyTo(warped, inside & cv2.inRange(target, (0, 0, 0), (0, 0, 0)), target.copy())
