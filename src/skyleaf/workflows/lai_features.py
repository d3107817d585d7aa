"""Measuring many pictures, on all cores, and remembering what was measured."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from skyleaf.errors import SkyleafError
from skyleaf.features.chips import Chip
from skyleaf.inference.runtime import default_streams, load_network
from skyleaf.progress import progress_bar
from skyleaf.version import __version__
from skyleaf.workflows.lai_samples import Sample, Samples

Measure = Callable[[Chip], np.ndarray]


def cache_folder() -> Path:
    return user_cache_path("skyleaf", ensure_exists=True)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr((__version__, *parts)).encode()).hexdigest()[:32]


def statistics(bands: Sequence[str]) -> Measure:
    return lambda chip: chip.statistics(bands)


def network(weights: bytes | None, bands: Sequence[str], device: str = "cpu") -> Measure:
    """An ONNX backbone's outputs; none without one."""
    if weights is None:
        return lambda chip: np.empty(0, np.float32)
    run = load_network(weights, device, default_streams())
    return lambda chip: run(chip.image(bands))[0]


def extract(
    samples: Samples, measures: Mapping[str, Measure], *, cache: bool = False, progress: bool = False
) -> tuple[Samples, dict[str, np.ndarray]]:
    """The samples that could be read, and each measure's (samples, values). The cache goes by their names."""

    def work(item: Sample, known: dict[str, np.ndarray]) -> dict[str, np.ndarray] | str:
        try:
            chip = item.read() if len(known) < len(measures) else None
        except SkyleafError as error:
            return str(error)
        return {name: measure(chip) for name, measure in measures.items() if chip and name not in known}

    rows, problems = [], []
    with (
        _store(cache) as store,
        ThreadPoolExecutor(default_streams()) as pool,
        progress_bar("Reading pictures", len(samples.items), progress) as update,
    ):
        recalled = [_recall(store, item, measures) for item in samples.items]
        for item, known, new in zip(
            samples.items, recalled, pool.map(work, samples.items, recalled), strict=True
        ):
            if isinstance(new, str):
                problems.append(new)
            elif cache:
                pairs = [
                    (digest(name, item.key), values.astype(np.float32).tobytes())
                    for name, values in new.items()
                ]
                store.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", pairs)
            rows.append(None if isinstance(new, str) else known | new)
            update(len(rows))
    samples = samples.where([row is not None for row in rows], problems)
    return samples, {name: np.stack([row[name] for row in rows if row is not None]) for name in measures}


def _recall(store: sqlite3.Connection, item: Sample, names: Mapping[str, Measure]) -> dict[str, np.ndarray]:
    query = "SELECT value FROM features WHERE key = ?"
    found = {name: store.execute(query, [digest(name, item.key)]).fetchone() for name in names}
    return {name: np.frombuffer(row[0], np.float32) for name, row in found.items() if row}


@contextmanager
def _store(on_disk: bool) -> Iterator[sqlite3.Connection]:
    path = cache_folder() / "features.sqlite" if on_disk else ":memory:"
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as store:
            store.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; "
                "CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, value BLOB)"
            )
            yield store
    except sqlite3.Error as error:
        raise SkyleafError(
            f"{path}: the cache cannot be used ({error}); delete it, or give --no-cache."
        ) from error
