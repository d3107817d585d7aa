"""Cutting a raster into independent tiles: pure arithmetic."""

from typing import NamedTuple

from skyleaf.sources.windows import Window, cover

STEP_PX = 32  # Networks halve an image five times; windows on this lattice see a pixel the same way.


class Tile(NamedTuple):
    """The `core` of one scene that a task answers for. The cores of a scene cover it once."""

    scene: int
    core: Window


def cores(width: int, height: int, most_px: int) -> list[Window]:
    """As few cores of at most `most_px` as cover a raster, of even size and starting on the lattice."""
    across, down = (_round_up(_divide_up(side, _divide_up(side, most_px))) for side in (width, height))
    return list(cover(width, height, across, down))


def window_for(core: Window, margin_px: int, width: int, height: int) -> Window:
    """A core with its margin, on the lattice, and overhanging the raster by little more than a step."""
    wide, edge = core.grown(margin_px), min(margin_px, STEP_PX)
    right, bottom = min(wide.right, width + edge), min(wide.bottom, height + edge)
    return Window(max(wide.left, -edge), max(wide.top, -edge), _round_up(right), _round_up(bottom))


def _divide_up(length: int, parts: int) -> int:
    return -(-length // parts)


def _round_up(length: int) -> int:
    return _divide_up(length, STEP_PX) * STEP_PX
