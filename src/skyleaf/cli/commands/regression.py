"""`skyleaf fit`, `skyleaf predict` and `skyleaf calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import run

app = typer.Typer()

Table = Annotated[Path, typer.Argument(help="A CSV or Excel table.")]


@app.command(context_settings={"allow_extra_args": True})
def fit(
    context: typer.Context,
    table: Table,
    out: options.Out,
    target: Annotated[str, typer.Option(help="The column to predict: numbers, or classes.")],
    features: Annotated[
        list[str] | None, typer.Option(help="Columns to predict from, as in a,b or 'wl*'; found if left out.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="Hold out whole groups of this column, such as sites.")
    ] = None,
    folds: Annotated[str | None, typer.Option(help="A column that holds the table's own folds.")] = None,
    split: Annotated[
        str, typer.Option(help="auto, contiguous, or the optimistic random (7:3) and shuffled (five folds).")
    ] = "auto",
    models: Annotated[str | None, typer.Option(help="Only these models, as in ridge,pls, or paper.")] = None,
    classes: Annotated[bool, typer.Option("--classes", help="Take a numeric target for classes.")] = False,
    plot_area: Annotated[float | None, typer.Option(help="Biomass plots' m², if no column has it.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Find the model that best predicts a column, with held-out scores and intervals."""
    if context.args and not features:
        raise typer.BadParameter(f"got '{context.args[0]}' after the table; name columns after --features.")
    run(
        "fit",
        out,
        lambda: skyleaf.fit(
            table,
            target,
            features=features and [*features, *context.args],
            group=group,
            folds=folds,
            split=split,
            models=models,
            classes=classes,
            plot_area_m2=plot_area,
            seed=seed,
            progress=True,
        ),
    )


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="The folder that 'skyleaf fit' wrote.")],
    table: Table,
    out: options.Out,
) -> None:
    """Add a model's predictions and 90% intervals to a table."""
    run("predict", out, lambda: skyleaf.predict(model, table))


@app.command()
def calibrate(
    surveys: Annotated[list[Path], typer.Argument(help="Folders that 'skyleaf trees' wrote, one a site.")],
    out: options.Out,
    field: Annotated[Path, typer.Option(help="A CSV or Excel table of stems or of plot totals.")],
    plots: options.Plots = None,
    cell: Annotated[
        float | None,
        typer.Option(help="Use grid cells of this side, in metres; --plots then outlines the census."),
    ] = None,
    equation: Annotated[
        list[str] | None,
        typer.Option(help="[GROUP=]NAME or [GROUP=]FORMULA, as in teak=0.15*D^2.38. Repeatable."),
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(help="ROLE=NAME, as in diameter=DAP, where a column is not found.")
    ] = None,
    crs: Annotated[str | None, typer.Option(help="The CRS of the field positions, as in EPSG:32717.")] = None,
) -> None:
    """Sum field biomass and surveyed crowns over the same plots, as a table for 'skyleaf fit'."""
    columns = dict(each.partition("=")[::2] for each in column or [])
    run(
        "calibrate",
        out,
        lambda: skyleaf.calibrate(
            surveys, field, plots=plots, cell_m=cell, equations=equation or (), columns=columns, crs=crs
        ),
    )
