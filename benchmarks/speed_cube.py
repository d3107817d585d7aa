"""`skyleaf bands` on a simulated 4 GB cube, against reading the file: `[GIGABYTES [INTERLEAVE]]` (Linux)."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import print_table, python_process, skyleaf_process

BANDS, COLUMNS, BLOCK_ROWS = 176, 2_000, 32
READ = """
import sys
with open(sys.argv[1], "rb", buffering=0) as file:
    buffer = bytearray(16 << 20)
    while file.readinto(buffer):
        pass
"""
READ_GDAL = """
import sys, rasterio
with rasterio.Env(GDAL_CACHEMAX=256 << 20), rasterio.open(sys.argv[1]) as file:
    for top in range(0, file.height, 32):
        file.read(window=((top, top + 32), (0, file.width)))
"""


def write_cube(path: Path, gigabytes: float, interleave: str) -> None:
    """Smooth random spectra, as 16-bit ENVI."""
    blocks = round(gigabytes * 1e9 / (BANDS * COLUMNS * BLOCK_ROWS * 2))
    steps = np.random.default_rng(0).integers(-50, 51, (BLOCK_ROWS, COLUMNS, BANDS))
    block = (5_000 + steps.cumsum(axis=2)).astype("<u2")
    block = np.ascontiguousarray(block.transpose(0, 2, 1) if interleave == "bil" else block)
    with path.open("wb") as file:
        for _ in range(blocks):
            file.write(block)
        os.fsync(file.fileno())
    path.with_suffix(".hdr").write_text(
        f"ENVI\nsamples = {COLUMNS}\nlines = {blocks * BLOCK_ROWS}\nbands = {BANDS}\ndata type = 12\n"
        f"interleave = {interleave}\nbyte order = 0\n"
        "map info = {UTM, 1, 1, 5e5, 5e6, 0.05, 0.05, 33, North, WGS-84}\n"
    )


def uncached(path: Path) -> Path:
    """The path, once the file has been dropped from the page cache."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path


def main(gigabytes: float = 4, interleave: str = "bil") -> None:
    with tempfile.TemporaryDirectory() as folder:
        cube = Path(folder, "cube.dat")
        write_cube(cube, float(gigabytes), interleave)
        runs = {
            "Read the bytes from disk": python_process("-c", READ, uncached(cube)),
            "Read the bytes from the page cache": python_process("-c", READ, cube),
            "Read the pixels with GDAL, from disk": python_process("-c", READ_GDAL, uncached(cube)),
            "skyleaf bands, from disk": skyleaf_process("bands", uncached(cube), "-o", Path(folder, "out")),
        }
    ours = runs["skyleaf bands, from disk"].seconds
    print_table(
        {
            "Run": name,
            "Seconds": run.seconds,
            "Peak MB": run.peak_mb,
            "skyleaf bands over this": ours / run.seconds,
        }
        for name, run in runs.items()
    )


if __name__ == "__main__":
    main(*sys.argv[1:])  # type: ignore[arg-type]
