"""Small generators and runners that many tests share."""

import contextlib
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from typer.testing import CliRunner

from skyleaf.quiet import ignoring

UTM = "EPSG:32633"
ORIGIN = (500_000.0, 6_650_000.0)


def north_up(gsd=0.1, origin=ORIGIN):
    return Affine(gsd, 0, origin[0], 0, -gsd, origin[1])


def write_raster(path, image, gsd=0.1, *, names=None, colours=None, mask=None, **profile):
    """Write a (height, width[, bands]) array: a GeoTIFF in UTM unless `profile` says otherwise."""
    planes = np.moveaxis(np.atleast_3d(image), -1, 0)
    count, height, width = planes.shape
    profile = {"driver": "GTiff", "crs": UTM, "transform": north_up(gsd), **profile}
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        ignoring("Dataset has no geotransform|The given matrix"),
        rasterio.open(
            path, "w", width=width, height=height, count=count, dtype=planes.dtype, **profile
        ) as file,
    ):
        if colours:
            file.colorinterp = [rasterio.enums.ColorInterp[colour] for colour in colours]
        file.write(planes)
        if names:
            file.descriptions = names
        if mask is not None:
            file.write_mask(mask)
    return path


def cli(*arguments):
    """Run a command in this process and return what it printed; errors are raised."""
    from skyleaf.cli import app

    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def cli_process(*arguments, **options):
    """Run a command as a user does, in a process of its own."""
    command = [sys.executable, "-m", "skyleaf", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def run_doc_commands(page, folder, replace=None):
    """Run a manual page's `$ skyleaf ...` lines in `folder`; `replace` maps text to what stands in for it."""
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8").replace("\\\n", " ")
    for old, new in (replace or {}).items():
        text = text.replace(old, new)
    lines = [line for line in text.splitlines() if line.startswith("$ skyleaf ")]
    assert lines, f"{page} shows no command"
    with contextlib.chdir(folder):
        return [cli(*shlex.split(line, comments=True)[2:]) for line in lines]
