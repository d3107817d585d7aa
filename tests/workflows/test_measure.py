import pandas as pd
import pytest
from PIL import Image

import skyleaf
from tests import drawn
from tests.support import cli


@pytest.mark.parametrize(
    ("seed", "scene", "options"),
    [
        (0, {}, {}),
        (1, {"rod_hue": 354, "crossed": True}, {}),
        (2, {"rod_hue": 4, "soil": drawn.RED_SOIL}, {}),
        (3, {"hidden": True}, {}),
        (4, {"rod_hue": 300, "rod_cm": 100}, {"rod_colour": "magenta", "rod_cm": 100}),
    ],
)
def test_heights_are_within_three_percent(tmp_path, seed, scene, options):
    true_cm = drawn.side_photo(tmp_path / "a.jpg", seed, **scene)
    assert skyleaf.measure_height(tmp_path, **options).table["height_cm"][0] == pytest.approx(
        true_cm, rel=0.03
    )


def test_the_published_threshold_on_a_plain_background(tmp_path):
    picture = Image.new("RGB", (400, 400), "white")
    picture.paste((220, 20, 30), (50, 150, 58, 250))
    picture.paste((220, 30, 20), (50, 250, 58, 350))
    picture.paste((50, 150, 50), (100, 250, 200, 350))
    picture.paste((50, 150, 50), (200, 150, 300, 350))
    picture.save(tmp_path / "a.png")
    row = skyleaf.measure_height(tmp_path / "a.png", method="otsu").table.iloc[0]
    assert (row.height_cm, row.max_height_cm) == pytest.approx((45, 60))


def test_a_sideways_photo_is_turned_and_bad_ones_are_listed(tmp_path):
    true_cm, photos = drawn.side_photo(tmp_path / "upright.jpg"), tmp_path / "photos"
    drawn.leaf_photo(photos / "no rod.jpg")
    (photos / "broken.jpg").write_bytes((tmp_path / "upright.jpg").read_bytes()[:9_000])
    exif = Image.Exif()
    exif[274] = 6
    Image.open(tmp_path / "upright.jpg").rotate(90, expand=True).save(photos / "=turned.jpg", exif=exif)
    assert "2 could not be measured" in cli("measure", "height", photos, "-o", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/heights.csv")
    assert table["image"].tolist() == ["'=turned.jpg"]
    assert table["height_cm"][0] == pytest.approx(true_cm, rel=0.03)
    assert Image.open(tmp_path / "out/overlays/=turned.jpg").size == (800, 600)


@pytest.mark.parametrize(
    ("scene", "options"),
    [
        ({"scale": None}, {"px_per_cm": 20}),
        ({"hole": 20}, {"scale_cm": 2}),
        ({"board": (110, 190, 235)}, {"scale_cm": 2, "scale_object": "red"}),
        ({"scale": ((60, 60, 70), 50, 400)}, {"scale_cm": 20}),
        ({"scale": ((60, 60, 70), 50, 400), "on_table": True}, {"px_per_cm": 20}),
    ],
)
def test_leaf_areas_are_within_two_percent(tmp_path, scene, options):
    areas = drawn.leaf_photo(tmp_path / "a.jpg", **scene)
    assert skyleaf.measure_leaves(tmp_path, **options).table["area_cm2"].tolist() == pytest.approx(
        areas, rel=0.02
    )


def test_a_large_scan_keeps_its_stated_scale(tmp_path):
    areas = drawn.leaf_photo(tmp_path / "a.jpg", scale=None)
    Image.open(tmp_path / "a.jpg").resize((3200, 2400)).save(tmp_path / "a.jpg")
    cli("measure", "leaves", tmp_path / "a.jpg", "--dpi", 80 * 2.54, "-o", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/leaves.csv")["area_cm2"].tolist() == pytest.approx(areas, rel=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give one scale"),
        ({"px_per_cm": -1}, "over zero"),
        ({"scale_cm": 2, "scale_object": "blue"}, "no whole blue square"),
        ({"scale_cm": 2, "scale_object": "reddish"}, "not a colour"),
    ],
)
def test_a_missing_scale_is_refused(tmp_path, options, message):
    drawn.leaf_photo(tmp_path / "a.jpg")
    with pytest.raises(skyleaf.SkyleafError, match=message):
        skyleaf.measure_leaves(tmp_path, **options)


def test_real_scans_agree_with_imagej(data):
    folder, order = data / "photos/leaf-scans", ["image", "area_cm2"]
    ours = skyleaf.measure_leaves(folder, px_per_cm=826 / 21).table.sort_values(order)
    theirs = pd.read_csv(folder / "imagej_areas.csv").sort_values(order)
    assert ours["area_cm2"].tolist() == pytest.approx(theirs["area_cm2"].tolist(), rel=0.02)
