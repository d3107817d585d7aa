"""`skyleaf segment`, `skyleaf train classes` and `skyleaf train health`."""

from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli import options
from skyleaf.cli.commands.train import train
from skyleaf.cli.run import checkpoints, run

app = typer.Typer()

Arch = Annotated[
    str,
    typer.Option(
        help="mobilenetv4-unet, unet, deeplabv3plus, deeplabv3, random-forest or random-forest-texture."
    ),
]
Encoder = Annotated[str | None, typer.Option(help="A timm encoder for unet or DeepLab, such as resnet18.")]
Preset = Annotated[str, typer.Option(help="skyleaf, or paper: the published settings of unet or DeepLab.")]
ModelGsd = Annotated[
    float | None, typer.Option(help="The model's pixel size in metres; suited to the labels if left out.")
]
Start = Annotated[str | None, typer.Option(help="A model to go on from, or 'imagenet'.")]
Bands = Annotated[str | None, typer.Option(help="Band numbers counted from 1, such as 12,88,163; or 'all'.")]


@app.command()
def segment(
    rasters: options.Rasters,
    out: options.Out,
    model: Annotated[str, typer.Option(help="A class or health model, or 'health' for the shipped one.")],
    gsd: options.Gsd = None,
    bands: options.Bands = None,
    threshold: options.Threshold = None,
    plots: options.Plots = None,
    line: Annotated[str | None, typer.Option(help="The plots' column of lines, to rank them.")] = None,
    order: Annotated[str | None, typer.Option(help="The classes from best to worst, with commas.")] = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    cluster: options.Cluster = None,
) -> None:
    """Map the classes of a raster, and give each plot its class."""
    run(
        "segment",
        out,
        lambda: skyleaf.segment(
            rasters,
            model=model,
            gsd_m=gsd,
            bands=bands,
            threshold=threshold,
            plots=plots,
            line=line,
            order=order,
            compute=skyleaf.Compute(device, workers, cluster, checkpoints(out)),
            progress=True,
        ),
    )


@train.command()
def classes(
    data: options.Data,
    out: options.Out,
    labels: options.Labels = None,
    labelled_area: options.LabelledArea = None,
    point_radius: options.PointRadius = None,
    gsd: options.Gsd = None,
    bands: Bands = None,
    composites: Annotated[
        Path | None, typer.Option(help="A table of band triples (band_1 to band_3) to learn from.")
    ] = None,
    arch: Arch = "mobilenetv4-unet",
    encoder: Encoder = None,
    preset: Preset = "skyleaf",
    model_gsd: ModelGsd = None,
    start: Start = None,
    minutes: options.Minutes = 5,
    device: options.TrainingDevice = "auto",
    seed: options.Seed = 0,
) -> None:
    """Train a model that maps classes, on any bands."""
    run(
        "train",
        out,
        lambda: skyleaf.train_classes(
            data,
            skyleaf.Training(minutes, device, seed, checkpoints(out), progress=True),
            labels=labels,
            labelled_area=labelled_area,
            gsd_m=gsd,
            bands=bands,
            point_radius_m=point_radius,
            arch=arch,
            encoder=encoder,
            preset=preset,
            model_gsd_m=model_gsd,
            start=start,
            composites=composites,
        ),
    )


@train.command()
def health(
    data: options.Data,
    out: options.Out,
    labels: options.Labels = None,
    labelled_area: options.LabelledArea = None,
    point_radius: options.PointRadius = None,
    gsd: options.Gsd = None,
    bands: Bands = None,
    arch: Arch = "mobilenetv4-unet",
    encoder: Encoder = None,
    preset: Preset = "skyleaf",
    model_gsd: ModelGsd = None,
    start: Start = None,
    minutes: options.Minutes = 5,
    device: options.TrainingDevice = "auto",
    seed: options.Seed = 0,
) -> None:
    """Train a model that finds sick and dead trees."""
    run(
        "train",
        out,
        lambda: skyleaf.train_health(
            data,
            skyleaf.Training(minutes, device, seed, checkpoints(out), progress=True),
            labels=labels,
            labelled_area=labelled_area,
            gsd_m=gsd,
            bands=bands,
            point_radius_m=point_radius,
            arch=arch,
            encoder=encoder,
            preset=preset,
            model_gsd_m=model_gsd,
            start=start,
        ),
    )
