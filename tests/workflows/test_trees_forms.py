"""The same trees from every form of a raster, with no flags."""

import numpy as np
import pytest

import skyleaf
from benchmarks.mosaics import plots
from tests import forms
from tests.scenes import orchard

OTHERS = forms.FRAMED | forms.RESAMPLED


@pytest.fixture(scope="module")
def model():
    return skyleaf.Model.load(None, "crowns")


@pytest.fixture(scope="module")
def simulated(model, tmp_path_factory):
    image, trees = orchard(480, 416)
    result = skyleaf.trees(forms.clean(tmp_path_factory.mktemp("clean"), image), model=model)
    assert result.summary["tree_count"] == len(trees)
    return image, result


@pytest.fixture(scope="module")
def real(data, model, tmp_path_factory):
    """Sixteen hectares: on three, doubtful trees alone move the totals by up to 3%."""
    image = np.vstack([np.hstack(plots()[16 * row :][:10]) for row in range(10)]).clip(13, 242)
    return image, skyleaf.trees(forms.clean(tmp_path_factory.mktemp("real"), image), model=model)


def assert_agrees(form, reference, model, folder):
    image, expected = reference
    summary = skyleaf.trees(OTHERS[form](folder, image), model=model).summary
    for figure, tolerance in (("tree_count", 0.03), ("crown_area_m2", 0.03), ("surveyed_ha", 0.01)):
        assert summary[figure] == pytest.approx(expected.summary[figure], rel=tolerance), figure


@pytest.mark.parametrize("form", forms.SAME_PIXELS)
def test_the_same_pixels_give_the_same_trees(form, simulated, model, tmp_path):
    image, expected = simulated
    result = skyleaf.trees(forms.SAME_PIXELS[form](tmp_path, image), model=model)
    assert list(result.trees["score"]) == list(expected.trees["score"])
    np.testing.assert_allclose(result.trees["area_m2"], expected.trees["area_m2"], rtol=2e-3)
    assert result.summary["surveyed_ha"] == pytest.approx(expected.summary["surveyed_ha"], rel=2e-3)


@pytest.mark.parametrize("form", OTHERS)
def test_other_forms_agree_within_three_percent(form, simulated, model, tmp_path):
    assert_agrees(form, simulated, model, tmp_path)


@pytest.mark.parametrize("form", ["white collar", *(form for form in forms.RESAMPLED if "2 cm" not in form)])
def test_other_forms_of_real_forest_agree_within_three_percent(form, real, model, tmp_path):
    assert_agrees(form, real, model, tmp_path)
