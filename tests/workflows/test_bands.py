import json
from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import skyleaf
from skyleaf import SkyleafError
from skyleaf.features import zonal
from skyleaf.sources.labels import read_dataset
from skyleaf.sources.raster import Raster
from skyleaf.workflows import yield_network
from skyleaf.workflows.yield_scores import verdict
from skyleaf.workflows.yields import Harvest
from tests import trials
from tests.cubes import write_envi
from tests.support import ORIGIN, run_doc_commands, write_raster

NM = [400 + 25 * index for index in range(20)]
MAP = f"map info = {{UTM, 1, 1, {ORIGIN[0]}, {ORIGIN[1]}, 0.2, 0.2, 33, North, WGS-84}}"
FAST = {"models": ["ridge"]}


def reflectance():
    """Band 13 (700 nm) alone follows yield; band 1 is constant."""
    cube = trials.painted(np.full(20, 0.2), 0.3 + np.outer(trials.VIGOUR, np.arange(20) == 12) / 4, 0.2)
    cube += np.random.default_rng(0).normal(0, 0.01, cube.shape).astype("float32")
    cube[..., 0] = 0.5
    return cube


def test_the_manual(tmp_path):
    write_envi(tmp_path / "cube.raw", (100 + 4_000 * reflectance()).astype("uint16"), NM, extra=MAP)
    for name, level in (("white", 4_100), ("dark", 100)):
        write_envi(tmp_path / f"{name}.raw", np.full((2, 9, 20), level, "uint16"), NM)
    trials.plots()[["plot", "geometry"]].to_file(tmp_path / "plots.gpkg")
    table = trials.table().rename(columns={"yield": "Yield (kg/mu)"})
    table.drop(index=3).to_csv(tmp_path / "yields.csv", index=False)
    run_doc_commands("hyperspectral.md", tmp_path, {"--line line": "--line line --models ridge"})

    summary = json.loads((tmp_path / "yields/summary.json").read_text())
    assert summary["thresholds"] == [700, 750]
    assert all("wl700" in fold["bands"] for fold in summary["bands_by_fold"])
    assert summary["comparison"][2]["r2"] > 0.99
    plots = pd.read_csv(tmp_path / "yields/plots.csv")
    assert plots.groupby("line")["fold"].nunique().eq(1).all()
    assert plots["predicted_yield"][3] == pytest.approx(table["Yield (kg/mu)"][3], abs=25)
    assert pd.read_csv(tmp_path / "yields/lines.csv")["line"].tolist() == [f"L{9 - n}" for n in range(10)]
    assert pd.read_csv(tmp_path / "yields/traits.csv")["wl425"].mean() == pytest.approx(0.3, abs=0.001)

    dataset = read_dataset(tmp_path / "cube.hdr", labels=tmp_path / "yields/labels.gpkg")
    assert (set(dataset.classes), len(dataset.samples[0].labels)) == ({"low", "mid", "high"}, 29)
    assert not dataset.samples[0].area.intersects(trials.plots().geometry[3])

    chosen = json.loads((tmp_path / "bands/summary.json").read_text())
    assert 13 in chosen["bands"]
    assert chosen["comparison"][0]["accuracy"] > 0.8
    assert "1 constant band(s) were left out: 1." in chosen["notes"]
    (composite,) = (tmp_path / "bands/composites").iterdir()
    assert Raster(composite).grid == Raster(tmp_path / "cube.hdr").grid
    red = Raster(composite).read().values[0].ravel()
    assert np.corrcoef(red, reflectance()[..., chosen["bands"][2] - 1].ravel())[0, 1] > 0.99
    assert (
        "the nearest are ranked" in json.loads((tmp_path / "stepwise/summary.json").read_text())["notes"][-1]
    )


def test_classes_drawn_in_labelme_on_a_cube_without_a_map(tmp_path):
    np.save(tmp_path / "cube.npy", reflectance())
    classes = np.array(["low", "mid", "high"])[np.digitize(trials.LINES, [3, 7])]
    boxes = [
        ((10 + 12 * column, 10 + 20 * row), (20 + 12 * column, 25 + 20 * row)) for row, column in trials.CELLS
    ]
    shapes = [
        {"label": c, "shape_type": "rectangle", "points": box} for c, box in zip(classes, boxes, strict=True)
    ]
    size = {"imagePath": "cube.png", "imageWidth": 80, "imageHeight": 135}
    (tmp_path / "cube.json").write_text(json.dumps({"shapes": shapes, **size}))
    result = skyleaf.yields(tmp_path / "cube.npy", harvest=Harvest(labels=tmp_path / "cube.json"), **FAST)
    assert result.plots["yield_class"].tolist() == classes.tolist()
    assert "b13" in result.summary["bands"]
    assert result.comparison["accuracy"].iloc[-1] > 0.7
    result.save(tmp_path / "out")


def test_drawn_classes_go_to_their_plots_and_rank_the_lines(tmp_path):
    plots, cube = trials.plots(), write_raster(tmp_path / "cube.tif", reflectance()[..., 9:14], 0.2)
    plots.drop(columns="yield").to_file(tmp_path / "plots.gpkg")
    labels = np.where(trials.LINES > 4, "high", "low")
    gpd.GeoDataFrame({"label": labels}, geometry=plots.buffer(-0.3))[::-1].to_file(tmp_path / "labels.gpkg")
    result = skyleaf.yields(
        cube, plots=tmp_path / "plots.gpkg", harvest=Harvest(labels=tmp_path / "labels.gpkg"), **FAST
    )
    assert result.plots["yield_class"].tolist() == labels.tolist()
    assert set(result.lines.query("rank == 1")["line"]) == {"L5", "L6", "L7", "L8", "L9"}


def test_bands_chosen_on_noise_predict_nothing(tmp_path):
    noise = np.random.default_rng(0).uniform(0.1, 0.5, (30, 60))
    cube = write_raster(tmp_path / "cube.tif", trials.painted(np.full(60, 0.2), noise, 0.2), 0.2)
    trials.plots().assign(line=np.arange(30) // 6).to_file(tmp_path / "plots.gpkg")
    assert skyleaf.yields(cube, plots=tmp_path / "plots.gpkg", **FAST).comparison["r2"].iloc[-1] < 0.15


def test_the_verdict_says_when_a_gap_could_be_chance():
    truth, found = pd.Series(["low"] * 10), lambda right: pd.Series(["low"] * right + ["mid"] * (10 - right))
    assert verdict(truth, found(9), found(2)).endswith("network: 90% against 20% of 10 held-out plots.")
    assert verdict(truth, found(5), found(6)).startswith("The network does better")
    assert verdict(truth, found(5), found(6)).endswith("could be chance.")


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (2, {}, "at least three"),
        (3, {}, "at least three"),
        (9, {"method": "exhaustive"}, "needs --labels"),
        (9, {"method": "pca"}, "choose from"),
        (9, {"method": "stepwise", "group_width": 5}, "give 1 to 4"),
    ],
)
def test_searches_that_cannot_be_made(tmp_path, count, options, message):
    with pytest.raises(SkyleafError, match=message):
        skyleaf.bands(write_envi(tmp_path / "a.dat", reflectance()[..., :count]), **options)


def test_indian_pines_best_oif(data):
    summary = skyleaf.bands(data / "spectra/indian-pines/Indian_pines_corrected.npy").summary
    assert (summary["bands"], round(summary["oif"], 1)) == ([1, 88, 163], 33_546.1)


def test_the_network_never_sees_a_held_out_plot(tmp_path, monkeypatch):
    """The trainer and the mapper are stood in for: their own tests cover them."""
    taught = []

    def train(dataset, _, **options):
        taught.append(shapely.union_all([sample.area for sample in dataset.samples]))
        return SimpleNamespace(model=None)

    def segment(composite, plots, **_):
        held = gpd.read_file(plots)
        assert held.intersection(taught[-1]).area.sum() == 0
        assert zonal.statistics(Raster(composite), held.geometry, ["count"])["count"].min() == 150
        return SimpleNamespace(plots=pd.DataFrame({"class": ["mid"] * len(held)}))

    monkeypatch.setattr(yield_network, "train_classes", train)
    monkeypatch.setattr(yield_network, "segment", segment)
    trials.plots().to_file(tmp_path / "plots.gpkg")
    dates = [write_raster(tmp_path / f"dap{n}.tif", reflectance()[..., n : n + 2], 0.2) for n in (9, 11)]
    rival = yield_network.Rival(yield_network.Training(6))
    result = skyleaf.yields(dates, plots=tmp_path / "plots.gpkg", rival=rival, **FAST)
    assert len(taught) == 3
    assert result.plots["network_class"].notna().tolist() == (result.plots["fold"] <= 3).tolist()
    assert result.comparison["plots"].tolist() == [30, 30, 30, 9, 9]
    assert result.summary["verdict"].startswith("The plot model does better")


def test_a_class_raster_saved_from_numpy(tmp_path):
    np.save(tmp_path / "cube.npy", reflectance())
    np.save(tmp_path / "gt.npy", trials.painted([0], 1 + (trials.LINES > 4), 0.2)[..., 0].astype("int64"))
    summary = skyleaf.bands(tmp_path / "cube.npy", labels=tmp_path / "gt.npy", compare=False).summary
    assert summary["class_pixels"] == {"1": 2_250, "2": 2_250}
    assert 13 in summary["bands"]
