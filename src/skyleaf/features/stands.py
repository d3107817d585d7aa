"""Stand figures, in total and per plot, summed piece by piece. Geometries are in ground metres."""

import numpy as np
import pandas as pd
import shapely

from skyleaf.sources.geometry import clipped

M2_PER_HA = 10_000


def diameter_m(area_m2: np.ndarray) -> np.ndarray:
    """The diameter of a circle of a crown's area."""
    return 2 * np.sqrt(area_m2 / np.pi)


class Stands:
    """A tree counts, whole, in the plot that holds its centre; cover counts each piece of canopy once.

    Density and cover are of the ground that was surveyed, so a plot half off the mosaic is not diluted.
    """

    def __init__(self, plots: np.ndarray | None = None) -> None:
        self._plots = shapely.STRtree(np.empty(0, object) if plots is None else plots)
        # Rows: each plot, then the total. Columns: trees, and the areas of crowns, canopy and ground.
        self._sums = np.zeros((len(self._plots.geometries) + 1, 4))

    def add(self, crowns: np.ndarray, canopy: np.ndarray, ground: shapely.Geometry) -> None:
        """`canopy` is the dissolved crowns; neither it nor `ground` may overlap what was added before."""
        areas = shapely.area(crowns)
        self._sums[-1] += len(crowns), areas.sum(), shapely.area(canopy).sum(), ground.area
        if not len(self._plots.geometries):
            return
        trees, plots = self._plots.query(shapely.centroid(crowns), "intersects")
        np.add.at(self._sums[:, :2], plots, np.column_stack([np.ones(len(trees)), areas[trees]]))
        for column, parts in ((2, canopy), (3, np.array([ground]))):
            rows, plots = self._plots.query(parts)
            for plot in np.unique(plots):
                inside = clipped(parts[rows[plots == plot]], self._plots.geometries[plot])
                self._sums[plot, column] += shapely.area(inside).sum()

    def total(self) -> dict[str, float]:
        return self._table().tail(1).to_dict("records")[0]

    def per_plot(self) -> pd.DataFrame:
        """A row a plot. One that the survey did not reach has no figures, rather than zeros."""
        table = self._table().iloc[:-1].astype({"tree_count": "Int64"})
        table.loc[table["surveyed_ha"] == 0, ["tree_count", "crown_area_m2"]] = None
        return table.assign(plot_ha=(shapely.area(self._plots.geometries) / M2_PER_HA).round(6))

    def _table(self) -> pd.DataFrame:
        count, crown_m2, canopy_m2, ground_m2 = self._sums.T
        ground = np.where(ground_m2 > 0, ground_m2, np.nan)
        table = {
            "tree_count": count.astype(int),
            "trees_per_ha": (count / ground * M2_PER_HA).round(2),
            "crown_area_m2": crown_m2.round(2),
            "cover": (canopy_m2 / ground).round(5),
            "surveyed_ha": (ground_m2 / M2_PER_HA).round(6),
        }
        return pd.DataFrame(table)
