"""A capture's bands as one picture: corrected, free of lens distortion, aligned, and cut to what all show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from skyleaf.features import alignment
from skyleaf.sources.bands import RGB
from skyleaf.sources.card import Capture
from skyleaf.sources.frame import PHOTO, Frame, Lens


@dataclass(frozen=True)
class Alignment:
    """For each frame, the homography from the main lens's ideal pixels to the frame's own ideal pixels.

    At full size, each band also has its `parallax`, and its median misalignment in `residuals_px`. Bands
    that are `unmatched` on the picture keep the offset that the maker states.
    """

    homographies: tuple[np.ndarray, ...]
    parallax: dict[str, np.ndarray]
    residuals_px: dict[str, float]
    unmatched: tuple[str, ...]


@dataclass(frozen=True)
class Stack:
    """`values`, (bands, height, width): float32, or a colour photo's bytes."""

    values: np.ndarray
    bands: tuple[str, ...]


def align(capture: Capture, planes: Sequence[np.ndarray], reduction: int = 1) -> Alignment:
    """Align `planes`, which are the frames read at `reduction`."""
    main, homographies, parallax, residuals, unmatched = capture.main, [], {}, {}, []
    if len(planes) == 1:
        return Alignment((np.eye(3),), {}, {}, ())
    ideal = {
        frame.band: alignment.edges(_remap(plane, _plain_maps(frame.lens, main.lens, frame.size, reduction)))
        for frame, plane in zip(capture.frames, planes, strict=True)
    }
    to_small = alignment.shrinking(reduction)
    for frame in capture.frames:
        found = np.eye(3) if frame is main else alignment.register(ideal[main.band], ideal[frame.band])
        if found is None:
            unmatched.append(frame.band)
            homographies.append(alignment.translation(*np.subtract(frame.lens.offset, main.lens.offset)))
            continue
        homographies.append(np.linalg.inv(to_small) @ found @ to_small)
        if reduction == 1 and frame is not main:
            pair = ideal[main.band], ideal[frame.band]
            parallax[frame.band] = alignment.parallax(*pair, found)
            left = alignment.residuals_px(*pair, found, parallax[frame.band])
            residuals[frame.band] = float(np.median(left)) if len(left) else math.nan
    return Alignment(tuple(homographies), parallax, residuals, tuple(unmatched))


def stack(capture: Capture, planes: Sequence[np.ndarray], aligned: Alignment, reduction: int = 1) -> Stack:
    """Resample each plane once, through its lens and its homography."""
    main = capture.main
    if main.band == PHOTO:
        maps = _plain_maps(main.lens, main.lens, main.size, reduction)
        return Stack(np.moveaxis(_remap(planes[0], maps), -1, 0), RGB)
    values = np.empty((len(planes), *planes[0].shape), np.float32)
    inside = np.ones(planes[0].shape, bool)
    for index, (frame, homography) in enumerate(zip(capture.frames, aligned.homographies, strict=True)):
        maps = _maps(frame.lens, main.lens, frame.size, reduction, homography)
        if frame.band in aligned.parallax:
            maps = tuple(maps + alignment.per_pixel(aligned.parallax[frame.band] / reduction, inside.shape))
        values[index] = _remap(planes[index], maps)
        for coordinates, axis in zip(maps, (1, 0), strict=True):
            inside &= (coordinates >= -0.5) & (coordinates <= inside.shape[axis] - 0.5)
    return Stack(values[(slice(None), *_inner_box(inside))], tuple(frame.band for frame in capture.frames))


def problems(capture: Capture, aligned: Alignment) -> list[str]:
    """A line for each band that could not be aligned on the picture."""
    return [
        f"{frame.path}: has too little detail in common with the {capture.main.band} band to be aligned, "
        "so it keeps its maker's offset."
        for frame in capture.frames
        if frame.band in aligned.unmatched
    ]


def reduction_to(frame: Frame, side_px: int) -> int:
    """The greatest whole reduction that leaves the frame's shorter side at least `side_px`."""
    return max(1, min(frame.size) // side_px)


def _maps(
    lens: Lens, main: Lens, size: tuple[int, int], reduction: int, homography: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of the stack, the x and y to read in the frame."""
    to_small = alignment.shrinking(reduction)
    own, ideal = (
        (lens.matrix(), main.matrix()) if math.isfinite(lens.focal[0] + main.focal[0]) else [np.eye(3)] * 2
    )
    turn = np.linalg.inv(ideal) @ np.linalg.inv(homography) @ ideal
    small = (size[0] // reduction, size[1] // reduction)
    return cv2.initUndistortRectifyMap(
        to_small @ own, np.array(lens.distortion), turn, to_small @ ideal, small, cv2.CV_32FC1
    )


@lru_cache(maxsize=10)
def _plain_maps(
    lens: Lens, main: Lens, size: tuple[int, int], reduction: int
) -> tuple[np.ndarray, np.ndarray]:
    return _maps(lens, main, size, reduction, np.eye(3))


def _remap(plane: np.ndarray, maps: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return cv2.remap(plane, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _inner_box(inside: np.ndarray) -> tuple[slice, slice]:
    """A large rectangle that is all true, found by peeling off whichever edge is most false."""
    box = [0, inside.shape[0], 0, inside.shape[1]]
    while (part := inside[box[0] : box[1], box[2] : box[3]]).size > 1:
        shares = [edge.mean() for edge in (part[0], part[-1], part[:, 0], part[:, -1])]
        if min(shares) == 1 or min(part.shape) == 1:
            break
        worst = int(np.argmin(shares))
        box[worst] += -1 if worst % 2 else 1
    return slice(*box[:2]), slice(*box[2:])
