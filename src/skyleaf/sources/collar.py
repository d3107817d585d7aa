"""The black or white collar round a mosaic whose file does not flag it as empty."""

from dataclasses import dataclass

import cv2
import numpy as np

from skyleaf.sources.windows import Window

_EXACT, _LOSSY = 2, 12  # Steps of 255 from black or white: in the collar, and in JPEG's ringing along it.
_LEAST_BORDER_SHARE = 0.02
_SPECK = np.ones((3, 3), np.uint8)


def blank(image: np.ndarray, white: bool, tolerance: int = _EXACT) -> np.ndarray:
    """1 where every band of a (bands, height, width) uint8 image is black, or white."""
    return (image.min(axis=0) >= 255 - tolerance if white else image.max(axis=0) <= tolerance).view(np.uint8)


def touches_border(border: np.ndarray) -> bool:
    """Whether enough of these border pixels, (bands, 1, n), are blank for a collar to be possible."""
    return any(blank(border, white).mean() >= _LEAST_BORDER_SHARE / 2 for white in (False, True))


@dataclass(frozen=True)
class Collar:
    """Blank ground that reaches the raster's border, on a coarse grid. A white roof further in is data."""

    white: bool
    seeds: np.ndarray

    @classmethod
    def find(cls, thumbnail: np.ndarray, valid: np.ndarray) -> list["Collar"]:
        collars = []
        for white in (False, True):
            count, patches = cv2.connectedComponents(blank(thumbnail, white) & valid, connectivity=4)
            border = np.concatenate([patches[0], patches[-1], patches[:, 0], patches[:, -1]])
            is_collar = np.bincount(border, minlength=count) >= _LEAST_BORDER_SHARE * len(border)
            is_collar[0] = False
            if is_collar.any():
                collars.append(cls(white, is_collar[patches]))
        return collars

    def mask(self, image: np.ndarray, window: Window, width: int, height: int) -> np.ndarray:
        """The collar's pixels in `image`, which holds `window` of a raster of this size."""
        rows = np.arange(window.top, window.bottom) * self.seeds.shape[0] // height
        columns = np.arange(window.left, window.right) * self.seeds.shape[1] // width
        seeds = self.seeds[rows][:, columns]
        if not seeds.any():
            return seeds
        exact = blank(image, self.white)
        count, patches = cv2.connectedComponents(exact, connectivity=4)
        is_collar = np.bincount(patches[seeds], minlength=count) > 0
        is_collar[0] = False
        collar = is_collar[patches].view(np.uint8)
        ringing = cv2.dilate(collar, _SPECK, iterations=8) & blank(image, self.white, _LOSSY)
        return cv2.morphologyEx(collar | ringing, cv2.MORPH_OPEN, _SPECK).view(bool)
