"""What the page may ask to change, checked and turned into marks for the journal."""

import zlib
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from skyleaf.errors import SkyleafError
from skyleaf.report.edits import REJECTED, Review
from skyleaf.report.journal import Mark
from skyleaf.report.site_check import next_square
from skyleaf.scoring.matching import UNMATCHED, match
from skyleaf.sources.geometry import polygonal, repaired
from skyleaf.viewer.frame import Frame

MAX_CORNERS, MAX_LABEL, MAX_CHECKED_TREES = 5_000, 100, 20_000
_Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
_Label = StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_LABEL, pattern=r"^\P{Cc}*$")
_STATUS = {"accept": "accepted", "reject": REJECTED, "relabel": "relabelled", "reshape": "reshaped"}


class Request(BaseModel):
    """`survey` is the stamp of the result that the page shows, and `threshold` where its slider stands."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    survey: str
    threshold: float = Field(default=0, ge=0, le=1)


class Edit(Request):
    """`target` is a tree's id, or an area's or square's key; `outline` is in the page's coordinates."""

    action: Literal[
        "accept", "reject", "relabel", "reshape", "draw", "check", "square", "uncheck", "undo", "redo"
    ]
    target: int | None = Field(default=None, ge=0, lt=2**53)
    label: Annotated[str, _Label] | None = None
    outline: list[tuple[_Coordinate, _Coordinate]] | None = Field(None, min_length=3, max_length=MAX_CORNERS)


def marks_for(edit: Edit, review: Review, frame: Frame) -> list[Mark]:
    match edit.action:
        case "draw":
            return [_drawn(review, _crown(edit, review, frame), _label(edit, review))]
        case "check":
            return _checked(review, _on_site(edit, review, frame), edit.threshold, None)
        case "square":
            square, side_m, key = random_square(review)
            if key != edit.target:
                raise SkyleafError("That square is no longer the next one; ask for a random square again.")
            return _checked(review, square, edit.threshold, side_m)
        case "uncheck":
            return [area._replace(status="removed") for area in review.areas if area.key == edit.target]
    mark = tree_mark(review, edit.target)
    changes: dict[str, Any] = {"status": _STATUS[edit.action]}
    if edit.action == "relabel":
        changes["label"] = _label(edit, review)
    if edit.action == "reshape":
        changes["outline"] = _crown(edit, review, frame)
    if edit.action != "reject" and (
        mark.status == "drawn" or (mark.status, edit.action) == ("reshaped", "accept")
    ):
        changes["status"] = mark.status
    return [mark._replace(**changes)]


def random_square(review: Review) -> tuple[shapely.Geometry, float, int]:
    """The next square, its grid's side, and a key by which the page names it."""
    if not (square := next_square(review)):
        raise SkyleafError("Every square of this site is checked, or was trained on.")
    return *square, zlib.crc32(square[0].wkb)


def tree_mark(review: Review, tree_id: int | None) -> Mark:
    """A tree as it stands; one that nobody has looked at has no key yet."""
    stored = review.survey.trees
    if len(places := np.flatnonzero(review.changed["tree_id"] == tree_id)):
        mark, row = review.marks[places[0]], review.rows[places[0]]
        return mark if row == UNMATCHED else mark._replace(found=stored.outlines(np.array([row]))[0])
    if not len(rows := np.flatnonzero(stored.column("tree_id") == tree_id)):
        raise SkyleafError(f"There is no tree {tree_id}; select one on the map.")
    return _accepted(review, rows[:1])[0]


def _drawn(review: Review, outline: shapely.Polygon, label: str) -> Mark:
    """Drawn over a tree that was looked at, it is that tree anew; the model's own are matched later."""
    (place,) = match(np.array([outline]), review.kept.geometry.to_numpy())
    if place == UNMATCHED:
        return Mark("tree", None, "drawn", outline, label)
    earlier = tree_mark(review, review.kept["tree_id"].iloc[place])
    return earlier._replace(status="drawn", outline=outline, label=label)


def _accepted(review: Review, rows: np.ndarray) -> list[Mark]:
    stored = review.survey.trees
    trees = zip(stored.outlines(rows), stored.column("label")[rows], strict=True)
    return [Mark("tree", None, "accepted", outline, label, outline) for outline, label in trees]


def _checked(review: Review, area: shapely.Geometry, threshold: float, side_m: float | None) -> list[Mark]:
    """The area and the trees that show on it, which say what is there whatever a later model finds."""
    rows = review.rows_near(area)
    rows = rows[review.shown(threshold)[rows]]
    if len(rows) > MAX_CHECKED_TREES:
        raise SkyleafError(
            f"That area holds some {len(rows):,} trees, and the limit is {MAX_CHECKED_TREES:,}; "
            "mark a smaller one."
        )
    shapely.prepare(area)
    trees = [mark for mark in _accepted(review, rows) if area.intersects(mark.outline)]
    return [Mark("area", None, "checked", area, side_m=side_m), *trees]


def _label(edit: Edit, review: Review) -> str:
    """A class that is known already, but for its letter case, stays one class."""
    if edit.label is None and edit.action == "relabel":
        raise SkyleafError("Give the tree's class.")
    label = edit.label or review.classes[0]
    return next((known for known in review.classes if known.casefold() == label.casefold()), label)


def _crown(edit: Edit, review: Review, frame: Frame) -> shapely.Polygon:
    return max(shapely.get_parts(_on_site(edit, review, frame)), key=shapely.area)


def _on_site(edit: Edit, review: Review, frame: Frame) -> shapely.Geometry:
    drawn = repaired(np.array([shapely.Polygon(edit.outline or [])]))
    near = shapely.intersection(drawn, shapely.box(-1, -1, frame.width + 1, frame.height + 1))
    outline = polygonal(shapely.intersection(repaired(frame.to_map(near)), review.survey.surveyed))[0]
    if frame.to_page(outline).area < 1:
        raise SkyleafError("That outline is under a pixel in size, or lies off the mosaic; draw it again.")
    return outline
