"""`skyleaf import-yolo`."""

from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import run

app = typer.Typer()


@app.command()
def import_yolo(
    onnx: Annotated[Path, typer.Argument(help="A YOLO segmentation network, exported to ONNX.")],
    out: options.Out,
    model_gsd: Annotated[float, typer.Option(help="The pixel size in metres that it was trained at.")],
    threshold: Annotated[float, typer.Option(help="Least score to keep.")] = 0.25,
) -> None:
    """Make a Skyleaf model of your own YOLO segmentation network."""
    run("import-yolo", out, lambda: skyleaf.import_yolo(onnx, model_gsd_m=model_gsd, threshold=threshold))
