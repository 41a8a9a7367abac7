import pytest

from tests.files.samples import read, small_batches

SHOPS = "shop,kind,staff,sales\na,x,4,10.5\nb,y,2,20\nc,x,7,30\nd,y,1,15\ne,x,6,24.5\n"


@pytest.mark.parametrize(
    ("below", "reasons"),
    [
        ("Total,,20,100", ["totals"]),
        ("Grand total:,all,20,100", ["totals"]),
        (",合计,20,100", ["totals"]),
        (",,20,100", ["totals"]),
        (",,,100", ["totals"]),
        ("\nTotal,,20,100\nAverage,,4,20", ["totals", "totals"]),
        ("TOTAL,,20,100\n,,,\nSource: our tills", ["totals", "empty", "footnote"]),
        ("Mean,,4,20\nStd. dev.,,2.5,7.7\nMin,,1,10.5\nMax,,7,30", ["totals"] * 4),
        ("\nFigures are provisional", ["footnote"]),
        (",,signed,J. Doe", ["footnote"]),
        ("Total,,20,100\nApproved,,,\n,,on,Monday", ["totals", "footnote", "footnote"]),
        ("Signed,,,\n,,J. Doe,", ["footnote", "footnote"]),
        ("Shops:,,5,", ["footnote"]),
        ("Total,,19,95", ["totals"]),
        ("Total,,4,20", ["totals"]),
    ],
)
def test_a_footer_is_set_aside_and_reported(tmp_path, below, reasons):
    table = read(tmp_path, f"{SHOPS}{below}\n")
    assert table.column("shop").to_list() == list("abcde")
    assert [aside.reason for aside in table.non_data] == reasons
    assert reasons[0] in " ".join(table.notices)


@pytest.mark.parametrize(
    "last",
    [
        "Total,x,3,12",
        "Total,y,9,41",
        "Total,,3,12",
        "f,x,many,3",
        "f,x,n.d.,n.d.",
        "f,y,20,100",
        ",,3,12",
        ",,90,900",
        "f,,,",
        "f",
        "Max,x,7,30",
    ],
)
def test_a_last_row_that_only_resembles_one_is_data(tmp_path, last):
    assert read(tmp_path, f"{SHOPS}{last}\n").n_rows == 6


def test_the_largest_company_may_be_called_total(tmp_path, monkeypatch):
    firms = "firm,land,wells,sales\n" + "".join(f"F{n},UK,{n % 9},{n % 31}\n" for n in range(200))
    small_batches(monkeypatch, 500)
    assert read(tmp_path, firms + "Total,,25,140\n").n_rows == 201
    assert read(tmp_path, firms + "Total,,793,2881\n").n_rows == 200


def test_all_rows_can_be_kept(tmp_path):
    assert read(tmp_path, f"{SHOPS}Total,,20,100\nSource: us\n", keep_all_rows=True).n_rows == 7


def test_a_category_called_average_is_data(tmp_path):
    assert read(tmp_path, "grade,n\nAverage,1\nGood,2\nAverage,9\n").n_rows == 3


def test_a_short_series_is_not_its_own_sum(tmp_path):
    assert read(tmp_path, "x,y\n0,0\n1,10\n2,20\n3,30\n").n_rows == 4
