"""`lai predict` with Inception V3 against the same network in plain PyTorch, on a real capture."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import torch

import skyleaf
from benchmarks.common import print_table, seconds
from benchmarks.photos import camera_card
from skyleaf.inference.lai_model import LaiModel
from skyleaf.inference.runtime import cores, default_streams, load_network
from skyleaf.training.backbones import Backbone
from skyleaf.training.export import as_batch
from skyleaf.workflows import lai_features, lai_samples
from skyleaf.workflows.lai_backbones import BACKBONES, Method
from skyleaf.workflows.lai_fit import Columns
from tests import canopies

_CAPTURES = 24


def _model(folder: Path) -> LaiModel:
    """Fitted on simulated canopies, and kept in the cache: quantising takes longer than the timing."""
    kept = lai_features.cache_folder() / "benchmark-inception"
    if not kept.exists():
        truth = canopies.trial(folder, plots=16)
        pd.DataFrame({"capture_id": truth.index, "lai": truth}).to_csv(folder / "lai.csv", index=False)
        sheets, method = [folder / "lai.csv", folder / "field.csv"], Method(["inception_v3"], ["ridge"])
        skyleaf.lai_fit(
            folder / "card",
            sheets=sheets,
            plots=folder / "plots.gpkg",
            method=method,
            columns=Columns(numbers=()),
        ).save(kept)
    return LaiModel.load(kept)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model, card = _model(Path(folder)), camera_card(Path(folder, "real"), _CAPTURES)
        whole_s = seconds(lambda: skyleaf.lai_predict(model, card)) / _CAPTURES
        samples = lai_samples.captures(card)
        chip, bands = samples.items[0].read(), model.card.bands
    image, network = chip.image(bands), load_network(model.weights, streams=default_streams())
    with ThreadPoolExecutor(default_streams()) as pool:
        ours_s = seconds(lambda: list(pool.map(network, [image] * _CAPTURES)), 3) / _CAPTURES
    plain = Backbone(BACKBONES["inception_v3"], len(bands)).eval()
    torch.set_num_threads(cores())
    with torch.no_grad():
        batch = as_batch([image]).contiguous()
        torch_s = seconds(lambda: [plain(batch) for _ in range(8)], 3) / 8
    row = {
        "cores": cores(),
        "int8": model.card.int8,
        "PyTorch, ms": torch_s * 1e3,
        "Skyleaf, ms": ours_s * 1e3,
    }
    print_table([row | {"times faster": torch_s / ours_s, "s a capture from raw files": whole_s}])


if __name__ == "__main__":
    main()
