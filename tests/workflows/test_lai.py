import json
import shutil
import subprocess
import sys
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import skyleaf
from skyleaf.inference.lai_model import named_crops
from skyleaf.workflows import lai_features, lai_samples
from skyleaf.workflows.lai_backbones import BACKBONES
from skyleaf.workflows.lai_fit import Columns, Method
from tests import cameras, canopies, drawn
from tests.support import ORIGIN, UTM, run_doc_commands, write_raster

SIZE = (100, 80)
PLAIN = Method(["none"], ["ridge"])


@pytest.fixture(autouse=True)
def own_cache(trial, monkeypatch):
    monkeypatch.setattr(lai_features, "cache_folder", lambda: trial)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    canopies.trial(folder, plots=8, size=SIZE)
    reference = skyleaf.lai_reference(
        folder / "quadrats.csv", leaves=folder / "leaves.csv", frames=folder / "card"
    )
    reference.reference.drop(columns="geometry").to_csv(folder / "lai.csv", index=False)
    write_mosaics(folder)
    return folder


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """A folder of untrained weights, in place of the hub."""
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    from safetensors.torch import save_file

    torch.manual_seed(0)
    folder, network = tmp_path_factory.mktemp("weights"), timm.create_model(BACKBONES["mobilenetv4"])
    for _ in range(30):  # Its batch statistics must be sane, or all features vanish.
        network(torch.randn(4, 3, 32, 32))
    save_file(network.state_dict(), folder / "model.safetensors")
    return folder


def write_mosaics(folder):
    """Twelve 4 x 6 m plots on two dates, one in reflectance and one in 16 bits, and their LAI."""
    rng, rows = np.random.default_rng(0), []
    for date, scale, dtype in (("2024-06-01", 1, "float32"), ("2024-07-01", 32_768, "uint16")):
        lais = rng.uniform(0.5, 3, 12)
        strip = np.concatenate([canopies.canopy("soybean", lai, rng, (40, 60)) for lai in lais], axis=2)
        write_raster(folder / f"mosaics/{date}.tif", np.moveaxis(strip * scale, 0, -1).astype(dtype))
        rows += [{"plot": plot, "date": date, "lai": lai} for plot, lai in enumerate(lais)]
    pd.DataFrame(rows).to_csv(folder / "plot_lai.csv", index=False)
    boxes = shapely.box(
        ORIGIN[0] + np.arange(13) * 4, ORIGIN[1] - 6, ORIGIN[0] + np.arange(1, 14) * 4, ORIGIN[1]
    )
    gpd.GeoDataFrame({"plot": range(13)}, geometry=boxes, crs=UTM).to_file(folder / "trial.gpkg")


def fit(trial, method=PLAIN, **columns):
    sheets = [trial / "lai.csv", trial / "field.csv"]
    return skyleaf.lai_fit(trial / "card", sheets=sheets, method=method, columns=Columns(**columns))


def test_the_manuals_commands_give_lai_without_pytorch(trial, weights, tmp_path):
    shutil.copytree(trial, folder := tmp_path / "work")
    drawn.side_photo(folder / "side/1.jpg")
    drawn.leaf_photo(folder / "boards/Q0/plant1.jpg")
    truth = canopies.trial(tmp_path / "new", plots=4, seed=1, size=SIZE)
    shutil.copytree(tmp_path / "new/card", folder / "new-card")
    shutil.copy(tmp_path / "new/field.csv", folder / "new-field.csv")
    run_doc_commands("frames.md", folder, {"frames card": "frames new-card"})
    quick = {
        "fit card": f"fit card --weights {weights.as_posix()}",
        "fit mosaics": "fit mosaics --backbone none",
    }
    run_doc_commands("lai.md", folder, quick | {"lai fit": "lai fit --models ridge"})
    table = pd.read_csv(folder / "lai/predictions.csv")
    assert np.abs(table["predicted"] - truth[table["capture_id"]].to_numpy()).mean() < 0.5
    assert ((table["lower"] < table["predicted"]) & (table["predicted"] < table["upper"])).all()
    summary = json.loads((folder / "model/summary.json").read_text())
    assert len(summary["model"]["numbers"]) == 8
    assert pd.read_csv(folder / "model/inputs.csv")["input"].tolist() == [
        "RGB",
        "five bands",
        "numbers alone",
        "all together",
    ]
    assert (pd.read_csv(folder / "model/predictions.csv").groupby("plot_id")["fold"].nunique() == 1).all()
    code = (
        "import sys, skyleaf; sys.modules['torch'] = None; "
        "result = skyleaf.lai_predict('model', 'new-card', sheets='new-field.csv', plots='plots.gpkg'); "
        "print(result.summary['mean'])"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=True
    )
    assert float(printed.stdout) == pytest.approx(table["predicted"].mean())


def test_no_network_is_trained_on_the_fold_it_is_scored_on(trial, weights, tmp_path, monkeypatch):
    from skyleaf.training import backbones

    shown, train = [], backbones.train
    monkeypatch.setattr(backbones, "BATCH", 4)
    monkeypatch.setattr(backbones, "train", lambda *args: (shown.append(args[2] >= 0), train(*args)))
    method = Method(candidates=["ridge"], epochs=1, minutes=1e-6, rgb_only=True, weights=weights)
    result = fit(trial, method, group="flight")
    folds = result.predictions["fold"].to_numpy()
    assert np.array_equal(shown, [folds != 1, folds != 2, folds > 0])
    assert result.confusions["mobilenetv4, RGB"].sum(axis=1).to_dict() == {"maize": 8, "soybean": 8}
    files = {"sheets": trial / "field.csv", "plots": trial / "plots.gpkg"}
    table = skyleaf.lai_predict(result.save(tmp_path / "model"), trial / "card", **files).predictions
    assert table["crop_probability"].between(0.5, 1).all()


@pytest.mark.parametrize("is_faithful", [True, False])
def test_int8_is_kept_only_if_it_changes_little(trial, weights, monkeypatch, is_faithful):
    import onnx

    from skyleaf.training import export

    def quantised(network, examples):
        model = onnx.load_from_string(network)
        last = [tensor for tensor in model.graph.initializer if len(tensor.dims) == 4][-1]
        last.raw_data = (np.frombuffer(last.raw_data, np.float32) * (1.0001 if is_faithful else -9)).tobytes()
        return model.SerializeToString()

    monkeypatch.setattr(export, "to_int8", quantised)
    method = Method(candidates=["ridge"], rgb_only=True, weights=weights, int8=True)
    assert fit(trial, method, group="flight", numbers=()).model.card.int8 == is_faithful


def test_weights_that_cannot_be_had_are_an_error(trial, tmp_path):
    pytest.importorskip("timm")
    with pytest.raises(skyleaf.SkyleafError, match="pretrained weights could not be loaded"):
        fit(trial, Method(weights=tmp_path))


def test_plots_on_mosaics_of_any_scale(trial):
    files = {"plots": trial / "trial.gpkg", "bands": "blue,green,red,rededge,nir"}
    result = skyleaf.lai_fit(trial / "mosaics", sheets=trial / "plot_lai.csv", method=PLAIN, **files)
    assert result.summary["r2"] > 0.8
    predicted = skyleaf.lai_predict(result.model, trial / "mosaics", **files)
    assert len(predicted.predictions) == 24
    assert "no picture of most of plot 12" in predicted.summary["notes"][0]
    with pytest.raises(skyleaf.SkyleafError, match="as mosaic values"):
        skyleaf.lai_predict(result.model, trial / "card")


def test_one_lai_a_plot_for_several_flights_is_refused(trial, tmp_path):
    (tmp_path / "lai.csv").write_text("plot,lai\n" + "".join(f"Q{n},{n}\n" for n in range(8)))
    with pytest.raises(skyleaf.SkyleafError, match="one LAI a plot for several flights"):
        skyleaf.lai_fit(trial / "card", sheets=tmp_path / "lai.csv", plots=trial / "plots.gpkg", method=PLAIN)


def test_the_target_is_never_an_input_and_missing_numbers_are_named(trial):
    model = fit(trial, replace(PLAIN, rgb_only=True), target="height_cm", group="flight").model
    assert "height_cm" not in model.regression.feature_names
    with pytest.raises(skyleaf.SkyleafError, match="needs lux, row_spacing_cm, days"):
        skyleaf.lai_predict(model, trial / "card")


def test_features_are_cached_until_a_file_changes(tmp_path):
    cameras.p4m(tmp_path, 1, cameras.field(size=SIZE))
    calls = []
    measures = {"mean": lambda chip: calls.append(1) or chip.planes["nir"].mean(keepdims=True)[0]}

    def mean():
        return lai_features.extract(lai_samples.captures(tmp_path), measures, cache=True)[1]["mean"].item()

    first = mean()
    assert (mean(), len(calls)) == (first, 1)
    cameras.p4m(tmp_path, 1, cameras.field(size=SIZE) / 2)
    assert mean() == pytest.approx(first / 2, rel=0.01)


def test_a_crop_at_a_half_or_less_is_unknown():
    odds = pd.DataFrame({"maize": [0.5, 0.2, 0.4], "wheat": [0.5, 0.51, 0.3], "peanut": [0, 0.29, 0.3]})
    assert named_crops(odds)["crop"].tolist() == ["unknown", "wheat", "unknown"]


@pytest.mark.parametrize(("card", "message"), [('{"format_version": 2}', "newer Skyleaf"), ("{", "damaged")])
def test_a_newer_or_damaged_model_is_refused(tmp_path, card, message):
    (tmp_path / "lai.json").write_text(card)
    with pytest.raises(skyleaf.SkyleafError, match=message):
        skyleaf.lai_predict(tmp_path, tmp_path)
