"""A crop's height from a side photo with a rod of known length."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.features import colours

GREEN_HUES_DEG = (50.0, 170.0)
_LEAST_ROD_SHARE = 0.04  # Of the photo's height.
_SPECK_SHARE = 0.02  # Of the largest plant's pixels.


@dataclass(frozen=True)
class Setup:
    """The rod, the crop's hues, and the `base` that heights start from: the foot of the 'rod', of the
    green 'crop', or the 'lower' of the two, as stems may be brown.

    The method 'otsu' is the published one: one threshold on the hue parts the rod from the crop.
    """

    rod_cm: float = 60.0
    rod_colour: str = "red"
    crop_hues_deg: tuple[float, float] = GREEN_HUES_DEG
    base: Literal["lower", "rod", "crop"] = "lower"
    method: Literal["colour", "otsu"] = "colour"


@dataclass(frozen=True)
class Height:
    """`rod` holds its top and its foot as (x, y); `crop` is a mask; `base` is the y where heights start."""

    height_cm: float
    max_height_cm: float
    px_per_cm: float
    rod: np.ndarray
    crop: np.ndarray
    base: float
    note: str


def measure(rgb: np.ndarray, setup: Setup) -> Height:
    """The rod's length x the crop's mean height in pixels, over its columns / the rod's length in pixels."""
    rod_masks, crop = _masks(colours.hsv(rgb), setup)
    rod = _sharpened_ends(_find_rod(rod_masks, setup.rod_colour), rgb)
    crop = _without_specks(_without_halo(crop & ~rod_masks[-1], rgb))
    if not crop.any():
        raise SkyleafError("shows no crop; for one that is not green, give --crop-hues.")
    tops, base = _tops(crop), _foot(crop)
    notes = ["the crop reaches the top of the photo"] * bool(tops.min() == 0)
    if _foot_is_hidden(rod, crop, base):
        rod[1] = rod[0] + (rod[1] - rod[0]) * (base - rod[0, 1]) / (rod[1, 1] - rod[0, 1])
        notes.append("the crop hides the rod's foot, which is taken to be level with its own")
    if rod[1, 1] >= len(rgb) - 1:
        notes.append("the rod reaches the bottom of the photo")
    base = {"crop": base, "rod": rod[1, 1], "lower": max(base, rod[1, 1])}[setup.base]
    px_per_cm = float(np.linalg.norm(rod[1] - rod[0])) / setup.rod_cm
    heights = (base - tops).clip(0) / px_per_cm
    return Height(float(heights.mean()), float(heights.max()), px_per_cm, rod, crop, base, "; ".join(notes))


def _masks(picture: np.ndarray, setup: Setup) -> tuple[list[np.ndarray], np.ndarray]:
    """Masks for a vivid rod, which stands out even from red soil, and for a faded one; and the crop."""
    if setup.method == "colour":
        rods = [colours.of_colour(picture, setup.rod_colour, saturation) for saturation in (0.72, 0.35)]
        return rods, colours.of_hues(picture, setup.crop_hues_deg)
    gap, coloured = (
        colours.hue_gap_deg(picture, colours.parse_colour(setup.rod_colour)[0]),
        colours.coloured(picture),
    )
    near = gap < (colours.otsu(gap[coloured], 180) if coloured.any() else 0)
    return [coloured & near], coloured & ~near


def _tops(crop: np.ndarray) -> np.ndarray:
    """The crop's first row in each column. A plant's sides, which blur frays, follow their neighbours."""
    filled, reach = crop.max(axis=0), np.ones((1, 7), np.uint8)
    tops = np.where(filled, crop.argmax(axis=0), len(crop)).astype(np.float32)
    inner = cv2.erode(filled[None].view(np.uint8), reach)[0] > 0
    return np.where(inner, tops, cv2.erode(tops[None], reach)[0])[filled].astype(float)


def _foot(crop: np.ndarray) -> float:
    """The y where the crop ends: below that, JPEG's blocks of 8 px leave only a few pixels of its colour."""
    counts = np.trim_zeros(crop.sum(axis=1), "b")
    return float(np.flatnonzero(counts >= counts[-10:].max() / 2)[-1] + 1)


def _without_halo(crop: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Blur and JPEG spread a leaf's colour: its edge is where greenness is halfway to its surroundings'."""
    square = np.ones((7, 7), np.uint8)
    green = 2 * rgb[..., 1].astype(np.int16) - rgb[..., 0] - rgb[..., 2]
    is_faint = 2 * green < cv2.dilate(green, square) + cv2.erode(green, square)
    return crop & ~(is_faint & (cv2.erode(crop.view(np.uint8), square) == 0))


def _sharpened_ends(rod: np.ndarray, rgb: np.ndarray, reach: int = 6) -> np.ndarray:
    """Move each end to where the colour is halfway from the rod's to that beyond it."""
    down = (rod[1] - rod[0]) / np.linalg.norm(rod[1] - rod[0])
    ends = []
    for end, outward in zip(rod, (-down, down), strict=True):
        points = (end - 0.5 + np.outer(np.arange(-reach, reach) + 0.5, outward)).astype(np.float32)
        profile = (
            cv2.remap(rgb, points[None], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0] * 1.0
        )
        change = profile[0] - profile[-1]
        share = ((profile - profile[-1]) @ change / max(change @ change, 1)).clip(0, 1)
        ends.append(end + outward * (share.sum() - reach if change @ change > 400 else 0))
    return np.array(ends)


def _without_specks(crop: np.ndarray) -> np.ndarray:
    """Drop flecks, but not thin stems or tips that a narrow gap parts from their plant."""
    _, labels = cv2.connectedComponents(cv2.dilate(crop.view(np.uint8), np.ones((5, 5), np.uint8)))
    areas = np.bincount(labels[crop], minlength=labels.max() + 1)
    return crop & (areas >= max(20, min(_SPECK_SHARE * areas.max(), 1e-3 * crop.size)))[labels]


def _find_rod(masks: list[np.ndarray], colour: str) -> np.ndarray:
    """The ends of the longest straight, slim, upright thing, joined across the leaves that cross it."""
    rods = []
    for pieces in (_pieces(_without_ground(mask)) for mask in masks):
        slim = [piece for piece in pieces if _is_slim(piece)]
        rods += [_ends(_joined(piece, pieces)) for piece in slim[:8]]
    rod = max(rods, key=lambda ends: ends[1, 1] - ends[0, 1], default=np.zeros((2, 2)))
    if rod[1, 1] - rod[0, 1] < _LEAST_ROD_SHARE * len(masks[0]):
        raise SkyleafError(f"shows no upright {colour} rod; give its colour with --rod-colour.")
    if rod[0, 1] < 1:
        raise SkyleafError("the rod runs off the top of the photo; take it again with the whole rod in view.")
    return rod


def _without_ground(mask: np.ndarray) -> np.ndarray:
    """Red soil has a red rod's hue, but stretches sideways."""
    wide = np.ones((1, mask.shape[0] // 16 * 2 + 1), np.uint8)
    closed = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    return mask & (cv2.morphologyEx(closed, cv2.MORPH_OPEN, wide) == 0)


def _pieces(mask: np.ndarray) -> list[np.ndarray]:
    """The (x, y) pixel centres of the 200 largest connected parts."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    pieces = []
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:200]:
        left, top, width, height, area = stats[label]
        if area >= 10:
            pixels = np.argwhere(labels[top : top + height, left : left + width] == label)
            pieces.append(pixels[:, ::-1] + (left + 0.5, top + 0.5))
    return pieces


def _axis(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre of the points, and as rows the directions down along them and across them."""
    down = np.linalg.eigh(np.cov(points.T))[1][:, 1]
    down = down if down[1] > 0 else -down
    return points.mean(axis=0), np.array([down, (down[1], -down[0])])


def _is_slim(points: np.ndarray) -> bool:
    centre, axes = _axis(points)
    length, width = ((points - centre) @ axes.T).std(axis=0) * np.sqrt(12)
    return bool(axes[0, 1] > 0.85 and length > 2.5 * width and len(points) > 0.6 * length * width)


def _joined(seed: np.ndarray, pieces: list[np.ndarray]) -> np.ndarray:
    """The seed with the pieces that lie on its line and are about as wide."""
    rod, rest = seed, [piece for piece in pieces if piece is not seed]
    centre, axes = _axis(seed)
    width = ((seed - centre) @ axes[1]).std() * np.sqrt(12) + 1
    for piece in sorted(rest, key=lambda piece: abs(piece[0, 1] - seed[:, 1].mean())):
        across = (piece - centre) @ axes[1]
        if np.abs(across).max() < width + 1 and np.ptp(across) + 2 > width / 2:
            rod = np.r_[rod, piece]
            centre, axes = _axis(rod)
    return rod


def _ends(points: np.ndarray) -> np.ndarray:
    centre, axes = _axis(points)
    along = (points - centre) @ axes[0]
    return centre + np.outer([along.min() - 0.5, along.max() + 0.5], axes[0])


def _foot_is_hidden(rod: np.ndarray, crop: np.ndarray, base: float) -> bool:
    below = crop[int(rod[1, 1]) : int(base), int(np.clip(rod[1, 0], 0, crop.shape[1] - 1))]
    return bool(len(below) > 0.02 * (rod[1, 1] - rod[0, 1]) and below.mean() > 0.8)
