from pathlib import Path

import numpy as np
import polars as pl
import pytest

from somlens import SOMClustering, load
from somlens.columns.usual import usual_in
from tests.shoppers import in_partitions

CLEAN = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "log-normal": lambda rng, n: rng.lognormal(size=n),
    "rare counts": lambda rng, n: rng.poisson(0.3, n) * 1.0,
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.05),
}


def described(**values):
    """A model of one cluster that only describes `values`, and its table."""
    frame = pl.DataFrame(values).with_columns(key=pl.int_range(pl.len()) % 7 * 1.5)
    return SOMClustering(1, method="kmeans", describe=list(values)).fit(frame), frame


def unusual(**values):
    model, frame = described(**values)
    return model.findings(frame)["unusual"]


def rows_of(found):
    return [row["row"] for row in found["rows"]]


@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize("n", [150, 5_000])
def test_clean_columns_have_almost_none(kind, n):
    rng = np.random.default_rng(0)
    assert unusual(**{f"x{j}": CLEAN[kind](rng, n) for j in range(20)})["count"] <= 1


@pytest.mark.parametrize("kind", CLEAN)
def test_one_wild_cell_among_many_rows_is_found(kind):
    values = CLEAN[kind](np.random.default_rng(1), 100_000)
    values[76_543] = 50_000
    assert rows_of(unusual(x=values))[0] == 76_543


def test_ten_deviations_among_150_rows_are_nearly_always_found():
    values = np.random.default_rng(0).normal(size=(100, 150))
    np.fill_diagonal(values, 10)
    assert unusual(**{f"x{j}": column for j, column in enumerate(values)})["count"] >= 90


def test_the_worst_comes_first_with_its_value_and_the_typical_one():
    income, born = np.linspace(20_000, 80_000, 501), np.linspace(1950, 1990, 501).round()
    income[[7, 400]], born[[7, 9]] = (666_666, np.nan), (1500, 1800)
    income[499] = 9_000_000
    found = unusual(income=income, born=born)
    cells = [(row["row"], row["value_text"]) for row in found["rows"]]
    assert cells == [(499, "9,000,000"), (7, "1500"), (7, "666,666"), (9, "1800")]
    assert found["rows"][0]["typical"] == pytest.approx(np.nanmedian(income), 0.005)
    assert found["count"] == 3


def test_a_small_far_group_is_not_unusual_but_a_value_beyond_or_before_it_is():
    values = np.random.default_rng(0).normal(size=10_030)
    values[10_000:] += 1_000
    values[[5, -1]] = 500, 1e6
    assert rows_of(unusual(x=values)) == [10_029, 5]


def test_many_scattered_mistakes_do_not_excuse_each_other():
    values = np.random.default_rng(0).normal(size=5_000)
    values[:20] = np.geomspace(50, 1e7, 20)
    assert unusual(x=values)["count"] == 20


def test_a_repeated_mistake_is_one_line_and_hides_no_other_however_the_table_is_cut():
    values = np.random.default_rng(0).normal(50, 5, 30_000).round(1)
    values[::100], values[[1, 29_999]] = 7_654, (480.5, 333)
    model, frame = described(x=values)
    found = model.findings(frame)["unusual"]
    lines = [(row["value_text"], row["count"], row["row"]) for row in found["rows"]]
    assert lines == [("7654", 300, 0), ("480.5", 1, 1), ("333", 1, 29_999)]
    assert [row for row, _ in found["rows"][0]["other_rows"]] == list(range(100, 1_200, 100))
    assert found["count"] == 302
    assert model.findings(in_partitions(frame, [0, 250, 9_000]))["unusual"] == found


def test_each_unusual_row_is_shown_as_typed_with_its_label_and_has_one_note(somlens):
    rows = pl.read_csv("shop.csv")
    rows[[3, 4], "income"], rows[8, "spend"] = [9e6, 4e5], -2_000
    pay = pl.format("${}", pl.col("income").cast(int))
    rows.with_columns(income=pay, who=pl.format("P{}", "id")).write_csv("odd.csv")
    result = somlens("cluster odd.csv -k 3 --use spend,town --describe income --label who -o out")
    assert "row 5 (P4), where income is $9000000" in result.out
    notes = pl.read_csv("out/clusters.csv").drop_nulls("note")
    assert notes["who"].to_list() == ["P4", "P5", "P9"]
    assert notes["note"][0] == "unusual value 9000000 in income"
    assert notes["note"][2].count("spend") == 1
    somlens("predict out odd.csv -o again.csv")
    assert Path("again.csv").read_bytes() == Path("out/clusters.csv").read_bytes()
    assert load("out").assign(pl.read_csv("odd.csv"))["note"].count() == 3


def test_the_sign_of_a_zero_does_not_change_what_is_usual():
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(2, 1.5, (20, 300)) * (rng.random((20, 300)) < 0.3)
    rounded = (amounts + rng.uniform(-0.1, 0.1, amounts.shape)).round()
    assert usual_in(rounded) == usual_in(abs(rounded))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[5.0] * 8 + [6, 7], np.linspace(-1, 1, 21) * 1e308])
def test_degenerate_columns_have_none(values):
    assert unusual(x=np.array(values))["count"] == 0
