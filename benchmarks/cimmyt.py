"""Yield of CIMMYT's 776 wheat lines from all 250 bands and from three, on the authors' folds."""

import pandas as pd

from benchmarks.common import data_folder, print_table
from skyleaf.features.selection import METHODS, Rule
from skyleaf.features.yield_classes import Grading
from skyleaf.regression.fitting import fit_model
from skyleaf.regression.folds import Folds
from skyleaf.regression.spectra import SPECTRAL_MODELS, three_bands
from skyleaf.workflows.yield_scores import compare


def main() -> None:
    table = pd.read_csv(data_folder() / "spectra/cimmyt-wheat/yield_and_spectra_E1.csv")
    spectra, yields, folds = table.filter(regex="^wl"), table["E1"], Folds.given(table["CV"])
    grading = Grading.of(yields, None, None)
    classes = grading.grade(yields)
    held_out = {"all bands": fit_model(spectra, yields, folds, SPECTRAL_MODELS).predictions}
    for method in METHODS:
        chosen = three_bands(spectra, classes, yields, folds, Rule(method))
        held_out[f"{method}: {', '.join(chosen.bands)}"] = chosen.predictions
    print_table(compare(held_out, classes, grading).to_dict("records"))


if __name__ == "__main__":
    main()
