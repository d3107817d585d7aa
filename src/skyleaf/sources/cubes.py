"""Hyperspectral cubes that GDAL cannot open as they are: ENVI, .npy, .mat, and a folder of bands."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from rasterio.io import DatasetReader

from skyleaf.errors import SkyleafError
from skyleaf.quiet import ignoring
from skyleaf.sources import arrays, envi
from skyleaf.sources.bands import Band
from skyleaf.sources.names import natural_key
from skyleaf.sources.raw import Cube, Plane

MAX_BANDS = 4_096
SUFFIXES = (".npy", ".mat", ".hdr", *filter(None, envi.DATA_SUFFIXES))
_BAND_SUFFIXES = (".tif", ".tiff", ".png", ".hdr")
_WAVELENGTH = re.compile(
    r"(?<![\d.])(\d+(?:\.\d+)?)[ _]?(?:nm|nanomet|[uµμ]m|micromet|micron)", re.IGNORECASE
)


def describe(path: str) -> Cube | None:
    """The cube at `path`, or None if GDAL should open that itself."""
    if "://" in path:
        return None
    file = Path(path)
    if file.is_dir():
        return _stack(file)
    if file.suffix.lower() in (".npy", ".mat"):
        return arrays.describe(file, MAX_BANDS)
    files = envi.find_files(file)
    return envi.describe(*files, MAX_BANDS) if files else None


def band_tags(dataset: DatasetReader, number: int, description: str) -> tuple[float | None, bool]:
    """A band's wavelength in nm, from its tags or its description, and whether it is marked bad."""
    tags = {**dataset.tags(number, "IMAGERY"), **dataset.tags(number)}
    tags = {key.lower().replace("_", ""): value for key, value in tags.items()}
    stated = (tags.get(key, "") for key in ("wavelength", "centralwavelength", "centralwavelengthum"))
    texts = [*stated, *_WAVELENGTH.findall(description)]
    values = (float(found[0]) for text in texts if (found := re.match(r"\d+(\.\d+)?(e[+-]?\d+)?", text)))
    wavelength = next((value for value in values if 0 < value < math.inf), None)
    return wavelength and envi.nanometres(wavelength), tags.get("bbl") in ("0", "0.0")


def band_files(folder: Path) -> list[Path]:
    """The files of a cube that is kept as one file a band, in order of name."""
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in _BAND_SUFFIXES]
    files = [f for f in files if f.suffix.lower() != ".png"] or files  # Beside others, a PNG is a preview.
    files.sort(key=lambda file: natural_key(file.name))
    if not 0 < len(files) <= MAX_BANDS:
        raise SkyleafError(
            f"{folder}: is a folder of {len(files):,} band files; give a raster, or a folder with one "
            "GeoTIFF or ENVI file for each band."
        )
    return files


def _stack(folder: Path) -> Cube:
    """One file a band: in order of wavelength where every file states one, else of name."""
    files = band_files(folder)
    first, *others = cubes = [_single_band(file) for file in files]
    for file, cube in zip(files[1:], others, strict=True):
        if _grid(cube) != _grid(first):
            raise SkyleafError(
                f"{file}: differs from {files[0].name} in size, position or data type; a folder of bands "
                "must hold the bands of one cube only."
            )
    planes = [cube.planes[0] for cube in cubes]
    if all(nm := [plane.band.wavelength_nm or 0 for plane in planes]):
        planes = [planes[index] for index in np.argsort(nm, kind="stable")]
    return replace(first, planes=planes, layout=None)


def _grid(cube: Cube) -> tuple[object, ...]:
    return cube.width, cube.height, cube.transform, cube.planes[0].dtype.name


def _single_band(file: Path) -> Cube:
    cube = describe(str(file)) or _opened(file)
    if len(cube.planes) != 1:
        raise SkyleafError(f"{file}: has {len(cube.planes)} bands; give this file, not its folder.")
    plane = cube.planes[0]
    named = next((float(text) for text in _WAVELENGTH.findall(file.stem)), 0)
    wavelength = envi.nanometres(plane.band.wavelength_nm or named) or None
    band = replace(plane.band, description=plane.band.description or file.stem, wavelength_nm=wavelength)
    return replace(cube, planes=[replace(plane, band=band)])


def _opened(file: Path) -> Cube:
    with ignoring("Dataset has no geotransform"), rasterio.open(file) as dataset:
        description = dataset.descriptions[0] or ""
        band = Band(1, None, description, *band_tags(dataset, 1, description))
        dtype, wkt = np.dtype(dataset.dtypes[0]), dataset.crs.to_wkt() if dataset.crs else ""
        plane = Plane(band, file, dtype, dataset.nodata, dataset.scales[0], dataset.offsets[0])
        return Cube(dataset.width, dataset.height, [plane] * dataset.count, None, dataset.transform, wkt)
