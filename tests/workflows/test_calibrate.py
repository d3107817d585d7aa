import numpy as np
import pandas as pd
import pytest

import skyleaf
from skyleaf.errors import SkyleafError
from tests.forest import LEFT, TOP, box, save_survey, square_plots, stand, stems

TREES, PLOTS = stand(), square_plots()
IN_PLOTS = TREES.sjoin(PLOTS)
TRUE_KG = IN_PLOTS.groupby("plot_id")["true_kg"].sum()


@pytest.fixture
def calibrate(tmp_path):
    def run(field, surveyed=None, **options):
        field.to_csv(tmp_path / "field.csv", index=False)
        PLOTS.to_crs(4326).to_file(tmp_path / "plots.geojson")
        options = {"plots": tmp_path / "plots.geojson", **options}
        return skyleaf.calibrate(
            save_survey(tmp_path / "north", TREES, surveyed), tmp_path / "field.csv", **options
        )

    return run


@pytest.mark.parametrize(
    "field",
    [
        stems(TREES),
        pd.DataFrame({"X": TREES.geometry.x, "Y": TREES.geometry.y, "Biomass (t)": TREES["true_kg"] / 1e3}),
        stems(IN_PLOTS.set_geometry(IN_PLOTS.translate(3, 0))).assign(Plot=IN_PLOTS["plot_id"].astype(int)),
        pd.DataFrame({"plot": TRUE_KG.index, "AGB (Mg/ha)": TRUE_KG / 40}),
    ],
    ids=["degrees", "map coordinates", "ids with a straying GPS", "plot totals"],
)
def test_every_kind_of_field_table_gives_the_same_plots(calibrate, field):
    table = calibrate(field).table
    assert table["plot_id"].tolist() == TRUE_KG.index.tolist()
    np.testing.assert_allclose(table[["agb_kg", "crown_area_m2"]], np.outer(TRUE_KG, [1, 0.2]), rtol=1e-4)
    np.testing.assert_allclose(table["plot_area_m2"], 400, rtol=1e-4)


def test_only_plots_that_both_surveys_cover_are_used(calibrate):
    result = calibrate(stems(IN_PLOTS.query("plot_id != '001'")), box(0, 0, 100, 85))
    assert result.table["plot_id"].tolist() == [f"{number:03}" for number in range(2, 13)]
    assert all(
        text in result.headline()
        for text in ("left out: 013, 014, 015, 016", "left out: 001", "no usable plot")
    )


def test_surveys_of_several_sites_share_one_field_table(tmp_path):
    halves = {"west": box(0, 0, 75, 100), "east": box(50, 0, 100, 100)}
    folders = [save_survey(tmp_path / name, TREES[TREES.within(half)], half) for name, half in halves.items()]
    stems(TREES).to_csv(tmp_path / "field.csv", index=False)
    PLOTS.to_file(tmp_path / "plots.gpkg")
    table = skyleaf.calibrate(folders, tmp_path / "field.csv", plots=tmp_path / "plots.gpkg").table
    assert table["site"].value_counts().to_dict() == {"west": 12, "east": 4}
    assert table["agb_kg"].sum() == pytest.approx(TRUE_KG.sum())


def test_cells_lie_only_where_stems_were_counted(calibrate):
    counted = TREES[~TREES.within(box(50, 0, 100, 50))]
    table = calibrate(stems(counted), plots=None, cell_m=15).table
    assert len(table) > 15
    assert table.intersection(box(56, 0, 100, 44)).area.max() < 15
    assert table["agb_kg"].sum() == pytest.approx(5 * table["crown_area_m2"].sum(), rel=0.02)


@pytest.mark.parametrize(
    ("field", "options", "message"),
    [
        (stems(TREES).rename(columns={"lon": "lat", "lat": "lon"}), {}, "not swapped"),
        (pd.DataFrame({"plot": ["a", "b"], "agb_kg": 1}), {}, "Its plots are a, b"),
        (pd.DataFrame({"plot": 1, "site": ["a", "b"], "agb_kg": 1}), {}, "same plot ids at several sites"),
        (pd.DataFrame({"plot": [1, None], "agb_kg": 1}), {}, "rows 2 have no plot id"),
        (pd.DataFrame({"plot": [1, 1], "agb_t_ha": 1}), {}, "several masses per hectare"),
        (pd.DataFrame({"x": [LEFT], "y": TOP, "agb_kg": 1}), {"plots": None}, "surveyed without plots"),
        (stems(TREES), {"cell_m": 500}, "smaller --cell"),
    ],
)
def test_tables_that_cannot_be_paired_are_refused(calibrate, field, options, message):
    with pytest.raises(SkyleafError, match=message):
        calibrate(field, **options)
