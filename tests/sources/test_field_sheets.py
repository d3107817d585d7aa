import contextlib
import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.errors import SkyleafError
from skyleaf.sources.dates import day_numbers
from skyleaf.sources.field_sheets import number_columns, with_sheets

FRAMES = pd.DataFrame(
    {
        "capture": ["DJI_0010", "DJI_0020", "DJI_0010"],
        "capture_id": ["a", "b", "c"],
        "flight": ["card/june/100FPLAN", "card/june/101FPLAN", "card/july/100FPLAN"],
        "date": ["2024-06-01", "2024-06-01", "2024-07-01"],
        "altitude_m": [20.0, None, 30.0],
    }
)


def joined(folder, *texts):
    for index, text in enumerate(texts):
        (folder / f"{index}.csv").write_text(text)
    return with_sheets(FRAMES, sorted(folder.glob("*.csv")))[0]


@pytest.mark.parametrize(
    "sheets",
    [
        ["Capture ID,lux\nc,2\nb,1\na,1"],
        ["flight,lux\nJune,1\njuly,2"],
        ["date,lux\n31.5.2024,1\n2.7.2024,2"],
        ["capture,flight,lux\nDJI_0010.JPG,june,1\nDJI_0020.JPG,june,1\nDJI_0010.JPG,july,2"],
        ["plot,lux\n07,1\n08,2", "capture_id,plot\na,7\nb,7\nc,8"],
        ["flight,lux\njune,1", "flight,LUX\njuly,2"],
    ],
)
def test_sheets_join_by_whatever_they_are_keyed_by(tmp_path, sheets):
    assert joined(tmp_path, *sheets)["lux"].tolist() == [1, 1, 2]


def test_days_come_from_the_sowing_date_and_a_sheet_fills_the_tags_gaps(tmp_path):
    table = joined(
        tmp_path, "capture_id,Sowing date,altitude_m,Plant height (cm),yield\nb,1 May 2024,25,40,3"
    )
    assert table.loc[1, "days"] == 31
    assert table["altitude_m"].tolist() == [20, 25, 30]
    assert number_columns(table) == ["altitude_m", "Plant height (cm)", "days"]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("capture,lux\nDJI_0010,1", "several captures are called DJI_0010"),
        ("plot,date,lux\n1,2024-06-01,1\n2,2024-06-01,2", "give --plots"),
        ("site,lux\nA,1", "add one of capture_id"),
        ("flight,sown\njune,2024-08-01", "after the flight"),
    ],
)
def test_a_sheet_that_could_mislead_is_refused(tmp_path, sheet, message):
    with pytest.raises(SkyleafError, match=message):
        joined(tmp_path, sheet)


@given(
    st.dates(datetime.date(2000, 1, 1), datetime.date(2060, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d 00:00:00", "%Y/%m/%d", "%Y%m%d", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]
    ),
)
def test_dates_are_read_in_any_usual_form(day, form):
    days = [day, datetime.date(2024, 6, 25)]
    table = pd.DataFrame({"date": [each.strftime(form) for each in days]})
    assert day_numbers(table, "date", "sheet").tolist() == [each.toordinal() for each in days]


@given(st.text("0123456789-/. MayJun年:", max_size=14))
def test_any_text_is_a_date_or_refused(text):
    with contextlib.suppress(SkyleafError):
        assert not day_numbers(pd.DataFrame({"date": [text]}), "date", "sheet")[0] <= 0
