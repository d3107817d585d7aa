"""A survey's trees with the corrections of the review page laid over them.

Corrections are matched to the model's trees by position, each time anew, so they hold for any model.
"""

from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.paths import PathLike
from skyleaf.report.journal import Mark
from skyleaf.report.saved_survey import SavedSurvey
from skyleaf.scoring.matching import BOX, UNMATCHED, Pairs, Rule, assign, candidates

UNCHECKED, REJECTED = "unchecked", "rejected"
_OF_THE_OUTLINE = ["height_m", "agb_kg"]
_PART = Rule("box", 0.15)


def current_trees(folder: PathLike, threshold: float = 0.0) -> gpd.GeoDataFrame:
    """The trees of a result folder, corrected; the column `review` says what was done to each.

    Trees that nobody has looked at are kept if their score is at least `threshold`.
    """
    return Review(SavedSurvey(folder)).trees(threshold)


class Review:
    """A survey and its journal at one moment.

    `marks` has each tree that was looked at, and `rows` the model's row for it, if any; `open` tells which of
    the model's rows nobody has looked at. On checked ground, such a tree counts as rejected.
    """

    def __init__(self, survey: SavedSurvey) -> None:
        self.survey, marks = survey, survey.journal.marks()
        self.areas = [mark for mark in marks if mark.kind == "area" and mark.status == "checked"]
        self._trained = [mark for mark in marks if mark.kind == "trained"]
        self.marks = [m for m in marks if m.kind == "tree"]
        on_site = shapely.intersects(survey.surveyed, _outlines(self.marks)) if self.marks else []
        self.marks = [mark for mark, on in zip(self.marks, on_site, strict=True) if on]
        self.rows = self._match()
        self.open = np.ones(len(survey.trees), bool)
        self.open[self.rows[self.rows != UNMATCHED]] = False
        self._reject_unmarked()
        self.outlines = _outlines(self.marks)
        self.is_rejected = np.array([mark.status == REJECTED for mark in self.marks], bool)

    @cached_property
    def index(self) -> shapely.STRtree:
        return shapely.STRtree(self.outlines)

    @cached_property
    def classes(self) -> list[str]:
        """The model's classes, then those that were typed in."""
        typed = [mark.label for mark in self.marks if mark.label and mark.status != REJECTED]
        return list(dict.fromkeys([*self.survey.summary["counts_by_label"], *typed]))

    @cached_property
    def checked(self) -> shapely.Geometry:
        """All the ground that was marked as fully checked."""
        return shapely.union_all(_outlines(self.areas))

    @cached_property
    def trained(self) -> shapely.Geometry:
        """The ground that this survey's model was retrained on."""
        return self.trained_by(self.survey.summary["model"]["digest"])

    def trained_by(self, digest: str) -> shapely.Geometry:
        return shapely.union_all(_outlines([mark for mark in self._trained if mark.label == digest]))

    @cached_property
    def changed(self) -> gpd.GeoDataFrame:
        """A row for each of `marks`. A height or mass is dropped with the outline that it was measured in."""
        stored, outlines = self.survey.trees, self.outlines
        if not self.marks:
            return stored.empty.assign(review=pd.Series(dtype="str"))
        found = stored.features(self.rows[self.rows != UNMATCHED]).reindex(self.rows).reset_index(drop=True)
        same = shapely.equals_exact(found.geometry.to_numpy(), outlines)
        table = pd.DataFrame(found.drop(columns="geometry"))
        for name, values in self.survey.measured(outlines).items():
            if name in table:
                table[name] = np.where(same, table[name], values).astype(values.dtype)
        for name in table.columns.intersection(_OF_THE_OUTLINE):
            table[name] = table[name].where(same)
        new_ids = pd.Series([self.survey.last_id + (mark.key or 0) for mark in self.marks])
        table = table.assign(
            tree_id=found["tree_id"].fillna(new_ids).astype(int),
            score=found["score"],
            label=pd.array([mark.label for mark in self.marks], "str"),
            review=pd.array([mark.status for mark in self.marks], "str"),
        )
        return gpd.GeoDataFrame(table, geometry=gpd.array.from_shapely(outlines, stored.crs))

    @cached_property
    def kept(self) -> gpd.GeoDataFrame:
        return self.changed[~self.is_rejected]

    def shown(self, threshold: float) -> np.ndarray:
        """Which of the model's rows stand as they are."""
        return self.open & ~(self.survey.trees.column("score") < threshold)

    def trees(self, threshold: float = 0.0, area: shapely.Geometry | None = None) -> gpd.GeoDataFrame:
        """The corrected trees in order of id: all, or those that touch an `area`."""
        stored, shown = self.survey.trees, self.shown(threshold)
        if area is None:
            own, kept = stored.features()[shown], self.kept
        else:
            rows = self.rows_near(area)
            own = stored.features(rows[shown[rows]])
            own, kept = (table[table.intersects(area)] for table in (own, self.kept))
        parts = [own.assign(review=own.get("review", UNCHECKED)), kept]
        table = pd.concat([part for part in parts if len(part)] or parts[:1])
        return table.sort_values("tree_id", ignore_index=True)

    def rows_near(self, area: shapely.Geometry) -> np.ndarray:
        """The model's rows whose boxes meet those of an area's parts."""
        parts = [self.survey.trees.meeting(box) for box in shapely.bounds(shapely.get_parts(area))]
        return np.unique(np.concatenate([np.empty(0, int), *parts]))

    def _match(self) -> np.ndarray:
        """The model's row for each mark, by the mark's `outline` or `found`, closest pairs first.

        A kept tree also stands for a part of itself that was found alone, which would else count twice.
        """
        if not self.marks:
            return np.empty(0, int)
        shapes = np.array([[mark.outline, mark.found] for mark in self.marks], object).ravel()
        rows = self.rows_near(shapely.geometrycollections(shapes))
        boxes = shapely.box(*self.survey.trees.bounds[rows].T)
        pairs = candidates(shapes, boxes, _PART)
        is_kept = np.repeat([mark.status != REJECTED for mark in self.marks], 2)[pairs.found]
        is_part = is_kept & shapely.intersects(shapes[pairs.found], shapely.centroid(boxes[pairs.truth]))
        pairs = pairs.where((pairs.fit > BOX.iou) | is_part)
        best = np.zeros(len(self.marks))
        np.maximum.at(best, pairs.found // 2, pairs.fit)
        return np.append(rows, UNMATCHED)[assign(Pairs(pairs.found // 2, pairs.truth, pairs.fit), best)]

    def _reject_unmarked(self) -> None:
        stored, rows = self.survey.trees, self.rows_near(self.checked)
        rows = rows[self.open[rows]]
        outlines = stored.outlines(rows)
        inside = shapely.intersects(self.checked, shapely.centroid(outlines))
        for row, outline in zip(rows[inside], outlines[inside], strict=True):
            self.marks.append(Mark("tree", None, REJECTED, outline, stored.column("label")[row], outline))
        self.rows, self.open[rows[inside]] = np.append(self.rows, rows[inside]), False


def _outlines(marks: list[Mark]) -> np.ndarray:
    return np.array([mark.outline for mark in marks], object)
