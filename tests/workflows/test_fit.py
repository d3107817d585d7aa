import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import skyleaf
from skyleaf.errors import SkyleafError
from tests.support import cli, run_doc_commands


def trial(rows=40):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((rows, 3)), columns=["wl550", "wl670", "wl800"])
    table.insert(0, "plot", [f"{number:03}" for number in range(rows)])
    return table.assign(
        line=np.arange(rows) // 10, yield_t_ha=2 + 4 * table["wl800"] + rng.normal(0, 0.1, rows)
    )


def test_the_manuals_commands_fit_and_predict(tmp_path):
    trial().to_excel(tmp_path / "trial.xlsx", index=False)
    new = pd.DataFrame(
        {"Plot": ["=1+1", "007"], "WL 800": [0.5, 9], "wl550": 0.5, "wl670": 0.5, "lower": "own"}
    )
    new.to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    run_doc_commands("regression.md", tmp_path)
    summary = json.loads((tmp_path / "model/summary.json").read_text())
    held_out, predicted = (
        pd.read_csv(tmp_path / name / "predictions.csv") for name in ("model", "predicted")
    )
    errors = held_out["predicted"] - held_out["observed"]
    assert summary["features"] == ["wl550", "wl670", "wl800"]
    assert summary["r2"] == pytest.approx(1 - (errors**2).mean() / held_out["observed"].var(ddof=0))
    assert (held_out["fold"] == held_out["line"] + 1).all()
    assert len(pd.read_csv(tmp_path / "model/leaderboard.csv")) == 12
    assert predicted["predicted"][0] == pytest.approx(4, abs=0.1)
    assert predicted[["Plot", "outside_range", "lower_in_file"]].to_numpy().tolist() == [
        ["'=1+1", False, "own"],
        ["007", True, "own"],
    ]
    assert "optimistic" in (tmp_path / "paper/report.html").read_text()
    code = "import skyleaf, sys; skyleaf.predict('model', 'new.csv'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {"sklearn", "scipy", "xgboost", "lightgbm", "matplotlib"} & set(loaded)


def test_rows_without_a_target_are_listed_and_the_rest_keep_their_ids(tmp_path):
    table = trial()
    table.loc[[0, 7], "yield_t_ha"] = None
    table.to_csv(tmp_path / "t.csv", index=False)
    options = [
        "--target",
        "Yield t ha",
        "--features",
        "wl800",
        "wl550",
        "--models",
        "ridge",
        "-o",
        tmp_path / "m",
    ]
    assert "data rows 1, 8" in cli("fit", tmp_path / "t.csv", *options)
    saved = pd.read_csv(tmp_path / "m/predictions.csv", dtype={"plot": str}).merge(table, on="plot")
    np.testing.assert_allclose(saved["observed"], table["yield_t_ha"].dropna())
    np.testing.assert_allclose(saved["observed"], saved["yield_t_ha"])


def test_numbered_classes_and_users_text_in_the_report(tmp_path):
    table = trial().assign(grade=lambda rows: 1 + (rows["wl800"] > 0.5)).rename(columns={"wl550": "<b>$\\x$"})
    result = skyleaf.fit(table.drop(columns="yield_t_ha"), "grade", classes=True, models="ridge")
    assert result.summary["accuracy"] > 0.85
    assert "<b>$" not in (result.save(tmp_path / "m") / "report.html").read_text()
    assert skyleaf.predict(tmp_path / "m", table).table["probability_2"].corr(table["grade"]) > 0.8


def test_a_table_of_plot_traits_is_fitted_on_its_image_traits_only(tmp_path):
    trial().to_csv(tmp_path / "plots.csv", index=False)
    (tmp_path / "summary.json").write_text(json.dumps({"skyleaf_version": "0", "traits": ["wl800"]}))
    assert skyleaf.fit(tmp_path / "plots.csv", "yield_t_ha", models="linear").summary["features"] == ["wl800"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.head(5), {}, "needs 8 or more"),
        (lambda table: table.assign(yield_t_ha=1), {}, "must vary"),
        (lambda table: table[["plot", "yield_t_ha"]], {}, "no column is left"),
        (lambda table: table.assign(wl550=[*table["wl550"][1:], "0.3?"]), {}, "'0.3.' in data row 40"),
        (lambda table: table.assign(line=1), {"group": "line"}, "has one value"),
        (lambda table: table, {"group": "line", "split": "random"}, "only one of them"),
        (lambda table: table, {"features": "wl800,yield_t_ha"}, "is the target"),
        (lambda table: table, {"models": "magic"}, "no model 'magic'"),
    ],
)
def test_bad_input_is_refused(change, options, message):
    with pytest.raises(SkyleafError, match=message):
        skyleaf.fit(change(trial()), "yield_t_ha", **options)
