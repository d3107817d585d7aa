import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.errors import SkyleafError
from skyleaf.inference import rays, yolo
from skyleaf.inference.model import SHIPPED, Card, Model
from skyleaf.inference.runtime import load_network

CARD = Card(task="crowns", arch="test", decoder="rays", classes=("banana", "可可"), gsd_m=0.05)


def test_a_model_survives_saving(tmp_path):
    Model(CARD, b"onnx", b"tensors").write(tmp_path)
    model = Model.load(tmp_path, "crowns")
    assert (model.card, model.weights, model.trainable) == (CARD, b"onnx", b"tensors")
    with pytest.raises(SkyleafError, match="is a crowns model; give a health model"):
        Model.load(tmp_path, "health")
    with pytest.raises(SkyleafError, match="damaged"):
        model.network()


def test_a_card_of_format_one_opens(tmp_path):
    card = '{"format_version":1,"task":"crowns","arch":"a","decoder":"rays","classes":["t"],"gsd_m":0.1}'
    Model(CARD, b"").write(tmp_path)
    (tmp_path / "card.json").write_text(card)
    assert Model.load(tmp_path).card.bands == ("red", "green", "blue")
    (tmp_path / "card.json").write_text(card.replace(":1,", ":2,"))
    with pytest.raises(SkyleafError, match="newer Skyleaf"):
        Model.load(tmp_path)


def test_a_damaged_card_loads_as_valid_or_gives_a_clear_error(tmp_path):
    Model(CARD, b"").write(tmp_path)
    values = st.recursive(st.none() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=3)

    @given(st.dictionaries(st.sampled_from(list(Card.model_fields)), values, max_size=2), st.integers(0, 900))
    def check(changes, length):
        (tmp_path / "card.json").write_text(json.dumps(CARD.model_dump() | changes)[:length])
        with suppress(SkyleafError):
            card = Model.load(tmp_path).card
            assert card.gsd_m > 0 and card.classes and card.tile_px > 2 * card.margin_px

    check()


def test_the_shipped_crown_model_is_small_and_trainable():
    assert sum(path.stat().st_size for path in (SHIPPED / "crowns").iterdir()) < 25e6
    assert Model.load(None, "crowns").trainable


def test_cuda_without_a_device_is_refused():
    with suppress(ImportError):
        import onnxruntime

        if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            pytest.skip("there is a CUDA device")
    with pytest.raises(SkyleafError, match="'gpu' extra"):
        load_network(b"", "cuda")


def test_cells_that_agree_give_one_crown():
    logits, shape = np.full((2, 8, 8), -9.0), np.zeros((2 + rays.RAYS, 8, 8))
    maps = np.zeros((2, 16, 16), np.float32)
    logits[1, 3, 3:5] = 2, 1
    shape[0, 3, 3:5] = 0.25, -0.25
    found = rays.decode([logits, shape, maps], CARD, 0.5)
    assert (len(found), found.classes[0], found.scores[0]) == (1, 1, pytest.approx(0.85, abs=0.01))
    assert found.shapes[0].bounds == pytest.approx((16, 12, 48, 44))
    assert len(rays.decode([logits, shape, maps], CARD, 0.9)) == 0


def test_yolo_has_no_cap_on_trees():
    centres = np.mgrid[10:640:20, 10:640:20].reshape(2, -1)
    anchors = np.vstack([centres, np.outer([12, 10, 0.1, 0.8, 1], np.ones(1024))]).astype(np.float32)
    found = yolo.decode([anchors, np.ones((1, 160, 160), np.float32)], CARD, 0.5)
    assert [shape.area for shape in found.shapes] == [120] * 1024
    assert set(found.classes) == {1}


def test_both_ways_agree_on_an_off_centre_crown():
    """A network that turns with its image must get its own answer back."""

    def network(image):
        side = 1 if image[0, 0, 0] else -1
        shape = np.r_[0.3 * side, -0.2 * side, side * rays.DIRECTIONS @ (0.4, 0.1)][:, None, None]
        return [image.T[:1].astype(float), shape * np.ones((2, 2)), image.T[1:].astype(float)]

    image = np.arange(12, dtype=np.uint8)[::-1].reshape(2, 2, 3) // 3
    for mean, alone in zip(rays.both_ways(network, image), network(image), strict=True):
        np.testing.assert_allclose(mean, alone, atol=1e-6)
