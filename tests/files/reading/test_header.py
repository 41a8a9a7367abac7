import pytest

from somlens.errors import InputError
from tests.files.samples import read, read_table, save_workbook, small_batches

DATA = "ann,61.5,170\nbob,80,182\ncy,72,165\n"
NAMES = "name,weight,height\n"


@pytest.mark.parametrize(
    "above",
    [
        "Report\n\n",
        "Report,,\n,,\n",
        "# Exported: 2024-09-08\n# Source: scales\n",
        "Exported by,Ann\nRows,3\n\n",
        "Person,Body,\n",
        "Person,Body,Body\n",
    ],
)
def test_titles_and_group_names_are_skipped_and_reported(tmp_path, above):
    table = read(tmp_path, above + NAMES + DATA)
    assert table.names == ["name", "weight", "height"]
    assert table.n_rows == 3
    assert table.row_number(0) == above.count("\n") + 2
    assert "--header-row" in table.notices[0]


@pytest.mark.parametrize("units", [",kg,cm", "text,[kg],(cm)", ",-,", "who,kilograms,centimetres"])
def test_a_units_row_is_set_aside_and_reported(tmp_path, units):
    table = read(tmp_path, f"{NAMES}{units}\n{DATA}")
    assert table.names == ["name", "weight", "height"]
    assert table.column("name").to_list() == ["ann", "bob", "cy"]
    reason = "descriptions" if "who" in units else "units"
    assert table.notices == (
        f"Not clustered: row 2 ({reason}). If that is data, use --keep-all-rows.",
    )


@pytest.mark.parametrize("label", ["LOD", "Detection limit (ppm)"])
def test_a_row_of_detection_limits_is_not_data(tmp_path, label):
    table = read(tmp_path, f"{NAMES},kg,cm\n{label},0.1,0.5\n{DATA}")
    assert table.column("name").to_list() == ["ann", "bob", "cy"]


def test_details_above_a_header_of_years_are_skipped(tmp_path):
    table = read(tmp_path, "Source,Census\n\nUpdated,2024-01-31\n\nname,2019,2020\n" + DATA * 3)
    assert (table.names, table.n_rows) == (["name", "2019", "2020"], 9)


def answers(row, n_rows=30):
    """Rows of a survey. `row` may use a respondent's number, a word, a tick and a rating."""
    words = ("Tea", "Coffee", "Water")
    return "".join(
        row.format(id=88_001 + 37 * n, word=words[n % 3], tick="Bus" * (n % 2), n=n % 7 + 1) + "\n"
        for n in range(n_rows)
    )


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        (
            "Respondent,Drink?,Rate us,,\n,Response,Staff,Food,Room\n",
            "{id},{word},{n},{n},{n}",
            ["Respondent", "Drink?", "Rate us Staff", "Rate us Food", "Rate us Room"],
        ),
        (
            "Respondent,Morning,,Evening,\n,Home,Work,Home,Work\n",
            "R{id},{word},{word},{word},{word}",
            ["Respondent", "Morning Home", "Morning Work", "Evening Home", "Evening Work"],
        ),
        (
            "Who,Travel by,,\n,Bus,Car,Ship\n",
            "{id},{tick},Car,Ship",
            ["Who", "Travel by Bus", "Travel by Car", "Travel by Ship"],
        ),
        (
            ",cost,cost,days\n,min,sum,sum\nward,,,\n",
            "w{id},{n}.5,{n},{n}",
            ["ward", "cost min", "cost sum", "days sum"],
        ),
        ("of,a,b\nby,sum,sum\nward,,\n", "w{id},{n}.5,{n}", ["of by ward", "a sum", "b sum"]),
        (",cost,days\n,min,sum\nward,,\n", "w{id},{n}.5,{n}", ["ward", "cost min", "days sum"]),
        (
            "Site 4\n\ncore,pH,Grain,,Fe,Mn,Ni\n,,fine,coarse,,,\n",
            "c{id},{n},{n},{n},{n},{n},{n}",
            ["core", "pH", "Grain fine", "Grain coarse", "Fe", "Mn", "Ni"],
        ),
        (
            "land,Births,,,Deaths,,\n,2021,2022,2023,2021,2022,2023\n",
            "L{id},{n},{n},{n},{n},{n},{n}",
            ["land", *(f"{what} {y}" for what in ("Births", "Deaths") for y in (2021, 2022, 2023))],
        ),
        (
            "plot,North,,,\n,wet,,dry,\n,oak,ash,oak,ash\n",
            "p{id},{n},{n},{n},{n}",
            ["plot", "North wet oak", "North wet ash", "North dry oak", "North dry ash"],
        ),
    ],
)
def test_names_come_from_every_row_of_a_header(tmp_path, monkeypatch, header, row, names):
    content = header + answers(row)
    sheet = [line.split(",") for line in content.splitlines()]
    for table in read(tmp_path, content), read_table(save_workbook(tmp_path, data=sheet)):
        assert (table.names, table.n_rows, table.non_data) == (names, 30, ())
    small_batches(monkeypatch, 500)
    assert read(tmp_path, content + content.split("\n\n")[-1]).n_rows == 60


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,First drink?,Last drink?\n,Response,Response\n", "{id},{word},{word}"),
        ("id,Drink?\n,Response\n", "{id},{word}"),
        ("V1,Q1,Q2\nResponseID,What do you drink?,And after 6?\n", "R_{id},{word},{word}"),
        ('id,Q1\nID 1,Tea\n"{""ImportId"":""id""}","{""ImportId"":""QID1""}"\n', "R_{id},{word}"),
        ("name,size,drink\nstring,continuous,discrete\nmeta,,class\n", "x{id},{n},{word}"),
        ("early,late,name\nd,d,s\n,,m\n", "{word},{word},x{id}"),
    ],
)
def test_the_questions_and_types_of_an_export_are_not_data(tmp_path, header, row):
    table = read(tmp_path, header + answers(row))
    assert (table.names, table.n_rows) == (header.split("\n")[0].split(","), 30)
    kept = read(tmp_path, header + answers(row), keep_all_rows=True)
    assert kept.n_rows == 29 + header.count("\n")


@pytest.mark.parametrize(
    ("first", "row"),
    [
        ("s1,Cocoa,Tea", "s{id},{word},{word}"),
        ("s1,Cocoa,Milk", "s{id},{word},{word}"),
        (",Tea,Water", "s{id},{word},{word}"),
        ("blank,<0.1,<0.2", "s{id},{n},{n}"),
        (",3,4", "s{id},{n},{n}"),
    ],
)
def test_a_rare_first_answer_is_data(tmp_path, first, row):
    assert read(tmp_path, f"id,a,b\n{first}\n{answers(row)}").n_rows == 31


@pytest.mark.parametrize("first", ["al,NA,NA", "al,-,-", "al,,", "al,heavy,170", "al,heavy,"])
def test_an_odd_first_row_is_still_data(tmp_path, first):
    table = read(tmp_path, f"{NAMES}{first}\n{DATA}")
    assert table.names == ["name", "weight", "height"]
    assert table.n_rows == 4


@pytest.mark.parametrize(
    "names",
    [
        "country,2019,2020,2021,2022,2023",
        "country,2023,2020,2015,2010,2000",
        "sample,400,402,404,406,408",
        "sample,x,1,2,3,4",
        ",a,b,c,d,e",
        "item,m,s,g,h,l",
    ],
)
def test_headers_that_look_like_something_else(tmp_path, names):
    table = read(tmp_path, f"{names}\nfr,3.5,1,8,2,9\nde,2.5,7,3,9,1\nit,1,5,4,4,2\n")
    assert table.names[1:] == names.split(",")[1:]
    assert table.n_rows == 3


@pytest.mark.parametrize(
    "content",
    ["5.1,3.5,a\n4.9,3.0,a\n4.7,3.2,b\n", "7,2\n3,9\n4,4\n", "5\n7\n6\n", "1,,\n2,3,4\n5,6,7\n"],
)
def test_a_file_with_no_header_loses_no_row(tmp_path, content):
    table = read(tmp_path, content)
    assert (table.names[0], table.n_rows) == ("column_1", 3)
    assert "no header" in table.notices[0]


def test_a_first_row_in_doubt_is_left_to_the_user(tmp_path):
    content = "shop,25,10\nnorth,3,8\nsouth,9,2\n"
    with pytest.raises(InputError, match=r"row 1 could be data or a header.*--header-row 0"):
        read(tmp_path, content)
    assert read(tmp_path, content, header_row=1).names == ["shop", "25", "10"]
    assert read(tmp_path, content, header_row=0).n_rows == 3


def test_a_named_header_row_counts_empty_lines(tmp_path):
    table = read(tmp_path, "a,b,c\n1,2,3\n\n" + NAMES + DATA, header_row=4)
    assert (table.names[0], table.n_rows, table.notices) == ("name", 3, ())


def test_a_table_of_text_only(tmp_path):
    assert read(tmp_path, "Pets\nkind,colour\ncat,black\ndog,brown\n").names == ["kind", "colour"]


def test_empty_and_repeated_names_become_unique(tmp_path):
    table = read(tmp_path, ",a, a,a_2,^.*$,*\n1,2,3,4,5,6\n7,8,9,1,2,3\n")
    assert table.names == ["column_1", "a", "a_3", "a_2", "^.*$_", "*_"]
    assert table.cells.row(0) == ("1", "2", "3", "4", "5", "6")
    assert "column_1, a_3" in table.notices[0]


def test_the_headers_of_joined_files_are_set_aside(tmp_path):
    table = read(tmp_path, (NAMES + DATA) * 2)
    assert table.n_rows == 6
    assert table.notices == ("Not clustered: row 5 (repeated header).",)


@pytest.mark.parametrize("row", ["{}.5 mm,-{}kg", "pet{},{} months", "pet{0},{0} mm,{1}"])
def test_a_first_row_in_the_units_of_the_rest_is_data(tmp_path, row):
    table = read(tmp_path, "".join(row.format(at, at + 1) + "\n" for at in range(4)))
    assert (table.names[0], table.n_rows) == ("column_1", 4)


@pytest.mark.parametrize("names", ["5 min,10 min", "2023 sales,2024 sales"])
def test_names_in_another_unit_are_still_names(tmp_path, names):
    table = read(tmp_path, f"{names}\n3 mg,4 mg\n5 mg,7 mg\n")
    assert table.names == names.split(",")
