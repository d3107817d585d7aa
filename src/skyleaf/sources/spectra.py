"""A raster as measurements: named bands, wavelengths, and reflectance from white and dark references."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.sources import tables
from skyleaf.sources.bands import Band, colour_name
from skyleaf.sources.envi import nanometres
from skyleaf.sources.identity import identify_given
from skyleaf.sources.raster import Pixels, Raster, picks
from skyleaf.sources.windows import Window

_PROBE_PX = 4_096
_WAVELENGTH_AGREEMENT_NM = 2


@dataclass(frozen=True)
class Sensor:
    """What a file may not say of itself.

    `bands` names each band in order, by colour or wavelength in nm (`-` for neither); `wavelengths` is a
    table with a row a band. `white` and `dark` are captures of a panel of reflectance `panel`, and of
    the capped lens.
    """

    bands: str | Sequence[str] | None = None
    wavelengths: PathLike | None = None
    white: PathLike | None = None
    dark: PathLike | None = None
    panel: float = 1.0
    gsd_m: float | None = None

    @classmethod
    def of(cls, bands: "str | Sequence[str] | Sensor | None") -> "Sensor":
        return bands if isinstance(bands, Sensor) else cls(bands)

    @property
    def names(self) -> list[str]:
        words = self.bands.split(",") if isinstance(self.bands, str) else self.bands or ()
        return [str(word).strip() for word in words]

    def inputs(self) -> dict[str, Any]:
        return identify_given(wavelengths=self.wavelengths, white=self.white, dark=self.dark)

    def settings(self) -> dict[str, Any]:
        return {"band_names": self.bands, "panel": self.panel, "gsd_m": self.gsd_m}


class Spectra(Raster):
    """A raster whose values are (stored - dark) / (white - dark) x panel, or scaled as its file says.

    `good` are the bands to measure with: not marked bad, not empty, and lit in the white reference.
    Pixels that are zero, or at the top of the data type, in every band are an unflagged collar: not valid.
    """

    def __init__(self, path: PathLike, sensor: Sensor | None = None) -> None:
        sensor = sensor or Sensor()
        super().__init__(path, sensor.gsd_m)
        if sensor.wavelengths:
            self.bands = _with_wavelengths(self.bands, sensor.wavelengths, self.name)
        if sensor.bands:
            self.bands = _with_names(self.bands, sensor.names, self.name)
        with self.dataset() as dataset:
            self._gain, self._bias = (np.array(row)[:, None] for row in (dataset.scales, dataset.offsets))
        unusable = self._empty_bands()
        if sensor.white or sensor.dark:
            unusable |= self._calibrate(sensor)
        self.rescaled = bool((self._gain != 1).any() or self._bias.any())
        self.bands = tuple(replace(band, bad=band.bad or band.number in unusable) for band in self.bands)
        self.good = tuple(band for band in self.bands if not band.bad)
        if not self.good:
            raise SkyleafError(
                f"{self.name}: every band is marked bad, or is no brighter in --white than dark."
            )

    def read(self, window: Window | None = None, numbers: Sequence[int] | None = None, **how: Any) -> Pixels:
        """As `Raster.read`, but of the good bands by default; rescaled values are float32."""
        numbers = list(numbers or (band.number for band in self.good))
        pixels = super().read(window, numbers, **how)
        values, valid = pixels.values, _without_collar(pixels)
        if self.rescaled:
            columns = picks(window or Window(0, 0, self.grid.width, 1), (1, values.shape[2]))[1]
            gain, bias = (_by_column(table, numbers, columns) for table in (self._gain, self._bias))
            values = values.astype(np.float32)
            values *= gain
            values += bias
        return Pixels(values, valid)

    @property
    def middle(self) -> Window:
        """A few thousand pixels across the middle: a cheap look at the values."""
        top, rows = self.grid.height // 2, max(1, _PROBE_PX // self.grid.width)
        return Window(0, top, self.grid.width, min(self.grid.height, top + rows))

    def _empty_bands(self) -> set[int]:
        """Bands with no data where others have it, as water bands are often left."""
        if len(self.bands) == 1 or (self.dtype.kind != "f" and self.nodata in (None, 0, 255, 65_535)):
            return set()
        values = super().read(self.middle).values
        filled = (np.isfinite(values) & (values != self.nodata)).any(axis=(1, 2))
        return {band.number for band, has in zip(self.bands, filled, strict=True) if filled.any() and not has}

    def _calibrate(self, sensor: Sensor) -> set[int]:
        """Set the gain and bias; return the bands that the white reference does not light."""
        if not 0 < sensor.panel <= 1:
            raise SkyleafError(
                f"--panel {sensor.panel}: give the panel's reflectance from 0 to 1, such as 0.5."
            )
        dark = self._reference(sensor.dark) if sensor.dark else np.zeros((len(self.bands), 1))
        span = self._reference(sensor.white) - dark if sensor.white else np.full_like(dark, sensor.panel)
        typical = np.median(span, axis=1, keepdims=True)
        span = np.where(span > 0, span, np.where(typical > 0, typical, np.inf))  # Dead detector elements.
        rows = [band.number - 1 for band in self.bands]
        self._gain, self._bias = np.zeros((2, len(self._gain), span.shape[1]))
        self._gain[rows], self._bias[rows] = sensor.panel / span, -dark * sensor.panel / span
        return {band.number for band, lit in zip(self.bands, typical[:, 0] > 0, strict=True) if not lit}

    def _reference(self, path: PathLike) -> np.ndarray:
        """A reference's mean, (bands, columns) for a line scanner's unrectified cube, else (bands, 1)."""
        reference = Raster(path)
        _check_same_bands(reference, self)
        sums, counts = np.zeros((2, len(self.bands), reference.grid.width))
        for window in reference.windows(len(self.bands)):
            values = reference.read(window).values
            known = np.isfinite(values) & (values != (reference.nodata or np.nan))
            sums[:, window.left : window.right] += values.sum(axis=1, dtype=float, where=known)
            counts[:, window.left : window.right] += known.sum(axis=1)
        overall = sums.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True).clip(1)
        if self.georeferenced or reference.grid.width != self.grid.width:
            return overall
        return np.where(counts > 0, sums / counts.clip(1), overall)


def _by_column(table: np.ndarray, numbers: Sequence[int], columns: np.ndarray) -> np.ndarray:
    rows = table[np.array(numbers) - 1].astype(np.float32)
    return (rows[:, columns] if table.shape[1] > 1 else rows)[:, None]


def _without_collar(pixels: Pixels) -> np.ndarray:
    values, valid = pixels.values, pixels.valid
    if len(values) >= 3:
        for blank in (0, np.iinfo(values.dtype).max) if values.dtype.kind == "u" else (0,):
            if (values[len(values) // 2] == blank).any():
                valid &= (values != blank).any(axis=0)
    return valid


def _check_same_bands(reference: Raster, cube: Raster) -> None:
    same = len(reference.bands) == len(cube.bands) and not any(
        abs(a.wavelength_nm - b.wavelength_nm) > _WAVELENGTH_AGREEMENT_NM
        for a, b in zip(reference.bands, cube.bands, strict=True)
        if a.wavelength_nm and b.wavelength_nm
    )
    if not same:
        raise SkyleafError(
            f"{reference.name}: its {len(reference.bands)} bands are not the {len(cube.bands)} of "
            f"{cube.name}, in number or wavelength; give a reference taken with the same camera settings."
        )


def _with_names(bands: Sequence[Band], words: list[str], source: str) -> tuple[Band, ...]:
    colours = [colour_name(word) for word in words]
    nm = [float(word) if word.replace(".", "", 1).isdecimal() else 0 for word in words]
    repeated = len(set(filter(None, colours))) < len(list(filter(None, colours)))
    if len(words) != len(bands) or repeated or not (any(colours) or max(nm) >= 200):
        raise SkyleafError(
            f"{source}: has {len(bands)} bands, which --bands {','.join(words)} does not name once each; "
            "give them in the file's order, such as --bands blue,green,red,rededge,nir."
        )
    return tuple(
        replace(band, name=colour, description=word, wavelength_nm=wavelength or None)
        for band, word, colour, wavelength in zip(bands, words, colours, nm, strict=True)
    )


def _with_wavelengths(bands: Sequence[Band], path: PathLike, source: str) -> tuple[Band, ...]:
    table = tables.read_table(path)
    column = next((c for c in table if tables.name_key(c).startswith(("wav", "wl", "nm", "lambda"))), None)
    values = tables.numbers(table, column or tables.find_column(table, "wavelength", path), path)
    if len(values) != len(bands) or not (values > 0).all():
        raise SkyleafError(
            f"{path}: holds {(values > 0).sum()} wavelengths in {len(values)} rows, and {source} has "
            f"{len(bands)} bands; give one for each band, in order."
        )
    return tuple(
        replace(b, wavelength_nm=nanometres(nm)) for b, nm in zip(bands, values.tolist(), strict=True)
    )
