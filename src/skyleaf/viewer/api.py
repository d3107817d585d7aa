"""The page's requests, answered one at a time; only imagery is read side by side."""

import threading
from pathlib import Path
from typing import Any

import shapely
from pydantic import BaseModel, ConfigDict, Field

from skyleaf.errors import SkyleafError
from skyleaf.report.folder import SUMMARY, read_summary
from skyleaf.viewer import answers
from skyleaf.viewer.actions import Edit, Request, marks_for, random_square
from skyleaf.viewer.frame import Tile
from skyleaf.viewer.overlay import Canvas
from skyleaf.viewer.retrainer import Retrainer
from skyleaf.viewer.session import Session

EXPORTED = "corrected"


class Query(BaseModel):
    """The page's controls, and what it asks about: a position in its own coordinates, or a tree."""

    model_config = ConfigDict(allow_inf_nan=False)

    threshold: float = Field(default=0, ge=0, le=1)
    colour: str | None = None
    mosaic: str = "0"
    x: float = Field(default=0, ge=-1e9, le=1e9)
    y: float = Field(default=0, ge=-1e9, le=1e9)
    tree: int | None = Field(default=None, ge=0, lt=2**53)
    back: bool = False


class Retrain(Request):
    minutes: float = Field(default=5, gt=0, le=10_000)
    include_random: bool = False
    stop: bool = False


class Api:
    """Hold `lock` while calling any method."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock = folder, threading.Lock()
        self.session, self._retrainer = Session(folder), Retrainer(folder)

    def follow(self) -> None:
        """Take up a new result in the folder."""
        if not self.session.is_current:
            earlier, self.session = self.session, Session(self.folder)
            earlier.close()

    def site(self, _: Query) -> dict[str, Any]:
        return answers.site(self.session)

    def state(self, query: Query) -> dict[str, Any]:
        answer = answers.state(self.session, query.threshold, query.colour, query.mosaic)
        return answer | {"retraining": self._retrainer.status()}

    def at(self, query: Query) -> dict[str, Any]:
        return answers.at(
            self.session, self.session.frame.to_map(shapely.Point(query.x, query.y)), query.threshold
        )

    def tree(self, query: Query) -> dict[str, Any]:
        return {"tree": answers.tree(self.session, query.tree or 0)}

    def doubtful(self, query: Query) -> dict[str, Any]:
        return {"tree": answers.doubtful(self.session, query.threshold, query.tree, query.back)}

    def square(self, _: Query) -> dict[str, Any]:
        square, _side_m, key = random_square(self.session.review)
        return {"rings": self.session.frame.rings(square), "key": key}

    def overlay(self, tile: Tile, query: Query) -> bytes:
        session, choice = self.session, query.colour or ""
        canvas = Canvas(session.frame.transform(tile))
        if session.plots is not None:
            canvas.plots(session.plots, session.colouring(choice) if choice.startswith("plots.") else None)
        if session.survey:
            colouring = session.colouring(choice if choice.startswith("trees.") else "trees.label")
            canvas.trees(session.review, colouring, query.threshold)
        return canvas.png()

    def edit(self, edit: Edit) -> dict[str, Any]:
        """Store an edit before answering; the answer has the id of the tree that it was about."""
        session = self._as_shown(edit)
        journal, keys = session.review.survey.journal, []
        if edit.action in ("undo", "redo"):
            journal.undo(redo=edit.action == "redo")
        elif marks := marks_for(edit, session.review, session.frame):
            keys = journal.add(edit.action, marks)
        session.edited()
        if edit.action != "draw":
            return {"id": edit.target}
        place = [mark.key for mark in session.review.marks].index(keys[0])
        return {"id": session.review.changed["tree_id"].iloc[place]}

    def export(self, request: Request) -> dict[str, Any]:
        from skyleaf.workflows.corrected import corrected

        self._as_shown(request)
        result = corrected(self.folder, threshold=request.threshold)
        folder = result.save(self.folder / EXPORTED)
        files = [f"{EXPORTED}/{name}" for name in read_summary(folder)["files"]]
        return {"folder": str(folder), "headline": result.headline(), "files": files}

    def retrain(self, request: Retrain) -> dict[str, Any]:
        if request.stop:
            self._retrainer.stop()
        else:
            from skyleaf.workflows.retrain import checked_labels

            checked_labels(self._as_shown(request).review, request.include_random)
            self._retrainer.start(request.minutes, request.include_random)
        return self._retrainer.status()

    def file(self, name: str) -> Path | None:
        """A file that the result or its export lists, and that really lies in the folder."""
        listed = [SUMMARY, *self.session.summary.get("files", [])]
        if (self.folder / EXPORTED / SUMMARY).is_file():
            listed += [f"{EXPORTED}/{file}" for file in read_summary(self.folder / EXPORTED)["files"]]
        path = (self.folder / name).resolve() if name in listed else None
        return path if path and path.is_relative_to(self.folder) and path.is_file() else None

    def close(self) -> None:
        self._retrainer.stop()
        self.session.close()

    def _as_shown(self, request: Request) -> Session:
        """Ids change with a rerun, so a page that still shows the earlier trees may change nothing."""
        if request.survey != self.session.stamp:
            raise SkyleafError(
                "The survey has changed since the page showed it; look again, and repeat that."
            )
        return self.session
