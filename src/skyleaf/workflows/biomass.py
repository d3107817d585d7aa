"""Biomass, carbon and CO₂ of a survey: from a calibrated model, or from heights alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features.cells import NEED_HEIGHTS, lattice_shape
from skyleaf.features.stands import M2_PER_HA
from skyleaf.paths import PathLike
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page
from skyleaf.sources.grid import Grid, reproject
from skyleaf.sources.identity import identify_given
from skyleaf.sources.tables import name_key
from skyleaf.sources.vectors import DEGREES

if TYPE_CHECKING:
    from skyleaf.features.tree_heights import Canopy
    from skyleaf.regression.stocks import Method, Stock
    from skyleaf.regression.totals import TotalError

_PLOT_COLUMNS = [
    "agb_t",
    "agb_lower_t",
    "agb_upper_t",
    "agb_t_ha",
    "carbon_t",
    "carbon_t_ha",
    "co2_t",
    "co2_t_ha",
]


def crown_model_name(digest: str, threshold: float) -> str:
    """What outlined a survey's crowns, as calibrations record it."""
    return f"model {digest[:12]} at threshold {threshold:g}"


def without_biomass() -> str:
    """What a report says in place of biomass."""
    return (
        "No biomass is given: crown outlines alone miss a tree's mass by a factor of about six. For a rough "
        "figure, add heights with --chm (or --dsm and --dtm). For one that can be verified, measure field "
        "plots, run 'skyleaf calibrate' and 'skyleaf fit', and pass the model with --biomass."
    )


@dataclass(frozen=True)
class BiomassEstimate:
    """The `summary` figures, a row for each plot, and the `cells` of the map, in the survey's CRS."""

    summary: dict[str, Any]
    plot_columns: pd.DataFrame | None
    cells: gpd.GeoDataFrame
    map_t_ha: np.ndarray

    def headline(self) -> str:
        from skyleaf.report.biomass_page import headline

        return headline(self.summary)

    def write(self, folder: Path) -> None:
        """Write the map, and its table."""
        write_layer(self.cells, folder / "biomass.gpkg", "cells")
        write_csv(self.cells, folder / "biomass.csv")

    def add_to(self, page: Page) -> None:
        from skyleaf.report.biomass_page import add_biomass

        add_biomass(page, self.summary, self.map_t_ha)


@dataclass(frozen=True)
class Biomass:
    """The checked means of weighing a survey. A calibrated model comes before Jucker's equation."""

    grid: Grid
    method: "Method"
    canopy: "Canopy | None"
    inputs: dict[str, Any]
    notes: list[str]

    @classmethod
    def prepare(
        cls,
        grid: Grid,
        model: PathLike | None = None,
        chm: PathLike | None = None,
        dsm: PathLike | None = None,
        dtm: PathLike | None = None,
        group: str = "angiosperm",
        crown_model: str = "",
    ) -> "Biomass | None":
        """Check every input before the survey starts; None if there is none.

        `model` must have been calibrated on the survey's `crown_model`, from `crown_model_name`.
        """
        if not (model or chm or dsm or dtm):
            return None
        from skyleaf.features.tree_heights import Canopy
        from skyleaf.regression.allometry import jucker
        from skyleaf.regression.model import CARD
        from skyleaf.regression.stocks import Allometric

        canopy = Canopy.open(grid, chm, dsm, dtm) if chm or dsm or dtm else None
        method = _calibrated(model, grid, bool(canopy), crown_model) if model else Allometric(jucker(group))
        inputs = identify_given(model=model and Path(model, CARD), chm=chm, dsm=dsm, dtm=dtm)
        return cls(grid, method, canopy, inputs, canopy.check() if canopy else [])

    def add_columns(self, trees: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """Crowns with `height_m`, and with `agb_kg` unless a model of plots gives the biomass."""
        from skyleaf.regression.stocks import Allometric

        if self.canopy:
            trees = trees.assign(height_m=self.canopy.heights_m(trees.geometry.to_numpy()).round(2))
        if isinstance(self.method, Allometric):
            trees = trees.assign(agb_kg=self.method.tree_kg(trees, trees["height_m"].to_numpy()).round(3))
        return trees

    def estimate(
        self, points: gpd.GeoDataFrame, surveyed: shapely.Geometry, plots: gpd.GeoDataFrame | None
    ) -> BiomassEstimate:
        """Totals, plots and a map from all the trees' centres and columns, in the survey's coordinates."""
        from skyleaf.regression.stocks import Stock, in_tonnes

        ground, weighed = self.grid.ground, surveyed
        if self.canopy and _needs_heights(self.method):
            weighed = surveyed.intersection(self.canopy.footprint).buffer(0)
        trees = pd.DataFrame(points[[name for name in ("area_m2", "height_m") if name in points]])
        xy = shapely.get_coordinates(ground.to_metres(points.geometry.to_numpy()))
        stock = Stock.of(self.method, trees, xy, ground.to_metres(weighed))
        known, error = stock.table.dropna(subset="agb_kg"), self._error(points, surveyed)
        total = in_tonnes(np.array([known["agb_kg"].sum()]), np.array([known["surveyed_m2"].sum()]), error)
        summary = {**total.iloc[0].to_dict(), "biomass": self._record(stock, error, ground.area_m2(surveyed))}
        per_plot = None
        if plots is not None:
            per_plot = in_tonnes(*stock.in_plots(ground.to_metres(plots.geometry.to_numpy())), error)
            per_plot = per_plot[_PLOT_COLUMNS].round(5).set_axis(plots.index)
        table = stock.table.assign(agb_t_ha=stock.table["agb_kg"] / stock.table["surveyed_m2"] * 10).round(4)
        table.insert(0, "cell_id", table.index + 1)
        cells = gpd.GeoDataFrame(table, geometry=ground.from_metres(stock.cells.shapes), crs=self.grid.crs)
        return BiomassEstimate(summary, per_plot, cells, stock.cells.painted(table["agb_t_ha"].to_numpy()))

    def _error(self, points: gpd.GeoDataFrame, surveyed: shapely.Geometry) -> "TotalError":
        from skyleaf.regression.stocks import Allometric
        from skyleaf.regression.totals import of_jucker

        if isinstance(self.method, Allometric):
            return of_jucker(points["agb_kg"].dropna().to_numpy(float))
        crs = self.grid.crs
        bounds = reproject(surveyed.envelope, crs, DEGREES).bounds if crs and crs.geodetic_crs else None
        return self.method.calibration.error_over(bounds)

    def _record(self, stock: "Stock", error: "TotalError", surveyed_m2: float) -> dict[str, Any]:
        """All that a verifier needs to redo the sum."""
        from skyleaf.regression.allometry import CARBON_SHARE, CO2_PER_CARBON

        known = stock.table.dropna(subset="agb_kg")
        area_m2, notes = known["surveyed_m2"].sum(), list(self.notes)
        outside = known["agb_kg"][known["outside_range"]].sum() / max(known["agb_kg"].sum(), 1e-9)
        if area_m2 < 0.999 * surveyed_m2:
            notes.append(
                f"Heights reach only {area_m2 / surveyed_m2:.1%} of the survey; biomass is for that part."
            )
        if _needs_heights(self.method) and (count := stock.trees["height_m"].isna().sum()):
            notes.append(f"{count:,} trees have no height; in cells where others do, they take their mean.")
        if known["outside_range"].any():
            notes.append(
                f"{known['outside_range'].sum():,} of {len(known):,} cells, "
                f"with {outside:.0%} of the biomass, lie "
                "outside the range of the calibration plots, where the interval may not hold."
            )
        return {
            **self.method.record(),
            "area_ha": area_m2 / M2_PER_HA,
            "cell_side_m": stock.cells.side_m,
            "share_outside_range": outside,
            "error": error.model_dump(),
            "carbon_share": CARBON_SHARE,
            "co2_per_carbon": CO2_PER_CARBON,
            "notes": notes,
            "inputs": self.inputs,
        }


def _calibrated(folder: PathLike, grid: Grid, has_heights: bool, crown_model: str) -> "Method":
    from skyleaf.regression.calibration import Calibration
    from skyleaf.regression.model import Model
    from skyleaf.regression.stocks import Calibrated

    model = Model.load(folder)
    method = Calibrated(model, Calibration.of_model(model, folder))
    method.calibration.check_crowns(crown_model, folder)
    if _needs_heights(method) and not has_heights:
        raise SkyleafError(
            f"{folder}: was calibrated with heights; add --chm (or --dsm and --dtm), or fit it again with "
            "--features crown_area_m2."
        )
    left, bottom, right, top = grid.ground.to_metres(grid.footprint).bounds
    lattice_shape(right - left, top - bottom, method.side_m(0))
    return method


def _needs_heights(method: "Method") -> bool:
    return not set(map(name_key, method.features)).isdisjoint(map(name_key, NEED_HEIGHTS))
