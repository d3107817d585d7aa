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
_PLOTS = typer.Option(help="Plot outlines (GeoPackage, Shapefile, GeoJSON or KML).")
Plots = Annotated[Path | None, _PLOTS]
RequiredPlots = Annotated[Path, _PLOTS]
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

# Trials and cubes.
Buffer = Annotated[float, typer.Option(help="Metres to trim from each side of each plot.")]
Table = Annotated[Path | None, typer.Option(help="The trial's table (CSV or Excel), with a row a plot.")]
IdColumn = Annotated[str | None, typer.Option("--id", help="The table's column of plot ids.")]
Line = Annotated[str | None, typer.Option(help="The column that names each plot's line or variety.")]
Block = Annotated[str | None, typer.Option(help="The column of blocks; REP,BLOCK for blocks in replicates.")]
BandNames = Annotated[
    str | None, typer.Option("--bands", help="Names for untagged bands, such as blue,green,red,rededge,nir.")
]
Wavelengths = Annotated[Path | None, typer.Option(help="A table of each band's wavelength.")]
White = Annotated[Path | None, typer.Option(help="A capture of the white panel.")]
Dark = Annotated[Path | None, typer.Option(help="A capture with the lens capped.")]
Panel = Annotated[float, typer.Option(help="The white panel's reflectance, from 0 to 1.")]
