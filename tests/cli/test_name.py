from pathlib import Path

import polars as pl
import pytest

from somlens import load

REPORT, FINDINGS = Path("model/report.html"), Path("model/findings.json")


@pytest.fixture(autouse=True)
def model(prepared):
    prepared("cluster shop.csv -k 3 --truth group --method kmeans -o model")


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


@pytest.mark.parametrize("method", ["kmeans", "refined"])
def test_only_the_names_and_the_commands_change_even_without_the_rows(somlens, method):
    rows = pl.read_csv("shop.csv")
    rows[17, "income"] = 6_666_666
    Path("titled.csv").write_text(f"Our shoppers\n\n{rows.write_csv()}", "utf-8")
    somlens(f"cluster titled.csv -k 3 --truth group --method {method} -o model --force")
    before = REPORT.read_text("utf-8")
    assert "row 21, where income is 6,666,666" in before
    for table in ("titled.csv", "model/clusters.csv"):
        Path(table).unlink()
    somlens("name model 0=Thrifty")
    assert "Thrifty" in REPORT.read_text("utf-8").partition("<pre>")[0]
    somlens("name model 0=")
    added = " &amp;&amp; somlens name model 0=Thrifty &amp;&amp; somlens name model 0="
    assert REPORT.read_text("utf-8") == before.replace("</pre>", f"{added}</pre>")


def from_another_model(somlens):
    somlens("cluster shop.csv -k 3 --use income --method kmeans -o other")
    Path("other/findings.json").replace(FINDINGS)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: FINDINGS.unlink(), "cannot be opened"),
        (lambda _: FINDINGS.write_bytes(FINDINGS.read_bytes()[:999]), "is damaged"),
        (lambda _: FINDINGS.write_bytes(FINDINGS.read_bytes().replace(b"300", b"30")), "edited"),
        (from_another_model, "belongs to another model"),
    ],
)
def test_without_its_own_findings_the_report_stays_and_the_model_is_named(somlens, spoil, cause):
    before = REPORT.read_bytes()
    spoil(somlens)
    status, _, err = somlens("name model 0=first")
    assert status == 0
    assert all(words in err for words in ("keeps its old names", cause, "--force"))
    assert REPORT.read_bytes() == before
    assert load("model").cluster_names_[0] == "first"


def test_findings_go_with_a_report_that_is_removed(somlens):
    somlens("cluster shop.csv -k 2 --method kmeans -o model --force --no-report")
    assert not FINDINGS.exists()
    wrote, stale = somlens("name model 0=first").err.splitlines()
    assert wrote == f"Wrote {Path('model/model.somlens')}"
    assert "summary.xlsx keeps its old names" in stale


def test_a_file_name_in_another_encoding_stays_in_the_title(somlens):
    Path("shop.csv").rename("caf\udce9.csv")
    somlens("cluster caf\udce9.csv -k 3 --method kmeans -o model --force")
    somlens("name model 0=Thrifty")
    assert all(text in REPORT.read_text("utf-8") for text in ("Thrifty", r"in caf\udce9.csv"))


def test_mistakes(refused):
    assert "0='Big spenders'" in refused("name model first")
    assert "from 0 to 2" in refused("name model 3=fourth")
    assert "Two clusters" in refused("name model 0=same 1=same")
    assert "must be text" in refused("name model 0=caf\udce9")
