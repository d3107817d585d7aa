"""`skyleaf plots grid` and `skyleaf plots extract`."""

from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import run

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Lay out a trial's plots, and measure them in mosaics.")
app.add_typer(group, name="plots")


@group.command()
def grid(
    corners: Annotated[
        str,
        typer.Option(
            help='Round the trial from the first plot, along its row: "x,y x,y x,y x,y" or a vector file.'
        ),
    ],
    rows: Annotated[int, typer.Option(help="Rows of plots (ranges), from the second corner to the third.")],
    columns: Annotated[
        int, typer.Option("--columns", "--cols", help="Plots in a row, from the first corner to the second.")
    ],
    out: options.Out,
    raster: Annotated[
        str | None, typer.Option(help="A mosaic: gives the CRS, and a picture to check.")
    ] = None,
    crs: Annotated[str | None, typer.Option(help="The corners' CRS, such as EPSG:32633.")] = None,
    row_alley: Annotated[float, typer.Option(help="Metres between one row of plots and the next.")] = 0,
    column_alley: Annotated[float, typer.Option(help="Metres between neighbours in a row.")] = 0,
    buffer: options.Buffer = 0,
    serpentine: Annotated[
        bool, typer.Option("--serpentine", help="Number every other row backwards.")
    ] = False,
    by_column: Annotated[bool, typer.Option("--by-column", help="Number down the columns.")] = False,
    first: Annotated[int, typer.Option(help="The first plot's number.")] = 1,
    plan: Annotated[Path | None, typer.Option(help="A sheet of plot ids, laid out as the field is.")] = None,
    table: options.Table = None,
    id_column: options.IdColumn = None,
) -> None:
    """Plot outlines from a trial's four corners, joined to its table."""
    where = {"rows": rows, "columns": columns, "raster": raster, "crs": crs}
    gaps = {"row_alley_m": row_alley, "column_alley_m": column_alley, "buffer_m": buffer}
    ids = {"serpentine": serpentine, "by_column": by_column, "first": first, "field_plan": plan}
    given: dict = {**where, **gaps, **ids, "table": table, "id_column": id_column}
    run("plots grid", out, lambda: skyleaf.plots_grid(corners, **given))


@group.command()
def extract(
    rasters: Annotated[
        list[str], typer.Argument(help="A mosaic or cube for each date, or a folder of them.")
    ],
    plots: options.RequiredPlots,
    out: options.Out,
    bands: options.BandNames = None,
    dates: Annotated[
        str | None, typer.Option(help="A name for each mosaic, if the files' names hold no dates.")
    ] = None,
    index: Annotated[
        list[str] | None, typer.Option(help='A formula such as "sr=nir/red"; may be repeated.')
    ] = None,
    canopy: Annotated[str | None, typer.Option(help='What is not soil, such as "ndvi > 0.5".')] = None,
    stats: Annotated[
        str | None, typer.Option(help="Beside the mean: sd, min, max, median, p0 to p100.")
    ] = None,
    neighbours: Annotated[bool, typer.Option(help="Add each trait's mean over the nearest plots.")] = True,
    buffer: options.Buffer = 0,
    dsm: Annotated[
        list[str] | None, typer.Option(help="A surface model, or a folder of them; may be repeated.")
    ] = None,
    ground: Annotated[str | None, typer.Option(help="A surface model of the bare soil.")] = None,
    level: Annotated[bool, typer.Option(help="Move --ground onto the soil that each surface shows.")] = True,
    table: options.Table = None,
    id_column: options.IdColumn = None,
    line: options.Line = None,
    block: options.Block = None,
    wavelengths: options.Wavelengths = None,
    white: options.White = None,
    dark: options.Dark = None,
    panel: options.Panel = 1.0,
    gsd: options.Gsd = None,
) -> None:
    """Each plot's bands, indices, cover and height on each date: one row a plot."""
    from skyleaf.sources.spectra import Sensor

    sensor = Sensor(bands, wavelengths, white, dark, panel, gsd)
    traits = {
        "indices": index or (),
        "canopy": canopy,
        "stats": stats,
        "neighbours": neighbours,
        "buffer_m": buffer,
    }
    heights = {"dsm": dsm or (), "ground": ground, "level": level}
    design = {"plots": plots, "table": table, "id_column": id_column, "line": line, "block": block}
    given: dict = {"bands": sensor, "dates": dates, **traits, **heights, **design}
    run("plots extract", out, lambda: skyleaf.plots_extract(rasters, progress=True, **given))
