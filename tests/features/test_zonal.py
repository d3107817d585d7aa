import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import rasterize

from skyleaf.errors import SkyleafError
from skyleaf.features import zonal
from skyleaf.features.runs import scan
from skyleaf.sources import raster as reader
from skyleaf.sources.raster import Raster
from skyleaf.sources.windows import Window
from tests.support import write_raster

STATS = {
    "count": len,
    "mean": np.mean,
    "sd": np.std,
    "min": np.min,
    "max": np.max,
    "median": np.median,
    "p90": lambda values: np.percentile(values, 90),
}


def blobs(seed, count, side):
    """Overlapping polygons with holes and several parts, some over the raster's edge."""
    random = np.random.default_rng(seed)
    discs = shapely.buffer(shapely.points(random.uniform(0, side, (3, count, 2))), side / 6, quad_segs=2)
    return shapely.difference(shapely.union(discs[0], discs[1]), shapely.buffer(discs[2], -side / 12))


@given(st.integers(0, 10_000))
def test_scan_takes_the_pixels_that_gdal_does(seed):
    polygons, window = blobs(seed, 3, 40), Window(0, 0, 40, 40)
    runs = scan(polygons, window)
    zones = np.repeat(runs.zone, runs.right - runs.left)
    for zone, polygon in enumerate(polygons):
        assert (
            runs.offsets(window)[zones == zone].tolist()
            == np.flatnonzero(rasterize([polygon], (40, 40))).tolist()
        )


@pytest.mark.parametrize("layout", [{"blockysize": 4}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
def test_zones_cut_by_many_windows_equal_numpy(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(reader, "_WINDOW_PX", 300)
    image = np.random.default_rng(0).normal(260, 0.1, (70, 70, 2)).astype("float32")
    image[10:30, 20:50] = -9999
    raster = Raster(write_raster(tmp_path / "a.tif", image, nodata=-9999, **layout))
    polygons = blobs(1, 8, 70)
    found = zonal.statistics(raster, raster.grid.to_map(polygons), list(STATS))
    assert len(raster.windows(2)) > 10
    for zone, polygon in enumerate(polygons):
        values = image[(rasterize([polygon], (70, 70)) > 0) & (image[..., 0] > 0), 1].astype(float)
        for name, reference in STATS.items():
            assert found[name][zone, 1] == pytest.approx(reference(values), rel=1e-5), name


def test_zones_without_pixels_and_values_that_are_not_finite(tmp_path):
    raster = Raster(write_raster(tmp_path / "a.tif", np.arange(16, dtype="uint8").reshape(4, 4)))
    boxes = [
        shapely.box(9, 9, 12, 12),
        shapely.box(0, 0, 4, 1),
        shapely.box(0, 0, 0.2, 0.2),
        shapely.Polygon(),
    ]
    tally = zonal.Tally(4, ["mean", "count", "max"])
    for batch in zonal.batches(raster, raster.grid.to_map(np.array(boxes))):
        tally.add(batch, np.where(batch.values[0] == 3, np.inf, batch.values[0]))
    np.testing.assert_equal(tally.result()["mean"], [np.nan, 1, np.nan, np.nan])
    np.testing.assert_equal(tally.result()["max"], [np.nan, 2, np.nan, np.nan])
    assert tally.result()["count"].tolist() == [0, 3, 0, 0]


def test_an_unknown_statistic_is_named():
    with pytest.raises(SkyleafError, match="p101"):
        zonal.Tally(1, ["p101"])
