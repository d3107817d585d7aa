"""One file from a drone's camera: where it was taken, through what lens, and what its values mean."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from skyleaf.sources.photos import opened

PHOTO = "photo"


@dataclass(frozen=True)
class Attitude:
    """Degrees: yaw clockwise from north, then pitch (nose up), then roll (right side down)."""

    pitch: float = math.nan
    roll: float = math.nan
    yaw: float = math.nan

    def rotation(self) -> np.ndarray:
        """The 3 x 3 matrix from (forward, right, down) to (north, east, down)."""
        turns = np.radians([[0, 0, self.yaw], [0, self.pitch, 0], [self.roll, 0, 0]])
        if not np.isfinite(turns).all():
            return np.full((3, 3), np.nan)
        return np.linalg.multi_dot([cv2.Rodrigues(turn)[0] for turn in turns])


@dataclass(frozen=True)
class Pose:
    """`altitude_m` is above the take-off point. A camera without a `gimbal` looks out of the belly."""

    latitude: float
    longitude: float
    elevation_m: float
    altitude_m: float
    flight: Attitude
    gimbal: Attitude | None = None

    def rotation(self) -> np.ndarray:
        """The matrix from the picture's (right, down, depth) to (north, east, down)."""
        if self.gimbal:
            return self.gimbal.rotation() @ np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
        return self.flight.rotation() @ np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])


@dataclass(frozen=True)
class Lens:
    """OpenCV's camera, in pixels; `distortion` is k1, k2, p1, p2, k3. `offset` is from the main lens."""

    focal: tuple[float, ...]
    centre: tuple[float, ...]
    distortion: tuple[float, ...] = (0.0,) * 5
    offset: tuple[float, ...] = (0.0, 0.0)

    def matrix(self) -> np.ndarray:
        return np.array([[self.focal[0], 0, self.centre[0]], [0, self.focal[1], self.centre[1]], [0, 0, 1]])


@dataclass(frozen=True)
class Vignette:
    """The brightness factor (1 + k0 r + ... + k5 r^6) ** `power`, with r in pixels from `centre`.

    With `exponents`, the polynomial is instead the sum of k_i (x / width)^e_2i (y / height)^e_2i+1.
    """

    terms: tuple[float, ...] = ()
    centre: tuple[float, ...] = (0.0, 0.0)
    power: int = 1
    exponents: tuple[float, ...] = ()


@dataclass(frozen=True)
class Response:
    """value = `factor` x vignette x (count - `black`) / (1 + `row_slope` x row).

    `unit` is 'panel' (reflectance, by a panel), 'reflectance' (by the light sensor), 'relative'
    (proportional to reflectance, alike in all bands) or 'radiance'.
    """

    black: float
    factor: float
    vignette: Vignette
    unit: str
    row_slope: float = 0.0


@dataclass(frozen=True)
class PanelMark:
    """A panel's reflectance (0 to 1) and, if known, its corners in pixels as x, y, x, y..."""

    reflectance: float
    corners: tuple[float, ...] = ()


@dataclass(frozen=True)
class Frame:
    """`band` is blue, green, red, rededge, nir or the like; a colour photo is PHOTO, with no `response`."""

    path: Path
    capture_id: str
    camera: str
    time: datetime | None
    size: tuple[int, int]
    pose: Pose
    lens: Lens
    band: str = PHOTO
    wavelength_nm: float = math.nan
    response: Response | None = None
    panel: PanelMark | None = None

    def counts(self) -> np.ndarray:
        """The pixels as stored: (height, width) uint16, or (height, width, 3) uint8 for a photo."""
        with opened(self.path) as image:
            return np.asarray(image, np.uint16) if self.response else np.asarray(image.convert("RGB"))

    def read(self, reduction: int = 1) -> np.ndarray:
        """Corrected float32 values (a photo's bytes), averaged over squares of `reduction` pixels."""
        counts = reduced(self.counts(), reduction)
        if self.response is None:
            return counts
        response = self.response
        values = np.subtract(counts, response.black, dtype=np.float32)
        np.maximum(values, 0, out=values)
        values *= _vignetting(response.vignette, self.size, reduction)
        rows = _centres(self.size[1], reduction)[:, None]
        values *= response.factor / (1 + response.row_slope * rows)
        return values


def reduced(image: np.ndarray, reduction: int) -> np.ndarray:
    """The means of whole squares of `reduction` pixels a side."""
    if reduction == 1:
        return image
    height, width = (side // reduction for side in image.shape[:2])
    whole = image[: height * reduction, : width * reduction]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def _centres(length: int, reduction: int) -> np.ndarray:
    return (np.arange(length // reduction, dtype=np.float32) + 0.5) * reduction - 0.5


@lru_cache(maxsize=20)
def _vignetting(vignette: Vignette, size: tuple[int, int], reduction: int) -> np.ndarray:
    x, y = _centres(size[0], reduction), _centres(size[1], reduction)[:, None]
    if vignette.exponents:
        powers = zip(vignette.terms, vignette.exponents[::2], vignette.exponents[1::2], strict=True)
        polynomial = sum(term * (x / size[0]) ** i * (y / size[1]) ** j for term, i, j in powers)
    else:
        radius = np.sqrt((x - vignette.centre[0]) ** 2 + (y - vignette.centre[1]) ** 2)
        polynomial = np.polynomial.polynomial.polyval(radius, np.array([1, *vignette.terms], np.float32))
    return np.asarray(polynomial, np.float32) ** vignette.power
