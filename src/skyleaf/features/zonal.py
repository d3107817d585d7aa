"""Statistics of the pixels in each zone (a plot, a crown), from one pass over a raster in flat memory.

`statistics` covers bands as stored. For anything made from them (an index, a class's share), loop over
`batches` and add the values to a `Tally`. A pixel belongs to every zone that holds its centre.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import ArrayLike

from skyleaf.errors import SkyleafError
from skyleaf.features.runs import scan
from skyleaf.sources.raster import Raster
from skyleaf.sources.windows import Window

PERCENTILE_PIXELS = 100_000  # Percentiles of a larger zone come from about this many, evenly spread.


@dataclass(frozen=True)
class Batch:
    """The valid pixels of one window, zone after zone: `counts[i]` of them lie in zone `zones[i]`.

    `values` is (bands, pixels) as stored; `offsets` are their places in the flattened `window`.
    `blanks` counts each zone's pixels that hold no data. `finished` zones come in no later batch.
    """

    zones: np.ndarray
    counts: np.ndarray
    blanks: np.ndarray
    values: np.ndarray
    window: Window
    offsets: np.ndarray
    finished: np.ndarray
    zone_px: np.ndarray

    def where(self, keep: np.ndarray) -> tuple["Batch", np.ndarray]:
        """The batch of some of the pixels, without their `values`, and their places in this one."""
        places, counts = np.flatnonzero(keep), _reduce(np.add, keep, self.counts, np.intp)
        return replace(self, counts=counts, values=self.values[:0], offsets=self.offsets[places]), places

    @property
    def centres(self) -> np.ndarray:
        """The (column, row) of each pixel's centre on the raster, (pixels, 2)."""
        rows, columns = np.divmod(self.offsets, self.window.width)
        return np.stack([columns + self.window.left, rows + self.window.top], axis=1) + 0.5


def batches(raster: Raster, zones: ArrayLike, numbers: Sequence[int] | None = None) -> Iterator[Batch]:
    """Read each pixel under `zones` (polygons in the raster's map coordinates) once; skip the rest."""
    polygons = raster.grid.to_pixels(np.asarray(zones, object))
    windows = raster.windows(len(numbers or raster.bands))
    tree, area_px = shapely.STRtree(polygons), shapely.area(polygons)
    touched = [np.sort(tree.query(shapely.box(*window))) for window in windows]
    remaining = np.bincount(np.concatenate(touched), minlength=len(polygons))
    for window, near in zip(windows, touched, strict=True):
        remaining[near] -= 1
        runs = scan(polygons[near], window) if len(near) else None
        if runs is None or not len(runs.zone):
            continue
        pixels = raster.read(runs.bounds, numbers)
        offsets = runs.offsets(runs.bounds)
        sizes = counts = np.bincount(runs.zone, runs.right - runs.left, len(near)).astype(np.intp)
        if not pixels.valid.all():
            valid = pixels.valid.ravel()[offsets]
            offsets, counts = offsets[valid], _reduce(np.add, valid, sizes, np.intp)
        values = gather(pixels.values, offsets)
        yield Batch(
            near, counts, sizes - counts, values, runs.bounds, offsets, remaining[near] == 0, area_px[near]
        )


class Tally:
    """Running `stats` of one quantity in each zone: count, sum, mean, sd, min, max, median, p0 to p100.

    Values that are not finite are left out. `sd` divides by the count.
    """

    def __init__(self, zone_count: int, stats: Sequence[str] = ("mean",)) -> None:
        self.stats = tuple(stats)
        self._percents = {name: percent for name in stats if (percent := _percent(name)) is not None}
        self._count, self._sum, self._squares = np.zeros((3, zone_count))
        self._found = {name: np.full(zone_count, np.nan) for name in stats if name not in _MOMENTS}
        self._waiting: dict[int, list[np.ndarray]] = defaultdict(list)

    def add(self, batch: Batch, values: np.ndarray) -> None:
        """Add one value for each of the batch's pixels."""
        counts, sums = batch.counts, _reduce(np.add, values, batch.counts, np.float64)
        if not np.isfinite(sums).all():
            finite = np.isfinite(values)
            values, counts = values[finite], _reduce(np.add, finite, counts, np.intp)
            sums = _reduce(np.add, values, counts, np.float64)
        if "sd" in self.stats:
            self._add_squares(batch.zones, values, counts, sums / np.maximum(counts, 1))
        self._count[batch.zones] += counts
        self._sum[batch.zones] += sums
        for name, pick in (("min", np.fmin), ("max", np.fmax)):
            if name in self.stats:
                extremes = np.where(counts > 0, _reduce(pick, values, counts, values.dtype), np.nan)
                self._found[name][batch.zones] = pick(self._found[name][batch.zones], extremes)
        if self._percents:
            self._add_samples(batch, values, counts)

    def result(self) -> dict[str, np.ndarray]:
        """Each statistic, (zones,). All but count and sum are NaN for a zone without values."""
        self._settle(list(self._waiting))
        count = np.where(self._count > 0, self._count, np.nan)
        moments = (self._count.astype(int), self._sum, self._sum / count, np.sqrt(self._squares / count))
        found = {**dict(zip(_MOMENTS, moments, strict=True)), **self._found}
        return {name: found[name] for name in self.stats}

    def _add_squares(
        self, zones: np.ndarray, values: np.ndarray, counts: np.ndarray, means: np.ndarray
    ) -> None:
        """Chan, Golub and LeVeque's (1979) update, which loses no digits to a large mean."""
        deviations = np.repeat(means.astype(np.result_type(values.dtype, np.float32)), counts)
        np.square(np.subtract(values, deviations, out=deviations), out=deviations)
        before = self._count[zones]
        shift = means - self._sum[zones] / np.maximum(before, 1)
        between = shift**2 * before * counts / np.maximum(before + counts, 1)
        self._squares[zones] += _reduce(np.add, deviations, counts, deviations.dtype) + between

    def _add_samples(self, batch: Batch, values: np.ndarray, counts: np.ndarray) -> None:
        steps = np.ceil(batch.zone_px / PERCENTILE_PIXELS).clip(1).astype(int)
        for zone, end, count, step in zip(batch.zones, counts.cumsum(), counts, steps, strict=True):
            if count:
                self._waiting[zone].append(values[end - count : end : step].copy())
        self._settle([zone for zone in batch.zones[batch.finished] if zone in self._waiting])

    def _settle(self, zones: list[int]) -> None:
        """Percentiles, interpolated as NumPy's are."""
        if not zones:
            return
        samples = [np.sort(np.concatenate(self._waiting.pop(zone))) for zone in zones]
        sizes, ordered = np.array([len(sample) for sample in samples]), np.concatenate(samples).astype(float)
        for name, percent in self._percents.items():
            place = (sizes - 1) * percent / 100
            below, above = (
                ordered[sizes.cumsum() - sizes + f(place).astype(int)] for f in (np.floor, np.ceil)
            )
            self._found[name][zones] = below + (above - below) * (place % 1)


def statistics(
    raster: Raster, zones: ArrayLike, stats: Sequence[str] = ("mean",), numbers: Sequence[int] | None = None
) -> dict[str, np.ndarray]:
    """Each of `stats` (see `Tally`) for the bands `numbers`, all by default: (zones, bands)."""
    zones = np.asarray(zones, object)
    tallies = [Tally(len(zones), stats) for _ in numbers or raster.bands]
    for batch in batches(raster, zones, numbers):
        for tally, values in zip(tallies, batch.values, strict=True):
            tally.add(batch, values)
    results = [tally.result() for tally in tallies]
    return {name: np.stack([result[name] for result in results], axis=1) for name in stats}


_MOMENTS = ("count", "sum", "mean", "sd")


def _percent(name: str) -> float | None:
    if name in (*_MOMENTS, "min", "max"):
        return None
    if name != "median" and not re.fullmatch(r"p(\d\d?|100)", name, re.ASCII):
        raise SkyleafError(f"--stats {name}: is unknown; choose from mean, sd, min, max, median, p0 to p100.")
    return 50 if name == "median" else float(name[1:])


def _reduce(
    function: np.ufunc, values: np.ndarray, counts: np.ndarray, dtype: np.typing.DTypeLike
) -> np.ndarray:
    """Reduce consecutive stretches of these lengths; an empty one gives 0."""
    totals, filled = np.zeros(len(counts), dtype), counts > 0
    if len(values):
        with np.errstate(invalid="ignore"):
            totals[filled] = function.reduceat(values, (counts.cumsum() - counts)[filled], dtype=dtype)
    return totals


def gather(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(bands, pixels) from (bands, height, width), whichever way that lies in memory."""
    if values.strides[0] == values.itemsize:
        return values.transpose(1, 2, 0).reshape(-1, len(values)).take(offsets, axis=0).T
    return values.reshape(len(values), -1).take(offsets, axis=1)
