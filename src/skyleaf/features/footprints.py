"""Captures as a table, each with the outline of the ground that it shows."""

import math
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from skyleaf.sources.card import Capture
from skyleaf.sources.frame import Frame

_LEAST_DIP = math.sin(math.radians(10))  # Rays nearer the horizon than this meet the ground too vaguely.
_EARTH = pyproj.Geod(ellps="WGS84")


def footprint(frame: Frame) -> shapely.Polygon | None:
    """Where the frame's corners meet level ground `altitude_m` below, in degrees; None if that is unknown."""
    (width, height), pose = frame.size, frame.pose
    corners = np.array([[0, 0], [0, height], [width, height], [width, 0]]) - 0.5
    rays = np.c_[(corners - frame.lens.centre) / frame.lens.focal, np.ones(4)] @ pose.rotation().T
    dips = rays[:, 2] / np.linalg.norm(rays, axis=1)
    if not (np.all(dips > _LEAST_DIP) and pose.altitude_m > 0 and math.isfinite(pose.latitude)):
        return None
    north, east = (rays[:, :2] / rays[:, 2:] * pose.altitude_m).T
    start = np.full(4, pose.longitude), np.full(4, pose.latitude)
    longitudes, latitudes, _ = _EARTH.fwd(*start, np.degrees(np.arctan2(east, north)), np.hypot(east, north))
    return shapely.Polygon(np.c_[longitudes, latitudes])


def capture_table(captures: list[Capture]) -> gpd.GeoDataFrame:
    """A row a capture. The attitude is the gimbal's or, for a fixed camera, the aircraft's."""
    outlines = [footprint(capture.main) for capture in captures]
    return gpd.GeoDataFrame([_row(capture) for capture in captures], geometry=outlines, crs=4326)


def _row(capture: Capture) -> dict[str, Any]:
    frame, pose = capture.main, capture.main.pose
    attitude = pose.gimbal or pose.flight
    return {
        "capture": capture.stem,
        "capture_id": frame.capture_id,
        "flight": capture.flight,
        "camera": frame.camera,
        "time": frame.time.isoformat(" ") if frame.time else None,
        "latitude": pose.latitude,
        "longitude": pose.longitude,
        "elevation_m": pose.elevation_m,
        "altitude_m": pose.altitude_m,
        **{f"{axis}_deg": value for axis, value in vars(attitude).items()},
        **{f"flight_{axis}_deg": value for axis, value in vars(pose.flight).items()},
        "gsd_m": pose.altitude_m / frame.lens.focal[0],
        "bands": " ".join(frame.band for frame in capture.frames),
        "missing_bands": " ".join(capture.missing),
        "calibration": capture.calibration,
        "is_panel": capture.is_panel,
    }
