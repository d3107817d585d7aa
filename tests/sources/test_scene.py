import cv2
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.errors import SkyleafError
from skyleaf.sources.raster import Raster
from skyleaf.sources.scene import Scene
from skyleaf.sources.windows import Window, cover
from tests import forms
from tests.scenes import orchard
from tests.support import write_raster

IMAGE = orchard(200, 160)[0]


@pytest.mark.parametrize("form", forms.SAME_PIXELS)
def test_every_form_reads_as_the_same_pixels(form, tmp_path):
    scene = Scene(Raster(forms.SAME_PIXELS[form](tmp_path, IMAGE)), 0.1)
    picture = scene.read()
    assert np.array_equal(picture.image, IMAGE)
    assert picture.valid.all()
    assert scene.grid.pixel_m == pytest.approx((0.1, 0.1), rel=1e-3)


@pytest.mark.parametrize("form", forms.FRAMED)
def test_empty_ground_is_not_valid(form, tmp_path):
    picture = Scene(Raster(forms.FRAMED[form](tmp_path, IMAGE)), 0.1).read()
    assert picture.valid.sum() == 200 * 160
    assert np.array_equal(picture.image, np.pad(IMAGE, [(64, 64), (64, 64), (0, 0)]))


def test_a_white_roof_and_a_black_pond_are_data_even_inside_a_collar(tmp_path):
    image = IMAGE.copy()
    image[20:70, 20:70], image[90:140, 90:140] = 255, 0
    for form in ("white collar", "black collar"):
        assert Scene(Raster(forms.FRAMED[form](tmp_path / form, image))).read().valid.sum() == 200 * 160


def test_bright_pixels_at_the_nodata_value_are_data(tmp_path):
    image = IMAGE.copy()
    image[20:70, 20:70, 0], image[100:102, 100:103] = 255, 255
    assert Scene(Raster(write_raster(tmp_path / "a.tif", image, nodata=255))).read().valid.all()


def test_ten_metres_square_at_sixty_north_in_web_mercator_is_100_m2(tmp_path):
    transform = Affine(0.2, 0, 0, 0, -0.2, 8_399_738)
    grid = Raster(write_raster(tmp_path / "a.tif", IMAGE, crs="EPSG:3857", transform=transform)).grid
    square = grid.to_map(shapely.box(0, 0, 100, 100))
    assert square.area == pytest.approx(400)
    assert grid.ground.area_m2(square) == pytest.approx(100, rel=0.005)
    assert grid.ground.from_metres(grid.ground.to_metres(square)).equals_exact(square, 0.01)


def test_one_scale_serves_the_whole_raster(tmp_path):
    image = np.full((100, 400, 3), 4000, np.uint16)
    image[:, 200:] = 240
    dark = Scene(Raster(write_raster(tmp_path / "a.tif", image))).read(Window(300, 0, 400, 100))
    assert (dark.image == 15).all()


def test_reflectances_are_not_read_as_a_black_image(tmp_path):
    picture = Scene(Raster(write_raster(tmp_path / "a.tif", IMAGE.astype(np.float32) / 1500))).read()
    assert picture.image.mean() == pytest.approx(IMAGE.mean(), rel=0.25)


def test_reduction_is_anti_aliased(tmp_path):
    stripes = np.tile(np.array([40, 200], np.uint8)[None, :, None], (300, 150, 3))
    picture = Scene(Raster(write_raster(tmp_path / "a.tif", stripes, 0.02)), 0.1).read()
    assert np.abs(picture.image[3:-3, 3:-3].astype(int) - 120).max() <= 3


def test_overviews_are_read_where_they_exist(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.full((400, 400, 3), 100, np.uint8), 0.025, tiled=True)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4])
    with rasterio.open(path, "r+") as file:
        file.write(np.full((3, 400, 400), 200, np.uint8))
    assert (Scene(Raster(path), 0.1).read().image == 100).all()


@pytest.mark.parametrize("gsd", [0.1, 0.037, 0.23])
def test_windows_agree_with_the_whole(gsd, tmp_path):
    scene = Scene(Raster(write_raster(tmp_path / "a.tif", IMAGE, gsd)), 0.1)
    whole = np.pad(scene.read().image, [(20, 600), (20, 600), (0, 0)]).astype(int)

    @given(st.integers(-20, 300), st.integers(-20, 300), st.integers(1, 90), st.integers(1, 90))
    def check(left, top, width, height):
        part = scene.read(Window(left, top, left + width, top + height)).image
        assert np.abs(part - whole[top + 20 :, left + 20 :][:height, :width]).max() <= 2

    check()


@given(*[st.integers(1, 60)] * 4)
def test_windows_cover_each_pixel_once(width, height, across, down):
    seen = np.zeros((height, width), int)
    for window in cover(width, height, across, down):
        seen[window.within(Window(0, 0, width, height))] += 1
    assert (seen == 1).all()


def test_satellite_pixels_are_refused_by_size(tmp_path):
    with pytest.raises(SkyleafError, match=r"pixels are 0\.5 m, over 3 times the model's 0\.1 m"):
        Scene(Raster(write_raster(tmp_path / "a.tif", IMAGE, 0.5)), 0.1)


def test_a_photo_needs_its_pixel_size(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), IMAGE)
    with pytest.raises(SkyleafError, match=r"no georeference.*--gsd"):
        Scene(Raster(tmp_path / "a.png"), 0.1)
    assert Scene(Raster(tmp_path / "a.png", 0.05), 0.1).read().image.shape == (80, 100, 3)


def test_a_pixel_size_that_contradicts_the_file_is_refused(tmp_path):
    with pytest.raises(SkyleafError, match=r"gives 0\.1 m pixels, not 0\.05"):
        Raster(write_raster(tmp_path / "a.tif", IMAGE), 0.05)


def test_untagged_bands_are_asked_for(tmp_path):
    raster = Raster(write_raster(tmp_path / "a.tif", np.dstack([IMAGE[..., ::-1], IMAGE[..., :2]])))
    with pytest.raises(SkyleafError, match="--bands"):
        Scene(raster)
    assert np.array_equal(Scene(raster, choice="3,2,1").read().image, IMAGE)
    with pytest.raises(SkyleafError, match="has 5 bands"):
        Scene(raster, choice="3,2,9")


@pytest.mark.parametrize("form", ["tiled LZW", "COG", "PNG with a world file", "JPEG with a world file"])
def test_a_truncated_file_is_named(form, tmp_path):
    path = (forms.SAME_PIXELS | forms.RESAMPLED)[form](tmp_path, IMAGE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(SkyleafError, match=f"{path.name}: .*truncated"):
        Scene(Raster(path), 0.1).read()


def test_a_raster_past_the_size_limit_is_refused(tmp_path):
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    (tmp_path / "a.vrt").write_text(f'<VRTDataset rasterXSize="2000000" rasterYSize="9">{band}</VRTDataset>')
    with pytest.raises(SkyleafError, match="limits are 1,000,000 pixels"):
        Raster(tmp_path / "a.vrt")
