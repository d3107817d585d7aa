"""`skyleaf health` on an 8 cm mosaic, beside a plain PyTorch sliding window of a ResNet-18 U-Net.

Both are whole processes. The peer is untrained, writes nothing, and gets a smaller mosaic, as it is slow;
its rate leaves out its start-up, which favours it.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import print_table, skyleaf_process
from benchmarks.mosaics import mosaic

SIDE_PX, PEER_SIDE_PX, WINDOW_PX, STRIDE_PX = 14_000, 2_752, 512, 448


def sliding_window(path: str) -> float:
    """Seconds to map a mosaic at its own resolution."""
    import rasterio
    import segmentation_models_pytorch as smp
    import torch

    network, start = smp.Unet("resnet18", encoder_weights=None).eval(), time.perf_counter()
    with rasterio.open(path) as file, torch.inference_mode():
        for top in range(0, file.height - WINDOW_PX + 1, STRIDE_PX):
            for left in range(0, file.width - WINDOW_PX + 1, STRIDE_PX):
                pixels = file.read(window=((top, top + WINDOW_PX), (left, left + WINDOW_PX)))
                network(torch.from_numpy(pixels)[None] / 255).sigmoid()
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large, small = (mosaic(folder, side, gsd_m=0.08) for side in (SIDE_PX, PEER_SIDE_PX))
        command = [sys.executable, "-m", "benchmarks.speed_health", small]
        peer = PEER_SIDE_PX**2 / 1e6 / float(subprocess.check_output(command))
        rows = [
            {"Program": "PyTorch, ResNet-18 U-Net", "Megapixels a second": peer, "Ratio": 1, "Peak MB": None}
        ]
        for words in (["health"], ["segment", "--model", "health"]):
            usage = skyleaf_process(*words, large, "-o", folder / words[0])
            rate = SIDE_PX**2 / 1e6 / usage.seconds
            figures = (f"skyleaf {words[0]}", rate, rate / peer, usage.peak_mb)
            rows.append(dict(zip(rows[0], figures, strict=True)))
        print_table(rows)


if __name__ == "__main__":
    print(sliding_window(sys.argv[1])) if sys.argv[1:] else main()
