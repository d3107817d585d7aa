"""The same trees from every form of a raster, with no flags."""

import cv2
import numpy as np
import pytest

import skyleaf
from tests import forms
from tests.scenes import orchard


@pytest.fixture(scope="module")
def model():
    return skyleaf.Model.load(None, "crowns")


@pytest.fixture(scope="module", params=["simulated", "real"])
def reference(request, model, tmp_path_factory):
    if request.param == "real":
        path = (
            request.getfixturevalue("data")
            / "crowns/neon-mixed-voc/2019_YELL_2_541000_4977000_image_crop.png"
        )
        image = cv2.imread(str(path))[:1024, :1024, ::-1].clip(13, 242)
    else:
        image = orchard(480, 416)[0]
    result = skyleaf.trees(forms.clean(tmp_path_factory.mktemp("clean"), image), model=model)
    assert result.summary["tree_count"] >= 28
    return image, result


@pytest.mark.parametrize("reference", ["simulated"], indirect=True)
@pytest.mark.parametrize("form", forms.SAME_PIXELS)
def test_the_same_pixels_give_the_same_trees(form, reference, model, tmp_path):
    image, expected = reference
    result = skyleaf.trees(forms.SAME_PIXELS[form](tmp_path, image), model=model)
    assert list(result.trees["score"]) == list(expected.trees["score"])
    np.testing.assert_allclose(result.trees["area_m2"], expected.trees["area_m2"], rtol=2e-3)
    assert result.summary["surveyed_ha"] == pytest.approx(expected.summary["surveyed_ha"], rel=2e-3)


@pytest.mark.parametrize("form", [*forms.FRAMED, *forms.RESAMPLED])
def test_other_forms_agree_within_three_percent(form, reference, model, tmp_path):
    image, expected = reference
    summary = skyleaf.trees((forms.FRAMED | forms.RESAMPLED)[form](tmp_path, image), model=model).summary
    for figure, tolerance in (("tree_count", 0.03), ("crown_area_m2", 0.03), ("surveyed_ha", 0.01)):
        assert summary[figure] == pytest.approx(expected.summary[figure], rel=tolerance), figure
