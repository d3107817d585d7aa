import geopandas as gpd
import pandas as pd
import pytest

import skyleaf
from tests import cameras, drawn

LEAVES = "quadrat,plant,length_cm,width_cm\nA,1,80,10\nA,1,40,10\nA,2,100,20\nB,1,40,10\n"
NORTH_3_M = 48 + 3 / 111_200


def write(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return [folder / f"{name}.csv" for name in texts]


@pytest.mark.parametrize(
    "quadrats",
    [
        "quadrat,plants_per_m2\nA,8\nB,8",
        "Quadrat ID;Plants per m²\na;8,0\nb;8,0",
        "quadrat,plant_count\nA,200\nB,200",
        "quadrat,row_spacing_m,plant_spacing_cm\nA,0.5,25\nB,0.5,25",
    ],
)
def test_lai_is_leaf_area_a_plant_times_density(tmp_path, quadrats):
    quadrats, leaves = write(tmp_path, quadrats=quadrats, leaves=LEAVES)
    lai = skyleaf.lai_reference(quadrats, leaves=leaves).quadrats["lai"]
    assert lai.tolist() == pytest.approx([(1200 + 2000) * 0.75 / 2 / 1e4 * 8, 400 * 0.75 / 1e4 * 8])


def test_one_sheet_may_hold_everything_and_areas_come_before_sizes(tmp_path):
    text = "plot,plant,plants_per_m2,area_cm2,length_mm,width_mm\n007,1,10,500,1,1\n007,1,10,,500,100"
    table = skyleaf.lai_reference(*write(tmp_path, all=text), factor=0.8).quadrats
    assert table[["quadrat", "lai"]].to_numpy().tolist() == [["007", pytest.approx(0.9)]]


def test_measured_leaves_find_their_quadrat_and_plant_by_their_folders(tmp_path):
    for name in ("p1.jpg", "p2/a.jpg", "p2/b.jpg"):
        areas = drawn.leaf_photo(tmp_path / "photos/2024-06-01/Q1" / name)
    measured = skyleaf.measure_leaves(tmp_path / "photos", scale_cm=2).save(tmp_path / "leaves")
    (quadrats,) = write(tmp_path, quadrats="quadrat,plants_per_m2\nQ1,100")
    row = skyleaf.lai_reference(quadrats, leaves=measured / "leaves.csv").quadrats.iloc[0]
    assert (row.date, row.lai) == ("2024-06-01", pytest.approx(1.5 * sum(areas) / 100, rel=0.02))


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """Footprints of 16 x 13 m: two over the site a month apart, and one 111 m north."""
    folder, scene = tmp_path_factory.mktemp("card"), cameras.field(size=(32, 26))
    cameras.p4m(folder, 1, scene)
    cameras.p4m(folder, 2, scene, position=(48.001, 11))
    cameras.p4m(folder, 3, scene, time="2024:07:01 10:00:00")
    return folder


@pytest.mark.parametrize("as_layer", [False, True])
def test_a_frame_gets_the_mean_of_the_quadrats_it_shows_on_its_date(tmp_path, card, as_layer):
    rows = [
        ("A", "31/05/2024", 48, 1),
        ("B", "02/06/2024", NORTH_3_M, 2),
        ("C", "01/06/2024", 48.00007, 9),  # 7.8 m north: just out of view.
        ("D", "01/06/2024", 48.001, 4),
        ("B", "01/07/2024", NORTH_3_M, 5),
    ]
    table, path = (
        pd.DataFrame(rows, columns=["quadrat", "date", "lat", "LAI"]).assign(lon=11),
        tmp_path / "q.csv",
    )
    table.to_csv(path, index=False)
    if as_layer:
        layer = gpd.GeoDataFrame(
            table, geometry=gpd.points_from_xy(table.pop("lon"), table.pop("lat")), crs=4326
        )
        layer.to_crs(32632).to_file(path := tmp_path / "q.gpkg")
    result = skyleaf.lai_reference(path, frames=card)
    found = result.reference[["capture", "lai", "plot_id", "plot_group"]].to_numpy().tolist()
    assert found == [["DJI_0011", 1.5, "A", 1], ["DJI_0021", 4, "D", 2], ["DJI_0031", 5, "B", 1]]
    assert "No frame shows C." in result.summary["notes"]


@pytest.mark.parametrize(
    ("quadrats", "message"),
    [
        ("quadrat,lai,lat,lon\nA,2,48,11", "several dates"),
        ("quadrat,date,lai,lat,lon\nA,2024-06-01,2,11,48", "no frame shows a quadrat"),
        ("quadrat,date,lai,lat,lon\nA,01/06/2024,2,48,11", "day/month or month/day"),
        ("quadrat,date,lai,x,y\nA,2024-06-01,2,500000,5300000", "gives no positions"),
        ("quadrat,plant,plants_per_m2,length,width\nA,1,8,50,5", "put the unit"),
        ("quadrat,plant,plants_per_m2,area_m2\nA,1,8,500", "check the units"),
        ("quadrat,plant,area_cm2\nA,1,500", "no plant density"),
        ("quadrat,plant,plants_per_m2,area_cm2\nA,1,8,500\nA,2,9,500", "several values of 'plants_per_m2'"),
        ("quadrat,date,lai", "no rows"),
    ],
)
def test_what_cannot_be_right_is_refused(tmp_path, card, quadrats, message):
    with pytest.raises(skyleaf.SkyleafError, match=message):
        skyleaf.lai_reference(*write(tmp_path, quadrats=quadrats), frames=card)
