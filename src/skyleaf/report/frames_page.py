"""A card's stacks as files, and its report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio

from skyleaf.features.stacks import Stack
from skyleaf.quiet import ignoring
from skyleaf.report.page import Page, new_figure
from skyleaf.sources.card import Capture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAUTIONS = {
    "relative": "DJI's correction gives values that are only proportional to reflectance. Ratios such as "
    "NDVI hold; for reflectance itself, give a panel.",
    "radiance": "Some captures have no light sensor reading and no panel, so their values are radiance, "
    "which changes with the light.",
    "mixed": "In some captures, only some of the bands could be calibrated.",
}
_SHOWN = ["capture", "time", "altitude_m", "pitch_deg", "roll_deg", "yaw_deg", "calibration", "residual_px"]


def write_stack(stack: Stack, capture: Capture, path: Path) -> None:
    """A TIFF of just the spectral bands, named."""
    count, height, width = stack.values.shape
    shape = {"count": count, "height": height, "width": width, "dtype": stack.values.dtype}
    with (
        ignoring("Dataset has no geotransform"),
        rasterio.open(path, "w", "GTiff", interleave="band", **shape) as file,
    ):
        file.write(stack.values)
        file.descriptions = stack.bands
        file.update_tags(capture_id=capture.main.capture_id, calibration=capture.calibration)
        for number, frame in enumerate(capture.frames, 1):
            if frame.wavelength_nm > 0:
                file.update_tags(number, wavelength=frame.wavelength_nm, wavelength_units="nm")


def preview(stack: Stack) -> np.ndarray:
    """A uint8 picture; colour infrared if it can be, as that shows any misalignment as fringes."""
    wanted = [name for name in ("nir", "red", "green", "blue") if name in stack.bands][:3]
    planes = stack.values[[stack.bands.index(name) for name in wanted] if len(wanted) == 3 else [0, 0, 0]]
    if planes.dtype != np.uint8:
        bright = np.percentile(planes, 99, axis=(1, 2), keepdims=True).clip(1e-12)
        planes = (255 * (planes / bright).clip(0, 1) ** 0.7).astype(np.uint8)
    return np.ascontiguousarray(np.moveaxis(planes, 0, -1))


def page(lead: str, frames: gpd.GeoDataFrame, previews: Mapping[str, Stack], problems: Sequence[str]) -> Page:
    totals = {"captures": len(frames), "median altitude, m": frames["altitude_m"].median()}
    if "residual_px" in frames:
        totals["median band misalignment, px"] = frames["residual_px"].median()
    report = Page("Camera frames", lead).totals(totals)
    report.notes(text for unit, text in _CAUTIONS.items() if unit in set(frames["calibration"]))
    if problems:
        report.heading("Problems").table(pd.DataFrame({"problem": problems}))
    report.heading("Captures").gallery((preview(stack), name) for name, stack in previews.items())
    report.table(frames.filter([*_SHOWN, "missing_bands"]))
    if frames.geometry.notna().sum() > 1:
        report.figure(footprints(frames), "Footprints on level ground")
    return report


def footprints(frames: gpd.GeoDataFrame) -> "Figure":
    figure = new_figure(6, 5)
    frames.boundary.plot(ax=figure.add_subplot(xlabel="Longitude", ylabel="Latitude"), linewidth=0.5)
    return figure
