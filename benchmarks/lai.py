"""What `lai fit` scores on Bison-Fly's wheat, on a vineyard's table, and on simulated canopies.

Name parts to run only those: wheat, stages, vineyard, simulated, trained.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import skyleaf
from benchmarks.common import data_folder, print_table
from skyleaf.regression.fitting import fit_model
from skyleaf.regression.folds import Folds
from skyleaf.sources.tables import read_table
from skyleaf.sources.vectors import read_plots
from skyleaf.workflows.lai_fit import Columns, Method
from tests import canopies

Rows = Iterator[dict[str, object]]
_BANDS = "blue,green,red,rededge,nir"


def _bison_fly(*days: int) -> tuple[list[Path], Path]:
    folder = data_folder() / "fields/bisonfly-wheat"
    return [next(folder.glob(f"5band/*_DAP_{day}_*")) for day in days], folder / "Shapefile/Shapefile.shp"


def _by_input(fit, **first: object) -> Rows:
    for backbone, rows in fit.inputs.groupby("backbone", sort=False):
        yield {**first, "backbone": backbone, **dict(zip(rows["input"], rows["r2"], strict=True))}


def wheat(folder: Path) -> Rows:
    """R² from the flight 67 days after planting and the days to heading and maturity, with lines held out."""
    mosaics, plots = _bison_fly(67)
    for target in ("YLD", "HT"):
        columns, method = (
            Columns(target, group="NAME", numbers=["DH", "MAT_DAY"]),
            Method(["mobilenetv4", "none"]),
        )
        fit = skyleaf.lai_fit(mosaics, plots=plots, bands=_BANDS, columns=columns, method=method)
        yield from _by_input(fit, target=target)


def stages(folder: Path) -> Rows:
    """Which of five flights a plot's picture is from, for every fourth plot, with plots held out."""
    days = (31, 46, 55, 67, 73)
    mosaics, plots = _bison_fly(*days)
    read_plots(plots)[::4].to_file(folder / "plots.gpkg")
    pd.DataFrame({"flight": [f"dap{day}" for day in days], "crop": days}).to_csv(
        folder / "stages.csv", index=False
    )
    files = {"plots": folder / "plots.gpkg", "sheets": folder / "stages.csv", "bands": _BANDS}
    fit = skyleaf.lai_fit(
        mosaics, **files, columns=Columns("HT", numbers=()), method=Method(candidates=["ridge"])
    )
    for row in fit.backbones.itertuples():
        yield {"pictures": len(fit.predictions), "input": row.input, "growth stage accuracy": row.accuracy}


def vineyard(folder: Path) -> Rows:
    table = read_table(data_folder() / "tables/vineyard-lai/Demo_LAI_AggieAir.xlsx")
    features, folds = table.drop(columns="Avg_LAI").select_dtypes("number"), Folds.contiguous(len(table))
    board = fit_model(features, table["Avg_LAI"], folds, Method().candidates).leaderboard
    yield from board[["model", "r2", "rmse", "coverage"]].to_dict("records")


def _reference(folder: Path, plots: int) -> list[Path]:
    canopies.trial(folder, plots, days=(20, 40, 60))
    skyleaf.lai_reference(folder / "quadrats.csv", leaves=folder / "leaves.csv", frames=folder / "card").save(
        folder / "ref"
    )
    return [folder / "ref/reference.csv", folder / "field.csv"]


def simulated(folder: Path) -> Rows:
    """From raw files and leaves to a model, and then to a second simulated trial."""
    fit = skyleaf.lai_fit(folder / "card", sheets=_reference(folder, 30))
    new = folder / "new"
    truth = canopies.trial(new, 20, days=(20, 40, 60), seed=1)
    table = skyleaf.lai_predict(
        fit.model, new / "card", sheets=new / "field.csv", plots=new / "plots.gpkg"
    ).predictions
    true = truth[table["capture_id"]].to_numpy()
    second = {
        "crop accuracy": fit.summary["crop_accuracy"],
        "second trial R²": 1 - np.mean((table["predicted"] - true) ** 2) / true.var(),
        "within the interval": np.mean((table["lower"] <= true) & (true <= table["upper"])),
    }
    yield from (row | second for row in _by_input(fit))


def trained(folder: Path) -> Rows:
    """The published method, cut down to the small backbone and four epochs, on simulated canopies."""
    sheets, method = (
        _reference(folder, 16),
        Method(candidates=["lightgbm"], epochs=4, compact=False, rgb_only=True),
    )
    pd.DataFrame({"plot": [f"Q{n}" for n in range(16)], "half": np.arange(16) // 8}).to_csv(
        folder / "halves.csv", index=False
    )
    fit = skyleaf.lai_fit(
        folder / "card", sheets=[*sheets, folder / "halves.csv"], columns=Columns(group="half"), method=method
    )
    yield from (row | {"crop accuracy": fit.summary["crop_accuracy"]} for row in _by_input(fit))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (wheat, stages, vineyard, simulated, trained)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            print_table(parts[name](Path(scratch)))
