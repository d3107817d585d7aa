"""Cutting a raster into independent tiles: pure arithmetic."""

from collections.abc import Sequence
from typing import NamedTuple

from skyleaf.sources.windows import Window, cover

STEP_PX = 32  # Networks halve an image five times; windows on this lattice see a pixel the same way.
_MOST_SIDE_PX = 1_536


class Tile(NamedTuple):
    """The `core` of one scene that a task answers for. The cores of a scene cover it once."""

    scene: int
    core: Window


def cores(width: int, height: int, most_px: int) -> list[Window]:
    """As few cores of at most `most_px` as cover a raster, of even size and starting on the lattice."""
    return list(cover(width, height, _core_side(width, most_px), _core_side(height, most_px)))


def common_side(length: int, tile_px: int, margin_px: int) -> int:
    """The side that holds every window along a raster of this `length`."""
    side = _core_side(length, tile_px - 2 * margin_px)
    return side + 2 * (margin_px if side < length else min(margin_px, STEP_PX))


def window_for(core: Window, margin_px: int, width: int, height: int) -> Window:
    """A core with its margin, on the lattice, and overhanging the raster by little more than a step."""
    wide, edge = core.grown(margin_px), min(margin_px, STEP_PX)
    right, bottom = min(wide.right, width + edge), min(wide.bottom, height + edge)
    return Window(max(wide.left, -edge), max(wide.top, -edge), _round_up(right), _round_up(bottom))


def window_round(bounds: Sequence[float], side_px: int | None = None) -> Window:
    """A square on the lattice round an object: of `side_px`, or with room for it to be twice as large."""
    left, top, right, bottom = bounds
    wanted = min(_MOST_SIDE_PX, _divide_up(int(2 * max(right - left, bottom - top)), 256) * 256)
    side = side_px or max(wanted, 512)
    left, top = (STEP_PX * round((total - side) / 2 / STEP_PX) for total in (left + right, top + bottom))
    return Window(left, top, left + side, top + side)


def _core_side(length: int, most_px: int) -> int:
    return _round_up(_divide_up(length, _divide_up(length, most_px)))


def _divide_up(length: int, parts: int) -> int:
    return -(-length // parts)


def _round_up(length: int) -> int:
    return _divide_up(length, STEP_PX) * STEP_PX
