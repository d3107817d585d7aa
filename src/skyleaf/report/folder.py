"""Output folders: claimed by one run at a time, and changed only once a result is complete."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike

SUMMARY = "summary.json"
WORK = ".skyleaf"


def read_summary(folder: PathLike) -> dict[str, Any]:
    """The summary of the result in a folder."""
    summary = _own_summary(Path(folder))
    if not summary:
        raise SkyleafError(
            f"{folder}: holds no Skyleaf result; give the folder that a command wrote with -o."
        )
    return summary


@contextmanager
def claim(folder: PathLike, command: str) -> Iterator[Path]:
    """Lock a folder for `command`, and yield the hidden folder in it that holds unfinished work.

    A thread may claim a folder that it already holds.
    """
    folder = Path(folder).resolve()
    _check_ours(folder, command)
    work, is_new = folder / WORK, not folder.exists()
    work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work / "lock", timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise SkyleafError(
            f"{folder}: another run is writing here; wait, or choose another folder."
        ) from None
    try:
        _move_in(folder)
        yield work
    finally:
        lock.release()
        if is_new and all(path.name in (WORK, "lock") for path in folder.rglob("*")):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staged(folder: PathLike, command: str) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the earlier result if the block ends without an error.

    The block must write the summary, with `files` listing the rest. Files that users added stay.
    """
    with claim(folder, command) as work:
        stage = work / "stage"
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        try:
            yield stage
            stage.rename(work / "ready")
        finally:
            shutil.rmtree(stage, ignore_errors=True)
        _move_in(work.parent)
        for checkpoint in (*work.glob("*.sqlite"), *work.glob("*.safetensors")):
            checkpoint.unlink()


def files_in(folder: Path) -> list[str]:
    """Every file below a folder, as relative POSIX paths."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _move_in(folder: Path) -> None:
    """Swap in a complete result. The summary goes last, so the next claim finishes a swap that was killed."""
    ready = folder / WORK / "ready"
    if summary := _own_summary(ready):
        outdated = set(_own_summary(folder).get("files", [])) - set(summary["files"])
        for path in (folder / name for name in outdated):
            if path.resolve().is_relative_to(folder):
                path.unlink(missing_ok=True)
        for name in sorted(files_in(ready), key=lambda name: name == SUMMARY):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            for suffix in (
                "-wal",
                "-shm",
            ):  # What QGIS keeps beside an open GeoPackage would corrupt the new one.
                (folder / f"{name}{suffix}").unlink(missing_ok=True)
            (ready / name).replace(folder / name)
    shutil.rmtree(ready, ignore_errors=True)


def _own_summary(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        summary = json.loads((folder / SUMMARY).read_bytes())
        if isinstance(summary, dict) and "skyleaf_version" in summary:
            return summary
    return {}


def _check_ours(folder: Path, command: str) -> None:
    if folder.is_file():
        raise SkyleafError(f"{folder}: is a file; give a folder for the results.")
    if earlier := _own_summary(folder):
        if earlier.get("command") != command:
            raise SkyleafError(
                f"{folder}: holds the result of 'skyleaf {earlier.get('command')}'; choose another folder."
            )
    elif folder.exists() and not (folder / WORK / "ready").exists() and any(folder.glob("[!.]*")):
        raise SkyleafError(f"{folder}: holds files that Skyleaf did not write; choose a new or empty folder.")
