import gzip

import pytest
import xlsxwriter

from somlens.errors import InputError
from tests.files.samples import limits, read, read_table, save_workbook


def test_too_many_columns(tmp_path):
    with pytest.raises(InputError, match="50,001 columns, and the limit is 50,000"):
        read(tmp_path, "a," * 50_000 + "a\n" + "1," * 50_000 + "1\n")


def test_a_cell_too_long(tmp_path):
    longest = "x" * limits.MAX_CELL_BYTES
    assert read(tmp_path, f"a,b\n1,y\n2,{longest}\n").column("b")[1] == longest
    with pytest.raises(InputError, match="row 3, column 2 is longer than the limit"):
        read(tmp_path, f"a,b\n1,y\n2,{longest}x\n")


def test_a_row_that_never_ends(tmp_path):
    with pytest.raises(InputError, match=r"row 3 .* longer than the limit"):
        read(tmp_path, "a,b\n1,2\n" + "x" * (limits.MAX_ROW_LENGTH + 1))


def test_a_wide_header_over_a_great_many_empty_lines(tmp_path):
    names = ",".join(f"c{n}" for n in range(500))
    with pytest.raises(InputError, match="far shorter than its header"):
        read(tmp_path, names + "\n" * 1_000_000)


def test_gzip_that_unpacks_to_far_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(InputError, match="over 500 times its size"):
        read(tmp_path, gzip.compress(b"a\n" + b"1\n" * limits.FREE_UNPACKED_BYTES))


def test_a_workbook_that_unpacks_to_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        read_table(save_workbook(tmp_path, data=[["a"], [1]]))


def test_a_sheet_with_a_cell_in_its_far_corner(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "far.xlsx")
