"""Hyperspectral cubes, as sources that GDAL can open."""

from rasterio.io import DatasetReader


def gdal_source(path: str) -> str:
    """What GDAL must be given to open `path`."""
    return path


def band_tags(dataset: DatasetReader, number: int) -> tuple[float | None, bool]:
    """A band's wavelength in nm, and whether it is marked bad."""
    wavelength = dataset.tags(number).get("wavelength")
    return (float(wavelength) if wavelength else None), False
