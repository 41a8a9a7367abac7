import csv
import gzip
import io
import random
import sys

import pytest

from somlens.errors import InputError
from tests.files.samples import ReadOptions, open_table, read, read_table, small_batches, values

CLEAN = "name,size,price\nann,1200,2.5\nbob,35,10.25\ncy,,-3\n"

SAVED_OTHERWISE = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": "name;size;price\nann;1.200;2,5\nbob;35;10,25\ncy;;-3\n",
    "quoted decimal commas": 'name,size,price\nann,1200,"2,5"\nbob,35,"10,25"\ncy,,-3\n',
    "money": 'name,size,price\nann,"1,200",$2.50\nbob,35,$10.25\ncy,n/a,($3.00)\n',
    "aligned": "name  size  price\nann   1200    2.5\n  cy NA -3 \nbob     35  10.25\n",
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": "name,size,price\r\nann,1200,2.5\rbob,35,10.25\ncy,,-3",
    "dos end of file": CLEAN + "\x1a",
    "empty rows": "\n\n" + CLEAN.replace("bob", "\n  \n,,\nbob") + ",,\n,,\n\n",
    "all quoted": '"name","size","price"\n"ann","1200","2.5"\n"bob","35","10.25"\n"cy","","-3"\n',
    "spaces": 'name, size , "price"\n"ann" , 1200, 2.5\nbob, "35", 10.25\ncy, , -3\n',
    "every line ends in a separator": CLEAN.replace("\n", ",\n"),
    "data rows end in a separator": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "margin": ",,,\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "title with commas": "Sales, north, south, east, west\n\n" + CLEAN.replace(",", ";"),
    "long title": "Sales, north, south, east, west\n\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "byte-order mark": "\ufeff" + CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("content", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, content):
    table = read(tmp_path, content)
    assert table.names == ["name", "size", "price"]
    rows = zip(table.column("name"), values(table, "size"), values(table, "price"), strict=True)
    assert sorted(rows) == [("ann", 1200, 2.5), ("bob", 35, 10.25), ("cy", None, -3)]


def test_a_fraction_after_many_whole_numbers(tmp_path):
    assert values(read(tmp_path, "a,b\n" + "1,2\n" * 30_000 + "2.75,3\n"), "a")[-1] == 2.75


def test_hashes_and_stray_quotes_are_text(tmp_path):
    table = read(tmp_path, 'id,size,n\n#102,5",1\n#103,6" x 2",2\n"Big" Al,7",3\nx^,"a ""b""",4\n')
    assert table.cells.rows() == [
        ("#102", '5"', "1"),
        ("#103", '6" x 2"', "2"),
        ('"Big" Al', '7"', "3"),
        ("x^", 'a "b"', "4"),
    ]


def test_short_rows_are_filled_up_and_reported(tmp_path):
    table = read(tmp_path, "a,b,c\n1,2,\n3,4\n5,6,7\n")
    assert table.cells.rows() == [("1", "2", None), ("3", "4", None), ("5", "6", "7")]
    assert table.notices[0].startswith("Row 3 is the first with too few cells")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("weight\n1.5\n2\n3.25\n", [1.5, 2, 3.25]),
        ("weight\n1,5\n2,0\n3,25\n", [1.5, 2, 3.25]),
        ("weight\n1 500\n2 000\n", [1500, 2000]),
        ("weight\n1,500.5\n2,000\n", [1500.5, 2000]),
    ],
)
def test_one_column(tmp_path, content, expected):
    table = read(tmp_path, content)
    assert table.names == ["weight"]
    assert values(table, "weight") == expected


def test_a_blank_line_in_one_column_keeps_its_place(tmp_path):
    table = read(tmp_path, "x\n1\n\n2\n\n")
    assert (values(table, "x"), [row.before for row in table.non_data]) == ([1, 2], [1])


def test_separators_inside_cells_do_not_win(tmp_path):
    assert read(tmp_path, "id,tags\n1,a;b;c\n2,d;e;f\n").names == ["id", "tags"]
    assert read(tmp_path, "kg, net;m, full\n1,5;2,5\n").names == ["kg, net", "m, full"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,x,2\n3,Smith, J,4\n", "row 3 has 4 cells, but the table has 3.*--separator"),
        ("a,b,c,\n1,x,2,\n3,Smith, J,4,\n", "row 3 has 4 cells"),
        ('a,b\n1,x\n2,"cut off\n3,y\n', "row 3 has a quotation mark that is never closed"),
        ("a~b\n1~2\n", "one column, unless.*--separator '~'"),
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("a,b\n", "no rows of data"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not a table|--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut-off gzip"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gb18030", ["年龄", "收入"]),
        ("cp932", ["年齢", "名前"]),
        ("cp1252", ["Café", "b"]),
        ("cp1252", ["Größe", "Prix (€)"]),
        ("cp1252", ["Città", "Quantità"]),
        ("cp1252", ["Temp °C", "Cost £"]),
        ("cp1252", ["Customer’s age", "Owner’s name"]),
        ("cp949", ["이름", "가격"]),
        ("cp1250", ["Płeć", "Sprzedaż"]),
        ("cp1250", ["Věk", "Příjem"]),
        ("cp1251", ["Возраст", "Доход"]),
        ("cp1253", ["Ηλικία", "Πόλη"]),
        ("cp1254", ["Yaş", "Satış"]),
        ("euc-kr", ["나이", "지역"]),
        ("big5", ["年齡", "銷售額"]),
        ("mac-roman", ["Größe", "Länge"]),
        ("cp1252", ["Prix de l’eau", "Année"]),
        ("utf-16", ["Größe", "年龄"]),
        ("utf-16", ["a", "b"]),
        ("utf-32", ["a", "é"]),
        ("utf-8-sig", ["Größe", "年龄"]),
        ("utf-8", ["é", "b"]),
    ],
)
def test_encodings(tmp_path, encoding, names):
    table = read(tmp_path, (",".join(names) + "\r\n1,2\r\n3,4\r\n").encode(encoding))
    assert table.names == names
    assert any("--encoding" in notice for notice in table.notices) == ("utf" not in encoding)


@pytest.mark.parametrize("cell", ["£{}", "{} €", "{}\xa0€", "{} °C", "{} µg", "{} m²", "¥{}"])
def test_signs_in_a_western_csv(tmp_path, cell):
    cells = [cell.format(n) for n in range(150, 450)]
    content = "id,amount\r\n" + "".join(f"p{n},{cell}\r\n" for n, cell in enumerate(cells))
    table = read(tmp_path, content.encode("cp1252"))
    assert table.column("amount").to_list() == cells
    assert values(table, "amount") == list(range(150, 450))


def test_a_guessed_encoding_is_shown_and_can_be_overruled(tmp_path):
    content = "sex,n\nм,2\nж,3\n".encode("cp1251")
    guessed = read(tmp_path, content)
    assert f"{' '.join(guessed.column('sex'))!r}. If that looks wrong" in guessed.notices[0]
    named = read(tmp_path, content, encoding="cp1251")
    assert (named.column("sex").to_list(), named.notices) == (["м", "ж"], ())


def test_chinese_that_happens_to_be_valid_utf8(tmp_path):
    table = read(tmp_path, ("年龄,性别\n" + "31,女\n" * 50 + "40,男\n").encode("gb18030"))
    assert table.names == ["年龄", "性别"]


@pytest.mark.parametrize("chunk_bytes", [None, 100])
@pytest.mark.parametrize("stray", ["Málaga", "£"])
@pytest.mark.parametrize(("before", "after"), [(0, 200), (1, 0), (90, 110), (600, 0)])
def test_a_stray_byte_in_utf8_is_named_by_its_line(
    tmp_path, monkeypatch, before, after, stray, chunk_bytes
):
    small_batches(monkeypatch, chunk_bytes)
    row = "1,Zürich\n".encode()
    content = b"n,city\n" + row * before + f"2,{stray}\n".encode("cp1252") + row * after
    with pytest.raises(InputError, match=f"line {before + 2}: this is not utf-8 text"):
        read(tmp_path, content)


def test_half_a_character_is_no_crash(tmp_path):
    assert read(tmp_path, "a,b\n+2AA-,1\n", encoding="utf-7").cells.rows() == [("?", "1")]


def test_row_names_that_the_header_leaves_out(tmp_path):
    table = read(tmp_path, "x\ty\ngene1\t1\t2\ngene2\t3\t5\n")
    assert table.names == ["column_1", "x", "y"]
    assert table.cells.row(1) == ("gene2", "3", "5")


def test_an_encoding_that_only_shows_late(tmp_path, monkeypatch):
    small_batches(monkeypatch, 1000)
    table = read(tmp_path, ("n,city\n" + "1,Bonn\n" * 500 + "2,Köln\n").encode("cp1252"))
    assert table.cells.row(-1) == ("2", "Köln")


def test_options_settle_what_cannot_be_worked_out(tmp_path):
    content = "Доход:b\n1:2\n".encode("cp1251")
    assert read(tmp_path, content, separator=":", encoding="cp1251").names == ["Доход", "b"]
    with pytest.raises(InputError, match=r"line 1: this is not utf-8.*--encoding"):
        read(tmp_path, content, encoding="utf-8")


@pytest.mark.parametrize(
    "option",
    [
        {"separator": "ab"},
        {"decimal": ";"},
        {"encoding": "hex"},
        {"encoding": "klingon"},
        {"header_row": -1},
        {"header_row": 10**30},
        {"sheet": "Sheet1"},
    ],
)
def test_a_bad_option_is_named(tmp_path, option):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        read(tmp_path, CLEAN, **option)


def test_a_name_is_never_a_pattern(tmp_path):
    (tmp_path / "g1.csv").write_text("other\n1\n")
    (tmp_path / "g[1].csv").write_text("named\n1\n")
    assert read_table(tmp_path / "g[1].csv").names == ["named"]
    with pytest.raises(InputError, match=r"Cannot read .*g\*.csv: No such file"):
        read_table(tmp_path / "g*.csv")


def test_standard_input_can_be_read_twice(monkeypatch):
    packed = io.BytesIO(gzip.compress(CLEAN.replace(",", "\t").encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(packed))
    with open_table("-", ReadOptions(separator="tab")) as source:
        assert source.read().n_rows == 3
        assert source.read().place(0, "size") == "standard input, row 2, column 'size'"


@pytest.mark.parametrize("seed", range(12))
def test_any_cells_survive_any_cut_into_blocks(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    small_batches(monkeypatch, rng.randrange(90, 300))
    separator, line_end = rng.choice(",;\t"), rng.choice(["\n", "\r\n", "\r"])
    pieces = ["a", "é", "年", " ", ",", ";", '"', "\n", "\r\n", "\t"]
    rows = [(str(n), "".join(rng.choices(pieces, k=rng.randrange(1, 9))), "z") for n in range(60)]
    lines = [("n", "text", "last"), *rows]
    content = io.StringIO()
    writer = csv.writer(
        content, delimiter=separator, lineterminator=line_end, quoting=csv.QUOTE_ALL
    )
    writer.writerows(lines)
    table = read(tmp_path, content.getvalue().encode(rng.choice(["utf-8", "utf-16"])))
    assert table.cells.rows() == rows
    assert table.row_number(59) == 61
