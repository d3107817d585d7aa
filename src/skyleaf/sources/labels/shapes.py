"""What each format's reader returns: shapes, and how to place them on a raster."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import ArrayLike
from PIL import ExifTags, Image

from skyleaf.errors import SkyleafError
from skyleaf.sources.geometry import extent, is_rectangle
from skyleaf.sources.grid import moved
from skyleaf.sources.raster import Raster
from skyleaf.sources.text import decoded
from skyleaf.sources.vectors import touching

UNNAMED = "tree"
IGNORE = "__ignore__"  # labelme's name for ground that is neither an object nor background.
MAX_CLASSES = 64  # More different values than this are ids, not classes.
MAX_FILE_BYTES = 1 << 30
MAX_SHAPE_VERTICES = 1_000_000

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError,
              SyntaxError, OSError, shapely.errors.ShapelyError, Image.DecompressionBombError)  # fmt: skip
# By EXIF orientation: from fractions of the photo as it is shown to fractions of it as it is stored.
_AS_STORED = {
    2: Affine(-1, 0, 1, 0, 1, 0),
    3: Affine(-1, 0, 1, 0, -1, 1),
    4: Affine(1, 0, 0, 0, -1, 1),
    5: Affine(0, 1, 0, 1, 0, 0),
    6: Affine(0, 1, 0, -1, 0, 1),
    7: Affine(0, -1, 1, -1, 0, 1),
    8: Affine(0, -1, 1, 1, 0, 0),
}


@dataclass(frozen=True)
class Shapes:
    """Class `names`, and `geometries` in a raster's map coordinates, not yet repaired or clipped."""

    names: np.ndarray
    geometries: np.ndarray
    is_box: np.ndarray


@dataclass
class Labels(ABC):
    """One file's labels for one image, or for a piece of ground.

    `images` are the names that its image may have, likeliest first; `classes` are those that it declares.
    """

    path: Path
    images: tuple[str, ...]
    classes: tuple[str, ...]

    @property
    def has_position(self) -> bool:
        """Whether it is in map coordinates, and so can be matched to rasters without a name."""
        return False

    @abstractmethod
    def on(self, raster: Raster) -> Shapes:
        """The shapes for a raster that is known to be theirs: lying off it is an error."""

    def near(self, raster: Raster) -> Shapes | None:
        """The shapes that lie on a raster, if any do."""
        return None


@dataclass
class Drawing(Labels):
    """Shapes in the pixels of an image of `size` (width, height); None is the raster's own size.

    A file that `lists_images` names every image that was looked at, even those with no objects.
    """

    names: Sequence[str]
    geometries: Sequence[shapely.Geometry]
    size: tuple[float, float] | None = None
    lists_images: bool = False

    def on(self, raster: Raster) -> Shapes:
        size, turn = fitted(self.path, self.size, raster)
        shapes = placed(self.names, self.geometries, size, turn, raster)
        if (
            shapely.get_num_coordinates(shapes.geometries).any()
            and not touching(shapes.geometries, raster.grid).any()
        ):
            raise SkyleafError(
                f"{self.path}: its labels span {extent(np.array(self.geometries))}, but the pixels of "
                f"{raster.name} span x 0 to {size[0]:g}, y 0 to {size[1]:g}; this form is in pixels, so "
                "save labels that are in map coordinates as a GeoPackage."
            )
        return shapes


def placed(
    names: ArrayLike, geometries: ArrayLike, size: tuple[float, float], turn: Affine, raster: Raster
) -> Shapes:
    """Shapes drawn on a picture of `size`, which `turn` (from `as_shown`) lays on the raster."""
    drawn, grid = np.array(geometries, object), raster.grid
    to_pixels = Affine.scale(grid.width, grid.height) @ turn @ Affine.scale(1 / size[0], 1 / size[1])
    if turn.is_identity and tuple(size) == (grid.width, grid.height):
        to_pixels = turn
    return Shapes(np.array(names, object), moved(drawn, grid.transform @ to_pixels), is_rectangle(drawn))


def as_shown(raster: Raster) -> tuple[Affine, tuple[int, int]]:
    """Tools show a photo turned as its EXIF says: the way back, in fractions, and the size shown."""
    orientation, size = 1, (raster.grid.width, raster.grid.height)
    if (
        raster.path.lower().endswith((".jpg", ".jpeg"))
        and not raster.georeferenced
        and "://" not in raster.path
    ):
        with parsing(Path(raster.name), "a photo"), Image.open(raster.path) as image:
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    turn = _AS_STORED.get(orientation, Affine.identity())
    return turn, (size[::-1] if turn.b else size)


def _same_shape(first: tuple[float, float], second: tuple[float, float]) -> bool:
    """Whether one picture could be a resized copy of the other."""
    return abs(first[0] * second[1] - first[1] * second[0]) <= 0.01 * first[0] * second[1]


def fitted(
    path: Path, size: tuple[float, float] | None, raster: Raster
) -> tuple[tuple[float, float], Affine]:
    """The size and turn for `placed`: labels are on the photo as it is shown, else as it is stored."""
    turn, shown = as_shown(raster)
    size = size if size and min(size) > 0 else shown
    if _same_shape(size, shown):
        return size, turn
    if not _same_shape(size, (raster.grid.width, raster.grid.height)):
        raise SkyleafError(
            f"{path}: is for an image of {size[0]:g} x {size[1]:g} pixels, but {raster.name} has "
            f"{raster.grid.width} x {raster.grid.height}; give the image that was labelled."
        )
    return size, Affine.identity()


def polygon(coordinates: Any) -> shapely.Polygon:
    """From x, y pairs, flat or nested; empty if there are under three."""
    points = np.array(coordinates, float).reshape(-1, 2)
    if len(points) > MAX_SHAPE_VERTICES:
        raise ValueError(f"an outline has {len(points):,} vertices, and the limit is {MAX_SHAPE_VERTICES:,}")
    if not (np.abs(points) < 1e15).all():
        raise ValueError("a coordinate is not a finite number")
    return shapely.polygons(np.concatenate([points, points[:1]])) if len(points) >= 3 else shapely.Polygon()


def box(left: float, top: float, right: float, bottom: float) -> shapely.Polygon:
    return polygon([left, top, right, top, right, bottom, left, bottom])


def together(parts: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """The parts of one object as one geometry."""
    return parts[0] if len(parts) == 1 else shapely.multipolygons(shapely.get_parts(parts))


def read_text(path: Path) -> str:
    """A label file's text."""
    if not path.is_file():
        raise SkyleafError(f"{path}: no such file; check the path.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SkyleafError(f"{path}: is over the limit of {MAX_FILE_BYTES >> 20:,} MiB for labels; split it.")
    if (text := decoded(path.read_bytes())) is None:
        raise SkyleafError(f"{path}: is not text; save it as UTF-8.")
    return text


@contextmanager
def parsing(path: Path, form: str) -> Iterator[None]:
    """Turn whatever a malformed file makes its reader raise into one line."""
    try:
        yield
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise SkyleafError(
            f"{path}: cannot be read as {form} ({cause}); mend it, or export it again."
        ) from error
