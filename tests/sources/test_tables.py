import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyleaf.errors import SkyleafError
from skyleaf.report.files import write_csv
from skyleaf.sources.tables import find_column, join, numbers, read_table

CLEAN = "plot,name,dbh\n007,Café,12.5\n010,Teak,1234.25\n"
EXPECTED = {"plot": ["007", "010"], "name": ["Café", "Teak"], "dbh": [12.5, 1234.25]}


def read(folder, content):
    (path := folder / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("1234.25", '"1,234.25"'),
        "sep=;\nplot;name;dbh\n007;Café;12,5\n010;Teak;1.234,25\n",
        "Survey, north\nYear:,2024\n\n" + CLEAN,
        ",,,\n,plot,name,dbh,\n,007,Café,12.5,\n,,,,\n,plot,name,dbh,\n,010,Teak,1234.25,\n",
        CLEAN + "Total,,1246.75\n\nMeasured by the north team\n",
    ],
)
def test_every_form_gives_the_clean_table(tmp_path, content):
    assert read(tmp_path, content).to_dict("list") == EXPECTED


def test_a_workbook_is_read_past_its_cover_sheet_and_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Stems of the north site"]}).to_excel(book, sheet_name="cover", index=False)
        pd.DataFrame(EXPECTED).to_excel(book, sheet_name="stems", index=False, startrow=2, startcol=1)
        book.sheets["stems"]["A1"] = "Stems"
    table = read_table(tmp_path / "t.xlsx")
    assert table.to_dict("list") == EXPECTED
    assert "only 'stems' was read" in table.attrs["notes"][0]


def test_a_merged_plot_id_stands_in_each_row_but_a_merged_mass_does_not(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"plot": [7, 7], "dbh": [1, 2], "kg": [9, 9]}).to_excel(book, index=False, startrow=1)
        for cells in ("A3:A4", "C3:C4"):
            book.sheets["Sheet1"].merge_cells(cells)
    np.testing.assert_array_equal(read_table(tmp_path / "t.xlsx"), [[7, 1, 9], [7, 2, np.nan]])


def test_gaps_wavelengths_and_ids_that_look_like_numbers(tmp_path):
    table = read(tmp_path, "plot,400,410\n1.1,NA,2\n1.10,3,#DIV/0!\n")
    assert table["plot"].tolist() == ["1.1", "1.10"]
    np.testing.assert_array_equal(table[["400", "410"]], [[np.nan, 2], [3, np.nan]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("1,2\n3,4\n", "add a row of column names"),
        ("a,a\n1,2\n", "several columns called a"),
        ("id,a\nx,1\ny,2\nz,3,5\n", "3 cells under 2 column names"),
        ('id,a\nx,"1\ny,2\n', "quotation mark"),
        ('id,a\nx,"1,234"\ny,"2,500"\n', "decimal or a thousand"),
        ("id;a\nx;1,5\ny;2.5\n", "mixes decimal points"),
        ("id,a\nx,1\ny,12 cm\n", "'12 cm' in data row 2"),
        ("id,b\nx,1\n", "no column 'a'; its columns are id, b"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(tmp_path, content, message):
    with pytest.raises(SkyleafError, match=message):
        table = read(tmp_path, content)
        numbers(table, find_column(table, "a", "t"), "t")


def test_columns_are_found_whatever_their_case_and_spaces():
    assert find_column(pd.DataFrame(columns=["Plot ID"]), "plot_id", "t") == "Plot ID"


def test_a_join_lists_what_does_not_match():
    left, right = (
        pd.DataFrame({"p": ["007", "a1", "9"]}),
        pd.DataFrame({"id": [7.0, "A1", "x"], "v": [1, 2, 3]}),
    )
    joined = join(left, right, ("p", "id"), ("left", "right"))
    np.testing.assert_array_equal(joined.table["v"], [1, 2, np.nan])
    assert (joined.left_only, joined.right_only) == (["9"], ["x"])
    both = join(pd.DataFrame({"p": ["7", "07"]}), pd.DataFrame({"id": ["07"], "v": [1]}), ("p", "id"), "lr")
    assert both.matched.tolist() == [False, True]


@given(
    st.lists(
        st.tuples(st.from_regex(r"[=@a-c][q,;\"é]{1,4}", fullmatch=True), st.floats(-1e9, 1e9)), min_size=1
    )
)
def test_what_skyleaf_writes_reads_back(tmp_path_factory, rows):
    write_csv(pd.DataFrame(rows, columns=["=text", "value"]), path := tmp_path_factory.mktemp("t") / "t.csv")
    assert list(read_table(path)[["=text", "value"]].itertuples(index=False, name=None)) == rows


@given(
    st.binary(max_size=60) | st.text('ab1,;.\n\r"\t -', max_size=60).map(str.encode),
    st.sampled_from(["csv", "xlsx"]),
)
def test_any_bytes_give_a_table_or_a_clear_error(tmp_path_factory, content, suffix):
    (path := tmp_path_factory.mktemp("t") / f"t.{suffix}").write_bytes(content)
    try:
        assert read_table(path).columns.is_unique
    except SkyleafError as error:
        assert str(path) in str(error)
