"""Bison-Fly's yield classes by the network and the plot model: `[MINUTES [ARCH [ENCODER]]]`.

MINUTES go to the held-out folds (two each; ten cover all five), and a fifth as many to the paper's split.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np

import skyleaf
from benchmarks.bisonfly import BANDS
from benchmarks.common import data_folder, print_table
from skyleaf.features.yield_classes import Grading
from skyleaf.workflows.train_classes import Network
from skyleaf.workflows.training_run import Training
from skyleaf.workflows.yield_network import Rival
from skyleaf.workflows.yields import Yields


def same_plots_network(result: Yields, mosaic: Path, training: Training, network: Network) -> float:
    """As the paper does: train on some composites of all plots, and test on other composites of them."""
    triples = np.random.default_rng(0).permutation(list(itertools.combinations(range(1, 6), 3))).tolist()
    with tempfile.TemporaryDirectory() as name:
        labels = result.save(Path(name, "yields")) / "labels.gpkg"
        model = skyleaf.train_classes(mosaic, training, network, labels=labels, composites=triples[2:]).model
        found = [skyleaf.segment(mosaic, model=model, bands=each, plots=labels).plots for each in triples[:2]]
    return float(np.mean([plots["class"] == plots["label"] for plots in found]))


def same_plots_model(result: Yields) -> float:
    found = Grading(result.summary["thresholds"], None).grade(
        result.fit.model.predict(result.traits)["predicted"]
    )
    return float((found == result.plots["yield_class"])[result.plots["yield"].notna()].mean())


def main(minutes: str = "10", *names: str) -> None:
    folder, network = data_folder() / "fields/bisonfly-wheat", Network(*names)
    given = {"plots": folder / "Shapefile/Shapefile.shp", "bands": BANDS, "line": "NAME"}
    result = skyleaf.yields(folder / "5band", **given, rival=Rival(Training(float(minutes)), network))
    print_table(result.comparison.to_dict("records"))
    print(f"\n{result.summary['verdict']}")
    mosaic, training = next(folder.glob("5band/*_DAP_67_*.tif")), Training(max(0.5, float(minutes) / 5))
    scores = {
        "plot model": same_plots_model(result),
        "network": same_plots_network(result, mosaic, training, network),
    }
    print_table(
        {"model": name, "accuracy on the plots it trained on": score} for name, score in scores.items()
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
