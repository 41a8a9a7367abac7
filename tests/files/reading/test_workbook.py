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


def save_ods(folder, rows, manifest="<manifest/>"):
    """`rows` are lists of a number, or of a cell's attributes."""
    number = 'office:value-type="float" office:value="{}"'
    markup = "".join(
        "<table:table-row>"
        + "".join(
            f"<table:table-cell {cell if isinstance(cell, str) else number.format(cell)}/>"
            if cell is not None
            else "<table:covered-table-cell/>"
            for cell in row
        )
        + "</table:table-row>"
        for row in rows
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table")
    )
    sheet = f'<office:spreadsheet {spaces}><table:table table:name="s">{markup}</table:table>'
    with zipfile.ZipFile(folder / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", manifest)
        archive.writestr("content.xml", sheet + "</office:spreadsheet>")
    return folder / "book.ods"


def test_an_opendocument_sheet_with_cells_merged_down(tmp_path):
    four = 'office:value-type="float" office:value="4" table:number-'
    rows = [[1.5, 2, 7], [four + 'columns-repeated="2"', four + 'rows-spanned="2"'], [3, 5, None]]
    assert read_table(save_ods(tmp_path, rows)).cells.rows() == [(1.5, 2, 7), (4, 4, 4), (3, 5, 4)]


@pytest.mark.parametrize("saved", ["", 0])
def test_a_formula_that_was_never_worked_out(tmp_path, saved):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for name, row in ("in a total", 31), ("in the data", 6):
            sheet = book.add_worksheet(name)
            for number, cells in enumerate([*PEOPLE, ["Grand total"]]):
                sheet.write_row(number, 0, cells)
            sheet.write_formula(row, 1, "=B2+B3", value=saved)
    assert read_table(tmp_path / "book.xlsx").n_rows == 30
    with pytest.raises(InputError, match="row 7, column 2 has a formula whose result was never"):
        read_table(tmp_path / "book.xlsx", ReadOptions(sheet="in the data"))
    with pytest.raises(InputError, match="row 2, column 2 has a formula"):
        read_table(save_ods(tmp_path, [[7, 2], [3, 'table:formula="of:=1+1"'], [5, 6]]))


def test_a_chart_sheet_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Data!$A$2:$A$3"})
        book.add_chartsheet("Chart").set_chart(chart)
        book.add_worksheet("Data").write_column(0, 0, ["x", 4, 9])
    assert values(read_table(tmp_path / "book.xlsx"), "x") == [4, 9]
    with pytest.raises(InputError, match=r"no sheet 'Chart' with cells.*one of 'Data'"):
        read_table(tmp_path / "book.xlsx", ReadOptions(sheet="Chart"))


def test_a_password_is_named_as_the_cause(tmp_path):
    locked = tmp_path / "locked.xlsx"
    locked.write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600) + "EncryptedPackage".encode("utf-16-le"))
    ods = save_ods(
        tmp_path,
        [],
        "<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>",
    )
    for path in locked, ods:
        with pytest.raises(InputError, match="needs a password"):
            read_table(path)
