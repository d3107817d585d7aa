"""`skyleaf frames` and `skyleaf measure`."""

from pathlib import Path
from typing import Annotated

import typer

import skyleaf
from skyleaf.cli.options import Out
from skyleaf.cli.run import run

app = typer.Typer()
measure = typer.Typer(no_args_is_help=True, help="Measure plant height or leaf area in photos.")
app.add_typer(measure, name="measure")

Photos = Annotated[Path, typer.Argument(help="A photo, or a folder of them.")]


def _numbers(text: str, option: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(","))) if text else ()
    except ValueError:
        raise skyleaf.SkyleafError(f"{option} {text}: give numbers with commas between them.") from None


@app.command()
def frames(
    folder: Annotated[list[Path], typer.Argument(help="The camera's card, or folders copied from it.")],
    out: Out,
    panel: Annotated[
        list[Path] | None, typer.Option(help="Any one TIFF of a panel capture; may be repeated.")
    ] = None,
    panel_reflectance: Annotated[
        str, typer.Option(help="From 0 to 1: one value, or one a band, blue first.")
    ] = "",
    panel_box: Annotated[
        str, typer.Option(help="left,top,width,height on the panel, if it is not found.")
    ] = "",
    ground_elevation: Annotated[
        float | None, typer.Option(help="The field's elevation in metres, for cameras that record no height.")
    ] = None,
    stacks: Annotated[bool, typer.Option(help="Write the aligned bands, not just the table.")] = True,
) -> None:
    """Read a camera's card: a row a capture, and its bands calibrated and aligned."""
    from skyleaf.features.panels import Panel

    if (panel_reflectance or panel_box) and not panel:
        raise skyleaf.SkyleafError("Name a TIFF of the panel's capture with --panel.")
    reflectance, box = _numbers(panel_reflectance, "--panel-reflectance"), _numbers(panel_box, "--panel-box")
    named = Panel(panel, reflectance, box) if panel else None
    run(
        "frames",
        out,
        lambda: skyleaf.frames(
            folder, panel=named, ground_elevation_m=ground_elevation, make_stacks=stacks, progress=True
        ),
    )


@measure.command()
def height(
    photos: Photos,
    out: Out,
    rod_cm: Annotated[float, typer.Option(help="The rod's length.")] = 60,
    rod_colour: Annotated[
        str, typer.Option("--rod-colour", "--rod-color", help="A name, or a code such as #ff8000.")
    ] = "red",
    crop_hues: Annotated[
        str, typer.Option(help="The crop's hues in degrees; 35,170 takes in straw.")
    ] = "50,170",
    base: Annotated[
        str, typer.Option(help="Measure from the foot of the rod, the crop, or the lower.")
    ] = "lower",
    method: Annotated[str, typer.Option(help="colour, or otsu: the published single threshold.")] = "colour",
) -> None:
    """Crop height from side photos with a rod."""
    hues = _numbers(crop_hues, "--crop-hues")
    setup = {"rod_cm": rod_cm, "rod_colour": rod_colour, "crop_hues_deg": hues, "base": base}
    run("measure height", out, lambda: skyleaf.measure_height(photos, method=method, progress=True, **setup))


@measure.command()
def leaves(
    photos: Photos,
    out: Out,
    px_per_cm: Annotated[float | None, typer.Option(help="The scale, if it is known.")] = None,
    dpi: Annotated[float | None, typer.Option(help="The scale of scans, in dots an inch.")] = None,
    scale_cm: Annotated[
        float | None, typer.Option(help="The longer side of a square or ruler in each photo.")
    ] = None,
    scale_object: Annotated[
        str, typer.Option(help="Which that is: the only rectangle, the largest, the smallest, or a colour.")
    ] = "rectangle",
    green_only: Annotated[bool, typer.Option(help="Measure just vivid green, for plants in pots.")] = False,
    least_cm2: Annotated[float, typer.Option(help="Leave out anything smaller.")] = 0,
) -> None:
    """Leaf areas from scans, or from photos of leaves on a plain board."""
    if dpi is not None and px_per_cm is not None:
        raise skyleaf.SkyleafError("Give --dpi or --px-per-cm, not both.")
    run(
        "measure leaves",
        out,
        lambda: skyleaf.measure_leaves(
            photos,
            px_per_cm=px_per_cm if dpi is None else dpi / 2.54,
            scale_cm=scale_cm,
            scale_object=scale_object,
            green_only=green_only,
            least_cm2=least_cm2,
            progress=True,
        ),
    )
