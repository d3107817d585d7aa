import contextlib
import pickle

import h5py
import numpy as np
import pytest
import rasterio
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.errors import SkyleafError
from skyleaf.quiet import ignoring
from skyleaf.sources import raw
from skyleaf.sources.raster import Raster
from skyleaf.sources.spectra import Sensor, Spectra
from skyleaf.sources.windows import Window
from tests.cubes import write_envi
from tests.support import write_raster

CUBE = np.random.default_rng(0).integers(1, 4000, (19, 23, 20), "uint16")
NM = [400.0 + 25 * index for index in range(20)]


def as_npy(folder, array):
    np.save(folder / "a.npy", array)
    return folder / "a.npy"


def as_mat(folder):
    scipy.io.savemat(
        folder / "a.mat", {"cube": CUBE, "wavelengths": NM, "gt": CUBE[..., 0]}, do_compression=True
    )
    return folder / "a.mat"


def as_hdf5_mat(folder):
    with h5py.File(folder / "a.mat", "w", userblock_size=512) as file:
        file["cube"], file["wavelengths"] = CUBE.T, np.array([NM]).T
    return folder / "a.mat"


def as_folder(folder, write, name):
    for index, nm in enumerate(NM):
        write(folder / name.format(nm=round(nm), index=index), CUBE[..., index : index + 1])
    return folder


FORMS = {
    "bsq": lambda folder: write_envi(folder / "a.dat", CUBE, NM, "bsq"),
    "bil by header": lambda folder: write_envi(folder / "a.raw", CUBE, NM).with_suffix(".hdr"),
    "bip": lambda folder: write_envi(folder / "Área 1" / "林班 & 7.bip", CUBE, NM, "bip"),
    "a.dat.hdr": lambda folder: write_envi(folder / "a.dat", CUBE, NM, header="a.dat.hdr"),
    "by a.dat.hdr": lambda f: write_envi(f / "a.dat", CUBE, NM, header="a.dat.hdr").with_name("a.dat.hdr"),
    "no suffix": lambda folder: write_envi(folder / "a", CUBE, NM).with_suffix(".hdr"),
    "big-endian": lambda folder: write_envi(folder / "a.dat", CUBE.astype(">u2"), NM, offset=7),
    "microns": lambda folder: write_envi(folder / "a.dat", CUBE, [nm / 1000 for nm in NM]),
    "long lines": lambda f: write_envi(f / "a.dat", CUBE, NM, extra=f"history = {'x' * 50_000}\n; bands = 3"),
    "geotiff": lambda folder: write_raster(folder / "a.tif", CUBE, names=[f"{nm} Nanometers" for nm in NM]),
    "mat": as_mat,
    "mat 7.3": as_hdf5_mat,
    "geotiff a band": lambda folder: as_folder(folder, write_raster, "cube_{nm}nm.tif"),
    "envi a band": lambda folder: as_folder(folder, write_envi, "cube_{nm}nm.dat"),
    "bare numbered bands": lambda folder: as_folder(folder, write_raster, "band_{index}.tif"),
    "bare npy": lambda folder: as_npy(folder, CUBE),
    "bare fortran npy": lambda folder: as_npy(folder, np.asfortranarray(CUBE)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cube(tmp_path, monkeypatch, form):
    monkeypatch.setattr(raw, "_MAPPED_BYTES", 2_000)
    raster = pickle.loads(pickle.dumps(Raster(FORMS[form](tmp_path))))
    expected = np.moveaxis(CUBE, -1, 0)
    np.testing.assert_equal(raster.read().values, expected)
    np.testing.assert_equal(raster.read(Window(2, 3, 9, 7), [9, 2]).values, expected[[8, 1], 3:7, 2:9])
    with raster.dataset() as dataset:
        np.testing.assert_equal(dataset.read(), expected)
    thinned = raster.read(Window(0, 0, 21, 15), shape=(5, 7))
    assert any(np.array_equal(thinned.values, expected[:, at:15:3, at:21:3]) for at in (0, 1))
    assert [band.wavelength_nm for band in raster.bands] == ([None] * 20 if "bare" in form else NM)


def test_an_array_with_its_few_bands_first(tmp_path):
    planes = np.moveaxis(CUBE, -1, 0)[:5].copy()
    np.testing.assert_equal(Raster(as_npy(tmp_path, planes)).read().values, planes)


def test_bad_empty_and_scaled_bands_and_an_unflagged_collar(tmp_path):
    cube = CUBE.astype("float32")
    cube[:2], cube[..., 4] = 0, np.nan
    extra = f"bbl = {{0, {', '.join('1' * 19)}}}\nreflectance scale factor = 10000"
    spectra = Spectra(write_envi(tmp_path / "a.dat", cube, NM, extra=extra))
    assert [band.number for band in spectra.bands if band.bad] == [1, 5]
    assert spectra.read().valid.sum() == 17 * 23
    np.testing.assert_allclose(spectra.read().values[0], cube[..., 1] / 10_000, rtol=1e-6)


@pytest.mark.parametrize("columns", [23, 1])
def test_references_give_reflectance(tmp_path, columns):
    random = np.random.default_rng(1)
    dark, light = random.uniform(90, 110, (1, columns, 20)), random.uniform(2000, 4000, (1, columns, 20))
    light[..., 7] = 0
    truth = CUBE / 4000
    white = write_envi(tmp_path / "white.dat", (dark + 0.5 * light).repeat(3, axis=0))
    sensor = Sensor(white=white, dark=write_envi(tmp_path / "dark.dat", dark), panel=0.5)
    spectra = Spectra(write_envi(tmp_path / "a.dat", dark + truth * light), sensor)
    assert [band.number for band in spectra.bands if band.bad] == [8]
    np.testing.assert_allclose(spectra.read(Window(5, 0, 9, 19), [3]).values[0], truth[:, 5:9, 2], atol=1e-6)


def test_resonon_map_info_south_of_the_equator(tmp_path):
    info = "map info = {UTM, 1, 1, 441371, 6155941, 0.04, 0.04, 55, H, WGS-84, units  meters, rotation  30}"
    grid = Raster(write_envi(tmp_path / "a.bip", CUBE, extra=info)).grid
    assert grid.crs.to_epsg() == 32755
    assert grid.transform.a == pytest.approx(0.04 * np.cos(np.radians(30)))


def test_faults_name_the_file_and_the_cause(tmp_path):
    cube = write_envi(tmp_path / "a.dat", CUBE, NM)
    with pytest.raises(SkyleafError, match=r"white\.dat: its 3 bands"):
        Spectra(cube, Sensor(white=write_envi(tmp_path / "white.dat", CUBE[..., :3])))
    with pytest.raises(SkyleafError, match="3 values for 20 bands"):
        Raster(write_envi(tmp_path / "b.dat", CUBE, NM[:3]))
    for path in (cube, as_npy(tmp_path, CUBE), as_mat(tmp_path)):
        path.write_bytes(path.read_bytes()[:-2000])
        with pytest.raises(SkyleafError, match="truncated"):
            Raster(path)
    cube.unlink()
    with pytest.raises(SkyleafError, match="no data files"):
        Raster(tmp_path / "a.hdr")
    with pytest.raises(SkyleafError, match="not an array"):
        Raster(as_npy(tmp_path, np.array([{}], object)))


@given(st.integers(0, 300), st.integers(0, 9), st.text("{}=,;\n -019.enaé\0", max_size=6))
def test_a_damaged_header_is_read_or_refused(tmp_path_factory, start, cut, text):
    extra = "map info = {UTM, 1, 1, 441371, 6155941, 0.04, 0.04, 55, North, WGS-84}\nband names = {a, b, c}"
    header = write_envi(tmp_path_factory.mktemp("f") / "a", CUBE[..., :3], NM[:3], extra=extra).with_suffix(
        ".hdr"
    )
    good = header.read_text()
    header.write_text(good[:start] + text + good[start + cut :], "utf-8")
    with contextlib.suppress(SkyleafError):
        raster = Raster(header)
        assert raster.read().values.shape == (len(raster.bands), raster.grid.height, raster.grid.width)


def test_real_files_equal_what_gdal_reads(data):
    headers = sorted((data / "spectra/envi").glob("*/*.hdr"))
    assert len(headers) == 4
    for header in headers:
        raster = Raster(header)
        with ignoring("Dataset has no"), rasterio.open(raster._layout.file) as dataset:
            np.testing.assert_equal(raster.read().values, dataset.read())
            assert raster.bands[-1].wavelength_nm == float(dataset.tags(dataset.count)["wavelength"])
            assert not raster.georeferenced or raster.grid.transform == dataset.transform
