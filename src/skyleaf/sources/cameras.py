"""What DJI's and MicaSense's tags mean."""

import hashlib
import math
import re
from dataclasses import replace
from pathlib import Path

from skyleaf.errors import SkyleafError
from skyleaf.sources import sunlight
from skyleaf.sources.bands import COLOURS
from skyleaf.sources.frame import Attitude, Frame, Lens, PanelMark, Pose, Response, Vignette
from skyleaf.sources.photos import Tags

_BANDS_OF_MODELS = {"FC6360": COLOURS, "M3M": COLOURS[1:], "MicaSense": COLOURS}
_NOT_SPECTRAL = ("lwir", "panchro")
_FULL_COUNT = 65_536
_FILM_DIAGONAL_MM = math.hypot(36, 24)


def expected_bands(camera: str) -> tuple[str, ...]:
    """The spectral bands that a camera is known to have."""
    return next((bands for model, bands in _BANDS_OF_MODELS.items() if model in camera), ())


def read_frame(path: Path) -> Frame:
    """A file's description, from its tags alone."""
    tags = Tags(path)
    band = re.sub(r"[\W_]+", "", tags.text("BandName").lower())
    is_micasense = tags.text("Make").lower() == "micasense"
    _check_kind(tags, band)
    pose = _micasense_pose(tags) if is_micasense else _dji_pose(tags)
    frame = Frame(
        path,
        capture_id=tags.text("CaptureUUID") or tags.text("CaptureId"),
        camera=f"{tags.text('Make')} {tags.text('Model')}",
        time=tags.time(),
        size=tags.size,
        pose=pose,
        lens=_micasense_lens(tags) if is_micasense else _dji_lens(tags),
    )
    if not band:
        stamp = f"{path.stem} {frame.time} {pose.latitude} {pose.longitude}".encode(errors="replace")
        return replace(frame, capture_id=frame.capture_id or hashlib.sha256(stamp).hexdigest()[:32])
    if not frame.capture_id:
        raise SkyleafError(f"{path}: has no capture id; use the file as the camera wrote it.")
    return replace(
        frame,
        band=band,
        wavelength_nm=tags.number("CentralWavelength"),
        response=_micasense_response(tags, frame) if is_micasense else _dji_response(tags),
        panel=_marked_panel(tags),
    )


def _check_kind(tags: Tags, band: str) -> None:
    if not tags.text("Make") or not (band or tags.mode == "RGB"):
        problem = "has lost its camera's tags; use the file as the camera wrote it"
    elif band in _NOT_SPECTRAL:
        problem = f"is a {tags.text('BandName')} band, which stacks leave out"
    elif band and tags.text("Make").lower() not in ("dji", "micasense"):
        problem = f"is a band from a {tags.text('Make')} camera; only DJI's and MicaSense's can be calibrated"
    elif band and not tags.mode.startswith("I;16"):
        problem = "is not a 16-bit band, so it cannot be calibrated; set the camera to save TIFF"
    else:
        return
    raise SkyleafError(f"{tags.path}: {problem}.")


def _attitude(tags: Tags, pattern: str) -> Attitude:
    return Attitude(*(tags.number(pattern.format(axis)) for axis in ("Pitch", "Roll", "Yaw")))


def _dji_pose(tags: Tags) -> Pose:
    flight, gimbal = _attitude(tags, "Flight{}Degree"), _attitude(tags, "Gimbal{}Degree")
    return Pose(*tags.position(), tags.number("RelativeAltitude"), flight, gimbal)


def _dji_lens(tags: Tags) -> Lens:
    width, height = tags.size
    x, y = (
        tags.number("CalibratedOpticalCenterX", width / 2),
        tags.number("CalibratedOpticalCenterY", height / 2),
    )
    offset = (tags.number("RelativeOpticalCenterX", 0), tags.number("RelativeOpticalCenterY", 0))
    if not math.isclose(2 * x, width, rel_tol=0.1):  # A resized copy: the calibration is of other pixels.
        x, y = width / 2, height / 2
    elif "DewarpData" in tags and not tags.number("DewarpFlag", 0):
        focal_x, focal_y, shift_x, shift_y, *distortion = tags.numbers("DewarpData", 9)
        if min(focal_x, focal_y) > 0:
            return Lens((focal_x, focal_y), (x + shift_x, y + shift_y), tuple(distortion), offset)
    elif tags.number("CalibratedFocalLength", 0) > 0:
        return Lens((tags.number("CalibratedFocalLength"),) * 2, (x, y), offset=offset)
    focal = tags.number("FocalLengthIn35mmFilm", 0) * math.hypot(width, height) / _FILM_DIAGONAL_MM
    return Lens((focal if focal > 0 else math.nan,) * 2, (x, y), offset=offset)


def _dji_response(tags: Tags) -> Response:
    """DJI's image processing guides: signal / (gain x exposure) x gain adjustment / irradiance."""
    exposure_s = tags.positive("ExposureTime") / 1e6
    factor = tags.positive("SensorGainAdjustment") / (_FULL_COUNT * tags.positive("SensorGain") * exposure_s)
    centre = tuple(tags.numbers(f"CalibratedOpticalCenter{axis}", 1)[0] for axis in "XY")
    terms = () if tags.number("VignettingFlag", 0) else tags.numbers("VignettingData", 6)
    irradiance = tags.number("Irradiance", 0)
    if irradiance <= 0:
        return Response(_black(tags), factor, Vignette(terms, centre), "radiance")
    return Response(_black(tags), factor / irradiance, Vignette(terms, centre), "relative")


def _black(tags: Tags) -> float:
    levels = tags.numbers(
        "BlackCurrent" if "BlackCurrent" in tags and "BlackLevel" not in tags else "BlackLevel"
    )
    return sum(levels) / len(levels)


def _micasense_pose(tags: Tags) -> Pose:
    return Pose(*tags.position(), math.nan, _attitude(tags, "Irradiance{}"))


def _micasense_lens(tags: Tags) -> Lens:
    px_per_mm = tags.positive("FocalPlaneXResolution")
    in_mm = tags.text("PerspectiveFocalLengthUnits") == "mm"
    focal = tags.positive("PerspectiveFocalLength") * (px_per_mm if in_mm else 1)
    k1, k2, k3, p1, p2 = tags.numbers("PerspectiveDistortion", 5)
    centre = tuple(mm * px_per_mm for mm in tags.numbers("PrincipalPoint", 2))
    return Lens((focal, focal), centre, (k1, k2, p1, p2, k3))


def _micasense_response(tags: Tags, frame: Frame) -> Response:
    """MicaSense's model: radiance = V a1 / g x signal / (t + a2 y - a3 t y); reflectance = pi L / E."""
    a1, a2, a3 = tags.numbers("RadiometricCalibration", 3)
    exposure_s = tags.positive("ExposureTime")
    if tags.text("Model") != "Altum" and abs(exposure_s - 1 / 6329) < 1e-6:
        exposure_s = 0.000274  # Early RedEdge firmware records this one exposure wrongly.
    factor = a1 / (_FULL_COUNT * tags.positive("ISOSpeed") / 100 * exposure_s)
    response = Response(_black(tags), factor, _micasense_vignette(tags), "radiance", a2 / exposure_s - a3)
    irradiance = _micasense_irradiance(tags, frame)
    return (
        replace(response, factor=factor * math.pi / irradiance, unit="reflectance")
        if irradiance > 0
        else response
    )


def _micasense_vignette(tags: Tags) -> Vignette:
    if "VignettingPolynomial2D" in tags:
        terms = tags.numbers("VignettingPolynomial2D")
        return Vignette(terms, power=-1, exponents=tags.numbers("VignettingPolynomial2DName", 2 * len(terms)))
    return Vignette(tags.numbers("VignettingPolynomial"), tags.numbers("VignettingCenter", 2), -1)


def _micasense_irradiance(tags: Tags, frame: Frame) -> float:
    """On level ground, in W/m²/nm; NaN or 0 without a light sensor. The DLS 2 writes µW/cm²/nm."""
    scale = tags.number("IrradianceScaleToSIUnits", 0.01 if "HorizontalIrradiance" in tags else 1)
    sun = sunlight.sun_direction(frame.pose.latitude, frame.pose.longitude, frame.time)
    # Early firmware got its own horizontal figure wrong, but not these two parts of it.
    from_parts = tags.number("DirectIrradiance") * max(-sun[2], 0) + tags.number("ScatteredIrradiance")
    if from_parts > 0:
        return from_parts * scale
    if "HorizontalIrradiance" in tags:
        return tags.number("HorizontalIrradiance") * scale
    return tags.number("SpectralIrradiance") * scale * sunlight.levelling(sun, frame.pose.flight)


def _marked_panel(tags: Tags) -> PanelMark | None:
    """A MicaSense that recognises its panel writes where it is, and its reflectance."""
    if tags.number("CalibrationPicture") == 2 and tags.number("Albedo") > 0 and "ReflectArea" in tags:
        return PanelMark(tags.number("Albedo"), tags.numbers("ReflectArea", 8))
    return None
