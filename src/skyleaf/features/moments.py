"""Means and covariances of a cube's bands, and of each set of labelled zones, from one pass."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from threadpoolctl import threadpool_limits

from skyleaf.features.runs import scan
from skyleaf.features.zonal import gather
from skyleaf.sources.spectra import Spectra
from skyleaf.sources.windows import Window

_CHUNK_PX = 2_048
_DOUBLE_BELOW = 100_000_000  # Values. Larger cubes multiply in float32: twice as fast, and good to 1e-6.
_SAMPLE_VALUES = 20_000_000
_MOST_THREADS = 4


@dataclass(frozen=True)
class Moments:
    """Of `count` spectra: their `mean`, and the `scatter` (sums of products) round it. They add up."""

    count: int
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, dtype: type = np.float64) -> "Moments":
        """From (bands, ...) values. Each chunk is centred near the mean and multiplied as `dtype`."""
        values = values.reshape(len(values), 1, -1) if values.ndim == 2 else values
        bands, count = len(values), values[0].size
        if not count:
            return cls(0, np.zeros(bands), np.zeros((bands, bands)))
        rough: np.ndarray = np.median(
            values[:, len(values[0]) // 2, :: values.shape[2] // 15 + 1], axis=1
        ).astype(dtype)
        products = np.zeros((bands + 1, bands + 1))
        for chunk in _chunks(values, rough):
            products += chunk @ chunk.T
        shift = products[-1, :-1] / count
        return cls(count, rough + shift, products[:-1, :-1] - count * np.outer(shift, shift))

    def __add__(self, other: "Moments") -> "Moments":
        count, shift = self.count + other.count, other.mean - self.mean
        if not count or not self.count:
            return Moments(count, other.mean, other.scatter * bool(count))
        between = np.outer(shift, shift * (self.count * other.count / count))
        return Moments(
            count, self.mean + shift * (other.count / count), self.scatter + other.scatter + between
        )

    def __sub__(self, other: "Moments") -> "Moments":
        return self + Moments(-other.count, other.mean, -other.scatter)

    @property
    def covariance(self) -> np.ndarray:
        return self.scatter / max(self.count - 1, 1)

    def only(self, rows: np.ndarray) -> "Moments":
        return Moments(self.count, self.mean[rows], self.scatter[np.ix_(rows, rows)])


class Scan(NamedTuple):
    """The `whole` cube's moments, those of each key, and an even sample of each key's (bands, pixels)."""

    whole: Moments
    keyed: dict[int, Moments]
    samples: dict[int, np.ndarray]


def scan_cube(cube: Spectra, zones: np.ndarray, keys: np.ndarray, report: Callable[[float], None]) -> Scan:
    """Moments of the good bands. `zones` are polygons in map coordinates; those with one key are pooled."""
    polygons, bands = cube.grid.to_pixels(zones), len(cube.good)
    dtype = np.float64 if bands * cube.grid.width * cube.grid.height < _DOUBLE_BELOW else np.float32
    step = int(shapely.area(polygons).sum() * bands // _SAMPLE_VALUES) + 1
    work = partial(_scan_window, cube, shapely.STRtree(polygons), keys, dtype, step)
    whole = empty = Moments.of(np.zeros((bands, 0)))
    keyed, samples = dict.fromkeys(keys.tolist(), empty), defaultdict(list)
    windows = cube.windows(bands)
    for done, part in enumerate(_in_threads(work, windows), 1):
        whole += part.whole
        for key, moments in part.keyed.items():
            keyed[key] += moments
            samples[key].append(part.samples[key])
        report(done / len(windows))
    return Scan(whole, keyed, {key: np.hstack(parts) for key, parts in samples.items()})


def _scan_window(
    cube: Spectra, tree: shapely.STRtree, keys: np.ndarray, dtype: type, step: int, window: Window
) -> Scan:
    pixels = cube.read(window)
    values, valid = pixels.values, pixels.valid
    if not valid.all():
        values = gather(values, np.flatnonzero(valid))
    found = Scan(Moments.of(values, dtype), {}, {})
    if len(near := tree.query(shapely.box(*window))):
        runs = scan(tree.geometries[near], window)
        offsets, key_of = runs.offsets(window), np.repeat(keys[near][runs.zone], runs.right - runs.left)
        kept = valid.ravel()[offsets]
        key_of, places = key_of[kept], (valid.cumsum() - 1)[offsets[kept]]
        flat = _flat(values)
        for key in np.unique(key_of).tolist():
            own = gather(flat, places[key_of == key])
            found.keyed[key], found.samples[key] = Moments.of(own), own[:, ::step].astype(np.float32)
    return found


def _flat(values: np.ndarray) -> np.ndarray:
    """(bands, 1, pixels), copied only if it must be."""
    return values.reshape(len(values), 1, -1)


def _chunks(values: np.ndarray, rough: np.ndarray) -> Iterator[np.ndarray]:
    """(bands + 1, pixels) pieces that fit the cache: the centred values, and ones to sum them with."""
    bands, rows, columns = values.shape
    down, across = max(1, _CHUNK_PX // columns), min(columns, _CHUNK_PX)
    by_pixel = values.strides[0] == values.itemsize
    for top in range(0, rows, down):
        for left in range(0, columns, across):
            part = values[:, top : top + down, left : left + across]
            chunk = np.empty((bands + 1, part[0].size), rough.dtype, "F" if by_pixel else "C")
            chunk[-1] = 1
            np.subtract(part, rough[:, None, None], out=chunk[:-1].reshape(part.shape), dtype=rough.dtype)
            yield chunk


def _in_threads(work: Callable[[Window], Scan], windows: list[Window]) -> Iterator[Scan]:
    """Results in order, with only a few windows in memory. One more thread than cores waits on the disk."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS) + 1
    pending: deque[Future[Scan]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for window in windows:
            pending.append(pool.submit(work, window))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
