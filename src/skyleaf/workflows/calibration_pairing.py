"""A field table's rows and a survey's crowns, summed over the same plots or cells."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features.cells import Cells, members, stand_table
from skyleaf.paths import PathLike
from skyleaf.regression.census import census_outline, plot_of_rows
from skyleaf.regression.field import Field
from skyleaf.sources.geometry import clipped, extent
from skyleaf.sources.grid import reproject
from skyleaf.sources.tables import listed
from skyleaf.sources.vectors import DEGREES, place, read_plots
from skyleaf.workflows.calibration_site import CalibrationSite

COVERED = 0.95


@dataclass
class Pairing:
    """Pairs one field table with survey after survey; no field row is `used` twice."""

    field: Field
    source: PathLike
    crs: pyproj.CRS | None
    notes: list[str]

    def __post_init__(self) -> None:
        self.used = np.zeros(len(self.field.rows), bool)

    def table(
        self, survey: CalibrationSite, plots: PathLike | None, cell_m: float | None
    ) -> gpd.GeoDataFrame:
        points = self._points_m(survey)
        ids, shapes = _cells(survey, plots, points, cell_m) if cell_m else _plots(survey, plots)
        rows = self.field.rows.assign(plot="") if cell_m else self.field.rows
        unit = plot_of_rows(rows, points, ids, shapes, self.source)
        if not len(shapes):
            self.notes.append(f"No cell lies on both {survey.name} and the stems; try a smaller --cell.")
        if (unit < 0).all():
            self.notes.append(self._mismatch(survey, points, ids))
        areas, seen_m2 = shapely.area(shapes), shapely.area(clipped(shapes, survey.ground_m))
        plot, tree = members(shapes, survey.centres_m)
        crowns = stand_table(survey.trees.iloc[tree], plot, np.maximum(seen_m2, 1e-9), areas)
        table = pd.concat(
            [self._labels(survey, ids, shapes, unit), crowns.round(4), self._masses(unit, areas, ids)], axis=1
        ).assign(crown_model=survey.crown_model)
        keep = self._usable(table, unit, seen_m2 / areas, survey.name, are_cells=bool(cell_m))
        self.used |= np.isin(unit, np.flatnonzero(keep)) & self.field.rows["mass"].notna().to_numpy()
        return gpd.GeoDataFrame(table, geometry=survey.grid.ground.from_metres(shapes), crs=survey.grid.crs)[
            keep
        ]

    def _usable(
        self, table: pd.DataFrame, unit: np.ndarray, seen: np.ndarray, site: str, are_cells: bool
    ) -> np.ndarray:
        """Which plots to keep, given the share of each that was `seen`; the others are noted."""
        is_unvisited = (table["stem_count"] == 0) & (table["tree_count"] > 0) & (not are_cells)
        faults = {
            f"are under {COVERED:.0%} surveyed": seen < COVERED,
            "were taken from an earlier survey": np.isin(table.index, unit[self.used]),
            "have crowns but no field rows (a row with a mass of 0 marks a bare plot)": is_unvisited,
            "have mostly unmeasured stems": table["stems_unmeasured"] > table["stem_count"] / 2,
        }
        keep = np.ones(len(table), bool)
        for fault, flags in faults.items():
            if len(names := table["plot_id"][flags & keep & (seen > 0)]):
                self.notes.append(
                    f"{len(names):,} plots of {site} {fault} and are left out: {listed(names, 30)}."
                )
            keep &= ~np.asarray(flags)
        return keep & (unit >= 0).any()

    def _points_m(self, survey: CalibrationSite) -> np.ndarray:
        """The field rows' positions; None where they have none."""
        xy = self.field.rows[["x", "y"]].to_numpy()
        known, points = np.isfinite(xy).all(axis=1), np.full(len(xy), None)
        points[known] = survey.grid.ground.to_metres(place(shapely.points(xy[known]), self.crs, survey.grid))
        points[~np.isfinite(shapely.bounds(points)).all(axis=1)] = None
        return points

    def _labels(
        self, survey: CalibrationSite, ids: list[str], shapes: np.ndarray, unit: np.ndarray
    ) -> pd.DataFrame:
        sites = self.field.rows["site"].replace("", None).groupby(unit).first().drop(-1, errors="ignore")
        usual = sites.mode().iloc[0] if sites.count() else survey.name
        labels = pd.DataFrame({"plot_id": ids, "site": sites.reindex(range(len(ids))).fillna(usual)})
        centres, crs = survey.grid.ground.from_metres(shapely.centroid(shapes)), survey.grid.crs
        is_placed = crs and crs.geodetic_crs
        xy = shapely.get_coordinates(reproject(centres, crs, DEGREES) if is_placed else centres).round(7)
        return labels.join(pd.DataFrame(xy, columns=["longitude", "latitude"] if is_placed else ["x", "y"]))

    def _masses(self, unit: np.ndarray, areas_m2: np.ndarray, ids: list[str]) -> pd.DataFrame:
        rows = self.field.rows[unit >= 0].groupby(unit[unit >= 0])
        count, weighed, mass = (
            each.reindex(range(len(ids)), fill_value=0)
            for each in (rows.size(), rows["mass"].count(), rows["mass"].sum())
        )
        if self.field.unit.per_ha and (count > 1).any():
            raise SkyleafError(
                f"{self.source}: has several masses per hectare for plot {ids[count.argmax()]}; "
                "keep one a plot."
            )
        kg = self.field.unit.to_kg(mass.to_numpy(), areas_m2)
        equations = rows["equation"].agg(lambda texts: "; ".join(sorted(set(texts) - {""})))
        table = {"stem_count": count, "stems_unmeasured": count - weighed, "agb_kg": kg.round(4)}
        return pd.DataFrame(table).assign(agb_t_ha=(kg / areas_m2 * 10).round(4), equation=equations)

    def _mismatch(self, survey: CalibrationSite, points: np.ndarray, ids: list[str]) -> str:
        if not self.field.has_positions:
            own = listed(self.field.rows["plot"].unique(), 4)
            return f"Its plots are {own}, and {survey.name}'s {listed(ids, 4)}."
        return (
            f"The field positions span {extent(survey.grid.ground.from_metres(points))}, and {survey.name} "
            f"{extent(survey.grid.footprint)}; check that x and y are not swapped, or give --crs."
        )


def _plots(survey: CalibrationSite, file: PathLike | None) -> tuple[list[str], np.ndarray]:
    """Ids, and outlines in metres."""
    plots = read_plots(file, survey.grid) if file else survey.plots()
    return plots["plot_id"].tolist(), survey.grid.ground.to_metres(plots.geometry.to_numpy())


def _cells(
    survey: CalibrationSite, outlines: PathLike | None, points: np.ndarray, side_m: float
) -> tuple[list[str], np.ndarray]:
    """The cells that lie on both the census and the survey."""
    census = (
        shapely.union_all(_plots(survey, outlines)[1])
        if outlines
        else census_outline(shapely.get_coordinates(points))
    )
    shapes = Cells.over(census.intersection(survey.ground_m).buffer(0), side_m, join_slivers=False).shapes
    shapes = shapes[shapely.area(shapes) >= COVERED * side_m**2]
    return [f"{survey.name}-{number + 1}" for number in range(len(shapes))], shapes
