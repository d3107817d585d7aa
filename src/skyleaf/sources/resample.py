"""Changing a plane's pixel size without blur or aliasing, either of which loses trees."""

import math

import cv2
import numpy as np

_LOBES = 3


def reach_px(step: float) -> int:
    """How many source pixels round a window affect it, at `step` of them to a new pixel."""
    return math.ceil(_LOBES * max(1, step)) + 2


def resampled(plane: np.ndarray, start: np.ndarray, steps: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`size` (width, height) pixels, each `steps` source pixels large, from the corner at `start`.

    A Lanczos filter takes out what the new pixels cannot hold, and cubic interpolation reads the rest.
    """
    blocks = np.clip(steps // 3, 1, plane.shape[::-1])  # Means of blocks keep the filter short.
    if blocks.max() > 1:
        plane = cv2.resize(plane, None, fx=1 / blocks[0], fy=1 / blocks[1], interpolation=cv2.INTER_AREA)
        start, steps = start / blocks, steps / blocks
    if steps.max() > 1:
        plane = cv2.sepFilter2D(plane, -1, *map(_lanczos, steps), borderType=cv2.BORDER_REFLECT)
    matrix = np.column_stack([np.diag(steps), start + (steps - 1) / 2])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def nearest(mask: np.ndarray, start: np.ndarray, steps: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The same for a mask: the value under each new pixel's centre."""
    if mask.all():
        return np.ones(size[::-1], bool)
    columns, rows = (
        (first + (np.arange(count) + 0.5) * step).astype(int)
        for first, step, count in zip(start, steps, size, strict=True)
    )
    return mask.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")


def _lanczos(step: float) -> np.ndarray:
    reach = int(_LOBES * step) if step > 1 else 0
    places = np.arange(-reach, reach + 1) / step
    weights = np.sinc(places) * np.sinc(places / _LOBES)
    return (weights / weights.sum()).astype(np.float32)
