"""`skyleaf trees` and `skyleaf demo`."""

from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import checkpoints, run

app = typer.Typer()


@app.command()
def demo(out: options.Out = Path("skyleaf-demo")) -> None:
    """Survey a real forest plot, to see what Skyleaf does."""
    run("trees", out, lambda: skyleaf.demo(progress=True))


@app.command()
def trees(
    rasters: options.Rasters,
    out: options.Out,
    model: options.Model = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    threshold: options.Threshold = None,
    plots: options.Plots = None,
    biomass: Annotated[
        Path | None, typer.Option(help="A model from 'skyleaf fit' on a calibration table.")
    ] = None,
    chm: Annotated[Path | None, typer.Option(help="A canopy height model, in metres.")] = None,
    dsm: Annotated[Path | None, typer.Option(help="A surface model; with --dtm, in place of --chm.")] = None,
    dtm: Annotated[Path | None, typer.Option(help="A terrain model.")] = None,
    tree_group: Annotated[
        str, typer.Option(help="angiosperm or gymnosperm, for Jucker's equation.")
    ] = "angiosperm",
    device: options.Device = "cpu",
    workers: options.Workers = None,
    cluster: options.Cluster = None,
) -> None:
    """Outline and measure every tree of a mosaic."""
    run(
        "trees",
        out,
        lambda: skyleaf.trees(
            rasters,
            model=model,
            gsd_m=gsd,
            bands=bands,
            threshold=threshold,
            plots=plots,
            biomass=biomass,
            chm=chm,
            dsm=dsm,
            dtm=dtm,
            tree_group=tree_group,
            compute=skyleaf.Compute(device, workers, cluster, checkpoints(out)),
            progress=True,
        ),
    )
