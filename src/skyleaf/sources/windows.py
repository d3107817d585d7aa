"""Rectangles of pixels: pure arithmetic."""

from collections.abc import Iterator
from typing import NamedTuple


class Window(NamedTuple):
    """Columns `left` to `right` and rows `top` to `bottom`, ends excluded. It may overhang its raster."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    def grown(self, margin: int) -> "Window":
        return Window(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def shifted(self, columns: int, rows: int) -> "Window":
        return Window(self.left + columns, self.top + rows, self.right + columns, self.bottom + rows)

    def clipped(self, width: int, height: int) -> "Window":
        """The part that lies on a raster of this size."""
        return Window(max(self.left, 0), max(self.top, 0), min(self.right, width), min(self.bottom, height))

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """This window's rows and columns in an array that holds `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)


def cover(width: int, height: int, across: int, down: int) -> Iterator[Window]:
    """Windows of at most `across` x `down` that cover a raster once, row by row."""
    for top in range(0, height, down):
        for left in range(0, width, across):
            yield Window(left, top, left + across, top + down).clipped(width, height)
