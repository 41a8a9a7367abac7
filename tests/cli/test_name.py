from pathlib import Path

import polars as pl
import pytest

from somlens import load

REPORT = Path("model/report.html")


@pytest.fixture(autouse=True)
def model(somlens):
    somlens("cluster shop.csv -k 3 --truth group --method kmeans -o model")


def test_names_reach_the_model_the_report_and_later_rows(somlens):
    somlens("name model 0='Big spenders' 2=a=b")
    assert load("model").cluster_names_ == ("Big spenders", "", "a=b")
    page = REPORT.read_text("utf-8")
    assert "Big spenders" in page.partition("<pre>")[0]
    assert "--method kmeans -o model &amp;&amp; somlens name model" in page
    somlens("predict model shop.csv -o out.csv")
    named = pl.read_csv("out.csv")["cluster", "cluster_name"].unique().sort("cluster")
    assert named.rows() == [(0, "Big spenders"), (1, None), (2, "a=b")]


def test_names_are_kept_until_removed_and_can_be_listed(somlens, files):
    somlens("name model 0=first 1=second")
    somlens("name model/model.somlens 0=")
    before = files()
    assert [line.split()[3:] for line in somlens("name model").out.splitlines()] == [
        [],
        ["second"],
        [],
    ]
    assert files() == before


def test_the_report_is_not_redrawn_from_other_rows(somlens):
    before = REPORT.read_bytes()
    pl.read_csv("model/clusters.csv").head(200).write_csv("model/clusters.csv")
    assert "keeps its old names" in somlens("name model 0=first").err
    assert REPORT.read_bytes() == before
    assert load("model").cluster_names_[0] == "first"


def test_mistakes(refused):
    assert "0='Big spenders'" in refused("name model first")
    assert "from 0 to 2" in refused("name model 3=fourth")
    assert "Two clusters" in refused("name model 0=same 1=same")
    assert "must be text" in refused("name model 0=caf\udce9")


@pytest.mark.parametrize(
    ("header", "row"),
    [("+/-;size", "{0}.{1};{1}"), ("a;b", "-{0}.{1} mm;=x{0}"), ("a;b", "{0},{1}25;{1},{0}75")],
)
def test_the_report_is_redrawn_from_the_cells_as_they_were_typed(somlens, header, row):
    rows = [row.format(1 + 6 * (at % 2), at % 7) for at in range(60)]
    Path("odd.csv").write_text("\n".join([header, *rows]), "utf-8")
    assert somlens("cluster odd.csv -k 2 -o odd").status == 0
    assert "keeps its old names" not in somlens("name odd 0=Renamed").err
    page = Path("odd/report.html").read_text("utf-8")
    assert "Renamed" in page.partition("<pre>")[0]
    assert "&#39;=x" not in page
