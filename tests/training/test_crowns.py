from dataclasses import replace

import numpy as np
import pytest
import shapely

torch = pytest.importorskip("torch")

import skyleaf
from skyleaf.errors import SkyleafError
from skyleaf.inference import rays
from skyleaf.inference.model import Card
from skyleaf.sources.labels import read_dataset
from skyleaf.training import loop
from skyleaf.training.attention import EMA
from skyleaf.training.augment import ANY_SITE, retone, tones
from skyleaf.training.crown_loss import crown_loss, disagreement, pixel_targets, ray_lengths, targets
from skyleaf.training.crown_paste import Paster
from skyleaf.training.crown_views import View, Views, to_rings
from skyleaf.training.split import split
from skyleaf.training.tiles import load_tiles
from skyleaf.workflows.assess_crowns import true_to_size
from skyleaf.workflows.training_run import suitable_gsd_m
from tests.scenes import LEAF, crown_layer, orchard
from tests.support import write_raster

CARD = Card(task="crowns", arch="test", decoder="rays", classes=("tree",), gsd_m=0.1)


def labelled(folder, name="a", keep=lambda trees: trees, seed=0, colours=(LEAF,), **options):
    image, trees = orchard(seed=seed, colours=colours)
    crown_layer(keep(trees), **options).to_file(folder / f"{name}.gpkg")
    return write_raster(folder / f"{name}.tif", image), folder / f"{name}.gpkg"


def samples_of(raster, labels):
    return read_dataset(raster, labels=labels).samples


def test_rays_measure_a_square():
    lengths = ray_lengths(to_rings(np.array([shapely.box(0, 0, 24, 24)])), np.array([[12, 12]]))[0]
    assert lengths[::4] == pytest.approx([12, 12 * 2**0.5] * 4)


def test_targets_decode_to_their_crowns_and_cost_least():
    crowns = np.array([shapely.Point(30, 41).buffer(20), shapely.box(70, 60, 120, 90)])
    view = View(
        np.zeros((128, 128, 3), np.uint8), np.ones((128, 128), bool), to_rings(crowns), np.zeros(2, int)
    )
    wanted = targets(view)
    heat = wanted.heat.clip(1e-4, 1 - 1e-4)
    shape = np.hstack(
        [wanted.offset / wanted.radii.mean(axis=1, keepdims=True), np.log(wanted.radii / rays.UNIT_PX)]
    )
    outputs = [np.log(heat / (1 - heat)).reshape(1, 16, 16), shape.T.reshape(-1, 16, 16)]
    outputs.append(np.full((2, 32, 32), -9.0, np.float32))
    found = sorted(rays.decode(outputs, CARD, 0.5).shapes, key=shapely.area)
    assert (shapely.area(shapely.symmetric_difference(found, crowns)) < 0.05 * shapely.area(crowns)).all()
    logits, shape, maps = (torch.tensor(output)[None] for output in outputs)
    least = crown_loss((logits, shape, maps), [view])
    for change in (0.2, -0.2):
        assert crown_loss((logits, shape + change, maps), [view]) > least + 0.1
        assert crown_loss((logits + 10 * change, shape, maps), [view]) > least + 0.1


def test_round_radii_snap_to_the_edge_that_the_maps_show():
    crown = shapely.box(40, 46, 88, 82)
    view = View(np.zeros((128, 128, 3)), np.ones((128, 128), bool), to_rings(np.array([crown])), np.zeros(1))
    wanted = pixel_targets(view)[:2].clip(0.01, 0.99)
    centre, circle = np.array([[64.0, 64]]), np.full((1, rays.RAYS), 23.0)
    radii = rays.snapped(centre, circle, np.log(wanted / (1 - wanted)).astype(np.float32))
    before, after = (
        shapely.Polygon(rays.outline_points(centre, each)[0]) ^ crown for each in (circle, radii)
    )
    assert after.area < before.area / 2


def test_unlabelled_ground_is_not_taught(tmp_path):
    tile = load_tiles(samples_of(*labelled(tmp_path, keep=lambda trees: trees[trees[:, 0] < 300])), CARD)[0]
    assert tile.known[200:300, 50:250].all()
    assert not tile.known[:, 315:].any()
    view = View(np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), bool))
    assert (
        crown_loss(
            (torch.full((1, 1, 8, 8), 5.0), torch.zeros(1, 34, 8, 8), torch.ones(1, 2, 16, 16)), [view]
        )
        == 0
    )


@pytest.mark.parametrize("pasted", [False, True])
def test_views_keep_their_outlines_on_their_crowns(pasted, tmp_path):
    views = Views(load_tiles(samples_of(*labelled(tmp_path)), CARD), replace(ANY_SITE, borrowed=0))
    rng, greenness = np.random.default_rng(0), []
    for _ in range(8):
        view = (Paster(views) if pasted else views).draw(rng, 288)
        columns, rows = view.rings.mean(axis=1).astype(int).T
        greenness.extend(view.image[rows, columns, 1].astype(int) - view.image[rows, columns, 0])
    assert len(greenness) > 30
    assert np.mean(np.array(greenness) > 0) > 0.95


def test_validation_ground_is_apart_from_training_ground(tmp_path):
    (trained,), (held,) = split(samples_of(*labelled(tmp_path)))
    assert trained.area.intersection(held.area).area == 0
    assert held.labels.centroid.within(held.area).sum() / 56 == pytest.approx(0.2, abs=0.06)


def test_several_images_are_held_out_whole(tmp_path):
    rasters = [labelled(tmp_path, f"plot{index}")[0] for index in range(5)]
    samples = samples_of(rasters, tmp_path / "plot0.gpkg")
    trained, held = split(samples)
    assert (len(trained), len(held)) == (4, 1)
    assert held[0].group not in {sample.group for sample in trained}


def test_too_few_labels_are_refused(tmp_path):
    with pytest.raises(SkyleafError, match="3 labels are too few"):
        split(samples_of(*labelled(tmp_path, keep=lambda trees: trees[:3])))


def test_the_pixel_size_suits_the_crowns(tmp_path):
    samples = samples_of(*labelled(tmp_path))
    assert suitable_gsd_m(samples, 38, keep_m=0.1) == 0.1
    assert suitable_gsd_m(samples, 13, keep_m=0.1) == pytest.approx(0.3, abs=0.03)
    assert suitable_gsd_m(samples, 400) == 0.05


def test_a_stopped_loop_goes_on_to_the_same_weights(monkeypatch, tmp_path):
    monkeypatch.setattr(loop, "_CHECKPOINT_S", -1)

    def train(checkpoint=None, stop_at=None):
        torch.manual_seed(0)
        network, steps = torch.nn.Linear(1, 1), []

        def loss(step):
            if step == stop_at:
                raise KeyboardInterrupt
            steps.append(step)
            return (network(torch.tensor([[0.0], [1.0]])) - torch.tensor([[1.0], [3.0]])).square().mean()

        loop.fit(
            network, loss, loop.Schedule(steps=120, learning_rate=0.3, weight_decay=0), checkpoint=checkpoint
        )
        return [network.weight.item(), network.bias.item()], steps[0]

    whole, _ = train()
    assert whole == pytest.approx([2, 1], abs=0.05)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "state.safetensors", 70)
    assert train(tmp_path / "state.safetensors") == (whole, 70)


def test_boxes_of_two_classes_train_a_model_that_tells_them_apart(tmp_path):
    options = {"colours": (LEAF, (130, 70, 60)), "names": ("banana", "cacao")}
    raster, labels = labelled(tmp_path, boxes=True, **options)
    trained = skyleaf.train_crowns(raster, skyleaf.Training(steps=80), labels=labels)
    out = trained.save(tmp_path / "model")
    assert str(tmp_path) not in (out / "card.json").read_text()
    raster, labels = labelled(tmp_path, "b", seed=1, **options)
    scores = skyleaf.evaluate(out, raster, labels=labels)
    assert scores.summary["by_class"]["outline"]["f1"] > 0.9
    assert abs(scores.summary["outline"]["count_error"]) < 0.1
    assert "Surest false finds" in (scores.save(tmp_path / "scores") / "report.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize("scale", [0.85, 1.15])
def test_outlines_are_scaled_to_the_area_of_the_labels(scale, tmp_path):
    samples = samples_of(*labelled(tmp_path))
    model = true_to_size(skyleaf.Model.load(None, "crowns").with_card(outline_scale=scale), samples)
    found = skyleaf.trees(samples[0].raster.path, model=model).summary["crown_area_m2"]
    assert found == pytest.approx(samples[0].labels.area.sum(), rel=0.07)


def test_tones_move_to_those_of_another_image():
    rng, valid = np.random.default_rng(0), np.ones((200, 200), bool)
    harsh, pale = (rng.integers(*levels, (200, 200, 3), np.uint8) for levels in ((1, 256), (120, 180)))
    harsh[0, 0] = 0
    changed = retone(harsh, tones(harsh, valid), tones(pale, valid))
    assert np.percentile(changed, [10, 50, 90]) == pytest.approx([126, 150, 174], abs=2)
    assert not changed[0, 0].any()


def test_copies_that_score_alike_cost_nothing():
    logits = torch.linspace(-4, 2, 400)
    assert disagreement(logits, logits) == 0
    noise = 0.2 * (-1) ** torch.arange(400)
    assert disagreement(logits, logits - 0.2) > 1.5 * disagreement(logits, logits + noise) > 0


def test_ema_has_the_papers_parameters_and_halves_its_input_when_blank():
    block = EMA(128)
    assert sum(parameter.numel() for parameter in block.parameters()) == 10 * 4**2 + 4 * 4
    for parameter in block.parameters():
        torch.nn.init.zeros_(parameter)
    features = torch.randn(2, 128, 6, 5)
    assert torch.allclose(block(features), features / 2)
