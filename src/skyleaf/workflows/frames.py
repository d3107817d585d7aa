"""`skyleaf frames`: a camera's card as a table of captures and a stack of aligned bands for each."""

import math
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import geopandas as gpd
import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.features import stacks
from skyleaf.features.footprints import capture_table
from skyleaf.features.panels import Panel, with_altitudes, with_panels
from skyleaf.features.stacks import Alignment, Stack
from skyleaf.paths import Paths, as_list
from skyleaf.progress import progress_bar
from skyleaf.report import frames_page
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.card import Capture, Card, read_card
from skyleaf.sources.identity import identify

_GALLERY = 12


@dataclass(repr=False)
class FramesResult(Result):
    """`frames` has a row a capture, with its footprint. Stacks are made from the card on demand."""

    command: ClassVar[str] = "frames"
    frames: gpd.GeoDataFrame
    captures: dict[str, tuple[Capture, Alignment]]

    def stack(self, capture: str, reduction: int = 1) -> Stack:
        """The aligned bands whose file in stacks/ has this name, `reduction` times smaller."""
        found, aligned = self.captures[capture]
        return stacks.stack(found, [frame.read(reduction) for frame in found.frames], aligned, reduction)

    def headline(self) -> str:
        return f"{len(self.frames):,} capture(s) read; {len(self.summary['problems']):,} problem(s) listed."

    def write(self, folder: Path) -> None:
        write_csv(self.frames, folder / "frames.csv")
        write_layer(self.frames, folder / "frames.gpkg", "frames", geometry_type="Polygon")
        self._check_space(folder)
        (folder / "stacks").mkdir()
        with progress_bar(
            "Writing stacks", len(self.captures), self.summary["settings"]["progress"]
        ) as update:
            for done, (name, (capture, _)) in enumerate(self.captures.items(), 1):
                frames_page.write_stack(self.stack(name), capture, folder / "stacks" / f"{name}.tif")
                update(done)

    def page(self) -> Page:
        shown = list(self.captures.items())[:: math.ceil(len(self.captures) / _GALLERY) or 1]
        previews = {
            name: self.stack(name, stacks.reduction_to(found.main, 300)) for name, (found, _) in shown
        }
        return frames_page.page(self.headline(), self.frames, previews, self.summary["problems"])

    def _check_space(self, folder: Path) -> None:
        frames = [frame for capture, _ in self.captures.values() for frame in capture.frames]
        needed = sum(math.prod(frame.size) * (4 if frame.response else 3) for frame in frames)
        if needed > shutil.disk_usage(folder).free:
            raise SkyleafError(
                f"The stacks need {needed / 1e9:,.1f} GB, more than their disk has free; "
                "choose another, or give --no-stacks."
            )


def frames(
    folder: Paths,
    *,
    panel: Panel | None = None,
    ground_elevation_m: float | None = None,
    make_stacks: bool = True,
    progress: bool = False,
) -> FramesResult:
    """Read the cards of a DJI P4 Multispectral, a MicaSense or a plain DJI camera.

    Panels that a MicaSense marked are used unasked; name others in `panel`. `ground_elevation_m` gives
    heights to cameras that record only their elevation. Broken files and missing bands are listed in the
    summary's `problems`.
    """
    card = calibrated_card(folder, panel, ground_elevation_m)
    captures = _align_all(card, progress) if make_stacks else {}
    table = capture_table([capture for capture, _ in captures.values()] or card.captures)
    if make_stacks:
        table["residual_px"] = [_worst(aligned) for _, aligned in captures.values()]
        table["stack"] = [f"stacks/{name}.tif" for name in captures]
    settings = {
        "panel": panel and vars(panel),
        "ground_elevation_m": ground_elevation_m,
        "progress": progress,
    }
    summary = {
        "capture_count": len(table),
        "residual_px": table["residual_px"].median() if make_stacks else None,
        "problems": card.problems,
        "settings": settings,
        "inputs": [identify(path) for path in as_list(folder)],
    }
    return FramesResult(summary, table, captures)


def calibrated_card(
    folder: Paths, panel: Panel | None = None, ground_elevation_m: float | None = None
) -> Card:
    """A card's captures, with its panels applied."""
    card = read_card(folder)
    return Card(with_altitudes(with_panels(card.captures, panel), ground_elevation_m), card.problems)


def _align_all(card: Card, progress: bool) -> dict[str, tuple[Capture, Alignment]]:
    found = {}
    with progress_bar("Aligning bands", len(card.captures), progress) as update:
        for done, listed in enumerate(card.captures, 1):
            capture, planes = _readable(listed, card.problems)
            if planes:
                found[capture.name] = capture, (aligned := stacks.align(capture, planes))
                card.problems += stacks.problems(capture, aligned)
            update(done)
    if not found:
        raise SkyleafError(f"No capture could be read. {card.problems[-1]}")
    return found


def _readable(capture: Capture, problems: list[str]) -> tuple[Capture, list[np.ndarray]]:
    """The capture without the frames whose pixels are damaged, and the others' pixels."""
    planes = {}
    for frame in capture.frames:
        try:
            planes[frame.band] = frame.read()
        except SkyleafError as error:
            problems.append(str(error))
    kept = tuple(frame for frame in capture.frames if frame.band in planes)
    lost = tuple(frame.band for frame in capture.frames if frame.band not in planes)
    return replace(capture, frames=kept, missing=capture.missing + lost), list(planes.values())


def _worst(aligned: Alignment) -> float:
    return math.nan if aligned.unmatched else max(aligned.residuals_px.values(), default=math.nan)
