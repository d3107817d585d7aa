import dataclasses

import geopandas as gpd
import numpy as np
import pytest
import shapely

import skyleaf
from skyleaf.inference.model import Card
from skyleaf.scoring.pixels import UNKNOWN
from skyleaf.training.augment import Variety
from skyleaf.training.chips import Chips
from skyleaf.training.presets import LIGHT, PINE_WILT, RICE_YIELD, preset_for
from skyleaf.training.tiles import Tile
from tests.pixel_models import forest, on_map
from tests.support import UTM, run_doc_commands, write_raster

torch = pytest.importorskip("torch")
PLAIN = Variety((0.8, 1.25), colour=0, blur=0)


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    import timm

    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda *a, **k: create(*a, **k | {"pretrained": False}))


def one_tree_tile(bands=6):
    image, known = np.full((900, 900, bands), 50, np.uint8), np.ones((900, 900), bool)
    image[400:430, 400:430], known[:, 700:] = 100 + np.arange(bands), False
    shapes = np.array([shapely.box(400, 400, 430, 430)])
    return Tile(image, np.ones_like(known), known, shapes, np.array([0]), np.array([False]), 1.0)


def test_a_rare_tree_is_seen_often_and_lines_up_with_its_label():
    chips, rng = Chips([one_tree_tile()], LIGHT, PLAIN), np.random.default_rng(0)
    drawn = [chips.draw(rng) for _ in range(60)]
    assert 20 < sum((chip.target == 1).any() for chip in drawn) < 45
    for chip in drawn:
        assert ((chip.image[..., 5] > 77) != (chip.target == 1)).sum() < 45
    assert any((chip.target == UNKNOWN).any() for chip in drawn)


def test_composites_show_only_the_given_triples():
    preset = dataclasses.replace(PINE_WILT, variety="none")
    chips, rng = Chips([one_tree_tile()], preset, PLAIN, [(0, 2, 4), (5, 1, 3)]), np.random.default_rng(0)
    assert {tuple(chip.image.max(axis=(0, 1)) - 100) for chip in chips.batch(rng)} == {(0, 2, 4), (5, 1, 3)}


@pytest.mark.parametrize(
    ("arch", "encoder"), [("unet", None), ("deeplabv3plus", "resnet18"), ("deeplabv3", "resnet18")]
)
def test_the_papers_networks_learn_by_their_presets_and_export(arch, encoder):
    from skyleaf.training import export, loop
    from skyleaf.training.pixels import PixelTrainer

    preset = preset_for(arch, paper=True)
    assert preset is (PINE_WILT if arch == "unet" else RICE_YIELD)
    card = Card(
        task="classes", arch=arch, decoder="pixels", classes=("a",), gsd_m=1, options={"encoder": encoder}
    )
    chips = Chips([one_tree_tile(3)], dataclasses.replace(preset, chip_px=32, batch=1), PLAIN)
    trainer = PixelTrainer(card, chips, None, "cpu", 0)
    assert np.isfinite(trainer.fit(loop.Schedule(steps=1), [], None, False).curve[0]["loss"])
    if arch == "unet":
        assert round(sum(p.numel() for p in trainer.network.parameters()) / 1e6) == 31
    else:
        image = np.random.default_rng(0).integers(256, size=(96, 64, 3), dtype=np.uint8)
        expected = trainer.network(export.as_batch([image]))[0].detach().numpy()
        assert np.abs(trainer.model().network()(image)[0] - expected).mean() < 0.02


def test_texture_agrees_with_its_definition():
    from skyleaf.training.forest import haralick, local_binary_pattern

    levels = np.random.default_rng(0).integers(8, size=(8, 8))
    matrix, (i, j) = np.zeros((8, 8)), np.indices((8, 8))
    for other in (levels[:7, 1:], levels[1:, :7]):
        np.add.at(matrix, (levels[:7, :7], other), 1)
    p = (matrix + matrix.T) / (2 * matrix.sum())
    mean = (p * i).sum()
    variance = (p * (i - mean) ** 2).sum()
    correlation = (p * (i - mean) * (j - mean)).sum() / variance
    entropy = -(p[p > 0] * np.log(p[p > 0])).sum()
    expected = [
        (p**2).sum(),
        (p * (i - j) ** 2).sum(),
        correlation,
        variance,
        entropy,
        mean,
        (p / (1 + (i - j) ** 2)).sum(),
    ]
    assert haralick(torch.tensor(32.0 * levels)[None, None].float())[0, :, 3, 3].tolist() == pytest.approx(
        expected, abs=1e-4
    )
    edge, stripes = [[9, 9, 9], [1, 5, 1], [1, 1, 1]], [[9, 9, 9], [1, 5, 1], [9, 9, 9]]
    assert local_binary_pattern(torch.tensor([[edge], [stripes]]).float())[:, 0, 1, 1].tolist() == [3, 9]


def test_the_stored_forest_answers_as_scikit_learn_does():
    from sklearn.ensemble import RandomForestClassifier

    from skyleaf.inference.runtime import load_network
    from skyleaf.training import export
    from skyleaf.training.forest import DEPTH, Forest, features

    image = np.random.default_rng(0).integers(256, size=(32, 64, 3), dtype=np.uint8)
    rows = features(export.as_batch([image]), False)[0].flatten(1).T.numpy()
    fitted = RandomForestClassifier(5, max_depth=DEPTH, random_state=0).fit(
        rows, 2 * (rows[:, 0] > rows[:, 1])
    )
    mapped = load_network(export.to_onnx(Forest(fitted, 3, False), image[:8, :8]))(image)[0].reshape(3, -1)
    assert pytest.approx(fitted.predict_proba(rows), abs=0.01) == mapped[[0, 2]].T


def trial(folder):
    """Six bands of reflectance, in which the plots' classes differ in bands 2 and 5."""
    rng, corners = np.random.default_rng(0), 8 + 24 * np.argwhere(np.ones((5, 4)))
    cube, names = rng.normal(0.1, 0.01, (104, 128, 6)).astype(np.float32), ["high", "low"] * 10
    for (left, top), name in zip(corners, names, strict=True):
        cube[top : top + 16, left : left + 16, 4 if name == "high" else 1] += 0.3
    boxes = on_map(shapely.box(*corners.T, *(corners + 16).T))
    gpd.GeoDataFrame({"label": names, "line": np.arange(20) % 4}, geometry=boxes, crs=UTM).to_file(
        folder / "plots.gpkg"
    )
    return write_raster(folder / "cube.tif", cube), names


def test_a_network_learns_plots_from_all_bands_of_a_cube(tmp_path):
    cube, names = trial(tmp_path)
    trained = skyleaf.train_classes(
        cube, skyleaf.Training(steps=30), labels=tmp_path / "plots.gpkg", model_gsd_m=0.1
    )
    assert trained.model.card.bands == ("1", "2", "3", "4", "5", "6")
    mapped = skyleaf.segment(cube, model=trained.save(tmp_path / "model"), plots=tmp_path / "plots.gpkg")
    assert mapped.plots["class"].tolist() == names


def test_the_classes_page_runs(tmp_path):
    trial(tmp_path)
    (tmp_path / "triples.csv").write_text("band_1,band_2,band_3\n2,5,6\n2,5,1\n")
    quick = {
        "--minutes 10": "--minutes 0.001 --model-gsd 0.2",
        "12,88,163": "2,5,6 --arch random-forest",
        "test-plots": "plots",
    }
    run_doc_commands("classes.md", tmp_path, quick | {"--arch deeplabv3plus --preset paper": ""})
    assert (tmp_path / "map/lines.csv").read_text().splitlines()[1].startswith(("0,1,", "2,1,"))


def test_the_health_page_runs_and_points_teach_healthy_ground_too(tmp_path):
    spots = 30 + 70 * np.argwhere(np.ones((3, 3)))
    for name in ("may", "june"):
        write_raster(tmp_path / f"{name}.tif", forest([(*spot, 8) for spot in spots.tolist()], 200, 200))
    points = gpd.GeoSeries(on_map(shapely.points(spots + 0.5)), crs=UTM)
    points.to_file(tmp_path / "gps.gpx", driver="GPX")
    points.to_file(tmp_path / "marks.gpkg")
    gpd.GeoSeries([on_map(shapely.box(0, 0, 200, 200))], crs=UTM).to_file(tmp_path / "compartments.gpkg")
    quick = {"--point-radius 2": "--point-radius 0.8", "--minutes 10": "--arch random-forest-texture"}
    printed = run_doc_commands(
        "health.md", tmp_path, quick | {"checked": "marks", "ground.gpkg": "compartments.gpkg"}
    )
    assert any("Found 9 of 9 labelled trees" in text and "0.00 false" in text for text in printed)
    assert any("9 of 9 ground points" in text for text in printed)
