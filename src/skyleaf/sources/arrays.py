"""Cubes saved from NumPy (.npy) or MATLAB (.mat): rows x columns x bands, with no georeference."""

import atexit
import math
import shutil
import tempfile
import tokenize
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.sources.bands import Band
from skyleaf.sources.raw import FEW_BANDS, Axes, Cube, Layout, Plane

_SLAB_BYTES = 64 << 20
_FAULTS = (ValueError, TypeError, IndexError, EOFError, OSError, SyntaxError, tokenize.TokenError, zlib.error)


def describe(path: Path, most_bands: int) -> Cube:
    """The cube in a .npy file, or the only one in a .mat file, with any `wavelength` vector beside it."""
    file, wavelengths = path, None
    try:
        if path.suffix.lower() == ".mat":
            file, wavelengths = _unpacked(path, path.stat().st_mtime_ns)
        array = np.lib.format.open_memmap(file, "r")
    except _FAULTS as error:
        raise SkyleafError(f"{path}: is not an array, or is truncated ({error}); save it again.") from error
    layout = _layout(array, file, path)
    count, height, width = layout.shape
    if count > most_bands:
        raise SkyleafError(f"{path}: has {count:,} bands; save it as rows x columns x bands.")
    known = wavelengths if wavelengths and len(wavelengths) == count else [None] * count
    planes = [Plane(Band(n, wavelength_nm=nm), layout, layout.dtype) for n, nm in enumerate(known, 1)]
    return Cube(width, height, planes, layout)


def _layout(array: np.memmap, file: Path, path: Path) -> Layout:
    dtype = np.dtype("u1") if array.dtype == bool else array.dtype
    if array.ndim not in (2, 3) or not array.size or dtype.kind not in "iuf" or dtype.name == "float16":
        raise SkyleafError(
            f"{path}: holds {array.dtype} of shape {array.shape}; save a cube of rows x columns x bands, "
            "as integers, float32 or float64."
        )
    shape = (*array.shape, 1)[:3]
    axes: Axes = (0, 1, 2) if array.ndim == 3 and _bands_first(*shape) else (1, 2, 0)
    bands, rows, columns = (shape[axes.index(axis)] for axis in range(3))
    order = axes if array.flags.c_contiguous else axes[::-1]
    return Layout(file, dtype, (bands, rows, columns), order, array.offset)


def _bands_first(first: int, second: int, third: int) -> bool:
    """As rasterio saves them: a few planes, or square ones."""
    return min(second, third) > FEW_BANDS and first != second and (first <= FEW_BANDS or second == third)


@cache
def _unpacked(path: Path, _changed_ns: int) -> tuple[Path, list[float] | None]:
    """A .mat file's cube as a temporary .npy file, since MATLAB compresses it."""
    import h5py
    from scipy.io import matlab

    file = Path(tempfile.mkdtemp(prefix="skyleaf-")) / "cube.npy"
    atexit.register(shutil.rmtree, file.parent, ignore_errors=True)
    if h5py.is_hdf5(path):
        with h5py.File(path) as stored:
            return file, _write(dict(stored), file, path)
    try:
        arrays = matlab.loadmat(path)
    except matlab.MatReadError as error:
        raise ValueError(error) from error
    return file, _write({name: array.T for name, array in arrays.items() if hasattr(array, "T")}, file, path)


def _write(variables: Mapping[str, Any], file: Path, path: Path) -> list[float] | None:
    """Write the cube among `variables`, whose axes are reversed as in the file; return its wavelengths."""
    arrays = {name: a for name, a in variables.items() if getattr(a, "dtype", np.dtype("O")).kind in "biuf"}
    rank = {name: sum(length > 1 for length in array.shape) for name, array in arrays.items()}
    names = [name for name in arrays if rank[name] == max(2, *rank.values())]
    if len(names) != 1:
        raise SkyleafError(f"{path}: holds {len(names)} cubes ({', '.join(names)}); save just one in a file.")
    cube = arrays[names[0]]
    with file.open("wb") as stream:
        header = {"descr": cube.dtype.str, "fortran_order": True, "shape": cube.shape[::-1]}
        np.lib.format.write_array_header_1_0(stream, header)
        step = max(1, _SLAB_BYTES // (math.prod(cube.shape[1:]) * cube.dtype.itemsize))
        for start in range(0, len(cube), step):
            cube[start : start + step].tofile(stream)
    vectors = (
        name for name in arrays if rank[name] == 1 and name.lower().startswith(("wav", "wl", "lambda"))
    )
    return next((np.ravel(arrays[name]).tolist() for name in vectors), None)
