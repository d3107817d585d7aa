"""`skyleaf evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import run

app = typer.Typer()


@app.command()
def evaluate(
    model: Annotated[
        str, typer.Argument(help="A model folder, or 'crowns' or 'health' for a shipped model.")
    ],
    data: options.Data,
    out: options.Out,
    labels: options.Labels = None,
    labelled_area: options.LabelledArea = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    threshold: options.Threshold = None,
    point_radius: options.PointRadius = None,
    points: Annotated[
        Path | None, typer.Option(help="GPS points of trees, from the ground, in place of labels.")
    ] = None,
) -> None:
    """Score a model on labelled imagery, and show its worst errors."""
    run(
        "evaluate",
        out,
        lambda: skyleaf.evaluate(
            model,
            data,
            labels=labels,
            labelled_area=labelled_area,
            gsd_m=gsd,
            bands=bands,
            threshold=threshold,
            point_radius_m=point_radius,
            points=points,
        ),
    )
