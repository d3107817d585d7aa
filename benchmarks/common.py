"""What the benchmarks share: the data folder, timers and Markdown tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from skyleaf.report.page import number


class Usage(NamedTuple):
    seconds: float
    peak_mb: float


def data_folder() -> Path:
    """The real data sets, from SKYLEAF_DATA."""
    if "SKYLEAF_DATA" not in os.environ:
        sys.exit("Set SKYLEAF_DATA to the folder of data sets; see docs/data.md.")
    return Path(os.environ["SKYLEAF_DATA"])


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least wall time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def python_process(*arguments: object) -> Usage:
    """Wall time and peak memory of a whole Python process (Linux)."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, process.args)
    return Usage(time.perf_counter() - start, usage.ru_maxrss / 1024)


def skyleaf_process(*arguments: object) -> Usage:
    """Wall time and peak memory of a whole `skyleaf` command."""
    return python_process("-m", "skyleaf", *arguments)


def print_table(rows: Iterable[Mapping[str, object]]) -> None:
    """Print rows that share their keys as a Markdown table, each as soon as it is measured."""
    for index, row in enumerate(rows):
        if not index:
            print(f"\n| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(map(number, row.values()))} |", flush=True)
