"""`skyleaf lai reference`, `lai fit` and `lai predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import skyleaf
from skyleaf.cli.options import BandNames, Device, Out, Plots, Seed, TrainingDevice
from skyleaf.cli.run import run

app = typer.Typer()
lai = typer.Typer(no_args_is_help=True, help="Leaf area index, or any other trait, from frames or plots.")
app.add_typer(lai, name="lai")

Pictures = Annotated[
    list[str], typer.Argument(help="Cards, results of 'skyleaf frames', or mosaics with --plots.")
]
Sheets = Annotated[
    list[Path] | None,
    typer.Option("--sheet", help="A table keyed by capture, plot, flight or date; may be repeated."),
]


def _names(text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(filter(None, map(str.strip, text.split(","))))


@lai.command()
def reference(
    quadrats: Annotated[Path, typer.Argument(help="A table or vector file with a row a quadrat and date.")],
    out: Out,
    leaves: Annotated[
        Path | None, typer.Option(help="A table with a row a leaf, such as leaves.csv.")
    ] = None,
    frames: Annotated[
        list[Path] | None, typer.Option(help="A card, or a result of 'skyleaf frames'; may be repeated.")
    ] = None,
    factor: Annotated[float, typer.Option(help="A leaf's area over its length x width.")] = 0.75,
    quadrat_m: Annotated[float, typer.Option(help="A quadrat's side, for a plant_count column.")] = 5,
    within_days: Annotated[float, typer.Option(help="The most days between a flight and a measurement.")] = 3,
) -> None:
    """Quadrat LAI from leaves, matched to the frames that show each quadrat."""
    sizes = {"factor": factor, "quadrat_m": quadrat_m, "within_days": within_days}
    run(
        "lai reference",
        out,
        lambda: skyleaf.lai_reference(quadrats, leaves=leaves, frames=frames or (), **sizes),
    )


@lai.command()
def fit(
    data: Pictures,
    out: Out,
    sheets: Sheets = None,
    plots: Plots = None,
    bands: BandNames = None,
    target: Annotated[str, typer.Option(help="The column to predict.")] = "lai",
    crop_column: Annotated[
        str | None, typer.Option(help="The column of classes, if it is not 'crop'.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="Hold out by this column, not by plot; 'random' is optimistic.")
    ] = None,
    numbers: Annotated[
        str | None, typer.Option(help="Columns to use instead of the usual eight numbers.")
    ] = None,
    preset: Annotated[str, typer.Option(help="fast, or paper: the published method.")] = "fast",
    backbone: Annotated[
        str | None,
        typer.Option(
            help="mobilenetv4, inception_v3, vgg19, resnet50, densenet201 or none; with commas to compare."
        ),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(help="A folder of pretrained weights, instead of the hub.")
    ] = None,
    rgb: Annotated[bool, typer.Option(help="Use only red, green and blue.")] = False,
    epochs: Annotated[
        int | None, typer.Option(help="Train the backbones to name the crop; 0 does not.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="A limit on all training together.")] = None,
    models: Annotated[
        str | None, typer.Option(help="The regressions to pick from, such as ridge,lightgbm.")
    ] = None,
    int8: Annotated[
        bool | None, typer.Option(help="Try an int8 backbone; the default for large ones.")
    ] = None,
    cache: Annotated[bool, typer.Option(help="Keep backbones and features for the next fit.")] = True,
    device: TrainingDevice = "auto",
    seed: Seed = 0,
) -> None:
    """Fit a model on pictures and field numbers, scored on plots that it never saw."""
    from skyleaf.workflows.lai_backbones import PRESETS
    from skyleaf.workflows.lai_design import Columns

    if preset not in PRESETS:
        raise skyleaf.SkyleafError(f"--preset {preset}: choose {' or '.join(PRESETS)}.")
    given: dict[str, Any] = {"backbones": _names(backbone), "candidates": _names(models), "epochs": epochs}
    given |= {"minutes": minutes, "rgb_only": rgb, "weights": weights, "int8": int8, "cache": cache}
    method = replace(
        PRESETS[preset], device=device, seed=seed, **{k: v for k, v in given.items() if v is not None}
    )
    columns = Columns(target, crop_column, group, _names(numbers))
    run(
        "lai fit",
        out,
        lambda: skyleaf.lai_fit(
            data, sheets=sheets or (), plots=plots, bands=bands, columns=columns, method=method, progress=True
        ),
    )


@lai.command()
def predict(
    model: Annotated[Path, typer.Argument(help="The folder that 'skyleaf lai fit' wrote.")],
    data: Pictures,
    out: Out,
    sheets: Sheets = None,
    plots: Plots = None,
    bands: BandNames = None,
    device: Device = "cpu",
) -> None:
    """The crop and its LAI, with an interval, for each capture or plot."""
    run(
        "lai predict",
        out,
        lambda: skyleaf.lai_predict(
            model, data, sheets=sheets or (), plots=plots, bands=bands, device=device, progress=True
        ),
    )
