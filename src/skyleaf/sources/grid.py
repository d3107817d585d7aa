"""Where pixels lie, and how large things are on the ground."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyproj
import shapely
from affine import Affine

# A projection this close to true scale (UTM, national grids) is taken as it is, as surveyors and GIS do.
_TRUE_SCALE = 0.002


def apply(transform: Affine, points: np.ndarray) -> np.ndarray:
    """Transform (..., 2) points."""
    a, b, c, d, e, f = transform[:6]
    x, y = points[..., 0], points[..., 1]
    return np.stack([a * x + b * y + c, d * x + e * y + f], axis=-1)


def moved(geometry: Any, transform: Affine) -> Any:
    """Transform a geometry, or an array of them."""
    return shapely.transform(geometry, lambda points: apply(transform, points))


def reproject(geometry: Any, source: pyproj.CRS | None, target: pyproj.CRS | None) -> Any:
    """A geometry, or an array of them, in another CRS; unchanged if either CRS is unknown."""
    if source is None or target is None or source == target:
        return geometry
    return shapely.transform(geometry, _transformer(source, target).transform, interleaved=False)


@lru_cache(maxsize=32)
def _transformer(source: pyproj.CRS, target: pyproj.CRS) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


@dataclass(frozen=True)
class Ground:
    """Converts map coordinates to true ground metres round a site. Methods take one geometry or an array.

    Metres are `unit_m` times the coordinates in `local`, an equal-area projection on the site, or,
    where the map's own projection is true to scale (or there is none), in the map's.
    """

    crs: pyproj.CRS | None
    unit_m: float = 1.0
    local: pyproj.CRS | None = None

    @classmethod
    def at(cls, crs: pyproj.CRS | None, x: float, y: float) -> "Ground":
        """The ground round a map position. Without a CRS, map units are taken as metres."""
        if crs is None:
            return cls(None)
        unit_m = crs.axis_info[0].unit_conversion_factor
        if crs.geodetic_crs is None:
            return cls(crs, unit_m)
        to_degrees = _transformer(crs, crs.geodetic_crs)
        (lon, *lons), (lat, *lats) = to_degrees.transform([x, x + 1, x], [y, y, y + 1])
        if not (math.isfinite(lon) and abs(lat) <= 90):
            raise ValueError(f"the position {x:.7g}, {y:.7g} lies outside its CRS, {crs.name}")
        if crs.is_projected:
            steps_m = pyproj.Geod(ellps="WGS84").inv([lon] * 2, [lat] * 2, lons, lats)[2]
            if np.allclose(steps_m, unit_m, rtol=_TRUE_SCALE, atol=0):
                return cls(crs, unit_m)
        centred = pyproj.crs.coordinate_operation.LambertAzimuthalEqualAreaConversion(lat, lon)
        return cls(crs, 1.0, pyproj.crs.ProjectedCRS(centred, geodetic_crs=crs.geodetic_crs))

    def to_metres(self, geometry: Any) -> Any:
        return moved(reproject(geometry, self.crs, self.local), Affine.scale(self.unit_m))

    def from_metres(self, geometry: Any) -> Any:
        return reproject(moved(geometry, Affine.scale(1 / self.unit_m)), self.local, self.crs)

    def area_m2(self, geometry: Any) -> Any:
        return shapely.area(self.to_metres(geometry))


@dataclass(frozen=True)
class Grid:
    """A lattice of pixels. `transform` takes (column, row) to map coordinates in `ground.crs`."""

    width: int
    height: int
    transform: Affine
    ground: Ground

    @property
    def crs(self) -> pyproj.CRS | None:
        return self.ground.crs

    @cached_property
    def pixel_m(self) -> tuple[float, float]:
        """Ground length of a step of one column and of one row, at the centre."""
        centre = np.array([self.width, self.height]) / 2
        steps = shapely.linestrings([[centre, centre + step] for step in np.eye(2)])
        across, down = shapely.length(self.ground.to_metres(self.to_map(steps)))
        return float(across), float(down)

    @property
    def gsd_m(self) -> float:
        """The pixel size: the side of a square with a pixel's area."""
        return math.sqrt(math.prod(self.pixel_m))

    @property
    def footprint(self) -> shapely.Polygon:
        """The outline of the grid in map coordinates."""
        return self.to_map(shapely.box(0, 0, self.width, self.height))

    def to_map(self, geometry: Any) -> Any:
        return moved(geometry, self.transform)

    def to_pixels(self, geometry: Any) -> Any:
        return moved(geometry, ~self.transform)

    def resized(self, width: int, height: int) -> "Grid":
        """The same ground in another number of pixels."""
        scale = Affine.scale(self.width / width, self.height / height)
        return replace(self, width=width, height=height, transform=self.transform @ scale)
