"""What every command does round its API function."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from skyleaf.report.result import Result


def run(command: str, out: Path, work: Callable[[], "Result"]) -> None:
    """Claim the output folder before the long work starts, save the result, and say what came of it."""
    from skyleaf.report.folder import claim

    with claim(out, command):
        result = work()
        result.save(out)
    typer.echo(result.headline())
    typer.echo(f"Report: {out / 'report.html'}")


def checkpoints(out: Path) -> Path:
    """Where a run keeps its progress, so that the same command goes on if it was stopped."""
    from skyleaf.report.folder import WORK

    return out / WORK
