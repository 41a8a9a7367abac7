import csv
import datetime as dt
import subprocess
import sys
import zipfile
from decimal import Decimal

import polars as pl
import pytest
from python_calamine import load_workbook

from somlens.errors import InputError
from tests.files.samples import (
    check_output,
    read,
    read_table,
    save_workbook,
    table_of,
    write_batches,
    write_table,
)

SUFFIXES = [".csv", ".tsv", ".csv.gz", ".parquet", ".xlsx"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "{=A1}"]


def clusters(table):
    return pl.DataFrame(
        {"cluster": range(table.n_rows), "note": pl.Series([None] * table.n_rows, dtype=str)}
    )


def write(table, path):
    return write_table(table, clusters(table), path)


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def sheet_rows(path):
    return load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_a_row_of_thousands_of_cells_stays_whole(tmp_path):
    cells = ['a\n"b",', None, "c", '"', "\r\n", "é", None]
    rows = [[cells[(row + at) % 7] for at in range(4001)] for row in range(7)]
    table = table_of(pl.DataFrame(rows, orient="row"))
    write(table, tmp_path / "out.csv")
    expected = [[*(cell or "" for cell in row), str(at), ""] for at, row in enumerate(rows)]
    assert csv_rows(tmp_path / "out.csv") == [[*table.names, "cluster", "note"], *expected]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_cells_come_back_as_typed(tmp_path, suffix):
    content = 'id;long;country;price;say\n007;123456789012345678;NA;1.200,50 €;" a\r\n""b"";,"\n'
    table = read(tmp_path, content + "12;2;FR;-3,5 €;<r>x</r>\n")
    assert write(table, tmp_path / f"out{suffix}") == []
    assert read_table(tmp_path / f"out{suffix}").cells[:, :5].rows() == [
        ("007", "123456789012345678", "NA", "1.200,50 €", ' a\r\n"b";,'),
        ("12", "2", "FR", "-3,5 €", "<r>x</r>"),
    ]


def test_rows_set_aside_return_to_their_places_with_a_note(tmp_path):
    write(read(tmp_path, "a,b\n,kg\nx,1\n,\ny,2\nTotal,3\n,\n"), tmp_path / "out.csv")
    assert csv_rows(tmp_path / "out.csv") == [
        ["a", "b", "cluster", "note"],
        ["", "kg", "", "not clustered: units"],
        ["x", "1", "0", ""],
        ["", "", "", "not clustered: empty"],
        ["y", "2", "1", ""],
        ["Total", "3", "", "not clustered: totals"],
    ]


def test_a_workbook_keeps_its_types_around_a_totals_row(tmp_path):
    day = dt.date(2024, 1, 31)
    rows = [["id", "day", "x"], [1, day, 0.1 + 0.7], [2, day, 2], ["Total", "", 2.8]]
    write(read_table(save_workbook(tmp_path, data=rows)), tmp_path / "out.xlsx")
    assert [row[:3] for row in sheet_rows(tmp_path / "out.xlsx")] == rows


def test_a_clash_of_names_never_overwrites(tmp_path):
    table = read(tmp_path, "Cluster,cluster_2,note,x\na,b,c,1\nd,e,f,2\nTotal,,,3\n")
    notices = write(table, tmp_path / "out.csv")
    names, first, _, total = csv_rows(tmp_path / "out.csv")
    assert names == ["Cluster", "cluster_2", "note", "x", "cluster_3", "note_2"]
    assert (first[:5], total[-1]) == (["a", "b", "c", "1", "0"], "not clustered: totals")
    assert "'cluster_3'" in notices[0]


@pytest.mark.parametrize("parsed_first", [False, True])
def test_formulas_stay_text_in_csv(tmp_path, parsed_first):
    harmless = ["-5", "+1.5e3", "-1,5", "-$5", "-5%", "-", "a=b"]
    table = table_of(pl.DataFrame({"=name": FORMULAS[:-1] + harmless}))
    if parsed_first:
        table.numbers("=name")
    (notice,) = write(table, tmp_path / "out.csv")
    guarded = ["'" + cell for cell in ["=name", *FORMULAS[:-1]]]
    assert [row[0] for row in csv_rows(tmp_path / "out.csv")] == guarded + harmless
    assert "7 cells" in notice
    assert table.column("=name")[0] == "=1+1"


def test_formulas_and_links_stay_text_in_xlsx(tmp_path):
    cells = [*FORMULAS, "mailto:someone"]
    write(table_of(pl.DataFrame({"=name": cells})), tmp_path / "out.xlsx")
    assert [row[0] for row in sheet_rows(tmp_path / "out.xlsx")] == ["=name", *cells]
    markup = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in markup
    assert b"hyperlink" not in markup


def test_a_column_of_plain_numbers_is_numbers_in_xlsx(tmp_path):
    content = "a;b;c;d\n1,50;0,1234567890123456;007;1.200\n-2;1;8;9\nNA;2;9;10\n"
    write(read(tmp_path, content), tmp_path / "out.xlsx")
    assert [row[:4] for row in sheet_rows(tmp_path / "out.xlsx")[1:]] == [
        [1.5, "0,1234567890123456", "007", "1.200"],
        [-2, "1", "8", "9"],
        ["NA", "2", "9", "10"],
    ]


@pytest.mark.parametrize(("last", "start"), [("Koln", b"city"), ("Köln", b"\xef\xbb\xbfcity")])
def test_only_a_csv_that_needs_one_has_a_byte_order_mark(tmp_path, last, start):
    tables = [table_of(pl.DataFrame({"city": [city]})) for city in ("Bonn", last)]
    write_batches([(table, clusters(table)) for table in tables], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(start)
    assert [row[0] for row in csv_rows(tmp_path / "out.csv")] == ["city", "Bonn", last]


def test_every_parquet_type_can_be_written_in_every_format(tmp_path):
    columns = {
        "list": [[1, 2]], "empty": pl.Series([[]], dtype=pl.List(int)), "struct": [{"a": "é"}],
        "bytes": [b"\0\xff"], "span": [dt.timedelta(hours=1)], "money": [Decimal("1.50")],
        "kind": pl.Series(["=x"], dtype=pl.Categorical), "big": [2**60],
        "old": [dt.date(1850, 1, 2)],
        "zoned": [dt.datetime(2024, 1, 2, tzinfo=dt.UTC)], "inf": [float("inf")], "none": [None],
        "single": pl.Series([0.1], dtype=pl.Float32),
    }  # fmt: skip
    table = table_of(pl.DataFrame(columns))
    for suffix in SUFFIXES:
        write(table, tmp_path / f"out{suffix}")
    same = ["[1, 2]", "[]", '{"a": "é"}', "00ff"]
    in_csv = csv_rows(tmp_path / "out.csv")[1]
    assert in_csv[:9] == [*same, "PT1H", "1.50", "'=x", str(2**60), "1850-01-02"]
    in_sheet = sheet_rows(tmp_path / "out.xlsx")[1]
    assert in_sheet[:9] == [*same, dt.timedelta(hours=1), 1.5, "=x", str(2**60), "1850-01-02"]
    assert in_sheet[10:13] == ["inf", "", 0.1]
    assert pl.read_parquet(tmp_path / "out.parquet")[:, :-2].equals(table.cells)


def test_times_keep_their_look_and_durations_can_be_summed(tmp_path):
    spans = [dt.timedelta(hours=46, minutes=43), dt.timedelta(minutes=5)]
    times = [dt.time(17), dt.time(8, 5, 1, 250_000)]
    table = table_of(pl.DataFrame({"span": spans, "at": times, "late": [-spans[1], spans[1]]}))
    for name in "out.csv", "out.xlsx":
        write(table, tmp_path / name)
    assert [row[1] for row in csv_rows(tmp_path / "out.csv")[1:]] == ["17:00:00", "08:05:01.250"]
    assert sheet_rows(tmp_path / "out.xlsx")[1][:3] == [spans[0], times[0], "-PT5M"]


def test_what_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"End its name in \.csv"):
        check_output("out.json")
    with pytest.raises(InputError, match="1,048,575 rows"):
        check_output("out.XLSX", n_rows=2_000_000)
    with pytest.raises(InputError, match="row 2, column 1 has more"):
        write(table_of(pl.DataFrame({"a": ["x" * 40_000]})), tmp_path / "out.xlsx")
    with pytest.raises(InputError, match=r"Cannot write .*out.csv: No such file"):
        write(table_of(pl.DataFrame({"a": [1]})), tmp_path / "nowhere" / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interrupt_leaves_the_earlier_result_and_nothing_else(tmp_path, suffix):
    def batches():
        table = table_of(pl.DataFrame({"a": [1]}))
        yield table, clusters(table)
        raise KeyboardInterrupt

    path = tmp_path / f"out{suffix}"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_batches(batches(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


@pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")
def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "out.csv").touch(0o600)
    write(table_of(pl.DataFrame({"a": [1]})), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("last", [[5, 6], ["five", "six"]])
def test_parquet_batches_are_joined_in_order_whatever_their_types(last, tmp_path):
    tables = [table_of(pl.DataFrame({"a": cells})) for cells in ([1, 2], [3, 4], last)]
    write_batches([(table, clusters(table)) for table in tables], tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")["a"]
    assert written.to_list() == [*map(type(last[0]), [1, 2, 3, 4]), *last]
    assert [path.name for path in tmp_path.iterdir()] == ["out.parquet"]


FULL_DISK = """
import resource, sys, polars as pl
from somlens.errors import InputError
from tests.files.samples import table_of, write_table
cells = pl.select(x=pl.int_range(5000).hash().cast(str) + "x")
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for path in sys.argv[1:]:
    try:
        write_table(table_of(cells), cells.rename({"x": "y"}), path)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_running_out_of_room_gives_a_message_and_leaves_the_earlier_result(tmp_path):
    paths = [tmp_path / f"out{suffix}" for suffix in SUFFIXES]
    for path in paths:
        path.write_text("earlier")
    run = subprocess.run([sys.executable, "-c", FULL_DISK, *paths], capture_output=True, text=True)
    assert run.stderr == ""
    assert run.stdout.splitlines() == [f"Cannot write {path}: File too large." for path in paths]
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(
        paths, "earlier"
    )
