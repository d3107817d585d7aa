"""`skyleaf health`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import checkpoints, run

if TYPE_CHECKING:
    from skyleaf.report.result import Result

app = typer.Typer()


@app.command()
def health(
    rasters: options.Rasters,
    out: options.Out,
    model: options.Model = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    threshold: options.Threshold = None,
    plots: options.Plots = None,
    since: Annotated[
        Path | None, typer.Option(help="An earlier result: trees keep their ids and the crew's status.")
    ] = None,
    max_shift: Annotated[float, typer.Option(help="How far the two flights may be shifted, in metres.")] = 3,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    cluster: options.Cluster = None,
) -> None:
    """Find sick and dead trees, and list them for a crew."""

    def work() -> "Result":
        from skyleaf.workflows.health import marked_list

        marked_list(out)  # Entries that could not be kept are refused now, not after the survey.
        return skyleaf.health(
            rasters,
            model=model,
            gsd_m=gsd,
            bands=bands,
            threshold=threshold,
            plots=plots,
            since=since,
            max_shift_m=max_shift,
            compute=skyleaf.Compute(device, workers, cluster, checkpoints(out)),
            progress=True,
        )

    run("health", out, work)
