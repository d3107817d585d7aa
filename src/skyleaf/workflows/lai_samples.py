"""The pictures that LAI is fitted on or predicted for: a card's captures, or plots cut from mosaics."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features import stacks
from skyleaf.features.chips import SIDE_PX, Chip, cut_plot
from skyleaf.features.footprints import capture_table
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.report.folder import SUMMARY, read_summary
from skyleaf.sources.bands import COLOURS, RGB, find
from skyleaf.sources.card import Capture
from skyleaf.sources.dates import iso_dates
from skyleaf.sources.field_sheets import with_sheets
from skyleaf.sources.flights import Flight, find_flights
from skyleaf.sources.frame import PHOTO
from skyleaf.sources.grid import reproject
from skyleaf.sources.photos import Tags, photos_in
from skyleaf.sources.raster import Raster
from skyleaf.sources.spectra import Sensor, Spectra
from skyleaf.sources.tables import listed
from skyleaf.sources.vectors import read_features, read_plots
from skyleaf.workflows.frames import calibrated_card

IDS = ["capture", "capture_id", "plot_id", "flight", "date"]
_KINDS = {"panel": "reflectance", "relative": "reflectance"}


class Sample(NamedTuple):
    """`key` changes whenever the picture may have; `kind` says what its values are."""

    name: str
    key: str
    kind: str
    bands: tuple[str, ...]
    read: Callable[[], Chip]


@dataclass(frozen=True)
class Samples:
    """A row of `table` for each of the `items`, with `notes` on the sheets and on what was left out."""

    table: gpd.GeoDataFrame
    items: list[Sample]
    notes: list[str] = field(default_factory=list)

    def where(self, kept: Sequence[bool] | np.ndarray, notes: Sequence[str] = ()) -> "Samples":
        items = [item for item, keep in zip(self.items, kept, strict=True) if keep]
        if not items:
            raise SkyleafError(f"No picture is left to work on. {' '.join([*self.notes, *notes][-1:])}")
        return Samples(self.table[np.asarray(kept)].reset_index(drop=True), items, [*self.notes, *notes])

    def like(self, kind: str, bands: Sequence[str]) -> "Samples":
        """Those that are of this kind and have these bands; the others are listed."""
        kept = [item.kind == kind and set(bands) <= set(item.bands) for item in self.items]
        notes = [
            f"{item.name}: is left out: it has {listed(item.bands)} as {item.kind} values, and the "
            f"model needs {listed(bands)} as {kind} values."
            for item, keep in zip(self.items, kept, strict=True)
            if not keep
        ]
        return self.where(kept, notes)


def load(data: Paths, plots: PathLike | None, sheets: Paths = (), bands: str | None = None) -> Samples:
    """Each of the `plots` on each mosaic; or the captures of cards and `frames` results, with theirs."""
    if plots and not _holds_frames(as_list(data)[0]):
        samples = _plots(data, plots, bands)
    else:
        samples = _over_plots(captures(data), plots) if plots else captures(data)
    table, notes = with_sheets(samples.table, as_list(sheets))
    return replace(samples, table=table, notes=samples.notes + notes)


def captures(folders: Paths) -> Samples:
    """All the captures but those of panels."""
    paths = as_list(folders)
    if other := next((path for path in paths if Path(path).exists() and not _holds_frames(path)), None):
        raise SkyleafError(f"{other}: holds no camera's frames; for mosaics, give the plots with --plots.")
    saved = [path for path in paths if Path(path, SUMMARY).is_file()]
    cards = [path for path in paths if path not in saved]
    samples = _together([*map(_saved_frames, saved), *([_card(cards)] if cards else [])])
    samples.table["date"] = [time[:10] if isinstance(time, str) else None for time in samples.table["time"]]
    return samples.where(~(samples.table["is_panel"] | samples.table["capture_id"].duplicated()))


def _holds_frames(path: str) -> bool:
    """Whether a path is a result, or one of its first photos names a camera, as mosaics do not."""
    if Path(path, SUMMARY).is_file():
        return True
    with suppress(SkyleafError):
        for file in photos_in(path)[:20]:
            with suppress(SkyleafError):
                if Tags(file).text("Make"):
                    return True
    return False


def _over_plots(samples: Samples, path: PathLike) -> Samples:
    """The frames whose middle lies on a plot, with that plot's columns."""
    plots, table = read_plots(path), samples.table
    if plots.crs is None:
        raise SkyleafError(f"{path}: has no CRS, so frames cannot be placed on it; assign one in QGIS.")
    middles = shapely.centroid(table.geometry.to_numpy())
    middles = np.where(
        shapely.is_missing(middles), shapely.points(table["longitude"], table["latitude"]), middles
    )
    frame, plot = plots.to_crs(4326).sindex.query(middles, predicate="within")
    own = plots.drop(columns=table.columns, errors="ignore").iloc[plot].set_axis(frame)
    table = table.join(own[~own.index.duplicated()])
    on = table["plot_id"].notna()
    note = f"{(~on).sum():,} frames lie on no plot of {path} and are left out."
    return replace(samples, table=table).where(on, [] if on.all() else [note])


def _together(parts: list[Samples]) -> Samples:
    table = pd.concat([part.table for part in parts], ignore_index=True)
    return Samples(
        table, [item for part in parts for item in part.items], [n for part in parts for n in part.notes]
    )


def _stamp(path: PathLike) -> str:
    status = Path(path).stat() if Path(path).is_file() else None
    return f"{Path(path).resolve()} {status and (status.st_size, status.st_mtime_ns)}"


def _card(folders: list[str]) -> Samples:
    card, items = calibrated_card(folders), []
    for capture in card.captures:
        key = " ".join(f"{_stamp(frame.path)} {frame.response}" for frame in capture.frames)
        bands = RGB if capture.main.band == PHOTO else tuple(frame.band for frame in capture.frames)
        kind = _KINDS.get(capture.calibration, capture.calibration)
        items.append(Sample(capture.name, key, kind, bands, partial(_capture_chip, capture)))
    return Samples(capture_table(card.captures), items, card.problems)


def _capture_chip(capture: Capture) -> Chip:
    """Bands are shrunk before they are corrected and aligned, which is most of the saving over `frames`."""
    reduction = stacks.reduction_to(capture.main, SIDE_PX)
    planes = [frame.read(reduction) for frame in capture.frames]
    stack = stacks.stack(capture, planes, stacks.align(capture, planes, reduction), reduction)
    return Chip.of(stack.values, stack.bands)


def _saved_frames(folder: str) -> Samples:
    if (command := read_summary(folder)["command"]) != "frames":
        raise SkyleafError(
            f"{folder}: is the result of 'skyleaf {command}'; give a card, or that of 'skyleaf frames'."
        )
    table, items = read_features(Path(folder, "frames.gpkg")), []
    for row in table.itertuples():
        name = Path(getattr(row, "stack", f"{row.capture}.tif")).name
        path, bands = Path(folder, "stacks", name), RGB if row.bands == PHOTO else tuple(row.bands.split())
        kind = _KINDS.get(row.calibration, row.calibration)
        items.append(Sample(row.capture, _stamp(path), kind, bands, partial(_stack_chip, path, bands)))
    return Samples(table, items)


def _stack_chip(path: Path, bands: tuple[str, ...]) -> Chip:
    return Chip.of(Raster(path).read().values, bands)


def _plots(rasters: Paths, plots: PathLike, bands: str | None) -> Samples:
    parts: list[Samples] = []
    for flight in find_flights(rasters):
        if flight.mosaic:
            parts.append(_plots_on(Spectra(flight.mosaic, Sensor(bands)), plots, flight, parts[:1]))
    if not parts:
        raise SkyleafError(f"{listed(as_list(rasters))}: holds only surface models; give the colour mosaics.")
    return _together(parts)


def _plots_on(mosaic: Spectra, path: PathLike, flight: Flight, earlier: list[Samples]) -> Samples:
    numbers = {name: band.number for name in COLOURS if (band := find(mosaic.good, name))}
    if len(numbers) < 2:
        raise SkyleafError(
            f"{mosaic.name}: its {len(mosaic.bands)} bands are not tagged; name them in the file's order, "
            "such as --bands blue,green,red,rededge,nir."
        )
    plots, key = read_plots(path, mosaic.grid), f"{_stamp(mosaic.path)} {numbers}"
    items = [
        Sample(
            f"Plot {name} on {flight.label}",
            f"{key} {shape.wkb_hex}",
            "mosaic",
            tuple(numbers),
            partial(cut_plot, mosaic, numbers, shape, name),
        )
        for name, shape in zip(plots["plot_id"], plots.geometry, strict=True)
    ]
    crs = earlier[0].table.crs if earlier else plots.crs
    plots = plots.set_geometry(
        gpd.array.from_shapely(reproject(plots.geometry.to_numpy(), plots.crs, crs), crs)
    )
    is_date = re.fullmatch(r"\d{4}-\d\d-\d\d", flight.label)
    plots = plots.assign(flight=flight.label, date=iso_dates(np.array([flight.day]))[0] if is_date else None)
    return Samples(
        plots.assign(days=flight.day) if re.fullmatch(r"da[ps]\d+", flight.label) else plots, items
    )
