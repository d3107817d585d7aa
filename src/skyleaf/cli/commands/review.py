"""`skyleaf view`, `skyleaf corrected` and `skyleaf retrain`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import run

app = typer.Typer()
Survey = Annotated[Path, typer.Argument(help="The folder that 'skyleaf trees' or 'skyleaf health' wrote.")]


@app.command()
def view(
    folder: Annotated[Path, typer.Argument(help="The result of trees, health, segment or plots.")],
    port: Annotated[int, typer.Option(help="Port on this computer; any free one if left out.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the browser.")] = True,
) -> None:
    """Look at a result on its mosaic, and correct its trees."""
    with skyleaf.view(folder, port=port, open_browser=browser) as viewer, suppress(KeyboardInterrupt):
        typer.echo(f"Review page: {viewer.url}")
        typer.echo("Edits are saved as you make them. Press Ctrl+C to stop.")
        viewer.wait()


@app.command()
def corrected(folder: Survey, out: options.Out, threshold: options.Threshold = None) -> None:
    """Write a survey with its corrections, and the site's own accuracy."""
    run("corrected", out, lambda: skyleaf.corrected(folder, threshold=threshold))


@app.command()
def retrain(
    folder: Survey,
    minutes: options.Minutes = 5,
    include_random: Annotated[
        bool,
        typer.Option("--include-random", help="Train on the random squares too; they then measure nothing."),
    ] = False,
    start: Annotated[
        Path | None, typer.Option(help="A model to start from; the survey's if left out.")
    ] = None,
    device: options.TrainingDevice = "auto",
    seed: options.Seed = 0,
) -> None:
    """Train on the areas marked as checked, and survey again."""
    training = skyleaf.Training(minutes, device, seed, progress=True)
    result = skyleaf.retrain(folder, training, include_random=include_random, start=start)
    typer.echo(result.headline())
    typer.echo(f"Model: {result.model_folder}")
    typer.echo(f"Report: {folder / 'report.html'}")
