"""`skyleaf export`."""

from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import run

app = typer.Typer()


@app.command()
def export(
    data: Annotated[
        list[Path], typer.Argument(help="A survey's result folder, or labelled data as for train.")
    ],
    out: options.Out,
    format: Annotated[
        str, typer.Option("--format", "--to", help="geojson, shapefile, gpkg, coco, yolo, labelme or mask.")
    ] = "geojson",
    labels: options.Labels = None,
    labelled_area: options.LabelledArea = None,
    tile: Annotated[
        int | None, typer.Option(help="Cut the imagery into tiles of this many pixels a side.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="Shares of training, validation and test, such as 7:2:1.")
    ] = None,
    random_split: Annotated[
        bool,
        typer.Option("--random-split", help="Split at random, not in blocks: scores will be optimistic."),
    ] = False,
    boxes: Annotated[bool, typer.Option("--boxes", help="Write boxes in place of outlines.")] = False,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    point_radius: options.PointRadius = None,
    seed: options.Seed = 0,
) -> None:
    """Convert labels or surveyed trees for other tools, whole or as tiles."""
    run(
        "export",
        out,
        lambda: skyleaf.export(
            data,
            format,
            labels=labels,
            labelled_area=labelled_area,
            tile_px=tile,
            split=split,
            random_split=random_split,
            boxes=boxes,
            gsd_m=gsd,
            bands=bands,
            point_radius_m=point_radius,
            seed=seed,
            progress=True,
        ),
    )
