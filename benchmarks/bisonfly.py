"""The Bison-Fly wheat trial's traits against its authors' table, and yield with whole lines held out."""

import tempfile
from pathlib import Path

import pandas as pd

import skyleaf
from benchmarks.common import data_folder, print_table
from skyleaf.report.result import Result

BANDS = "blue,green,red,rededge,nir"
DAYS = (31, 46, 55, 67, 73)


def main() -> None:
    folder = data_folder() / "fields/bisonfly-wheat"
    given = {"plots": folder / "Shapefile/Shapefile.shp", "bands": BANDS}
    ground = next(folder.glob("DSM/*_DAP_4_*.tif"))
    result = skyleaf.plots_extract(folder / "5band", **given, dsm=folder / "DSM", ground=ground)
    ours, theirs = (
        result.plots.set_index("PLOT"),
        pd.read_csv(folder / "DataTotal.csv").set_index(["DAP", "PLOT"]),
    )
    print_table(
        {
            "Day": day,
            "NDVI, r": ours[f"ndvi_dap{day}"].corr(theirs["NDVI"][day]),
            "Cover, r": ours[f"cover_dap{day}"].corr(theirs["Canopy"][day]),
            "Height against the ruler, r": ours[f"height_p90_m_dap{day}"].corr(ours["HT"]),
            "The authors' height, r": theirs["Height_90"][day].corr(ours["HT"]),
        }
        for day in DAYS
    )
    runs = {"Mosaics and surface models": result, "Mosaics": skyleaf.plots_extract(folder / "5band", **given)}
    print_table({"Traits": name, **_yield_scores(run)} for name, run in runs.items())


def _yield_scores(result: Result) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        fitted = skyleaf.fit(result.save(Path(name, "traits")) / "plots.csv", "YLD", group="NAME")
    assert set(fitted.model.feature_names) <= set(result.summary["traits"])
    return {"Yield R²": fitted.fit.scores["r2"], "RMSE": fitted.fit.scores["rmse"]}


if __name__ == "__main__":
    main()
