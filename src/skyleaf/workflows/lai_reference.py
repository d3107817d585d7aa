"""`skyleaf lai reference`: each quadrat's leaf area index, and that of the frames that show it."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import geopandas as gpd
import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.features import quadrats as reference
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.report import lai_pages
from skyleaf.report.files import write_csv
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources import vectors
from skyleaf.sources.dates import day_numbers
from skyleaf.sources.field_sheets import WITHIN_DAYS
from skyleaf.sources.geometry import extent
from skyleaf.sources.identity import identify
from skyleaf.sources.names import DEGREE_NAMES
from skyleaf.sources.tables import first_column, listed, numbers, read_table
from skyleaf.workflows.lai_samples import captures


@dataclass(repr=False)
class ReferenceResult(Result):
    """`quadrats` has a row a quadrat and date. With frames, `reference` has one for each that shows any."""

    command: ClassVar[str] = "lai reference"
    quadrats: pd.DataFrame
    reference: gpd.GeoDataFrame | None

    def headline(self) -> str:
        lai = self.quadrats["lai"]
        shown = "" if self.reference is None else f"; {len(self.reference):,} frame(s) show them"
        return f"LAI of {lai.count():,} quadrat(s), from {lai.min():.2f} to {lai.max():.2f}{shown}."

    def write(self, folder: Path) -> None:
        write_csv(self.quadrats, folder / "quadrats.csv")
        if self.reference is not None:
            write_csv(self.reference, folder / "reference.csv")

    def page(self) -> Page:
        return lai_pages.reference(self.headline(), self.summary["notes"], self.quadrats, self.reference)


def lai_reference(
    quadrats: PathLike,
    *,
    leaves: PathLike | None = None,
    frames: Paths = (),
    factor: float = 0.75,
    quadrat_m: float = 5.0,
    within_days: float = WITHIN_DAYS,
) -> ReferenceResult:
    """LAI = mean leaf area a plant x plants a m²; a frame's is the mean of the quadrats in its footprint.

    `quadrats` is a table or vector file with a row a quadrat and date, and `leaves` a table with a row a
    leaf; or `quadrats` has a row a leaf itself. `frames` are cards, or results of `frames`.
    """
    if not (0 < factor <= 1 and 0 < quadrat_m < np.inf and within_days >= 0):
        raise SkyleafError("--factor must be from 0 to 1, --quadrat-m over 0, and --within-days 0 or more.")
    is_vector = vectors.without_layer(quadrats).suffix.lower() in vectors.SUFFIXES
    table = reference.keyed(vectors.read_layer(quadrats) if is_vector else read_table(quadrats), quadrats)
    table, plants = _with_plants(table, leaves, factor, quadrats)
    table, notes = reference.quadrat_lai(table, plants, quadrat_m, (quadrats, leaves or quadrats))
    matched = None
    if as_list(frames):
        table = _placed(table, quadrats)
        matched = _matched(frames, table, within_days, notes)
    summary = {
        "quadrat_count": table["lai"].count(),
        "frame_count": None if matched is None else len(matched),
        "notes": notes,
        "settings": {"factor": factor, "quadrat_m": quadrat_m, "within_days": within_days},
        "inputs": [identify(path) for path in (quadrats, *as_list(leaves or ()), *as_list(frames))],
    }
    return ReferenceResult(summary, table.drop(columns="visit"), matched)


def _with_plants(
    table: pd.DataFrame, leaves: PathLike | None, factor: float, source: PathLike
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The quadrats, a row each, and their plants' leaf areas if those are given."""
    if leaves is None:
        if not first_column(table, reference.PLANT_NAMES):
            return table, None
        return reference.from_leaves(table, source), reference.per_plant(table, factor, source)
    rows = read_table(leaves)
    if "image" in rows and not first_column(rows, ["quadrat"]):
        rows = reference.from_image_names(rows, table, leaves)
    rows = reference.keyed(rows, leaves)
    if ("date" in rows) != ("date" in table):
        dated = rows if "date" in rows else table
        dates = dated[["quadrat", "date"]].drop_duplicates()
        if "date" in rows:  # The quadrats are fixed places, visited on each of the leaves' dates.
            table = reference.keyed(table.merge(dates, "left", on="quadrat"), source)
        elif dates["quadrat"].duplicated().any():
            raise SkyleafError(
                f"{leaves}: has no dates, and {source} has several for a quadrat; add a 'date' column."
            )
        else:
            table["visit"] = table["quadrat"]
    return table, reference.per_plant(rows, factor, leaves)


def _placed(table: pd.DataFrame, source: PathLike) -> gpd.GeoDataFrame:
    """The quadrats as points in degrees."""
    if isinstance(table, gpd.GeoDataFrame) and table.crs:
        return table.set_geometry(table.representative_point()).to_crs(4326)
    columns = [first_column(table, names) for names in DEGREE_NAMES]
    x, y = (numbers(table, column, source) if column else np.full(len(table), np.nan) for column in columns)
    if not ((abs(x) <= 180) & (abs(y) <= 90)).any():
        raise SkyleafError(
            f"{source}: gives no positions; add latitude and longitude, or use a vector file with a CRS."
        )
    return gpd.GeoDataFrame(
        table.drop(columns="geometry", errors="ignore"), geometry=gpd.points_from_xy(x, y), crs=4326
    )


def _matched(
    folders: Paths, quadrats: gpd.GeoDataFrame, within_days: float, notes: list[str]
) -> gpd.GeoDataFrame:
    found, source = captures(folders), listed(as_list(folders))
    frames = found.table[found.table.geometry.notna()].reset_index(drop=True)
    if frames.empty:
        raise SkyleafError(
            f"{source}: no frame has a position, a height and an attitude, so none has a footprint; for a "
            "MicaSense, give the result of 'skyleaf frames --ground-elevation'."
        )
    days = pd.Series(day_numbers(frames, "date", source))
    if "date" not in quadrats and days.max() - days.min() > within_days:
        raise SkyleafError(f"{source}: was flown on several dates; give the quadrats a 'date' column.")
    matched = reference.match(frames, quadrats, within_days)
    if matched.empty:
        when = f" on {listed(quadrats['date'].unique(), 3)}" if "date" in quadrats else ""
        raise SkyleafError(
            f"{source}: no frame shows a quadrat: the frames span {extent(frames.geometry.to_numpy())} on "
            f"{listed(frames['date'].unique(), 3)}, and the quadrats "
            f"{extent(quadrats.geometry.to_numpy())}{when}; check the positions, and --within-days."
        )
    shown = f" {' '.join(matched['quadrats'])} "
    if unseen := [name for name in quadrats["quadrat"].unique() if f" {name} " not in shown]:
        notes.append(f"No frame shows {listed(unseen, 30)}.")
    notes += [*found.notes, f"{len(matched):,} of {len(found.table):,} frames show a quadrat."]
    return gpd.GeoDataFrame(matched, geometry=frames.geometry[matched.index])
