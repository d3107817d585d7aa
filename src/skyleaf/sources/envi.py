"""ENVI cubes. GDAL's own driver reads a truncated one as zeros, and stops at a very long header line."""

import re
from pathlib import Path
from uuid import uuid4

import numpy as np
from affine import Affine
from rasterio.io import MemoryFile

from skyleaf.errors import SkyleafError
from skyleaf.quiet import ignoring
from skyleaf.sources.bands import Band
from skyleaf.sources.raw import ORDERS, Cube, Layout, Plane

DATA_SUFFIXES = ("", ".raw", ".dat", ".img", ".bil", ".bip", ".bsq", ".bin", ".cube", ".spec", ".envi")
_MAX_HEADER_BYTES = 4 << 20
_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_FIELD = re.compile(r"^[ \t]*(\w[^=\n{}]{0,80})=\s{0,200}?(?:\{([^{}]*)\}|(?!\s*\{)(.*))", re.MULTILINE)
_SOUTHERN_BANDS = tuple("CDEFGHJKLM")
_MAP_FIELDS = ("map info", "projection info", "coordinate system string")


def find_files(path: Path) -> tuple[Path, Path] | None:
    """The header and the data of the cube that `path` is one of; None if it is not ENVI."""
    if path.suffix.lower() == ".hdr":
        return path, _data_of(path)
    stems = (
        [path.name, path.stem] if path.suffix.lower() in DATA_SUFFIXES or "_" in path.suffix else [path.name]
    )
    headers = (path.with_name(stem + suffix) for stem in stems for suffix in (".hdr", ".HDR"))
    header = next((header for header in headers if header.is_file() and _is_header(header)), None)
    return (header, path) if header and path.suffix.lower() not in (".tif", ".tiff") else None


def describe(header: Path, data: Path, most_bands: int) -> Cube:
    """The cube that a header describes."""
    fields = _read_fields(header)
    try:
        layout = _layout(fields, data, most_bands)
        planes = _planes(fields, layout)
    except KeyError as error:
        raise SkyleafError(f"{header}: has no usable {error}; export the cube again.") from None
    except ValueError as error:
        raise SkyleafError(
            f"{header}: is not a valid ENVI header ({error}); export the cube again."
        ) from None
    return Cube(layout.shape[2], layout.shape[1], planes, layout, *_georeference(fields))


def nanometres(wavelength: float) -> float:
    """A wavelength in nm. Files often omit or misstate the unit, and no imager sees below 30 nm."""
    return round(wavelength * 1000, 6) if wavelength < 30 else wavelength


def _is_header(path: Path) -> bool:
    with path.open("rb") as stream:
        return b"ENVI" in stream.read(16)


def _data_of(header: Path) -> Path:
    bare = header.with_suffix("")
    if bare.is_file():
        return bare
    found = [f for f in header.parent.iterdir() if f.stem == bare.name and f.suffix.lower() in DATA_SUFFIXES]
    if len(found := [file for file in found if file.is_file()]) != 1:
        raise SkyleafError(
            f"{header}: has {len(found) or 'no'} data files of the same name beside it; give the data file."
        )
    return found[0]


def _read_fields(header: Path) -> dict[str, str]:
    if header.stat().st_size > _MAX_HEADER_BYTES or not _is_header(header):
        raise SkyleafError(f"{header}: is not an ENVI header, which starts with ENVI; give the data file.")
    text = re.sub(r"(?m)^[ \t]*;.*", "", header.read_text("utf-8", "replace"))
    return {" ".join(key.lower().split()): (a or b).strip() for key, a, b in _FIELD.findall(text)}


def _layout(fields: dict[str, str], data: Path, most_bands: int) -> Layout:
    bands, rows, columns = (int(fields[key]) for key in ("bands", "lines", "samples"))
    offset, code = int(fields.get("header offset", 0)), int(fields["data type"])
    interleave = fields.get("interleave", "bsq").lower() if bands == 1 else fields["interleave"].lower()
    if min(bands, rows, columns, offset + 1) < 1 or bands > most_bands:
        raise ValueError(f"{columns} x {rows} pixels, {bands} bands of at most {most_bands}, offset {offset}")
    if code not in _TYPES or interleave not in ORDERS or int(fields.get("file compression", 0)):
        raise ValueError(f"data type {code} as {interleave}; only uncompressed real BSQ, BIL or BIP is read")
    dtype = np.dtype((">" if int(fields.get("byte order", 0)) else "<") + _TYPES[code])
    return Layout(data, dtype, (bands, rows, columns), ORDERS[interleave], offset)


def _planes(fields: dict[str, str], layout: Layout) -> list[Plane]:
    count = layout.shape[0]

    def numbers(key: str, default: float) -> list[float]:
        items = fields.get(key, "").replace(",", " ").split()
        if items and len(items) != count:
            raise ValueError(f"'{key}' has {len(items)} values for {count} bands")
        return [float(item) for item in items] or [default] * count

    names = [" ".join(name.split()) for name in fields.get("band names", "").split(",")]
    names = [name if name.isprintable() else "" for name in names] if len(names) == count else [""] * count
    nodata = float(fields["data ignore value"]) if fields.get("data ignore value") else None
    divisor = float(fields.get("reflectance scale factor") or 1) or 1
    lists = (numbers("wavelength", 0), numbers("bbl", 1), numbers("data gain values", 1))
    rows = zip(names, *lists, numbers("data offset values", 0), strict=True)
    return [
        Plane(Band(number, None, name, nm, not good), layout, layout.dtype, nodata, gain / divisor, offset)
        for number, (name, nm, good, gain, offset) in enumerate(rows, 1)
    ]


def _georeference(fields: dict[str, str]) -> tuple[Affine, str]:
    """Have GDAL read the map fields alone, with Resonon's latitude letters and bare settings mended."""
    if "map info" not in fields:
        return Affine.identity(), ""
    items = [
        re.sub(r"^(units|rotation)\b[\s=]*", r"\1=", item.strip()) for item in fields["map info"].split(",")
    ]
    if len(items) > 8 and items[0].upper() == "UTM" and items[8].upper() in _SOUTHERN_BANDS:
        items[8] = "South"
    fields = {**fields, "map info": ", ".join(items)}
    text = "ENVI\nsamples = 2\nlines = 1\nbands = 1\ndata type = 1\ninterleave = bsq\n"
    text += "".join(f"{key} = {{{fields[key]}}}\n" for key in _MAP_FIELDS if key in fields)
    folder = uuid4().hex
    with (
        ignoring("Dataset has no geotransform"),
        MemoryFile(text.encode(), dirname=folder, filename="map.hdr"),
        MemoryFile(bytes(2), dirname=folder, filename="map.dat") as data,
        data.open(driver="ENVI") as dataset,
    ):
        return dataset.transform, dataset.crs.to_wkt() if dataset.crs else ""
