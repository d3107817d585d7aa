"""Finished tiles, kept on disk: memory stays flat, and a run that was stopped goes on."""

import hashlib
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from skyleaf.errors import SkyleafError
from skyleaf.inference.compute import Compute
from skyleaf.inference.executors import Task, execute
from skyleaf.inference.tiling import Tile
from skyleaf.sources.identity import identify
from skyleaf.sources.scene import Scene
from skyleaf.version import __version__


class Ledger:
    """The result of each tile, by its index. Asking for one waits until it is done."""

    def __init__(self, database: sqlite3.Connection, missing: list[int], results: Iterator[bytes]) -> None:
        self._database, self._missing = database, set(missing)
        self._arriving = zip(missing, results, strict=True)

    @property
    def missing(self) -> int:
        """How many tiles are still to be done."""
        return len(self._missing)

    def __getitem__(self, index: int) -> bytes:
        while index in self._missing:
            row = next(self._arriving)
            self._database.execute("INSERT INTO tiles VALUES (?, ?)", row)
            self._missing.remove(row[0])
        return self._database.execute("SELECT result FROM tiles WHERE id = ?", (index,)).fetchone()[0]


@contextmanager
def run_tiles(task: Task, tiles: list[Tile], compute: Compute) -> Iterator[Ledger]:
    """Work on the tiles that the checkpoints of this very task do not hold yet."""
    path = _checkpoint(Path(compute.checkpoints), task, tiles) if compute.checkpoints else ""
    with ExitStack() as stack:
        try:
            database = stack.enter_context(closing(sqlite3.connect(path, isolation_level=None)))
            database.execute("CREATE TABLE IF NOT EXISTS tiles (id INTEGER PRIMARY KEY, result BLOB)")
            done = {row[0] for row in database.execute("SELECT id FROM tiles")}
            missing = [index for index in range(len(tiles)) if index not in done]
            results = stack.enter_context(execute(task, [tiles[index] for index in missing], compute))
            yield Ledger(database, missing, results)
        except sqlite3.Error as error:
            raise SkyleafError(
                f"{path or 'The temporary folder'}: {error}; free some space and run the same command again."
            ) from error


def _checkpoint(folder: Path, task: Task, tiles: list[Tile]) -> Path:
    """A file named for all that the results depend on. Those of other runs are removed."""
    inputs = [_fingerprint(scene) for scene in task.scenes]
    key = repr(
        (__version__, type(task).__name__, task.model.identity["digest"], inputs, task.settings, tiles)
    )
    path = folder / f"tiles-{hashlib.sha256(key.encode()).hexdigest()[:32]}.sqlite"
    folder.mkdir(parents=True, exist_ok=True)
    for other in folder.glob("tiles-*.sqlite*"):
        if not other.name.startswith(path.name):
            other.unlink()
    return path


def _fingerprint(scene: Scene) -> object:
    with scene.raster.dataset() as dataset:
        files = [Path(name) for name in dataset.files]
    scene.raster.close()
    if not files or not all(file.is_file() for file in files):
        return uuid.uuid4()  # There is no telling whether a server's file has changed.
    stamps = [(identify(file), file.stat().st_mtime_ns) for file in files]
    return stamps, scene.numbers, scene.full_scale, scene.grid.transform, scene.grid.gsd_m
