"""Bison-Fly's yield classes by the network and the plot model: `[MINUTES [ARCH [ENCODER]]]`.

MINUTES go to the held-out folds (two each; ten cover all five), and two more to the paper's split.
In their place, such as `250steps` trains on one fold, the same on any machine.
"""

import itertools
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import skyleaf
from benchmarks.bisonfly import BANDS
from benchmarks.common import data_folder, print_table
from skyleaf.features.yield_classes import Grading
from skyleaf.workflows.training_run import Training
from skyleaf.workflows.yield_network import MINUTES_A_FOLD, Rival
from skyleaf.workflows.yields import Yields


def same_plots_network(result: Yields, mosaic: Path, rival: Rival) -> float:
    """As the paper does: train on some composites of all plots, and test on other composites of them."""
    triples = np.random.default_rng(0).permutation(list(itertools.combinations(range(1, 6), 3))).tolist()
    with tempfile.TemporaryDirectory() as name:
        labels, outlines = result.save(Path(name, "out")) / "labels.gpkg", Path(name, "out/plots.gpkg")
        model = skyleaf.train_classes(
            mosaic, rival.training, **rival.options, labels=labels, composites=triples[2:]
        ).model
        found = [
            skyleaf.segment(mosaic, model=model, bands=each, plots=outlines).plots for each in triples[:2]
        ]
    return float(
        np.mean([(plots["class"] == plots["yield_class"])[plots["yield"].notna()] for plots in found])
    )


def same_plots_model(result: Yields) -> float:
    found = Grading(result.summary["thresholds"], None).grade(
        result.fit.model.predict(result.traits)["predicted"]
    )
    return float((found == result.plots["yield_class"])[result.plots["yield"].notna()].mean())


def report(rival: Rival) -> None:
    folder = data_folder() / "fields/bisonfly-wheat"
    given = {"plots": folder / "Shapefile/Shapefile.shp", "bands": BANDS, "line": "NAME"}
    result = skyleaf.yields(folder / "5band", **given, rival=rival)
    print_table(result.comparison.to_dict("records"))
    print(f"\n{result.summary['verdict']}")
    mosaic = next(folder.glob("5band/*_DAP_67_*.tif"))
    training = replace(rival.training, minutes=min(rival.training.minutes, MINUTES_A_FOLD))
    network = same_plots_network(result, mosaic, replace(rival, training=training))
    scores = {"plot model": same_plots_model(result), "network": network}
    print_table({"model": name, "accuracy on its training plots": score} for name, score in scores.items())


def main(length: str = "10", *names: str) -> None:
    steps = length.removesuffix("steps")
    report(
        Rival(
            Training(float(length)) if steps == length else Training(MINUTES_A_FOLD, steps=int(steps)), *names
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
