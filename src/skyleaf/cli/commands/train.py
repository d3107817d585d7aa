"""`skyleaf train`."""

from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.run import checkpoints, run

train = typer.Typer(help="Train a model on your labels.", no_args_is_help=True)
app = typer.Typer()
app.add_typer(train, name="train")


@train.command()
def crowns(
    data: options.Data,
    out: options.Out,
    labels: options.Labels = None,
    labelled_area: options.LabelledArea = None,
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    point_radius: options.PointRadius = None,
    arch: Annotated[
        str, typer.Option(help="mobilenetv4-rays, yolov8s-seg[-ema, -cbam, -eca] or yolov5s-seg.")
    ] = "mobilenetv4-rays",
    start: Annotated[
        str | None, typer.Option(help="A model, 'imagenet' or YOLO weights; the shipped model if left out.")
    ] = None,
    outline_boxes: Annotated[
        bool, typer.Option("--outline-boxes", help="Have SAM outline the boxes first.")
    ] = False,
    general: Annotated[
        bool, typer.Option("--general", help="Vary the imagery widely, for unseen sites.")
    ] = False,
    minutes: options.Minutes = 5,
    device: options.TrainingDevice = "auto",
    seed: options.Seed = 0,
) -> None:
    """Train a crown model on boxes, outlines or both."""
    run(
        "train",
        out,
        lambda: skyleaf.train_crowns(
            data,
            skyleaf.Training(minutes, device, seed, checkpoints(out), progress=True),
            labels=labels,
            labelled_area=labelled_area,
            gsd_m=gsd,
            bands=bands,
            point_radius_m=point_radius,
            arch=arch,
            start=start,
            outline_boxes=outline_boxes,
            general=general,
        ),
    )
