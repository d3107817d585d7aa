import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import skyleaf
from skyleaf.errors import SkyleafError
from skyleaf.features.cells import Cells
from skyleaf.workflows.biomass import Biomass, crown_model_name
from tests.forest import LEFT, TOP, box, grid, save_survey, site_plots, square_plots, stand, stems
from tests.scenes import crown_layer, orchard
from tests.support import UTM, north_up, run_doc_commands, write_raster

TREES, SQUARE = stand(), box(0, 0, 100, 100)
PLOTS = site_plots(np.random.default_rng(0), 5, 8, site_sd=0.2)


def prepared(folder, table, target="agb_kg", models="linear", **heights):
    skyleaf.fit(table, target, models=models).model.save(folder)
    return Biomass.prepare(grid(), folder, **heights)


def plot_layer(*shapes):
    return gpd.GeoDataFrame(geometry=list(shapes), crs=UTM)


@pytest.mark.parametrize(("target", "kg"), [("agb_kg", 1), ("agb_t", 1e3), ("agb_t_ha", 40)])
def test_a_plot_model_is_applied_to_cells_of_its_plots_size(tmp_path, target, kg):
    table = PLOTS.drop(columns="agb_kg").assign(**{target: (100 + 5 * PLOTS["crown_area_m2"]) / kg})
    ground = box(0, 0, 100, 63)
    trees = TREES[TREES.within(ground)]
    plots = plot_layer(box(5, 5, 25, 25), box(0, 0, 90, 50), box(41, 21, 43, 23), box(200, 0, 220, 20))
    estimate = prepared(tmp_path, table, target).estimate(trees, ground, plots)
    true_t = [
        (shape.area / 4 + trees[trees.within(shape)]["true_kg"].sum()) / 1e3
        for shape in (ground, *plots.geometry)
    ]
    summary, per_plot = estimate.summary, estimate.plot_columns
    assert len(estimate.cells) == 15
    assert [summary[name] for name in ("agb_t", "agb_t_ha", "co2_t")] == pytest.approx(
        true_t[0] * np.array([1, 1 / 0.63, 0.47 * 44 / 12])
    )
    assert per_plot["agb_t"][:2].tolist() == pytest.approx(true_t[1:3], rel=1e-4)
    assert per_plot["agb_t_ha"][2] == pytest.approx(estimate.cells["agb_t_ha"][7], rel=1e-4)
    assert per_plot.iloc[3].isna().all()


def test_bare_ground_has_no_biomass(tmp_path):
    biomass = prepared(tmp_path, PLOTS.assign(agb_kg=PLOTS["agb_kg"] + 500))
    assert biomass.estimate(TREES[:0], SQUARE, None).summary["agb_t"] == 0
    assert biomass.estimate(TREES[:0], shapely.Polygon(), square_plots()).summary["agb_upper_t"] == 0


def test_the_interval_does_not_shrink_to_nothing_with_area(tmp_path):
    biomass = prepared(tmp_path, PLOTS)
    totals = [
        biomass.estimate(stand(side, side**2 // 16), box(0, 0, side, side), None).summary
        for side in (20, 600)
    ]
    small, large = (total["agb_upper_t"] / total["agb_t"] for total in totals)
    assert small > large > 1.2


def test_one_sites_plots_speak_only_for_their_own_ground(tmp_path):
    centres = square_plots().centroid.to_crs(4326)
    table = PLOTS[:16].assign(site="a", longitude=centres.x, latitude=centres.y)
    biomass = prepared(tmp_path, table)
    here, far = (
        biomass.estimate(TREES, ground, None).summary["biomass"]["error"]
        for ground in (SQUARE, box(0, 0, 900, 100))
    )
    assert (here["basis"], far["basis"]) == ("own site", "assumed")
    assert 0.02 < here["shared"] < 0.4 < far["shared"]


@given(
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 90), st.integers(1, 30)), min_size=1, max_size=4),
    st.integers(7, 60),
)
def test_cells_part_the_ground_and_hold_their_points(discs, side_m):
    ground = shapely.union_all([shapely.Point(x, y).buffer(radius, 3) for x, y, radius in discs])
    cells = Cells.over(ground, side_m)
    inner = shapely.get_coordinates(shapely.point_on_surface(cells.shapes))
    assert shapely.area(cells.shapes).sum() == pytest.approx(ground.area)
    assert cells.holding(inner).tolist() == list(range(len(inner)))


def crowns():
    shapes = [box(10, 10, 20, 20), box(12.1, 12.1, 12.3, 12.3), box(70, 70, 75, 75)]
    return gpd.GeoDataFrame({"area_m2": [25 * np.pi, 0.04, 25]}, geometry=shapes, crs=UTM)


def height_files(folder, form):
    """A block 20 m tall, in a raster that reaches over the northern half of the survey."""
    heights = np.zeros((50, 100), np.float32)
    heights[12:17, 12:17] = 20
    if form == "chm":
        return {"chm": write_raster(folder / "chm.tif", heights, 1)}
    if form == "mercator":
        left, _, right, top = plot_layer(box(0, 0, 100, 50)).to_crs(3857).total_bounds
        transform = north_up((right - left) / 100, (left, top))
        return {"chm": write_raster(folder / "chm.tif", heights, crs="EPSG:3857", transform=transform)}
    slope = 300 + 0.3 * (np.arange(100, dtype=np.float32) + 0.5)
    terrain = np.tile(slope.reshape(-1, 5).mean(axis=1), (10, 1))
    return {
        "dsm": write_raster(folder / "dsm.tif", heights + slope, 1),
        "dtm": write_raster(folder / "dtm.tif", terrain, 5),
    }


@pytest.mark.parametrize("form", ["chm", "mercator", "surface and terrain"])
def test_heights_give_juckers_biomass_where_they_reach(tmp_path, form):
    biomass = Biomass.prepare(grid(), **height_files(tmp_path, form))
    trees = biomass.add_columns(crowns())
    np.testing.assert_allclose(trees["height_m"], [20, 20, np.nan])
    assert trees["agb_kg"][0] == pytest.approx(700.05, abs=0.01)
    summary = biomass.estimate(trees.set_geometry(trees.centroid), SQUARE, None).summary
    assert summary["agb_t_ha"] == pytest.approx(0.7004 / 0.5, rel=0.01)
    assert summary["agb_upper_t"] > 4 * summary["agb_t"]
    assert "Heights reach only" in summary["biomass"]["notes"][0]


def test_wrong_heights_and_models_are_refused_before_the_survey(tmp_path):
    files = height_files(tmp_path, "surface and terrain")
    away = write_raster(
        tmp_path / "away.tif", np.ones((9, 9), np.float32), transform=north_up(1, (LEFT + 900, TOP))
    )
    for options, message in [
        ({"chm": files["dsm"]}, "which no canopy does"),
        ({"dsm": files["dsm"]}, "both --dsm and --dtm"),
        ({"chm": away}, "height model of this site"),
        ({**files, "group": "palm"}, "angiosperm or gymnosperm"),
        ({"model": tmp_path}, "holds no regression.json"),
    ]:
        with pytest.raises(SkyleafError, match=message):
            Biomass.prepare(grid(), **options)
    for table, message in [
        (PLOTS.drop(columns="plot_area_m2"), "--plot-area"),
        (PLOTS.assign(rain=PLOTS.index % 7), "do not measure rain"),
        (PLOTS.assign(crown_volume_m3=PLOTS.index % 7), "add --chm"),
    ]:
        with pytest.raises(SkyleafError, match=message):
            prepared(tmp_path / "model", table)
    assert Biomass.prepare(grid()) is None


def test_a_calibration_holds_only_for_its_crown_model_and_threshold(tmp_path):
    stems(TREES).to_csv(tmp_path / "field.csv", index=False)
    survey = save_survey(tmp_path / "survey", TREES)
    folder = skyleaf.calibrate(survey, tmp_path / "field.csv", cell_m=20).save(tmp_path / "table")
    table, own = folder / "calibration.csv", crown_model_name("1e5" * 8, 0.3)
    assert prepared(tmp_path / "model", table, crown_model=own).method.features == ["crown_area_m2"]
    for other in (crown_model_name("2e5" * 8, 0.3), crown_model_name("1e5" * 8, 0.4)):
        with pytest.raises(SkyleafError, match=f"crowns of {own}, and this survey uses {other}"):
            Biomass.prepare(grid(), tmp_path / "model", crown_model=other)
    assert prepared(tmp_path / "unnamed", PLOTS, crown_model=own).method.calibration.crown_models == []


def test_the_manuals_chain_from_a_mosaic_to_tonnes(tmp_path):
    image, truth = orchard()
    trees = crown_layer(truth)
    diameters = 10 * (trees.area * 5 / 4.047) ** (1 / 2.13)
    centres = trees.assign(true_kg=5 * trees.area).set_geometry(trees.centroid)
    stems(centres).drop(columns="agb_kg").assign(species="banana", dbh_cm=diameters).to_excel(
        tmp_path / "stems.xlsx", index=False
    )
    square_plots(14.4, 3, 14.4).to_file(tmp_path / "plots.gpkg")
    write_raster(tmp_path / "site.tif", image)
    write_raster(tmp_path / "chm.tif", np.full((52, 64), 4, np.float32), 1)
    run_doc_commands("biomass.md", tmp_path, {"--target agb_kg": "--target agb_kg --models linear,power_law"})
    summary, rough = (
        json.loads((tmp_path / name / "summary.json").read_text()) for name in ("carbon", "rough")
    )
    assert summary["agb_t"] == pytest.approx(centres["true_kg"].sum() / 1e3, rel=0.1)
    assert summary["agb_lower_t"] < summary["agb_t"] < summary["agb_upper_t"]
    assert pd.read_csv(tmp_path / "carbon/biomass.csv")["agb_kg"].sum() == pytest.approx(
        summary["agb_t"] * 1e3
    )
    assert pd.read_csv(tmp_path / "carbon/plots.csv")["agb_t"].notna().all()
    assert pd.read_csv(tmp_path / "rough/trees.csv")["agb_kg"].sum() == pytest.approx(
        rough["agb_t"] * 1e3, rel=1e-3
    )
    assert "van Noordwijk" in (tmp_path / "carbon/report.html").read_text()
    assert "No biomass" in (tmp_path / "survey/report.html").read_text()
