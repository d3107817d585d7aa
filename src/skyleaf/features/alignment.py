"""Aligning one band to another, on their edges: a leaf is dark in red and bright in infrared."""

from functools import lru_cache

import cv2
import numpy as np

from skyleaf.sources.frame import reduced

_COARSE_PX = 400
_PATCHES = (8, 6)
_LEAST_MATCHES = 10
_CELL_PX = 64
_ODD_PX = 3  # A cell's shift this far from its neighbours' is a false match.
_LEAST_PEAK = 6.0  # Times 1 / side, which is about the spread of unrelated patches' correlation.


def edges(plane: np.ndarray) -> np.ndarray:
    """Gradient strength, float32; square roots keep glints from outweighing everything else."""
    soft = cv2.GaussianBlur(cv2.sqrt(plane), (5, 5), 0.8)
    return cv2.sqrt(cv2.magnitude(cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1)))


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def shrinking(reduction: float) -> np.ndarray:
    """The homography from pixel centres to those of a copy `reduction` times smaller."""
    return translation(-0.5, -0.5) @ np.diag([1 / reduction, 1 / reduction, 1]) @ translation(0.5, 0.5)


def register(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray | None:
    """The homography from `fixed`'s pixels to `moving`'s (both from `edges`), or None if they do not match.

    One phase correlation finds the shift; patches then give a robust fit, small first and then at full size.
    """
    reduction = max(1, round(max(fixed.shape) / _COARSE_PX))
    small = reduced(fixed, reduction), reduced(moving, reduction)
    rough = _refine(*small, translation(*_shift(*small)[0]))
    if rough is None or reduction == 1:
        return rough
    to_small = shrinking(reduction)
    return _refine(fixed, moving, np.linalg.inv(to_small) @ rough @ to_small)


def parallax(fixed: np.ndarray, moving: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """What the homography leaves, as tall plants are nearer the lenses: (rows, columns, 2) shifts."""
    warped, side = _warp(moving, homography), min(_CELL_PX, *fixed.shape)
    tops, lefts = (
        ((np.arange(n // side) + 0.5) * n / (n // side) - side / 2).astype(int) for n in fixed.shape
    )
    shifts = np.array(
        [[_patch_shift(fixed, warped, top, left, side) for left in lefts] for top in tops], np.float32
    )
    usual = cv2.medianBlur(np.nan_to_num(shifts), 3).reshape(shifts.shape)
    return np.where(np.linalg.norm(shifts - usual, axis=2, keepdims=True) < _ODD_PX, shifts, usual)


def per_pixel(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The shifts of `parallax` as (2, height, width)."""
    return np.stack([cv2.resize(cells[..., axis], shape[::-1]) for axis in (0, 1)])


def residuals_px(
    fixed: np.ndarray, moving: np.ndarray, homography: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """What misalignment is left, in patches other than those that were fitted."""
    x, y = per_pixel(cells, fixed.shape) + np.indices(fixed.shape, np.float32)[::-1]
    aligned = cv2.remap(_warp(moving, homography), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return np.hypot(*_matches(fixed, aligned, (_PATCHES[0] - 1, _PATCHES[1] - 1), margin=1.0)[1].T)


def _refine(fixed: np.ndarray, moving: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
    points, shifts = _matches(fixed, _warp(moving, guess), _PATCHES, margin=0.5)
    if len(points) < _LEAST_MATCHES:
        return None
    update, agree = cv2.findHomography(points, points + shifts, cv2.RANSAC, 1.5)
    return None if update is None or agree.sum() < _LEAST_MATCHES else guess @ update


def _warp(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(
        image, homography, image.shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT
    )


def _matches(
    fixed: np.ndarray, moving: np.ndarray, counts: tuple[int, int], margin: float
) -> tuple[np.ndarray, np.ndarray]:
    """Centres and shifts, each (n, 2), of the patches that match; they lie `margin` steps from the edge."""
    height, width = fixed.shape
    side = min(128 if min(height, width) > 600 else 48, height, width)
    lefts, tops = (
        ((np.arange(count) + margin) / (count - 1 + 2 * margin) * (length - side)).astype(int)
        for count, length in zip(counts, (width, height), strict=True)
    )
    corners = np.array([(left, top) for top in tops for left in lefts])
    shifts = np.array([_patch_shift(fixed, moving, top, left, side) for left, top in corners])
    found = ~np.isnan(shifts[:, 0])
    return corners[found] + (side - 1) / 2, shifts[found]


def _patch_shift(
    fixed: np.ndarray, moving: np.ndarray, top: int, left: int, side: int
) -> tuple[float, float]:
    """NaN where the patches do not match."""
    patch = np.s_[top : top + side, left : left + side]
    shift, peak = _shift(fixed[patch], moving[patch])
    return shift if peak * side >= _LEAST_PEAK and max(map(abs, shift)) < side / 4 else (np.nan, np.nan)


def _shift(fixed: np.ndarray, moving: np.ndarray) -> tuple[tuple[float, float], float]:
    """By how much `moving` is displaced, (x, y), and the height of the phase correlation's peak.

    The spectrum's noisy upper part is damped, which makes the peak a Gaussian: three points locate it.
    """
    window, damping = _windows(fixed.shape)
    first, second = (cv2.dft((p - p.mean()) * window, flags=cv2.DFT_COMPLEX_OUTPUT) for p in (fixed, moving))
    cross = cv2.mulSpectrums(second, first, 0, conjB=True).view(np.complex64)[..., 0]
    cross *= damping / (np.abs(cross) + np.float32(1e-20))
    surface = cv2.idft(cross[..., None].view(np.float32), flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)
    _, peak, _, (x, y) = cv2.minMaxLoc(surface)
    return (_summit(surface[y], x), _summit(surface[:, x], y)), peak


def _summit(line: np.ndarray, index: int) -> float:
    before, at, after = np.log(
        np.maximum(line.take([index - 1, index, index + 1], mode="wrap"), 1e-6)
    ).tolist()
    bend = before - 2 * at + after
    return (
        (index + len(line) // 2) % len(line) - len(line) // 2 + (0.5 * (before - after) / bend if bend else 0)
    )


@lru_cache(maxsize=8)
def _windows(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """A taper for the patch, and weights for its spectrum whose mean square is 1."""
    frequency2 = np.fft.fftfreq(shape[0])[:, None] ** 2 + np.fft.fftfreq(shape[1]) ** 2
    damping = np.exp(-frequency2 / (2 * 0.18**2))
    damping /= np.sqrt(np.mean(damping**2))
    return cv2.createHanningWindow(shape[::-1], cv2.CV_32F), damping.astype(np.float32)
