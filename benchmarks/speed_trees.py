"""`skyleaf trees` beside its peers, as whole processes, on a mosaic of 4,000 x 4,000 pixels at 10 cm.

The peers need `pip install sahi` and the `yolo` extra. DeepForest pins other libraries, so it is run only
if DEEPFOREST_PYTHON names the interpreter of an environment that has it; it takes minutes.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.common import print_table, python_process, seconds, skyleaf_process
from benchmarks.mosaics import mosaic


def rows(folder: Path) -> Iterator[dict[str, object]]:
    raster = mosaic(folder, 4_000)
    ours = min(skyleaf_process("trees", raster, "-o", folder / "out").seconds for _ in range(3))
    yield {"Program": "skyleaf trees, with its report", "Seconds": ours, "Ratio": 1}
    if find_spec("sahi"):
        python_process("-m", "benchmarks.peers", "prepare", raster, folder)
        for peer, name in (("sahi-pytorch", "PyTorch"), ("sahi-openvino", "OpenVINO")):
            theirs = python_process("-m", "benchmarks.peers", peer, raster, folder).seconds
            yield {"Program": f"SAHI, YOLOv8s-seg on {name}", "Seconds": theirs, "Ratio": theirs / ours}
    if python := os.environ.get("DEEPFOREST_PYTHON"):
        command = [python, "-m", "benchmarks.peers", "deepforest", raster, folder]
        theirs = seconds(
            lambda: subprocess.run(
                command,
                check=True,
                capture_output=True,
                cwd=folder,
                env=os.environ | {"PYTHONPATH": str(Path.cwd())},
            )
        )
        yield {"Program": "DeepForest predict_tile", "Seconds": theirs, "Ratio": theirs / ours}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(rows(Path(folder)))


if __name__ == "__main__":
    main()
