import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import skyleaf
from skyleaf import SkyleafError
from skyleaf.features.indices import INDICES
from skyleaf.sources.flights import find_flights
from tests import trials
from tests.support import UTM, north_up, run_doc_commands, write_raster

NAMES = ["blue", "green", "red", "rededge", "nir"]
NIR = 0.4 + 0.2 * trials.VIGOUR
HEIGHTS = 0.5 + trials.VIGOUR / 2
GRID = {"rows": 6, "columns": 5, "row_alley_m": 1, "column_alley_m": 0.4, "serpentine": True, "first": 101}


def terrain(gsd=0.1):
    rows, columns = (np.indices((round(27 / gsd), round(16 / gsd))) + 0.5) * gsd
    return (260 + 0.04 * rows + 0.02 * columns).astype("float32")[..., None]


@pytest.fixture
def files(tmp_path):
    trials.plots().to_file(tmp_path / "plots.gpkg")
    return write_raster(tmp_path / "a.tif", trials.mosaic(), names=NAMES), tmp_path / "plots.gpkg"


def test_the_manual(tmp_path):
    gpd.GeoSeries(shapely.points(trials.CORNERS), crs=UTM).to_crs(4326).to_file(tmp_path / "corners.gpkg")
    trials.table().to_csv(tmp_path / "trial.csv", index=False, sep=";", decimal=",")
    write_raster(tmp_path / "wheat_2024-06-01.tif", trials.painted(trials.SOIL, [trials.SOIL] * 30, 0.2), 0.2)
    write_raster(tmp_path / "wheat_2024-07-01.tif", trials.mosaic())
    write_raster(tmp_path / "dsm_2024-07-01.tif", terrain() + trials.painted([0], HEIGHTS))
    run_doc_commands("trials.md", tmp_path, {"--group line": "--group line --models ridge"})
    found = pd.read_csv(tmp_path / "traits/plots.csv")
    assert found["plot_id"].tolist() == list(range(101, 131))
    np.testing.assert_allclose(found["ndvi_2024-07-01"], (NIR - 0.04) / (NIR + 0.04), rtol=1e-5)
    np.testing.assert_allclose(found["sr_2024-07-01"], NIR / 0.04, rtol=1e-5)
    np.testing.assert_allclose(found["height_p90_m_2024-07-01"], HEIGHTS, atol=0.01)
    assert found[["cover_2024-06-01", "cover_2024-07-01"]].mean().tolist() == [0, 1]
    assert pd.read_csv(tmp_path / "traits/heritability.csv", index_col=0)["heritability"]["yield"] > 0.99
    lines = pd.read_csv(tmp_path / "traits/lines.csv").sort_values("nir_2024-07-01")
    assert lines["line"].tolist() == [f"L{number}" for number in range(10)]
    assert json.loads((tmp_path / "model/summary.json").read_text())["r2"] > 0.9
    page = (Path(__file__).parents[2] / "docs/trials.md").read_text("utf-8")
    assert all(f"| `{name}` | `{formula}` |" in page for name, formula in INDICES.items())


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
def test_a_layout_is_in_ground_metres(crs):
    corners = gpd.GeoSeries(shapely.points(trials.CORNERS), crs=UTM).to_crs(crs).get_coordinates().to_numpy()
    result = skyleaf.plots_grid(corners, crs=None if crs == "EPSG:4326" else crs, buffer_m=0.25, **GRID)
    expected = trials.plots().buffer(-0.25, join_style="mitre")
    assert result.plots.to_crs(UTM).hausdorff_distance(expected).max() < 0.002
    assert result.headline() == "30 plots of 1.5 x 2.5 m."


def test_a_field_plan_names_the_plots(tmp_path):
    (tmp_path / "plan.csv").write_text("\ufeff007,A2\n,B2\n", "utf-8")
    (tmp_path / "trial.csv").write_text("Plot,line\n007,x\nB2,y\nC3,z\n")
    given = {"field_plan": tmp_path / "plan.csv", "table": tmp_path / "trial.csv"}
    result = skyleaf.plots_grid("0,0 2,0 2,-2 0,-2", rows=2, columns=2, **given)
    assert result.plots["plot_id"].tolist() == ["007", "A2", "B2"]
    assert result.plots.geometry[2].bounds == (1, -2, 2, -1)
    assert ["A2" in result.summary["notes"][0], "C3" in result.summary["notes"][1]] == [True, True]


@pytest.mark.parametrize(
    ("corners", "options", "message"),
    [
        ("0,0 9,0 0,9 9,9", {}, "in order round"),
        ("0,0 9,0 9,9", {}, "four corners"),
        ("0,0 9,0 9,9 0,9", {"row_alley_m": 9}, "no room"),
        ("0,0 9,0 9,9 0,9", {"buffer_m": 3}, "leaves nothing"),
        ("0,0 9,0 9,9 0,9", {"crs": "nonsense"}, "--crs"),
        ("0,0 9,0 9,9 0,9", {"rows": 10**6}, "200,000"),
    ],
)
def test_bad_layouts(corners, options, message):
    with pytest.raises(SkyleafError, match=message):
        skyleaf.plots_grid(corners, **{"rows": 2, "columns": 2, **options})


def test_cover_canopy_means_neighbours_and_missing_ground(tmp_path, files):
    image = trials.mosaic()
    image[20:35, 20:40], image[220:], image[20:50, 44:54] = trials.SOIL, np.nan, 0
    mosaic = write_raster(tmp_path / "b.tif", image, names=NAMES)
    result = skyleaf.plots_extract(mosaic, plots=files[1], stats="sd,max")
    first = result.plots.iloc[0]
    assert first[["cover", "red", "red_sd", "red_max"]].tolist() == pytest.approx([0.5, 0.09, 0.05, 0.14])
    assert first["ndvi_canopy"] == pytest.approx((NIR[0] - 0.04) / (NIR[0] + 0.04))
    assert result.plots["nir"][1] == pytest.approx(NIR[1])
    assert result.plots["nir_near"][12] == pytest.approx(NIR[[7, 11, 13, 17]].mean())
    assert result.plots["nir"].isna().tolist() == [False] * 25 + [True] * 5
    assert "102, 126, 127" in result.summary["notes"][0]
    result.save(tmp_path / "out")


def test_integer_bands_and_another_crs_give_the_same_indices(tmp_path, files):
    trials.plots().to_crs(4326).to_file(tmp_path / "plots.geojson")
    stored = write_raster(tmp_path / "b.tif", (trials.mosaic()[..., ::-1] * 65_000).round().astype("uint16"))
    found = skyleaf.plots_extract(stored, plots=tmp_path / "plots.geojson", bands=NAMES[::-1]).plots
    expected = skyleaf.plots_extract(files[0], plots=files[1]).plots
    np.testing.assert_allclose(found[["ndvi", "exg"]], expected[["ndvi", "exg"]], atol=1e-3)
    assert "osavi" in expected
    assert "osavi" not in found


@pytest.mark.parametrize(("datum_m", "level", "error_m"), [(0, True, 0), (1.2, True, 0), (1.2, False, 1.2)])
def test_heights_over_bare_ground_on_another_grid(tmp_path, files, datum_m, level, error_m):
    surface = write_raster(tmp_path / "dsm.tif", terrain() + datum_m + trials.painted([0], HEIGHTS))
    ground = write_raster(tmp_path / "bare.tif", terrain(0.5), 0.5)
    result = skyleaf.plots_extract([files[0], surface], plots=files[1], ground=ground, level=level)
    np.testing.assert_allclose(result.plots["height_mean_m"], HEIGHTS + error_m, atol=0.002)


def test_dates_come_from_names_and_folders(tmp_path):
    def labels(*names, **options):
        paths = [write_raster(tmp_path / name, np.ones((2, 2, 3), "uint8")) for name in names]
        return [flight.label for flight in find_flights(paths, **options)]

    assert labels("EX_11_DAP_55_2021.tif", "EX_1_DAP_4_2021.tif") == ["dap4", "dap55"]
    assert labels("20240701/ortho.tif", "2024_06_01/ortho.tif") == ["2024-06-01", "2024-07-01"]
    assert labels("late/a.tif", "early/a.tif") == ["late", "early"]
    assert labels("a.tif", "b.tif", dates="60,30") == ["30", "60"]
    with pytest.raises(SkyleafError, match="--dates"):
        labels("a.tif", "b.tif", dates="30,30")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"indices": ["x=swir/red"]}, "has no swir"),
        ({"indices": ["red=nir"]}, "a name of its own"),
        ({"canopy": "b9 > 0"}, "has no b9"),
        ({"bands": "3,2,1"}, "has 5 bands"),
        ({"line": "variety"}, "no column 'variety'"),
        ({"block": "block"}, "needs --line"),
    ],
)
def test_bad_options(files, options, message):
    with pytest.raises(SkyleafError, match=message):
        skyleaf.plots_extract(files[0], plots=files[1], **options)


def test_a_mosaic_of_another_field_is_named(tmp_path, files):
    other = write_raster(tmp_path / "far.tif", trials.mosaic(), transform=north_up(0.1, (400_000, 6_000_000)))
    with pytest.raises(SkyleafError, match=r"far\.tif: does not overlap"):
        skyleaf.plots_extract([files[0], other], plots=files[1])


def test_the_bison_fly_layout_is_the_authors(data):
    folder = data / "fields/bisonfly-wheat"
    theirs = gpd.read_file(folder / "Shapefile/Shapefile.shp")
    left, bottom, right, top = theirs.total_bounds
    given = {
        "raster": next(folder.glob("5band/*")),
        "field_plan": folder / "EX_MAP.csv",
        "table": folder / "EX_DATA.csv",
    }
    ours = skyleaf.plots_grid(
        [left, top, right, top, right, bottom, left, bottom], rows=20, columns=11, **given
    ).plots
    assert ours["RANGE"].tolist() == theirs["RANGE"].tolist()
    assert shapely.hausdorff_distance(ours.geometry.to_numpy(), theirs.geometry.to_numpy()).max() < 0.01
