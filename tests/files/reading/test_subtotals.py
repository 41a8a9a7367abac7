import numpy as np
import pytest

from tests.files.samples import read, read_table, save_workbook, small_batches

HEADER = ["region", "shop", "staff", "sales"]
REGIONS = ("North", "South", "East", "West")
NUMBERS = np.random.default_rng(0).integers(10, 900, (4, 9, 2))
SHOPS = [f"{region[0]}{shop}" for region in REGIONS for shop in "abcdefghi"]


def report(region_label, shop_label, summary=np.sum, above=False):
    rows = []
    for region, numbers in zip(REGIONS, NUMBERS, strict=True):
        group = [[region, region[0] + s, *n] for s, n in zip("abcdefghi", numbers, strict=True)]
        total = [region_label.format(region), shop_label, *summary(numbers, axis=0).round(1)]
        rows += [total, *group] if above else [*group, total]
    return rows


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


REPORTS = {
    "a spreadsheet's own": [*report("{} Total", ""), ["Grand Total", "", *NUMBERS.sum((0, 1))]],
    "label beside the group": report("{}", "Total"),
    "no label": report("", ""),
    "only the group": report("{}", ""),
    "averages": report("{} Average", "", np.mean),
    "stale": report("Subtotal", "", np.max),
    "Chinese": report("{}合计", "-"),
    "above": report("Total for {}", "", above=True),
    "pivot table": report("{}", "every shop", above=True),
    "one total on top": [["Country", "-", *NUMBERS.sum((0, 1))]]
    + [row for row in report("", "") if row[0]],
}


@pytest.mark.parametrize("rows", REPORTS.values(), ids=REPORTS)
def test_subtotals_are_set_aside_and_reported(tmp_path, rows):
    rows = [HEADER, *rows]
    for table in (read(tmp_path, as_csv(rows)), read_table(save_workbook(tmp_path, data=rows))):
        assert table.column("shop").to_list() == SHOPS
        assert {aside.reason for aside in table.non_data} == {"totals"}
        assert "totals" in table.notices[-1]


@pytest.mark.parametrize("size", [60, 130, 400])
def test_a_group_may_span_batches(tmp_path, monkeypatch, size):
    small_batches(monkeypatch, size)
    table = read(tmp_path, as_csv([HEADER, *report("{} Total", "")]))
    assert table.column("shop").to_list() == SHOPS


def test_a_shop_called_total_stays_among_true_subtotals(tmp_path):
    rows = report("{} Total", "")
    rows[13][1] = "Total Wine"
    table = read(tmp_path, as_csv([HEADER, *rows]))
    assert (table.n_rows, table.column("shop")[12]) == (36, "Total Wine")


@pytest.mark.parametrize("odd", ["Total", "Average", "Below Average", "All", ""])
def test_ordinary_rows_do_not_add_up_by_chance(tmp_path, odd):
    rng = np.random.default_rng(0)
    for n_rows in (15, 30, 60, 200):
        words = rng.choice([odd, "Good", "Poor", "Fair"], n_rows)
        words[-1] = "Good"
        years, counts = np.sort(rng.integers(2020, 2024, n_rows)), rng.poisson(3, n_rows)
        rows = [("grade", "year", "count"), *zip(words, years, counts, strict=True)]
        assert read(tmp_path, as_csv(rows)).n_rows == n_rows


def test_opening_rows_that_alone_look_like_quantities(tmp_path):
    assert read(tmp_path, "size\n9 mm\n2 mm\n" + "small\n" * 12).n_rows == 14
