"""The command line: parse, call one public function, print."""

import gc
import importlib
import pkgutil
import sys

import typer

from skyleaf.cli import commands
from skyleaf.errors import SkyleafError
from skyleaf.version import __version__

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for _module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{_module.name}").app)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"skyleaf {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Show the version."),
) -> None:
    """Drone imagery in, measured trees and plots out."""


def main() -> None:
    """Run a command; a fault in its input or on the disk ends it with one line."""
    gc.set_threshold(100_000)  # Imports make many objects and little garbage.
    try:
        app()
    except (SkyleafError, OSError) as error:
        sys.exit(f"Error: {' '.join(str(error).splitlines())}")
    finally:
        gc.freeze()  # Spares the collections that Python runs as it exits.
