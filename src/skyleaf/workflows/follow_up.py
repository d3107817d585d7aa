"""Carrying ids and the crew's entries from an earlier health result onto a new one."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.features.tracking import same_trees
from skyleaf.report.crew_list import STATUS, CrewList, crew_columns
from skyleaf.scoring.matching import UNMATCHED
from skyleaf.sources import vectors
from skyleaf.sources.grid import Grid

NEW, STILL_THERE, GONE, NOT_SURVEYED = CHANGES = ("new", "still there", "gone", "not surveyed")


@dataclass(frozen=True)
class TreeList:
    """The `trees` of a survey that covered `ground`, and earlier ones that it did not find: `gone`."""

    trees: gpd.GeoDataFrame
    gone: gpd.GeoDataFrame
    grid: Grid
    ground: shapely.Geometry
    last_id: int
    most_shift_m: float
    shift_m: tuple[float, float] | None = None

    def since(self, earlier: CrewList) -> "TreeList":
        """Trees keep their earlier ids and entries, and are marked by what has changed."""
        before = self._placed(earlier)
        matches, shift = self._matches(self.trees, before)
        new = matches == UNMATCHED
        trees = _with_entries(self.trees, before, matches)
        trees["tree_id"] = np.where(
            new, earlier.last_id + new.cumsum(), np.append(before["tree_id"], 0)[matches]
        )
        trees["change"] = pd.array(np.where(new, NEW, STILL_THERE), "str")
        gone, last_id = self._as_gone(before.drop(index=matches[~new])), earlier.last_id + int(new.sum())
        return replace(self, trees=trees, gone=gone, last_id=last_id, shift_m=tuple(shift.round(2).tolist()))

    def replacing(self, earlier: CrewList) -> "TreeList":
        """With all that the crew wrote in the result that this one replaces.

        Its ids are kept too, as they are in the crew's GPS, unless this list has those of an earlier flight.
        """
        if self.shift_m is None:
            kept = self.since(earlier)
            gone = kept.gone[kept.gone.index.isin(earlier.trees.index[earlier.marked])]
            return replace(kept, trees=kept.trees.drop(columns="change"), gone=gone, shift_m=None)
        before, both = self._placed(earlier), pd.concat([self.trees, self.gone], ignore_index=True)
        matches = self._matches(both, before)[0]
        both = _with_entries(both, before, matches)
        lost = self._as_gone(before[earlier.marked].drop(index=matches, errors="ignore"))
        last_id = max(self.last_id, earlier.last_id)
        taken = lost["tree_id"].isin(both["tree_id"])
        lost["tree_id"] = lost["tree_id"].mask(taken, last_id + taken.cumsum())
        gone = pd.concat([both[len(self.trees) :], lost], ignore_index=True)
        trees = both[: len(self.trees)][list(dict.fromkeys([*self.trees.columns, *crew_columns(both)]))]
        return replace(self, trees=trees, gone=gone, last_id=last_id + int(taken.sum()))

    def _placed(self, earlier: CrewList) -> gpd.GeoDataFrame:
        shapes = vectors.place(earlier.trees.geometry.to_numpy(), earlier.trees.crs, self.grid)
        table = pd.DataFrame(earlier.trees.drop(columns=["geometry", "plot_id"], errors="ignore"))
        table["x"], table["y"] = shapely.get_coordinates(shapely.centroid(shapes)).round(9).T
        return gpd.GeoDataFrame(table, geometry=gpd.array.from_shapely(shapes, self.grid.crs))

    def _matches(self, now: gpd.GeoDataFrame, before: gpd.GeoDataFrame) -> tuple[np.ndarray, np.ndarray]:
        shapes = (self.grid.ground.to_metres(layer.geometry.to_numpy()) for layer in (now, before))
        return same_trees(next(shapes), next(shapes), self.most_shift_m)

    def _as_gone(self, trees: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        seen = shapely.intersects(self.ground, shapely.centroid(trees.geometry.to_numpy()))
        was_gone = trees["change"] == GONE if "change" in trees else False
        return trees.assign(change=pd.array(np.where(seen | was_gone, GONE, NOT_SURVEYED), "str"))


def _with_entries(trees: gpd.GeoDataFrame, before: gpd.GeoDataFrame, matches: np.ndarray) -> gpd.GeoDataFrame:
    trees = trees.copy()
    for name in dict.fromkeys([STATUS, *crew_columns(before)]):
        theirs = np.append(before[name].to_numpy(object), "")[matches]
        trees[name] = pd.array(np.where(theirs != "", theirs, trees.get(name, "")), "str")
    return trees
