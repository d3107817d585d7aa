"""How `skyleaf trees` grows with the mosaic, resumes, and spreads over workers. It needs 10 GB of disk."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import typer

from benchmarks.common import Usage, print_table, skyleaf_process
from benchmarks.mosaics import mosaic


def rows(folder: Path, huge: bool) -> Iterator[dict[str, object]]:
    def run(name: str, raster: Path, *options: object) -> tuple[Usage, bytes]:
        return skyleaf_process("trees", raster, *options, "-o", folder / name), (
            folder / name / "trees.csv"
        ).read_bytes()

    def row(name: str, usage: Usage, note: str = "") -> dict[str, object]:
        return {"Run": name, "Seconds": usage.seconds, "Peak memory, MB": usage.peak_mb, "Comparison": note}

    small, _ = run("small", mosaic(folder, 4_000))
    yield row("4,000 px square", small)
    raster = mosaic(folder, 12_650)
    whole, trees = run("whole", raster)
    yield row(
        "12,650 px",
        whole,
        f"{whole.seconds / small.seconds:.1f}x the time, {whole.peak_mb / small.peak_mb:.2f}x the memory",
    )

    killed = subprocess.Popen([sys.executable, "-m", "skyleaf", "trees", raster, "-o", folder / "killed"])
    time.sleep(0.7 * whole.seconds)
    killed.kill()
    killed.wait()
    rest, again = run("killed", raster)
    yield row(
        "12,650 px, after a kill at 70%",
        rest,
        f"{rest.seconds / whole.seconds:.0%} of a whole run; same trees: {again == trees}",
    )

    (one, first), (two, second) = (run(f"workers-{count}", raster, "--workers", count) for count in (1, 2))
    yield row("12,650 px, one worker", one, f"same trees: {first == trees}")
    yield row(
        "12,650 px, two workers",
        two,
        f"{one.seconds / two.seconds:.2f}x as fast; same trees: {second == trees}",
    )

    everywhere = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(everywhere)})  # Else the merge has the second core to itself.
    alone, _ = run("one-core", raster, "--workers", 1)
    os.sched_setaffinity(0, everywhere)
    yield row(
        "12,650 px, one worker on one core", alone, f"two are {alone.seconds / two.seconds:.2f}x as fast"
    )

    for tiled in (True, False) if huge else ():
        raster = mosaic(folder, 40_000, tiled, compress="none")
        usage, trees = run("huge", raster)
        yield row(
            f"40,000 px, {'tiled' if tiled else 'striped'}", usage, f"{len(trees.splitlines()) - 1:,} trees"
        )
        raster.unlink()


def main(huge: bool = True) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(rows(Path(folder), huge))


if __name__ == "__main__":
    typer.run(main)
