import numpy as np
import pandas as pd
import pytest

from skyleaf.errors import SkyleafError
from skyleaf.regression import totals
from skyleaf.regression.allometry import EQUATIONS, carbon_and_co2, parse_choices
from skyleaf.regression.field import read_field


@pytest.mark.parametrize(
    ("name", "measures", "kg"),
    [
        ("chave", {"density": 0.6, "diameter": 30, "height": 25}, 723.14),
        ("angiosperm", {"height": 20, "crown_diameter": 10}, 700.05),
        ("gymnosperm", {"height": 20, "crown_diameter": 10}, 1_463.21),
        ("banana", {"diameter": 10}, 4.05),
        ("cacao", {"diameter": 10}, 11.54),
        ("timber", {"diameter": 10}, 25.8),
        ("fruit", {"diameter": 10}, 33.88),
        ("other", {"diameter": 10}, 24.5),
    ],
)
def test_published_check_values(name, measures, kg):
    assert EQUATIONS[name].agb_kg(**measures) == pytest.approx(kg, abs=0.005)


def test_carbon_and_co2():
    assert carbon_and_co2(1_200) == pytest.approx((564, 2_068))


def test_every_stem_of_reforestree_gets_its_published_mass(data):
    path = data / "tables/reforestree/field_data.csv"
    field = read_field(path, {}, {"diameter": "Updated Diameter"})
    np.testing.assert_allclose(field.rows["mass"], pd.read_csv(path)["AGB"], rtol=4e-4)  # 0.1466 is rounded.


def field(folder, text, *equations):
    (folder / "f.csv").write_text(text, encoding="utf-8")
    return read_field(folder / "f.csv", parse_choices(equations), {})


@pytest.mark.parametrize(
    "text",
    [
        "Species,DBH\nteak,20\n",
        "species;DBH (mm)\nTeak;200\n",
        "species,girth_m\nteak,0.62831853\n",
        "species,Dry mass (g)\nteak,40000\n",
    ],
)
def test_units_come_from_the_columns_names(tmp_path, text):
    stems = field(tmp_path, text, "Teak=0.1*D^2")
    assert stems.unit.to_kg(stems.rows["mass"][0], 1) == pytest.approx(40)


def test_subtotals_are_not_counted_as_stems(tmp_path):
    stems = field(tmp_path, "plot,tree,agb_kg\n1,a,2\n1,b,3\n1,Total,5\n2,a,7\n")
    assert stems.rows["mass"].tolist() == [2, 3, 7]


def test_weighed_stems_keep_their_mass_and_unmeasured_ones_are_listed(tmp_path):
    stems = field(tmp_path, "group,dbh,mass_kg\nMusacea,10,\nbanana,10,7\nbanana,0,\n")
    np.testing.assert_allclose(stems.rows["mass"], [4.047, 7, np.nan], atol=1e-3)
    assert "data rows 3." in stems.notes[0]


@pytest.mark.parametrize(
    ("text", "equations", "message"),
    [
        ("species,dbh\nteak,20\n", [], "no equation is known for teak"),
        ("species,dbh\nteak,20\n", ["chave"], "needs a column of height"),
        ("species,dbh\nteak,20\n", ["2*Q"], "neither an equation's name"),
        ("species,dbh\ncacao,-999\n", [], "-999 in data row 1"),
        ("species,size\ncacao,9\n", [], "--column diameter=NAME"),
    ],
)
def test_field_faults_name_their_fix(tmp_path, text, equations, message):
    with pytest.raises(SkyleafError, match=message):
        field(tmp_path, text, *equations)


@pytest.mark.parametrize("site_sd", [0.08, 0.3])
def test_intervals_of_totals_cover_nine_new_sites_in_ten(site_sd):
    rng, site, covered = np.random.default_rng(0), np.repeat(range(6), 10), []
    for _ in range(200):
        kg = 1_000 * np.exp(rng.normal(0, site_sd, 6)[site]) * rng.gamma(25, 1 / 25, 60)
        held_out = (kg.sum() - np.bincount(site, kg)[site]) / 50
        lower, upper = totals.between_sites(kg, held_out, site).interval(kg.mean() * 1e4)
        new = 1e7 * np.exp(rng.normal(0, site_sd, 50))
        covered.append((lower < new) & (new < upper))
    assert 0.85 < np.mean(covered) < 0.95


def test_units_of_named_columns_are_converted_or_refused(tmp_path):
    path = tmp_path / "field.csv"
    path.write_text("Stem (inch),Top (feet),AGB (kg/m²)\n10,100,3\n")
    named = {"diameter": "Stem (inch)", "height": "Top (feet)"}
    rows = read_field(path, parse_choices(["D * H"]), named).rows
    assert rows["mass"][0] == pytest.approx(25.4 * 30.48)
    with pytest.raises(SkyleafError, match="not per hectare"):
        read_field(path, {}, {"mass": "AGB (kg/m²)"})
