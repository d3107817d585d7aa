"""The areas of leaves laid on a plain board."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.features import colours

SHAPES = ("rectangle", "largest", "smallest")
_LIGHTNESS_WEIGHT = 0.5  # Shadows change the board's lightness but not its colour.
_CONTRASTS = (10, 22)  # The least and the most that a threshold may be, in weighted CIELAB units.
_LEAF_HUES_DEG = (45.0, 175.0)
_LEAST_SHARE = 2e-4  # Of the photo; smaller things are dust.


@dataclass(frozen=True)
class Blob:
    """A thing on the board. `filled_px` counts its holes too; `outlines` has the outer one first."""

    area_px: int
    filled_px: int
    length_px: float
    width_px: float
    outlines: list[np.ndarray]
    edge_px: int
    is_green: bool

    @property
    def is_cut(self) -> bool:
        """Whether it runs off the photo, rather than touching the edge with a tip."""
        return self.edge_px > 0.25 * self.width_px

    @property
    def is_rectangle(self) -> bool:
        return self.filled_px > 0.9 * self.length_px * self.width_px

    @property
    def side_px(self) -> float:
        """A rectangle's longer side, from its area, which a ragged edge disturbs less than its extent."""
        aspect = self.length_px / self.width_px
        return math.sqrt(self.filled_px * (aspect if aspect > 1.15 else 1))


def find(rgb: np.ndarray, scale_object: str | None, green_only: bool) -> tuple[list[Blob], Blob | None]:
    """The leaves, left to right, and the scale object: one of SHAPES, or a rectangle of the named colour."""
    picture = colours.hsv(rgb)
    green = colours.of_hues(picture, _LEAF_HUES_DEG)
    mask = _vivid_green(rgb) & green if green_only else _off_the_board(rgb)
    things, scale = _blobs(mask, green), None
    if scale_object in SHAPES:
        scale = _scale(_blobs(_off_the_board(rgb), green) if green_only else things, scale_object)
    elif scale_object:
        scale = _scale(_blobs(colours.of_colour(picture, scale_object), green), scale_object)
    leaves = [
        thing
        for thing in things
        if (thing.is_green or not (thing.edge_px or thing.is_rectangle))
        and not (scale and _holds(thing, scale))
    ]
    return sorted(leaves, key=lambda leaf: leaf.outlines[0][..., 0].min()), scale


def _off_the_board(rgb: np.ndarray) -> np.ndarray:
    lab = cv2.cvtColor(rgb * np.float32(1 / 255), cv2.COLOR_RGB2Lab)
    lab[..., 0] *= _LIGHTNESS_WEIGHT
    lab -= cv2.resize(_board(lab), lab.shape[1::-1])
    contrast = np.sqrt(np.einsum("yxc,yxc->yx", lab, lab))
    halfway = cv2.dilate(contrast, np.ones((5, 5), np.uint8)) / 2  # Where a blurred edge truly lies.
    return _without_margins(contrast > np.maximum(halfway, np.clip(colours.otsu(contrast, 128), *_CONTRASTS)))


def _board(lab: np.ndarray, side: int = 64) -> np.ndarray:
    """The board's colour under uneven light, (side, side, 3): a quadratic fit to what resembles its rim."""
    small = cv2.resize(lab, (side, side), interpolation=cv2.INTER_NEAREST_EXACT).reshape(-1, 3)
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].reshape(2, -1)
    terms = np.c_[np.ones_like(x), x, y, x * x, x * y, y * y]
    rim = np.maximum(abs(x), abs(y)) > 0.85
    board = np.broadcast_to(np.median(small[rim], axis=0), small.shape)
    lightest = small[:, 0] >= np.percentile(small[:, 0], 80)
    if board[0, 0] < 0.7 * small[lightest, 0].mean() and _is_white(small[lightest]):
        board = np.broadcast_to(np.median(small[lightest], axis=0), small.shape)  # A sheet on a table.
    for _ in range(3):
        alike = np.linalg.norm(small - board, axis=1) < _CONTRASTS[0]
        if alike.mean() > 0.05:
            board = terms @ np.linalg.lstsq(terms[alike], small[alike])[0]
    return board.reshape(side, side, 3).astype(np.float32)


def _is_white(lab: np.ndarray) -> bool:
    return bool(np.hypot(*np.median(lab[:, 1:], axis=0)) < 12)


def _without_margins(mask: np.ndarray) -> np.ndarray:
    """Clear the dark strips along a scan's edges, which would join the leaves that touch them."""
    for lines in (mask, mask[::-1], mask.T, mask.T[::-1]):
        dark = np.flatnonzero(lines[: len(lines) // 25].mean(axis=1) > 0.6)
        if dark.size:
            lines[: dark[-1] + 3] = False
    return mask


def _vivid_green(rgb: np.ndarray) -> np.ndarray:
    excess = 2 * rgb[..., 1].astype(np.float32) - rgb[..., 0] - rgb[..., 2]
    return excess > max(colours.otsu(excess, 510), 20)


def _blobs(mask: np.ndarray, green: np.ndarray) -> list[Blob]:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    blobs, rim = [], np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]
    for label in 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _LEAST_SHARE * mask.size):
        left, top, width, height, area = map(int, stats[label])
        box = np.s_[top : top + height, left : left + width]
        own = labels[box] == label
        found = cv2.findContours(
            own.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
        )[0]
        outlines = sorted(found, key=cv2.contourArea, reverse=True)
        filled = cv2.drawContours(own.astype(np.uint8), outlines, 0, 1, cv2.FILLED, offset=(-left, -top))
        short, long = sorted(side + 1 for side in cv2.minAreaRect(outlines[0])[1])
        edge_px = int(np.count_nonzero(rim == label))
        blobs.append(
            Blob(area, int(filled.sum()), long, short, outlines, edge_px, green[box][own].mean() > 0.5)
        )
    return blobs


def _scale(things: list[Blob], wanted: str) -> Blob:
    found = sorted((t for t in things if t.is_rectangle and not t.edge_px), key=lambda thing: thing.filled_px)
    if not found:
        kind = "" if wanted in SHAPES else f"{wanted} "
        raise SkyleafError(
            f"shows no whole {kind}square or ruler; lay it apart from the leaves and the edge."
        )
    if len(found) > 1 and wanted not in ("largest", "smallest"):
        raise SkyleafError(
            f"shows {len(found)} rectangles; say which is the scale with --scale-object largest, "
            "smallest or a colour."
        )
    return found[0 if wanted == "smallest" else -1]


def _holds(thing: Blob, scale: Blob) -> bool:
    centre = cv2.minAreaRect(scale.outlines[0])[0]
    return (
        thing.filled_px < 2 * scale.filled_px and cv2.pointPolygonTest(thing.outlines[0], centre, False) > 0
    )
