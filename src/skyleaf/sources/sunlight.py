"""From a tilted light sensor's reading to the light on level ground."""

import math
from datetime import datetime
from itertools import pairwise

import numpy as np

from skyleaf.sources.frame import Attitude

_DIFFUSE = 1 / 6  # Of the direct light, under a clear sky: MicaSense's assumption.
_INDICES = (1.000277, 1.6, 1.38)  # Of refraction: air, the sensor's cover and its diffuser.
_LOWEST_SUN = math.sin(math.radians(5))


def sun_direction(latitude: float, longitude: float, utc: datetime | None) -> np.ndarray:
    """The unit vector to the sun, as (north, east, down), by the Astronomical Almanac's short formulas."""
    if utc is None:
        return np.full(3, np.nan)
    days = (utc - datetime(2000, 1, 1, 12)).total_seconds() / 86_400
    anomaly = math.radians(357.528 + 0.9856003 * days)
    ecliptic = math.radians(
        280.46 + 0.9856474 * days + 1.915 * math.sin(anomaly) + 0.02 * math.sin(2 * anomaly)
    )
    tilt, lat = math.radians(23.439 - 4e-7 * days), math.radians(latitude)
    ascension = math.atan2(math.cos(tilt) * math.sin(ecliptic), math.cos(ecliptic))
    declination = math.asin(math.sin(tilt) * math.sin(ecliptic))
    hour = math.radians(280.46061837 + 360.98564736629 * days + longitude) - ascension
    polar, meridian = math.sin(declination), math.cos(declination) * math.cos(hour)
    north = math.cos(lat) * polar - math.sin(lat) * meridian
    up = math.sin(lat) * polar + math.cos(lat) * meridian
    return np.array([north, -math.cos(declination) * math.sin(hour), -up])


def levelling(sun: np.ndarray, sensor: Attitude) -> float:
    """Irradiance on level ground over what a first-generation DLS reads; 1 if the sun is not on it."""
    facing, height = float(-sensor.rotation()[:, 2] @ sun), float(-sun[2])
    if not (facing > _LOWEST_SUN and height > _LOWEST_SUN):
        return 1.0
    return (height + _DIFFUSE) / (facing + _DIFFUSE) / _transmitted(min(facing, 1))


def _transmitted(cosine: float) -> float:
    """Fresnel's equations for unpolarised light, through each face in turn."""
    share = 1.0
    for outer, inner in pairwise(_INDICES):
        refracted = math.sqrt(1 - (outer / inner) ** 2 * (1 - cosine**2))
        pairs = ((outer * cosine, inner * refracted), (outer * refracted, inner * cosine))
        share *= 1 - sum(((a - b) / (a + b)) ** 2 for a, b in pairs) / 2
        cosine = refracted
    return share
