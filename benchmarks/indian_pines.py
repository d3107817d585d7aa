"""Band selection on Indian Pines: each method's three bands on held-out fields, with two classifiers."""

import numpy as np
import shapely
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import data_folder, print_table
from skyleaf.features import band_trials
from skyleaf.features.band_trials import FOLDS, Trial
from skyleaf.features.moments import Scan, scan_cube
from skyleaf.features.selection import Rule, Selector
from skyleaf.sources.spectra import Sensor, Spectra
from skyleaf.workflows.bands import read_fields

RULES = {
    "exhaustive (default)": Rule(),
    "exhaustive, mean JM": Rule(criterion="mean"),
    "exhaustive, worst pair": Rule(criterion="worst"),
    "stepwise": Rule("stepwise"),
    "stepwise, groups of 8": Rule("stepwise", group_width=8),
    "OIF": Rule("oif"),
    "ABS": Rule("abs"),
}


def nearest_neighbours(scan: Scan, trial: Trial) -> dict[str, float]:
    """The same folds and bands with a classifier that, unlike JM, assumes no Gaussians."""
    keys = [key for key in scan.samples if key // FOLDS in band_trials.testable(scan)]
    values = np.hstack([scan.samples[key] for key in keys]).T
    classes, folds = np.divmod(np.repeat(keys, [scan.samples[key].shape[1] for key in keys]), FOLDS)
    found = np.empty_like(classes)
    for fold, triple in trial.triples.items():
        model = make_pipeline(StandardScaler(), KNeighborsClassifier(15))
        model.fit(values[folds != fold][:, triple], classes[folds != fold])
        found[folds == fold] = model.predict(values[folds == fold][:, triple])
    return {
        "k-NN accuracy": accuracy_score(classes, found),
        "k-NN recall": balanced_accuracy_score(classes, found),
    }


def main() -> None:
    folder = data_folder() / "spectra/indian-pines"
    cube = Spectra(folder / "Indian_pines_corrected.npy")
    fields, classes, _, _ = read_fields(cube.path, folder / "Indian_pines_gt.npy", Sensor())
    keys = band_trials.fold_keys(classes, shapely.area(fields))
    scan = scan_cube(cube, fields, keys, lambda _: None)
    selector = Selector(scan.whole)
    best = selector.rank(Rule("oif"))
    print(f"Best OIF: bands {best[0] + 1}, {selector.describe(best)['oif'][0]:,.1f}.")
    print(f"{len(band_trials.testable(scan))} classes have several fields.")
    trials = band_trials.compare(scan, list(RULES.values()))
    print_table(
        {
            "Method": name,
            "Accuracy": trial.accuracy,
            "Recall": trial.mean_recall,
            **nearest_neighbours(scan, trial),
        }
        for name, trial in zip(RULES, trials, strict=True)
    )


if __name__ == "__main__":
    main()
