import json
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio

import skyleaf
from skyleaf.features.panels import Panel
from skyleaf.quiet import ignoring
from skyleaf.sources.grid import Ground
from tests import cameras
from tests.support import cli

SHIFTS = [(5.4, -2.2), (0, 0), (-7.3, 4.6), (2.5, 2.5), (-3.8, -6.1)]
SCENE = cameras.field()


def with_panel(reflectance=0.5):
    scene = cameras.field(3) * np.random.default_rng(0).uniform(0.6, 1.4, (26, 32)).repeat(10, 0).repeat(
        10, 1
    )
    scene[:, 90:170, 120:200] = reflectance
    return scene


def test_a_dji_capture_is_corrected_aligned_and_named(tmp_path):
    cameras.p4m(tmp_path / "card", 1, SCENE, shifts=SHIFTS, altitude=25, yaw=30)
    cli("frames", tmp_path / "card", "-o", tmp_path / "out")
    row = pd.read_csv(tmp_path / "out/frames.csv").iloc[0]
    assert (row.altitude_m, row.pitch_deg, row.roll_deg, row.yaw_deg) == (25, -90, 0, 30)
    assert (row.latitude, row.longitude, row.gsd_m) == pytest.approx((48, 11, 25 / 400))
    assert row.residual_px < 0.2
    with ignoring("Dataset has no"), rasterio.open(tmp_path / "out" / row["stack"]) as file:
        assert file.descriptions == ("blue", "green", "red", "rededge", "nir")
        values = file.read()
    shared = SCENE[:, 6:255, 7:315]  # What every shifted band still shows.
    assert values.shape == shared.shape
    assert np.abs(values * 5 - shared).mean() < 0.003


def test_tall_plants_that_one_homography_cannot_align_are_aligned(tmp_path):
    scene = cameras.field(size=(640, 512))
    seen = scene.copy()
    seen[4, 128:320, 192:448] = scene[4, 128:320, 190:446]
    cameras.p4m(tmp_path, 1, seen)
    nir = skyleaf.frames(tmp_path).stack("DJI_0011").values[4] * 5
    assert (
        np.abs(nir - scene[4])[160:290, 230:410].mean()
        < 0.1 * np.abs(seen - scene)[4, 160:290, 230:410].mean()
    )


def test_files_are_grouped_by_capture_id_whatever_their_names(tmp_path):
    first, second = (cameras.p4m(tmp_path, number, SCENE * number / 2) for number in (1, 2))
    first[4].rename(tmp_path / "swap")
    second[4].rename(first[4])
    (tmp_path / "swap").rename(second[4])
    result = skyleaf.frames(tmp_path)
    means = [result.stack(name).values[4].mean() * 5 for name in result.frames["capture"]]
    assert means == pytest.approx([SCENE[4].mean() / 2, SCENE[4].mean()], rel=0.01)


def test_broken_missing_and_repeated_files_are_listed_and_the_rest_goes_on(tmp_path):
    card = tmp_path / "Área 1" / "林班"
    paths = [cameras.p4m(card, number, SCENE) for number in (1, 2, 3)]
    paths[0][0].unlink()
    paths[1][2].write_bytes(paths[1][2].read_bytes()[:50_000])
    (card / "DJI_0999.TIF").write_bytes(b"")
    (card / "._DJI_0011.TIF").write_bytes(b"a Mac's side file")
    shutil.copy(paths[2][1], card / "copy.TIF")
    out = skyleaf.frames(card).save(tmp_path / "out")
    assert pd.read_csv(out / "frames.csv")["missing_bands"].fillna("").tolist() == ["blue", "red", ""]
    problems = json.loads((out / "summary.json").read_text())["problems"]
    assert len(problems) == 4
    for expected in (
        "has no blue band",
        "DJI_0023.TIF: is truncated",
        "DJI_0999.TIF: is",
        "copy.TIF: repeats",
    ):
        assert any(expected in problem for problem in problems)
    assert len(list((out / "stacks").iterdir())) == 3


def test_the_same_names_in_two_folders_make_two_stacks(tmp_path):
    for folder in ("100FPLAN", "101FPLAN"):
        cameras.p4m(tmp_path / "DCIM" / folder, 1, SCENE)
    table = skyleaf.frames(tmp_path / "DCIM").frames
    assert table["stack"].tolist() == ["stacks/DJI_0011.tif", "stacks/DJI_0011-2.tif"]
    assert table["flight"].tolist() == ["DCIM/100FPLAN", "DCIM/101FPLAN"]


def test_a_blank_capture_is_flagged_not_warped_by_noise(tmp_path):
    cameras.p4m(tmp_path, 1, np.random.default_rng(0).normal(0.3, 0.01, SCENE.shape))
    result = skyleaf.frames(tmp_path)
    assert np.isnan(result.frames["residual_px"][0])
    assert sum("too little detail" in problem for problem in result.summary["problems"]) == 4


def test_a_plain_dji_photo_gives_its_colours_and_its_footprint(tmp_path):
    photo = np.full((300, 400, 3), (200, 120, 40), np.uint8)
    exif = {"Make": "DJI", "Model": "FC220", "FocalLengthIn35mmFilm": 26}
    cameras.save(
        tmp_path / "DJI_0001.JPG", photo, cameras.dji_tags(altitude=30), exif, position=(-33.5, -70.25)
    )
    result = skyleaf.frames(tmp_path)
    stack, outline = result.stack("DJI_0001"), result.frames.geometry[0]
    assert stack.bands == ("red", "green", "blue")
    assert stack.values.mean(axis=(1, 2)) == pytest.approx((200, 120, 40), abs=2)
    assert (outline.centroid.y, outline.centroid.x) == pytest.approx((-33.5, -70.25))
    diagonal_m = 30 * 43.27 / 26
    assert Ground.at(result.frames.crs, -70.25, -33.5).area_m2(outline) == pytest.approx(
        0.48 * diagonal_m**2, rel=1e-3
    )


@pytest.mark.parametrize(("yaw", "north", "east"), [(0, 1, 0), (90, 0, 1), (-180, -1, 0)])
def test_a_tilted_camera_sees_the_ground_ahead(tmp_path, yaw, north, east):
    cameras.p4m(tmp_path, 1, SCENE, yaw=yaw, pitch=-60)
    centre = skyleaf.frames(tmp_path, make_stacks=False).frames.geometry[0].centroid
    assert np.sign(np.round([centre.y - 48, centre.x - 11], 5)).tolist() == [north, east]


def test_micasense_radiance_becomes_reflectance_by_its_light_sensor(tmp_path):
    cameras.micasense(tmp_path, 1, SCENE * 0.2 / np.pi, HorizontalIrradiance=20)
    result = skyleaf.frames(tmp_path, ground_elevation_m=500)
    assert result.frames.loc[0, ["calibration", "altitude_m"]].tolist() == ["reflectance", 40]
    assert np.abs(result.stack("IMG_0001_1").values - SCENE).mean() < 0.002


def test_a_panel_that_the_camera_marked_is_used_but_not_on_another_day(tmp_path):
    mark = {"CalibrationPicture": 2, "Albedo": 0.5, "ReflectArea": "130,100,190,100,190,160,130,160"}
    cameras.micasense(tmp_path, 0, with_panel() * 0.05, **mark)
    cameras.micasense(tmp_path, 1, SCENE * 0.05, time="2024:06:01 11:10:00")
    cameras.micasense(tmp_path, 2, SCENE * 0.05, time="2024:06:09 11:10:00")
    result = skyleaf.frames(tmp_path)
    assert result.frames["calibration"].tolist() == ["panel", "panel", "radiance"]
    assert np.abs(result.stack("IMG_0001_1").values - SCENE).mean() < 0.002


@pytest.mark.parametrize("box", [(), (140, 110, 40, 40)])
def test_a_named_panel_turns_dji_values_into_reflectance(tmp_path, box):
    file = cameras.p4m(tmp_path, 0, with_panel())[2]
    cameras.p4m(tmp_path, 1, SCENE)
    result = skyleaf.frames(tmp_path, panel=Panel([file], [0.5], box))
    assert result.stack("DJI_0011").values.mean(axis=(1, 2)) == pytest.approx(
        SCENE.mean(axis=(1, 2)), rel=0.005
    )


@pytest.mark.parametrize(
    ("scene", "reflectance", "message"),
    [
        (SCENE, [0.5], "no single evenly lit panel"),
        (SCENE, [51], "from 0 to 1"),
        (SCENE, [0.5] * 2, "one for each"),
    ],
)
def test_a_panel_that_cannot_be_used_is_refused(tmp_path, scene, reflectance, message):
    file = cameras.p4m(tmp_path, 0, scene)[0]
    with pytest.raises(skyleaf.SkyleafError, match=message):
        skyleaf.frames(tmp_path, panel=Panel([file], reflectance))


def test_an_overexposed_panel_is_refused(tmp_path):
    file = cameras.p4m(tmp_path, 0, with_panel(5))[0]
    with pytest.raises(skyleaf.SkyleafError, match="overexposed"):
        skyleaf.frames(tmp_path, panel=Panel([file], [0.5], (150, 120, 20, 20)))


def test_real_captures_align_within_a_pixel(data):
    table = skyleaf.frames(data / "frames").frames.set_index("camera")
    assert table["residual_px"].max() < 1
    assert table.loc["DJI FC6360", "altitude_m"] == 18.95
    assert table.loc["MicaSense RedEdge", "longitude"] == pytest.approx(-119.43526)
