"""The summary's figures, against pandas and SciPy, and its workbook."""

import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from python_calamine import CalamineWorkbook
from scipy import stats

from somlens import SOMClustering, load
from tests.shoppers import fitted, in_partitions, shoppers

RNG = np.random.default_rng(0)
SHOP = shoppers().with_columns(
    spend=pl.when(pl.int_range(pl.len()) % 7 > 0).then("spend"),
    balance=RNG.normal(size=600),
    mood=RNG.choice(["Disagree", "Neutral", "Agree"], 600),
    travel=RNG.choice(["Bus", "Bus, Tram", "Car, Tram", "Car", "Bus, Car", "Tram"], 600),
)
MODEL = fitted(SHOP, describe=["replied", "balance", "mood", "travel"]).name_clusters(["Low"])
SUMMARY, LABELS = MODEL.summary(SHOP), MODEL.labels_


def line(column, level=None, summary=SUMMARY):
    return summary.filter(pl.col("level").eq_missing(level), column=column)


def groups(column):
    """The cells that are not blank: everyone's, and then each cluster's."""
    return [
        own.drop_nulls()
        for own in (SHOP[column], *(SHOP[column].filter(c == LABELS) for c in range(3)))
    ]


def test_an_amount_has_exact_figures_and_pandas_gives_pandas():
    spend, cells = line("spend"), groups("spend")
    assert spend["name"].to_list() == ["Everyone", "Low", "", ""]
    assert spend["base"].to_list() == [len(own) for own in cells]
    expected = {
        "mean": [own.mean() for own in cells],
        "median": [own.median() for own in cells],
        "upper_quartile": [np.quantile(own, 0.75, method="averaged_inverted_cdf") for own in cells],
        "index": [100 * own.mean() / cells[0].mean() for own in cells],
        "share_of_total": [own.sum() / cells[0].sum() for own in cells],
    }
    for name, figures in expected.items():
        np.testing.assert_allclose(spend[name], figures)
    assert spend["low"].count() == line("balance")["index"].count() == 0
    frame = MODEL.summary(SHOP.to_pandas())
    assert frame["column"].unique().tolist() == SHOP.drop("group").columns


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        ("town", ["Hill", "Port", "Vale"]),
        ("replied", ["0", "1"]),
        ("mood", ["Disagree", "Neutral", "Agree"]),
        ("travel", ["Bus", "Car", "Tram"]),
    ],
)
def test_every_level_has_its_share(column, levels):
    found = SUMMARY.filter(column=column)["level"].drop_nulls().unique(maintain_order=True)
    assert found.to_list() == levels
    for level in levels:
        shares = [own.cast(str).str.contains(level).mean() for own in groups(column)]
        np.testing.assert_allclose(line(column, level)["share"], shares)


def test_unseen_levels_are_counted():
    later = SHOP.with_columns(pl.col("town").replace("Vale", "Bay"))
    other = line("town", "(other)", MODEL.summary(later))
    assert other["total"][0] == (SHOP["town"] == "Vale").sum()


def test_described_columns_have_intervals_and_only_real_differences_are_marked():
    student = [stats.ttest_1samp(own, 0).confidence_interval() for own in groups("balance")]
    np.testing.assert_allclose(line("balance")["low", "high"], student, atol=1e-6)
    tests = [stats.binomtest(own.sum(), len(own)) for own in groups("replied")]
    wilson = [test.proportion_ci(method="wilson") for test in tests]
    np.testing.assert_allclose(line("replied", "1")["low", "high"], wilson)
    assert line("replied", "1")["beyond_chance"].to_list() == [None, "lower", "lower", "higher"]
    noise = pl.DataFrame(np.c_[RNG.lognormal(size=(600, 100)), RNG.integers(2, size=(600, 100))])
    wide = SHOP[:, :2].hstack(noise).with_columns(real=SHOP["income"] + RNG.normal(0, 4e4, 600))
    marked = fitted(wide, describe="column_*,real").summary(wide).drop_nulls("beyond_chance")
    assert "real" in marked["column"]
    assert marked["column"].n_unique() <= 1 + 0.08 * 200


def test_a_weight_counts_as_repeated_rows():
    weights = RNG.integers(3, size=600)
    repeated = MODEL.summary(SHOP[np.repeat(np.arange(600), weights)])
    alike = ["share", "mean", "median", "index", "total"]
    weighted = MODEL.summary(SHOP, sample_weight=weights)
    assert_frame_equal(weighted[alike], repeated[alike])
    assert line("income", None, weighted)["base"][0] == np.count_nonzero(weights)


def test_partitions_give_the_same_summary():
    pytest.importorskip("dask.dataframe")
    lazy = MODEL.summary(in_partitions(SHOP, [0, 1, 250]))
    assert_frame_equal(pl.from_pandas(lazy).drop("cluster"), SUMMARY.drop("cluster"))


def sheets(folder="out"):
    book = CalamineWorkbook.from_path(f"{folder}/summary.xlsx")
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    }


def test_the_workbook_has_the_numbers_and_text_stays_text(somlens):
    odd = {"Hill": "=1+1", "Port": "<r>bold</r>", "Vale": "Cluster 0"}
    table = shoppers(300).drop("group").with_columns(pl.col("town").replace(odd))
    table.rename({"spend": "@SUM(A1)"}).write_parquet("odd.parquet")
    assert somlens("cluster odd.parquet -k 3 --describe replied -o out").status == 0
    before = sheets()
    assert list(before) == ["Summary", "Index", "Share of total", "Quartiles", "Intervals", "Base"]
    rows = before["Summary"]
    names = [row[0] for row in rows[3:-1] if row[0]]
    assert names == ["income", "@SUM(A1)", "children", "town", "replied"]
    assert {row[1].strip() for row in rows} >= set(odd.values())
    income = line("income", None, load("out").summary(pl.read_parquet("odd.parquet")))
    assert rows[3][2:] == pytest.approx(income["mean"].to_list())
    with zipfile.ZipFile("out/summary.xlsx") as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())

    name = r"=A & <b> \1 _x0041_"
    assert "summary.xlsx" in somlens(f"name out '0={name}'").err
    for sheet in before.values():
        sheet[0][3] = f"Cluster 0\n{name}"
    assert sheets() == before
    Path("out/summary.xlsx").write_text("damaged")
    assert "summary.xlsx keeps its old names" in somlens("name out 1=B").err


def test_the_workbook_of_a_wide_table_keeps_the_telling_columns(somlens):
    values = RNG.normal(size=(60, 260))
    values[:30, -20:] += 6
    pl.DataFrame(values).write_parquet("wide.parquet")
    assert somlens("cluster wide.parquet -k 2 --method kmeans -o out").status == 0
    *rows, note = sheets()["Summary"][3:]
    assert (len(rows), rows[-1][0]) == (200, "column_259")
    assert "200 of 260 columns" in note[0]
    assert len(SOMClustering(2, random_state=0).fit(values).summary(values)) == 260 * 3
