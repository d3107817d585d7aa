"""Options that the commands for trials and cubes share."""

from pathlib import Path
from typing import Annotated

import typer

Plots = Annotated[Path, typer.Option(help="Plot outlines (GeoPackage, Shapefile, GeoJSON or KML).")]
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
