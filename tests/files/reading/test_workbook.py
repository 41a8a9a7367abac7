import datetime as dt
import zipfile

import pytest
import xlsxwriter

from somlens.errors import InputError
from tests.files.samples import ReadOptions, read_table, save_workbook, values

PEOPLE = [["id", "age"], *([f"p{n}", n % 50] for n in range(30))]


def test_whole_columns_keep_their_types(tmp_path):
    day, noon = dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 1, 12)
    rows = [("007", 1, 0.1 + 0.7, True, day.date(), day), ("NA", None, 2.0, False, None, noon)]
    table = read_table(save_workbook(tmp_path, data=[list("abcdef"), *rows]))
    assert table.cells.rows() == rows


def test_text_deep_in_a_number_column_is_named(tmp_path):
    rows = [["n", "x"], *([n % 7, 0.123456789012345] for n in range(1200))]
    rows[1100][1] = "about 5"
    table = read_table(save_workbook(tmp_path, data=rows))
    numbers, invalid, *_ = table.numbers("x")
    assert set(numbers) == {0.123456789012345, None}
    assert table.place(invalid.item(), "x").endswith("sheet 'data', row 1101, column 'x'")


def test_a_sheet_laid_out_for_people(tmp_path):
    rows = [[], [None, "Sales"], [], [None, "shop", 2023, 2024], [None, "a", 5, 1], []]
    rows += [[None, "b", 3, 8], [None, "Total", 8, 9]]
    table = read_table(save_workbook(tmp_path, data=rows))
    assert table.cells.to_dict(as_series=False) == {
        "shop": ["a", "b"],
        "2023": [5, 3],
        "2024": [1, 8],
    }
    assert [table.row_number(row) for row in (0, 1)] == [5, 7]
    assert [aside.reason for aside in table.non_data] == ["totals"]


def test_true_numbers_beside_text_with_decimal_commas(tmp_path):
    table = read_table(save_workbook(tmp_path, data=[["a"], [3.112], ["2,5"], ["1.200,5"]]))
    assert values(table, "a") == [3.112, 2.5, 1200.5]


def test_merged_cells_and_errors(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["region", "x"])
        sheet.merge_range("A2:A3", "north")
        sheet.write_formula("B2", "=1+1", value=2)
        sheet.write_formula("B3", "=1/0", value="#DIV/0!")
    table = read_table(tmp_path / "book.xlsx")
    assert table.cells.rows() == [("north", "2"), ("north", "#DIV/0!")]
    assert values(table, "x") == [2, None]


def test_choosing_a_sheet(tmp_path):
    path = save_workbook(
        tmp_path, Cover=[["Our survey"]] * 9, Empty=[], People=PEOPLE, B=[["b"], [1]]
    )
    table = read_table(path)
    assert table.names == ["id", "age"]
    assert table.notices == ("Read sheet 'People'. To read another, use --sheet: 'Cover', 'B'.",)
    assert read_table(path, ReadOptions(sheet="b")).names == ["b"]
    assert read_table(path, ReadOptions(sheet="4")).names == ["b"]
    with pytest.raises(InputError, match=r"no sheet 'C'.*'Cover', 'Empty', 'People', 'B'"):
        read_table(path, ReadOptions(sheet="C"))
    with pytest.raises(InputError, match="is empty"):
        read_table(path, ReadOptions(sheet="Empty"))


def test_a_workbook_is_known_by_its_bytes_not_its_name(tmp_path):
    path = save_workbook(tmp_path, data=PEOPLE).rename(tmp_path / "export.csv")
    assert read_table(path).n_rows == 30


def test_damaged_workbooks_and_other_archives(tmp_path):
    path = save_workbook(tmp_path, data=PEOPLE)
    path.write_bytes(path.read_bytes()[:500])
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("a.csv", "a\n1\n")
    for bad in (path, tmp_path / "data.zip"):
        with pytest.raises(InputError, match="as a workbook"):
            read_table(bad)


def test_a_duration_that_calamine_cannot_hold(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet().write(0, 0, -1e300, book.add_format({"num_format": "[h]:mm"}))
    with pytest.raises(InputError, match="as a workbook"):
        read_table(tmp_path / "book.xlsx")


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = "".join(f"<table:table-row>{cell.format(x)}</table:table-row>" for x in (1.5, 2))
    sheet = f'<office:spreadsheet><table:table table:name="s">{rows}</table:table>'
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", sheet + "</office:spreadsheet>")
    assert read_table(tmp_path / "book.ods").cells.rows() == [(1.5,), (2,)]
