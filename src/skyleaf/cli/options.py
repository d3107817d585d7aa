"""Options that several commands take, defined once."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option("--out", "-o", help="Folder for the results.")]
Rasters = Annotated[list[str], typer.Argument(help="One or more mosaics: files, or HTTP or S3 addresses.")]
Data = Annotated[
    list[Path],
    typer.Argument(help="Rasters with --labels, a folder of labelled images, or a TOML list of such sets."),
]
Model = Annotated[Path | None, typer.Option(help="A model folder; the shipped model if left out.")]
Gsd = Annotated[float | None, typer.Option(help="Pixel size in metres, for images that carry none.")]
Bands = Annotated[
    str | None, typer.Option(help="Band numbers counted from 1, in the model's order, such as 3,2,1.")
]
Plots = Annotated[Path | None, typer.Option(help="Plot outlines (GeoPackage, Shapefile, GeoJSON or KML).")]
Labels = Annotated[Path | None, typer.Option(help="Labels for the rasters.")]
LabelledArea = Annotated[
    Path | None, typer.Option(help="Outline of the ground on which everything is labelled.")
]
Minutes = Annotated[float, typer.Option(help="Time budget, export included.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
TrainingDevice = Annotated[str, typer.Option(help="cpu, cuda, or auto: CUDA where there is one.")]
Seed = Annotated[int, typer.Option(help="Seed of the random choices.")]
Threshold = Annotated[float | None, typer.Option(help="Least score to keep; the model's own if left out.")]
Workers = Annotated[int | None, typer.Option(help="Start a local Dask cluster of this many processes.")]
Cluster = Annotated[str | None, typer.Option(help="Address of a Dask scheduler to run on.")]
PointRadius = Annotated[float | None, typer.Option(help="Radius in metres, for labels that are points.")]
