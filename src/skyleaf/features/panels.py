"""Scaling a card's bands to reflectance with pictures of a panel."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.sources.card import Capture
from skyleaf.sources.frame import Frame, PanelMark

_SATURATED = 64_000
_EVEN = 0.04  # A panel's greatest standard deviation over its mean.
_SAME_LIGHT_S = 3 * 3600  # Without a light sensor, how long a panel's picture is taken to hold.
_HELD_AT_M = 1.0


@dataclass(frozen=True)
class Panel:
    """Any one file of each panel capture; the `reflectance` (0 to 1) of all bands or of each, blue first;
    and, where the panel is not found by itself, a `box` (left, top, width, height) on it in every band.
    """

    files: Sequence[PathLike]
    reflectance: Sequence[float]
    box: Sequence[float] = ()


def with_panels(captures: list[Capture], panel: Panel | None = None) -> list[Capture]:
    """The captures, scaled by the panels that the camera marked and that the user names.

    Between pictures of a panel the factor is interpolated in time.
    """
    captures = _marked(captures, panel) if panel else captures
    readings = defaultdict[tuple[str, ...], list[tuple[float, float]]](list)
    for frame in (frame for capture in captures for frame in capture.frames if frame.panel):
        readings[_kind(frame)].append((_seconds(frame), _factor(frame)))
    return [
        replace(
            capture, frames=tuple(_scaled(frame, sorted(readings[_kind(frame)])) for frame in capture.frames)
        )
        for capture in captures
    ]


def with_altitudes(captures: list[Capture], ground_elevation_m: float | None) -> list[Capture]:
    """Give frames without an altitude their height above the stated ground, else above that day's panel."""
    panels = [capture.main for capture in captures if capture.is_panel]

    def placed(frame: Frame) -> Frame:
        ground_m = ground_elevation_m
        if ground_m is None:
            near = min(panels, key=lambda panel: abs(_seconds(panel) - _seconds(frame)), default=None)
            if near is None or abs(_seconds(near) - _seconds(frame)) > _SAME_LIGHT_S:
                return frame
            ground_m = near.pose.elevation_m - _HELD_AT_M
        return replace(frame, pose=replace(frame.pose, altitude_m=frame.pose.elevation_m - ground_m))

    return [
        replace(capture, frames=tuple(map(placed, capture.frames)))
        if math.isnan(capture.main.pose.altitude_m)
        else capture
        for capture in captures
    ]


def _marked(captures: list[Capture], panel: Panel) -> list[Capture]:
    if not panel.reflectance or not all(0 < value <= 1 for value in panel.reflectance):
        raise SkyleafError("--panel-reflectance: give the panel's reflectance from 0 to 1, such as 0.51.")
    if len(panel.box) not in (0, 4):
        raise SkyleafError("--panel-box: give left, top, width and height in pixels, such as 600,400,80,80.")
    left, top, width, height = panel.box or (0, 0, 0, 0)
    corners = (
        (left, top, left + width, top, left + width, top + height, left, top + height) if panel.box else ()
    )
    index_of = {
        f.path.resolve(): i for i, capture in enumerate(captures) for f in capture.frames if f.response
    }
    captures = list(captures)
    for file in panel.files:
        if (index := index_of.get(Path(file).resolve())) is None:
            raise SkyleafError(
                f"{file}: is not a band of any capture on the card; give one of the panel's TIFFs."
            )
        frames = captures[index].frames
        if len(panel.reflectance) not in (1, len(frames)):
            bands = ", ".join(frame.band for frame in frames)
            raise SkyleafError(
                f"{file}: its bands are {bands}; give one reflectance, or one for each of them."
            )
        values = np.broadcast_to(panel.reflectance, len(frames)).tolist()
        marked = (
            replace(f, panel=PanelMark(value, corners)) for f, value in zip(frames, values, strict=True)
        )
        captures[index] = replace(captures[index], frames=tuple(marked))
    return captures


def _kind(frame: Frame) -> tuple[str, ...]:
    return frame.camera, frame.band, frame.response.unit if frame.response else ""


def _seconds(frame: Frame) -> float:
    return ((frame.time or datetime.min) - datetime.min).total_seconds()


def _scaled(frame: Frame, readings: list[tuple[float, float]]) -> Frame:
    if frame.response and frame.response.unit == "radiance":
        readings = [reading for reading in readings if abs(reading[0] - _seconds(frame)) <= _SAME_LIGHT_S]
    if not (readings and frame.response):
        return frame
    factor = frame.response.factor * float(np.interp(_seconds(frame), *np.transpose(readings)))
    return replace(frame, response=replace(frame.response, factor=factor, unit="panel"))


def _factor(frame: Frame) -> float:
    """The panel's known reflectance over its value in the frame."""
    assert frame.panel
    values = frame.read()
    corners = np.reshape(frame.panel.corners, (-1, 2)) if frame.panel.corners else _find(values)
    on_panel = np.zeros(values.shape, bool)
    if len(corners):
        cv2.fillConvexPoly(on_panel.view(np.uint8), corners.clip(-1e6, 1e6).round().astype(np.int32), 1)
    found = values[on_panel]
    if not found.size or found.std() >= 2 * _EVEN * found.mean():
        raise SkyleafError(
            f"{frame.path}: shows no single evenly lit panel; give a box inside it with --panel-box, "
            "or use another picture."
        )
    if np.mean(frame.counts()[on_panel] >= _SATURATED) > 0.01:
        raise SkyleafError(f"{frame.path}: the panel is overexposed; remove this capture, and use another.")
    return frame.panel.reflectance / float(found.mean())


def _find(values: np.ndarray) -> np.ndarray:
    """The corners of the middle of the one even, square patch; none if there is no such patch, or several."""
    soft = cv2.blur(values / max(float(values.mean()), 1e-30), (5, 5))
    mean = cv2.blur(soft, (9, 9))
    even = cv2.blur(soft * soft, (9, 9)) - mean**2 < (_EVEN / 2 * mean) ** 2
    squares: list[np.ndarray] = []
    for outline in cv2.findContours(even.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        area, (centre, sides, angle) = cv2.contourArea(outline), cv2.minAreaRect(outline)
        if 0.001 < area / values.size < 0.6 and area > 0.85 * max(sides) ** 2:
            middle = cv2.boxPoints((centre, (sides[0] * 0.7, sides[1] * 0.7), angle))
            inside = cv2.fillConvexPoly(np.zeros(values.shape, np.uint8), middle.astype(np.int32), 1) > 0
            if even[inside].mean() > 0.95 and not any(math.dist(centre, s.mean(0)) < 5 for s in squares):
                squares.append(middle)
    return squares[0] if len(squares) == 1 else np.empty((0, 2))
