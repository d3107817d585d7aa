"""Biomass over cells and plots, from a survey's trees. Geometries are in ground metres."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from skyleaf.features.cells import Cells, filled_heights, members, stand_table
from skyleaf.features.stands import M2_PER_HA, diameter_m
from skyleaf.regression.allometry import Equation, carbon_and_co2
from skyleaf.regression.calibration import Calibration
from skyleaf.regression.model import Model
from skyleaf.regression.totals import TotalError
from skyleaf.sources.geometry import clipped

_MAP_CELL_M, _MAP_CELLS = 20, 250_000


@dataclass(frozen=True)
class Calibrated:
    """A model that was fitted on plots, applied to ground of their size."""

    model: Model
    calibration: Calibration

    @property
    def features(self) -> list[str]:
        return self.model.feature_names

    def record(self) -> dict[str, Any]:
        card = self.model.card
        return {
            "method": "calibrated",
            "equation": self.model.equation() or f"{card.target} by {self.model.name}",
            "held_out": card.validation,
            "scores": card.scores,
            "ranges": {feature.name: [feature.low, feature.high] for feature in card.features},
            "calibration": self.calibration.model_dump(exclude={"elsewhere", "own_site", "bounds"}),
        }

    def side_m(self, extent_m2: float) -> float:
        return math.sqrt(self.calibration.cell_area_m2)

    def weigh(self, trees: pd.DataFrame, unit: np.ndarray, seen_m2: np.ndarray) -> pd.DataFrame:
        """A row a unit: the model's features at the plots' size, `agb_kg` and `outside_range`."""
        stands = stand_table(trees, unit, seen_m2, self.calibration.cell_area_m2)
        return stands.join(self.calibration.predict_kg(self.model, stands, seen_m2))


@dataclass(frozen=True)
class Allometric:
    """An equation of height and crown diameter, summed over single trees."""

    equation: Equation

    @property
    def features(self) -> list[str]:
        return ["mean_height_m"]

    def record(self) -> dict[str, Any]:
        return {"method": "jucker", "equation": f"agb_kg = {self.equation}"}

    def side_m(self, extent_m2: float) -> float:
        return _MAP_CELL_M * max(1, math.ceil(math.sqrt(extent_m2 / _MAP_CELLS) / _MAP_CELL_M))

    def tree_kg(self, trees: pd.DataFrame, heights_m: np.ndarray) -> np.ndarray:
        return self.equation.agb_kg(
            height=heights_m, crown_diameter=diameter_m(trees["area_m2"].to_numpy(float))
        )

    def weigh(self, trees: pd.DataFrame, unit: np.ndarray, seen_m2: np.ndarray) -> pd.DataFrame:
        inside, unit = trees[unit >= 0], unit[unit >= 0]
        kg = np.bincount(unit, self.tree_kg(inside, filled_heights(inside, unit)), len(seen_m2))
        return stand_table(inside, unit, seen_m2, seen_m2).assign(
            agb_kg=kg.astype(float), outside_range=False
        )


Method = Calibrated | Allometric


@dataclass(frozen=True)
class Stock:
    """The `cells` over some ground, and a row for each in `table`, with its `surveyed_m2` and `agb_kg`."""

    method: Method
    trees: pd.DataFrame
    xy: np.ndarray
    ground: shapely.Geometry
    cells: Cells
    table: pd.DataFrame

    @classmethod
    def of(cls, method: Method, trees: pd.DataFrame, xy: np.ndarray, ground: shapely.Geometry) -> "Stock":
        """From `area_m2` (and `height_m`) of the trees whose centres are at (n, 2) `xy`."""
        cells = Cells.over(ground, method.side_m(ground.envelope.area))
        seen_m2 = shapely.area(cells.shapes)
        table = method.weigh(trees, cells.holding(xy), seen_m2).drop(columns="plot_area_m2")
        return cls(method, trees, xy, ground, cells, table.assign(surveyed_m2=seen_m2))

    def in_plots(self, plots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each plot's kg, and the m² that they stand on.

        A model is never applied to less than half of its own plots' area: such plots take their share of the
        cells that they lie in.
        """
        plots = clipped(plots, self.ground)
        areas, sums = shapely.area(plots), np.zeros((2, len(plots)))
        least_m2 = self.cells.side_m**2 / 2 if isinstance(self.method, Calibrated) else 1e-9
        for chosen, weigh in (
            (areas >= least_m2, self._own),
            ((areas > 0) & (areas < least_m2), self._shared),
        ):
            if chosen.any():
                plot, kg, m2 = weigh(plots[chosen])
                known = ~np.isnan(kg)
                sums[:, chosen] = [np.bincount(plot[known], each[known], chosen.sum()) for each in (kg, m2)]
        return np.where(sums[1] > 0, sums[0], np.nan), sums[1]

    def _own(self, plots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        side_m = self.cells.side_m
        parts = [Cells.over(plot, side_m).shapes if plot.area > 1.5 * side_m**2 else [plot] for plot in plots]
        shapes = np.concatenate(parts)
        unit, tree = members(shapes, shapely.points(self.xy))
        kg = self.method.weigh(self.trees.iloc[tree], unit, shapely.area(shapes))["agb_kg"].to_numpy()
        return np.repeat(np.arange(len(plots)), [len(part) for part in parts]), kg, shapely.area(shapes)

    def _shared(self, plots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        plot, cell = shapely.STRtree(self.cells.shapes).query(plots, "intersects")
        m2 = shapely.area(shapely.intersection(plots[plot], self.cells.shapes[cell]))
        return plot, (self.table["agb_kg"] / self.table["surveyed_m2"]).to_numpy()[cell] * m2, m2


def in_tonnes(agb_kg: np.ndarray, area_m2: np.ndarray, error: TotalError) -> pd.DataFrame:
    """Biomass, carbon and CO₂, in total and per hectare, each with the ends of its 90% interval."""
    hectares = np.where(area_m2 > 0, area_m2, np.nan) / M2_PER_HA
    ends = dict(
        zip(("", "_lower", "_upper"), np.array([agb_kg, *error.interval(agb_kg)]) / 1_000, strict=True)
    )
    stocks = {
        end: dict(zip(("agb", "carbon", "co2"), (t, *carbon_and_co2(t)), strict=True))
        for end, t in ends.items()
    }
    return pd.DataFrame(
        {
            f"{name}{end}_{unit}": stocks[end][name] / divisor
            for unit, divisor in (("t", 1), ("t_ha", hectares))
            for name in stocks[""]
            for end in ends
        }
    )
