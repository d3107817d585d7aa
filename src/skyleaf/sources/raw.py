"""Cubes that lie uncompressed in a file: read with NumPy, and described to GDAL as a VRT."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from affine import Affine
from rasterio.dtypes import dtype_rev, typename_fwd

from skyleaf.errors import SkyleafError
from skyleaf.sources.bands import Band

Axes = tuple[int, int, int]
# Bands (0), rows (1) and columns (2), from the axis that changes slowest in the file.
ORDERS: dict[str, Axes] = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
FEW_BANDS = 16  # More make a cube.
_MAPPED_BYTES = 32 << 20  # Mapped pages count as the process's memory, so a file is mapped in parts.


@dataclass(frozen=True)
class Layout:
    """Where the values of a cube of `shape` (bands, rows, columns) lie in `file`."""

    file: Path
    dtype: np.dtype
    shape: Axes
    order: Axes
    offset: int = 0

    def __post_init__(self) -> None:
        needed = self.offset + math.prod(self.shape) * self.dtype.itemsize
        if (size := self.file.stat().st_size) < needed:
            raise SkyleafError(
                f"{self.file}: is truncated: it holds {size:,} bytes, and its header describes {needed:,}; "
                "copy it again."
            )

    @property
    def strides(self) -> list[int]:
        """Bytes from one band, row and column to the next."""
        faster = [self.order[self.order.index(axis) + 1 :] for axis in range(3)]
        return [self.dtype.itemsize * math.prod(self.shape[axis] for axis in axes) for axes in faster]

    def read(self, bands: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The values at these indices, (bands, rows, columns), laid out in memory as in the file."""
        slow, middle, fast = ((bands, rows, columns)[axis] for axis in self.order)
        values = np.empty((len(slow), len(middle), len(fast)), self.dtype.newbyteorder("="))
        shape = tuple(self.shape[axis] for axis in self.order)
        second, third = _as_slice(middle), _as_slice(fast)
        step = max(1, _MAPPED_BYTES // self.strides[self.order[0]])
        for start in range(0, len(slow), step):
            mapped = np.asarray(np.memmap(self.file, self.dtype, "r", self.offset, shape))
            for place, index in enumerate(slow[start : start + step], start):
                plane = mapped[index, second]
                values[place] = plane[:, third] if isinstance(third, slice) else plane.take(third, axis=1)
        return values.transpose(np.argsort(self.order))


@dataclass(frozen=True)
class Plane:
    """One band of a cube, and the raw `source` that holds it, or the single-band file that GDAL reads."""

    band: Band
    source: Layout | Path
    dtype: np.dtype
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Cube:
    """What GDAL must know to open a cube. `layout` is given where one raw file holds every band."""

    width: int
    height: int
    planes: Sequence[Plane]
    layout: Layout | None = None
    transform: Affine = field(default_factory=Affine.identity)
    crs_wkt: str = ""

    def vrt(self) -> str:
        root = Element("VRTDataset", rasterXSize=str(self.width), rasterYSize=str(self.height))
        if not self.transform.is_identity:
            _add(root, SRS=self.crs_wkt, GeoTransform=",".join(map(repr, self.transform.to_gdal())))
        root.extend(_band_element(plane, number) for number, plane in enumerate(self.planes, 1))
        return tostring(root, "unicode")


def _band_element(plane: Plane, number: int) -> Element:
    kind = typename_fwd[dtype_rev[plane.dtype.name]]
    element = Element("VRTRasterBand", dataType=kind, band=str(number))
    band, source = plane.band, plane.source
    _add(element, Description=band.description, NoDataValue=plane.nodata)
    _add(element, Scale=plane.scale, Offset=plane.offset)
    tags = SubElement(element, "Metadata")
    for key, value in (("wavelength", band.wavelength_nm or ""), ("bbl", int(not band.bad))):
        SubElement(tags, "MDI", key=key).text = str(value)
    if isinstance(source, Path):
        _add(SubElement(element, "SimpleSource"), SourceFilename=source, SourceBand=1)
        return element
    element.set("subClass", "VRTRawRasterBand")
    to_band, to_row, to_column = source.strides
    _add(element, SourceFilename=source.file, ImageOffset=source.offset + (band.number - 1) * to_band)
    _add(element, PixelOffset=to_column, LineOffset=to_row)
    _add(element, ByteOrder="MSB" if source.dtype.str.startswith(">") else "LSB")
    return element


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        if value not in (None, ""):
            SubElement(parent, tag).text = str(value)


def _as_slice(indices: np.ndarray) -> np.ndarray | slice:
    return slice(indices[0], indices[-1] + 1) if len(indices) and (np.diff(indices) == 1).all() else indices
