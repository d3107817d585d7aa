"""`edits.sqlite`: every step taken on the review page, kept beside the model's output and apart from it.

A step holds marks, and a mark holds an outline, never a tree's id: ids change with the model. Rows are
only added, and undoing flags a step, so the file is also the record of what was changed, and when.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyproj
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.sources.grid import reproject

EDITS = "edits.sqlite"
FORMAT_VERSION = 1
TRAINING = "retrain"
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS sites (id INTEGER PRIMARY KEY, crs TEXT, rasters TEXT, UNIQUE (crs, rasters));
CREATE TABLE IF NOT EXISTS steps (
    id INTEGER PRIMARY KEY, site INTEGER, action TEXT, made_utc TEXT DEFAULT CURRENT_TIMESTAMP,
    undone INTEGER DEFAULT 0
);
CREATE TABLE IF NOT EXISTS marks (
    step INTEGER, kind TEXT, key INTEGER, status TEXT, outline BLOB, label TEXT, found BLOB, side_m REAL
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_MARKS = """
SELECT site, kind, key, status, outline, label, found, side_m FROM marks JOIN steps ON steps.id = step
WHERE NOT undone ORDER BY marks.rowid"""


class Mark(NamedTuple):
    """All that is known of one thing; a later mark of the same `kind` and `key` replaces it.

    A tree's `found` is the model's outline of it, if it had one. An area's `side_m` is set if it was drawn
    at random. Ground that was trained on has the model's digest as its `label`.
    """

    kind: Literal["tree", "area", "trained"]
    key: int | None
    status: str
    outline: Any
    label: str = ""
    found: Any = None
    side_m: float | None = None


class Journal:
    """The steps that were taken on some imagery: the `rasters` of a summary, with outlines in `crs`.

    Imagery is known again by its path or its content. Steps taken on other imagery are kept, unused.
    """

    def __init__(self, folder: Path, rasters: Sequence[dict[str, Any]], crs: pyproj.CRS | None) -> None:
        self.path, self._crs = folder / EDITS, crs
        self._names = sorted(
            {raster[key] for raster in rasters for key in ("path", "digest") if key in raster}
        )

    def marks(self) -> list[Mark]:
        """The latest mark of each thing, in the order in which they were first made."""
        with self._open() as database:
            sites = self._sites(database)
            latest = {row[1:3]: row for row in database.execute(_MARKS) if row[0] in sites}
            return [
                mark
                for site, rows in groupby(latest.values(), lambda row: row[0])
                for mark in self._placed([Mark(*row[1:]) for row in rows], sites[site])
            ]

    def add(self, action: str, marks: Sequence[Mark]) -> list[int]:
        """Store one step, whole or not at all, and return its marks' keys, which are new if None."""
        with self._open(write=True) as database:
            database.execute("UPDATE steps SET undone = 2 WHERE undone = 1")  # Past redoing.
            step = database.execute(
                "INSERT INTO steps (site, action) VALUES (?, ?)", [self._site(database), action]
            ).lastrowid
            last = dict(database.execute("SELECT kind, max(key) FROM marks GROUP BY kind"))
            keys = []
            for mark in marks:
                if mark.key is None:
                    last[mark.kind] = last.get(mark.kind, 0) + 1
                keys.append(mark.key or last[mark.kind])
                outline, found = shapely.to_wkb([mark.outline, mark.found])
                row = mark._replace(key=keys[-1], outline=outline, found=found)
                database.execute("INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [step, *row])
        return keys

    def history(self) -> dict[str, Any]:
        """How many steps are in force and how many belong to other imagery; what undo and redo would take."""
        with self._open() as database:
            done, redoable = self._steps(database)
            total = database.execute(
                "SELECT count(*) FROM steps WHERE NOT undone AND action != ?", [TRAINING]
            ).fetchone()[0]
        ends = {"undo": done[-1][1] if done else None, "redo": redoable[0][1] if redoable else None}
        return {"steps": len(done), "elsewhere": total - len(done), **ends}

    def undo(self, redo: bool = False) -> None:
        with self._open(write=True) as database:
            done, redoable = self._steps(database)
            for step, _ in redoable[:1] if redo else done[-1:]:
                database.execute("UPDATE steps SET undone = ? WHERE id = ?", [not redo, step])

    def _steps(self, database: sqlite3.Connection) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
        """The steps in force, and those that can be redone."""
        sites = self._sites(database)
        rows = database.execute("SELECT id, action, undone, site FROM steps WHERE action != ?", [TRAINING])
        steps = [row for row in rows if row[3] in sites]
        return [row[:2] for row in steps if row[2] == 0], [row[:2] for row in steps if row[2] == 1]

    def _site(self, database: sqlite3.Connection) -> int:
        site = [self._crs.to_wkt() if self._crs else "", json.dumps(self._names)]
        database.execute("INSERT OR IGNORE INTO sites (crs, rasters) VALUES (?, ?)", site)
        return database.execute("SELECT id FROM sites WHERE crs = ? AND rasters = ?", site).fetchone()[0]

    def _sites(self, database: sqlite3.Connection) -> dict[int, pyproj.CRS | None]:
        return {
            site: _crs(crs)
            for site, crs, names in database.execute("SELECT id, crs, rasters FROM sites ORDER BY id")
            if bool(crs) == bool(self._crs) and not set(json.loads(names)).isdisjoint(self._names)
        }

    def _placed(self, marks: list[Mark], crs: pyproj.CRS | None) -> list[Mark]:
        stored = [[mark.outline, mark.found] for mark in marks]
        shapes = reproject(shapely.from_wkb(stored), crs, self._crs)
        return [mark._replace(outline=a, found=b) for mark, (a, b) in zip(marks, shapes, strict=True)]

    @contextmanager
    def _open(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. Reading makes no file."""
        try:
            with closing(
                sqlite3.connect(self.path if write or self.path.exists() else ":memory:")
            ) as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > FORMAT_VERSION:
                    raise SkyleafError(f"{self.path}: was written by a newer Skyleaf; upgrade to open it.")
                if not version:
                    database.executescript(_SCHEMA)
                with database:
                    database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield database
        except (sqlite3.Error, shapely.errors.GEOSException) as error:
            raise SkyleafError(
                f"{self.path}: cannot be {'written' if write else 'read'} ({error}); check that the folder "
                "is writable and the disk not full, or restore the file from a copy."
            ) from error


@lru_cache
def _crs(text: str) -> pyproj.CRS | None:
    return pyproj.CRS(text) if text else None
