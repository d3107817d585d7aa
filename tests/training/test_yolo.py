import numpy as np
import pytest

yolo = pytest.importorskip("skyleaf.training.yolo", exc_type=ModuleNotFoundError)

import torch

import skyleaf
from skyleaf.errors import SkyleafError
from skyleaf.inference.runtime import load_network
from skyleaf.training import export
from skyleaf.training.crown_views import View
from tests.scenes import crown_layer, orchard
from tests.support import cli, write_raster


def test_plain_yolo_has_the_published_size():
    network = yolo.Yolo("yolov8s-seg", 1).net.fuse(verbose=False)
    assert sum(parameter.numel() for parameter in network.parameters()) == 11_779_987


@pytest.mark.parametrize("arch", ["yolov8s-seg-ema", "yolov8s-seg-cbam", "yolov8s-seg-eca", "yolov5s-seg"])
def test_each_network_runs_in_the_engine_at_any_size(arch):
    network, image = yolo.Yolo(arch, 2).eval(), orchard(128, 96)[0]
    outputs = load_network(export.to_onnx(network, image[:64, :64]), divisor=255)(image)
    for ours, theirs in zip(outputs, network(export.as_batch([image]) / 255), strict=True):
        np.testing.assert_allclose(ours, theirs[0].detach(), rtol=0.03, atol=0.05)


def test_a_weights_file_is_where_training_starts(tmp_path):
    given = yolo.Yolo("yolov8s-seg", 80).net
    torch.save({"model": given}, tmp_path / "given.pt")
    block = yolo.Yolo("yolov8s-seg-ema", 1, tmp_path / "given.pt").net.model[2]
    assert torch.equal(block.cv2[0].conv.weight, given.model[2].cv2.conv.weight)
    with pytest.raises(SkyleafError, match="another network's weights"):
        yolo.Yolo("yolov5s-seg", 1, tmp_path / "given.pt")


def test_masks_number_their_crowns():
    rings = np.array([[(0, 0), (16, 0), (16, 8), (0, 8)], [(16, 16), (32, 16), (32, 32), (16, 32)]], float)
    mask = yolo._instance_mask(View(np.zeros((32, 32, 3)), np.ones((32, 32), bool), rings, np.zeros(2)))
    assert list(np.bincount(mask.ravel())) == [40, 8, 16]


def test_training_gives_a_model_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(yolo.YoloTrainer, "side_px", 96)
    monkeypatch.setattr(yolo.YoloTrainer, "quantised", lambda self, model: model)
    image, trees = orchard(300, 300)
    crown_layer(trees).to_file(tmp_path / "a.gpkg")
    raster, training = write_raster(tmp_path / "a.tif", image), skyleaf.Training(steps=2)
    trained = skyleaf.train_crowns(raster, training, labels=tmp_path / "a.gpkg", arch="yolov8s-seg-ema")
    assert np.isfinite(trained.curve["loss"]).all()
    summary = skyleaf.trees(raster, model=trained.save(tmp_path / "model")).summary
    assert (summary["model"]["arch"], summary["surveyed_ha"]) == ("yolov8s-seg-ema", 0.09)


class BrightSpot(torch.nn.Module):
    """YOLO's outputs, with one box whose score is the image's greatest value."""

    def forward(self, image):
        anchor = torch.tensor([50.0, 40, 20, 10, 0, 1]) + torch.eye(6)[4] * image.amax()
        return anchor.view(1, 6, 1).repeat(1, 1, 9), image[:, :1, ::4, ::4] * 0 + 1


def test_an_imported_network_of_fixed_size_gets_pixels_from_0_to_1(tmp_path):
    torch.onnx.export(BrightSpot(), (torch.zeros(1, 3, 320, 320),), tmp_path / "own.onnx", dynamo=False)
    cli("import-yolo", tmp_path / "own.onnx", "--model-gsd", 0.1, "-o", tmp_path / "model")
    raster = write_raster(tmp_path / "a.tif", np.full((100, 150, 3), 204, np.uint8))
    trees = skyleaf.trees(raster, model=tmp_path / "model").trees
    assert trees[["label", "score", "area_m2"]].to_numpy().tolist() == [["tree", 0.8, 2.0]]
    with pytest.raises(SkyleafError, match="does not give boxes and mask prototypes"):
        skyleaf.import_yolo(skyleaf.inference.model.SHIPPED / "crowns/model.onnx", model_gsd_m=0.1)
