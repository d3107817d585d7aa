"""`skyleaf calibrate`: field biomass and surveyed crowns, summed over the same ground."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyproj

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.regression.allometry import parse_choices
from skyleaf.regression.field import Field, read_field
from skyleaf.report.calibration_page import calibration_page
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources.identity import identify
from skyleaf.sources.tables import listed
from skyleaf.sources.vectors import DEGREES
from skyleaf.workflows.calibration_pairing import Pairing
from skyleaf.workflows.calibration_site import CalibrationSite


@dataclass(repr=False)
class Calibrated(Result):
    """`table` has a row for each plot or cell that both the field work and a survey cover."""

    command = "calibrate"
    table: gpd.GeoDataFrame

    def headline(self) -> str:
        summary = self.summary
        done = f"{summary['plot_count']:,} plots, from {summary['field_rows_used']:,} field rows."
        return " ".join([done, *summary["notes"]])

    def write(self, folder: Path) -> None:
        write_csv(self.table, folder / "calibration.csv")
        write_layer(self.table, folder / "calibration.gpkg", "plots")

    def page(self) -> Page:
        return calibration_page(self.summary, self.table)


def calibrate(
    surveys: Paths,
    field: PathLike,
    *,
    plots: PathLike | None = None,
    cell_m: float | None = None,
    equations: str | Iterable[str] | Mapping[str, str] = (),
    columns: Mapping[str, str] | None = None,
    crs: str | None = None,
) -> Calibrated:
    """Make the table on which `fit` calibrates biomass, from `trees` results and a field table.

    The units are the `plots` (by default those of each survey), or grid cells of `cell_m` within them or
    round the stems. `equations` are `[GROUP=]NAME or FORMULA`; `columns` name the field table's by role.
    """
    if cell_m is not None and not 0 < cell_m < math.inf:
        raise SkyleafError(f"--cell {cell_m}: give the cells' side in metres, such as 20.")
    choices = parse_choices([equations] if isinstance(equations, str) else equations)
    measured, folders = read_field(field, choices, columns or {}), as_list(surveys)
    if not measured.has_positions and (cell_m or "plot" not in measured.columns):
        raise SkyleafError(
            f"{field}: has no positions{'' if cell_m else ' and no plot ids'}; "
            "name their columns with --column "
            "x=NAME and y=NAME, or use plots and --column plot=NAME."
        )
    if not measured.has_positions and len(blank := measured.rows.query("plot == '' and mass == mass").index):
        raise SkyleafError(
            f"{field}: data rows {listed(blank + 1)} have no plot id; fill it in on every row."
        )
    pairing = Pairing(measured, field, _field_crs(measured, crs), list(measured.notes))
    parts = [pairing.table(CalibrationSite.open(folder), plots, cell_m) for folder in folders]
    if not sum(map(len, parts)):
        raise SkyleafError(
            f"{field}: no plot or cell has both field data and a survey. {' '.join(pairing.notes)}"
        )
    table = pd.concat(
        [part.to_crs(parts[0].crs) if part.crs and parts[0].crs else part for part in parts if len(part)],
        ignore_index=True,
    )
    if len(unused := measured.rows.index[~pairing.used & measured.rows["mass"].notna()] + 1):
        pairing.notes.append(
            f"{len(unused):,} field rows are in no usable plot: data rows {listed(unused, 30)}."
        )
    summary = {
        "plot_count": len(table),
        "site_count": table["site"].nunique(),
        "field_rows": len(measured.rows),
        "field_rows_used": int(pairing.used.sum()),
        "agb_kg": table["agb_kg"].sum(),
        "field_columns": measured.columns,
        "equations": sorted(set(measured.rows["equation"][pairing.used])),
        "notes": pairing.notes,
        "settings": {"cell_m": cell_m, "equations": choices, "crs": crs},
        "inputs": {
            "surveys": [identify(Path(folder, "trees.gpkg")) for folder in folders],
            "field": identify(field),
            "plots": plots and identify(plots),
        },
    }
    return Calibrated(summary, table)


def _field_crs(field: Field, given: str | None) -> pyproj.CRS | None:
    """None stands for the survey's own, or for degrees if the numbers can only be those."""
    if given is None:
        is_degrees = field.columns.get("y", "").lower().startswith("lat")
        return DEGREES if is_degrees and not (field.rows["y"].abs() > 90).any() else None
    try:
        return pyproj.CRS(given)
    except pyproj.exceptions.CRSError:
        raise SkyleafError(f"--crs {given}: is not a known CRS; give a code such as EPSG:32717.") from None
