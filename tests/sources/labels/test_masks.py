import numpy as np
import pytest
import rasterio.features
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy.io import savemat

from skyleaf.errors import SkyleafError
from skyleaf.sources.labels import read_cube_labels, read_dataset
from skyleaf.sources.labels.masks import trace
from tests import labelled as scene
from tests.labelled import OUTLINES, assert_scene, class_numbers, in_pixels, save, save_image
from tests.support import ORIGIN, north_up, write_raster

COLOURS = np.array([[0, 0, 0], [0, 255, 0], [255, 0, 0]], np.uint8)
TABLE = "name,r,g,b\nsoil,0,0,0\npine,0,255,0\ndead,255,0,0\n"


def read(folder, mask, name="a.png", **options):
    scene.photo(folder / "images/a.png")
    save_image(
        folder / "masks" / name, mask if isinstance(mask, Image.Image) else Image.fromarray(mask), **options
    )
    return read_dataset(folder)


def with_palette(numbers, colours):
    image = Image.fromarray(numbers)
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


@given(arrays(np.uint8, (9, 11), elements=st.integers(0, 2)))
def test_outlines_give_back_exactly_the_pixels(numbers):
    values, outlines = trace(numbers, numbers > 0, "mask")
    assert shapely.is_valid(outlines).all()
    assert shapely.area(outlines).sum() == np.count_nonzero(numbers)
    if values:
        assert (
            rasterio.features.rasterize(zip(outlines, values, strict=True), numbers.shape) == numbers
        ).all()


@pytest.mark.parametrize("form", ["255", "1", "RGB", "RGBA", "bits", "white first"])
def test_one_class(tmp_path, form):
    on = (class_numbers() > 0).astype(np.uint8)
    image = {
        "255": lambda: on * 255,
        "1": lambda: on,
        "RGB": lambda: np.dstack([on * 255] * 3),
        "RGBA": lambda: np.dstack([np.full_like(on, 200), on * 0, on * 0, on * 255]),
        "bits": lambda: on > 0,
        "white first": lambda: with_palette(1 - on, [255, 255, 255, 0, 0, 0]),
    }[form]()
    dataset = read(tmp_path, image, "a_mask.png")
    assert dataset.classes == ("tree",)
    assert_scene(dataset.samples[0], names=["tree"] * 3)


@pytest.mark.parametrize(
    "names",
    ["pine\ndead", "_background_\npine\ndead", "__ignore__\n_background_\npine\ndead", "soil\npine\ndead"],
)
def test_numbers_are_named_by_a_list(tmp_path, names):
    save(tmp_path / "classes.txt", names)
    dataset = read(tmp_path, with_palette(class_numbers(), COLOURS))
    assert dataset.classes == scene.CLASSES
    assert_scene(dataset.samples[0])


@pytest.mark.parametrize("form", ["colour", "palette", "numbers"])
def test_a_colour_table_keeps_black_out_of_the_classes(tmp_path, form):
    save(tmp_path / "class_dict.csv", TABLE)
    numbers = class_numbers()
    swapped = with_palette(np.array([0, 2, 1], np.uint8)[numbers], COLOURS[[0, 2, 1]])
    dataset = read(tmp_path, {"colour": COLOURS[numbers], "palette": swapped, "numbers": numbers}[form])
    assert dataset.classes == scene.CLASSES
    assert_scene(dataset.samples[0])


def test_unnamed_colours(tmp_path):
    assert read(tmp_path, COLOURS[class_numbers()]).classes == ("#00ff00", "#ff0000")


def test_jpeg_noise_makes_no_classes_or_specks(tmp_path):
    dataset = read(tmp_path, (class_numbers() > 0).astype(np.uint8) * 255, "a.jpg", quality=80)
    assert_scene(dataset.samples[0], names=["tree"] * 3)


def test_undecided_pixels_are_not_labelled_ground(tmp_path):
    numbers = class_numbers()
    numbers[:10] = 255
    dataset = read(tmp_path, numbers)
    assert dataset.classes == ("1", "2")
    assert dataset.samples[0].area.area == 160 * 110


def test_a_number_for_each_object(tmp_path):
    dataset = read(tmp_path, np.kron(np.arange(12 * 16).reshape(12, 16), np.ones((10, 10))).astype(np.uint16))
    assert dataset.classes == ("tree",)
    assert list(shapely.area(in_pixels(dataset.samples[0]))) == [100] * 191


def test_a_photo_is_no_mask(tmp_path):
    with pytest.raises(SkyleafError, match="colours"):
        read(tmp_path, scene.picture())


def test_a_geotiff_mask_of_part_of_a_mosaic(tmp_path):
    part = (class_numbers() > 0).astype(np.uint8)[10:, 5:90] * 255
    mask = write_raster(
        tmp_path / "drawn.tif", part, transform=north_up(origin=(ORIGIN[0] + 0.5, ORIGIN[1] - 1))
    )
    sample = read_dataset(scene.mosaic(tmp_path / "a.tif"), labels=mask, labelled_area="all").samples[0]
    assert_scene(sample, OUTLINES[:2], ["tree"] * 2)
    assert sample.area.area == pytest.approx(part.size * 0.01)


def test_real_colour_masks_keep_every_pixel(data):
    dataset = read_dataset(data / "fields/weedmap/test")
    sample = dataset.samples[0]
    mask = np.asarray(Image.open(sample.raster.path.replace("images", "masks")).convert("RGB"))
    assert dataset.classes == ("crop", "weed")
    assert sample.labels.area.groupby(sample.labels.label).sum().to_dict() == {
        "crop": np.count_nonzero(mask[..., 1]),
        "weed": np.count_nonzero(mask[..., 0]),
    }


@pytest.mark.parametrize("name", ["gt.npy", "gt.mat", "gt.hdr", "gt.dat"])
@pytest.mark.parametrize("cube", ["bands/b1.png", "bands"])
def test_class_rasters_saved_as_arrays(tmp_path, name, cube):
    numbers = np.zeros((20, 30), np.uint8)
    numbers[2:5, 3:9], numbers[10:, 25:] = 1, 2
    for band in ("b1.png", "b2.png"):
        save_image(tmp_path / "bands" / band, Image.new("L", (30, 20), 99))
    np.save(tmp_path / "gt.npy", numbers.astype(np.int64))
    savemat(tmp_path / "gt.mat", {"truth": numbers.astype(float)})
    numbers.tofile(tmp_path / "gt.dat")
    (tmp_path / "gt.hdr").write_text("ENVI\nsamples = 30\nlines = 20\nbands = 1\ndata type = 1\n")
    (sample,) = read_cube_labels(tmp_path / cube, tmp_path / name).samples
    bounds = shapely.bounds(sample.raster.grid.to_pixels(sample.labels.geometry.to_numpy())).tolist()
    assert dict(zip(sample.labels["label"], bounds, strict=True)) == {
        "1": [3, 2, 9, 5],
        "2": [25, 10, 30, 20],
    }
