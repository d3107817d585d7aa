"""`skyleaf bands` and `skyleaf yields`."""

from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import run

app = typer.Typer()


@app.command()
def bands(
    cube: Annotated[str, typer.Argument(help="ENVI, GeoTIFF, .npy or .mat, or a folder with a file a band.")],
    out: options.Out,
    labels: Annotated[
        Path | None, typer.Option(help="Classes: polygons, a labelme file or a class raster.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="exhaustive (the default with labels), oif (without), stepwise or abs.")
    ] = None,
    criterion: Annotated[
        str, typer.Option(help="Exhaustive: the JM distance to rank by: fields, mean or worst.")
    ] = "fields",
    group_width: Annotated[int | None, typer.Option(help="Stepwise: bands in a group.")] = None,
    compare: Annotated[bool, typer.Option(help="Score every method on held-out fields.")] = True,
    export: Annotated[
        str, typer.Option(help="Composites to write: best, all (that qualify) or none.")
    ] = "best",
    wavelengths: options.Wavelengths = None,
    white: options.White = None,
    dark: options.Dark = None,
    panel: options.Panel = 1.0,
    gsd: options.Gsd = None,
) -> None:
    """Choose the three bands of a cube that say the most."""
    from skyleaf.sources.spectra import Sensor

    rule = {"method": method, "criterion": criterion, "group_width": group_width}
    sensor = Sensor(None, wavelengths, white, dark, panel, gsd)
    given: dict = {**rule, "labels": labels, "sensor": sensor, "compare": compare, "export": export}
    run("bands", out, lambda: skyleaf.bands(cube, progress=True, **given))


@app.command()
def yields(
    rasters: Annotated[list[str], typer.Argument(help="A cube, or a mosaic for each date.")],
    out: options.Out,
    plots: options.Plots = None,
    table: options.Table = None,
    id_column: options.IdColumn = None,
    column: Annotated[str | None, typer.Option("--yield", help="The column of yields.")] = None,
    unit: Annotated[
        str | None, typer.Option(help="kg/mu, t/ha, dt/ha or kg/ha, if the column's name lacks it.")
    ] = None,
    thresholds: Annotated[
        str | None, typer.Option(help='Such as 700,750 or "10.5,11.25 t/ha" or 33%,67%.')
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Plots drawn by class, as in labelme, for lack of yields.")
    ] = None,
    line: options.Line = None,
    block: options.Block = None,
    buffer: options.Buffer = 0,
    method: Annotated[
        str, typer.Option(help="To choose bands: exhaustive, stepwise, oif or abs.")
    ] = "exhaustive",
    models: Annotated[
        str, typer.Option(help="The plot model's candidates, as for fit.")
    ] = "ridge,pls,kernel_ridge",
    minutes: Annotated[float, typer.Option(help="Also train a network for this long, and compare.")] = 0,
    arch: Annotated[str | None, typer.Option(help="That network, as for train classes.")] = None,
    encoder: Annotated[str | None, typer.Option(help="Its encoder, such as resnet18.")] = None,
    bands: options.BandNames = None,
    wavelengths: options.Wavelengths = None,
    white: options.White = None,
    dark: options.Dark = None,
    panel: options.Panel = 1.0,
    gsd: options.Gsd = None,
) -> None:
    """Class plots by yield, rank the lines, and see how well imagery and three bands predict them."""
    from skyleaf.sources.spectra import Sensor
    from skyleaf.workflows.yields import Harvest

    harvest = Harvest(table, id_column, column, unit, thresholds, labels)
    design = {"plots": plots, "harvest": harvest, "line": line, "block": block, "buffer_m": buffer}
    study: dict = {"method": method, "models": models.split(",")}
    if minutes:
        from skyleaf.workflows.yield_network import DEFAULT_ARCH, Rival, Training

        study["rival"] = Rival(Training(minutes, progress=True), arch or DEFAULT_ARCH, encoder)
    given: dict = {**design, **study, "bands": Sensor(bands, wavelengths, white, dark, panel, gsd)}
    run("yields", out, lambda: skyleaf.yields(rasters, progress=True, **given))
