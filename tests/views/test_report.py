import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from somlens import SOM, load
from tests.formats.rows import rings
from tests.shoppers import fitted, page_of, shoppers
from tests.views.pages import ROWS, TITLE

SECTIONS = "answer clusters outcomes contrasts compare planes other-k rows evidence columns"


def sections(page):
    """The ids of a page's sections, which the contents bar must list in the same order."""
    ids = re.findall(r'<(?:header|section) id="(.*)">', page)
    assert re.findall('<li><a href="#(.*?)">', page) == ids
    return ids


def section(page, id):
    return re.search(f'<(header|section) id="{id}">.*?</\\1>', page, re.S)[0]


@pytest.fixture
def report(results):
    """The text of the page that the browsers open."""
    return (results / "report.html").read_text("utf-8")


def test_the_sections_come_in_reading_order(report):
    assert sections(report) == SECTIONS.split()
    assert "U-matrix" in report
    assert re.search("<pre>somlens cluster .*shop.csv.* -k 3", report)


def test_without_a_map_the_sections_stay_and_a_very_long_command_is_cut(somlens):
    somlens(f"cluster shop.csv -k 3 --describe replied --method kmeans{' --ignore id' * 500}")
    page = Path("shop.somlens/report.html").read_text("utf-8")
    assert sections(page) == SECTIONS.split()
    assert "U-matrix" not in page
    assert len(re.search("<pre>(somlens cluster shop.csv .*)</pre>", page)[1]) == 2_000


@pytest.mark.parametrize("method", ["two-stage", "kmeans"])
def test_no_source_row_is_held_but_the_unusual_one(somlens, method):
    frame = shoppers().with_columns(order=pl.format("ticket-{}", pl.int_range(600)))
    frame[5, "income"] = 6_666_666
    frame.write_csv("orders.csv")
    somlens(f"cluster orders.csv -k 3 --method {method} -o out")
    page, saved = (
        Path("out", name).read_text("utf-8") for name in ("report.html", "findings.json")
    )
    for text in (page, saved):
        assert "6,666,666" in text
        assert "ticket-" not in text
    # A rounded median or unit can equal some row's income by chance, but only if that is round.
    incomes = [round(income) for income in frame["income"] if income % 100 and income < 1e6]
    assert not [income for income in incomes if f"{income:,}" in page]
    numbers = np.array(re.findall(r"(?<=[\[,:])\d+\.\d+", saved), float)
    assert len(numbers) > 1_000
    assert np.abs(numbers[:, None] - incomes).min() > 0.01


def test_the_page_is_bounded_for_a_huge_map_with_many_long_names():
    values = np.random.default_rng(0).normal(size=(100, 62))
    frame = pl.DataFrame(values, [f"{'名' * 2000}{j}" for j in range(62)])
    page = page_of(fitted(frame, 49, weighting="equal", som=SOM((50, 99), n_epochs=1)), frame)
    assert len(page.encode()) < 2_000_000
    assert "The first 48 of 49 clusters are shown." in page
    assert "The first 60 of 62 lines are shown." in page
    assert "each cell shows a block of units" in page


def test_a_title_heads_the_page_and_outlasts_naming(report, tmp_path):
    frame = ROWS[:20].select("spend")
    fitted(frame, 2, "kmeans").report(frame, tmp_path / "own.html", title=TITLE)
    for page in (report, (tmp_path / "own.html").read_text("utf-8")):
        headings = re.findall("<(?:title|h1><bdi)>(.*?)</", page)
        assert headings == ["Q3 &lt;b&gt;segments&lt;/b&gt;"] * 2


@pytest.mark.parametrize("method", ["two-stage", "kmeans"])
def test_predict_writes_a_page_on_the_drift(somlens, refused, method):
    somlens(f"cluster shop.csv -k 3 --ignore group --method {method} --no-report -o model")
    somlens("name model 0=<i>Thrifty")
    later = shoppers(400, 1).filter(pl.col("group") != "low").with_columns(town=pl.lit("Moor"))
    later.write_csv("later.csv")
    line = "predict model later.csv -o out.csv"
    assert "--report" in refused(f"{line} --title May")
    assert "its own file" in refused(f"{line} --report out.csv")
    assert "is an input" in refused(f"{line} --report later.csv --force")
    refused(f"{line} --report missing/may.html")
    assert somlens(f"{line} --report may.html --title May").status == 0
    load("model").drift_report(later, "own.html", title="May")
    page, own = (Path(name).read_text("utf-8") for name in ("may.html", "own.html"))
    assert own == re.sub("<pre>.*</pre>", "", page)
    assert all(words in page for words in ("&lt;i&gt;Thrifty", "emptied", "grew", "New: <bdi>Moor"))
    assert 'Look first at <a href="#spreads"><bdi>town' in page
    assert ("Where the rows fall" in page) == (method != "kmeans")


@pytest.mark.parametrize(
    "options",
    [{"method": "refined"}, {"method": "kmeans"}, {"clusterer": "ward", "som": SOM("grow")}],
)
def test_the_page_shows_the_favoured_k_beside_the_neighbours_of_a_given_one(options):
    frame = shoppers(200).select("income", "spend")
    page = page_of(fitted(frame, 6, **options), frame)
    assert re.findall(r'name="k" value="(\d)"', page) == ["3", "5", "6", "7"]
    assert "The evidence favours 3 clusters over 6." in page
    assert "<code>model.recut(X, 3)</code>" in page


def test_a_refit_shows_the_drift_that_predict_does_and_the_cluster_that_emptied(somlens):
    name = "Cautious occasional shoppers"
    old = fitted(shoppers(200)).name_clusters(["Low", name, "High"])
    old.save("old.somlens")
    later = shoppers(300, 1).filter(pl.col("group") != "middle")
    later = later.with_columns(replied=1 - pl.col("replied"))
    later.write_csv("later.csv")
    drift = old.drift(later)
    assert drift["columns"][0]["column"] == "replied"

    said = somlens("cluster later.csv --like old.somlens -o new").out
    assert said.count(name) == 3
    assert all(words in said for words in (drift["verdict"], "No row falls in cluster 1."))
    assert "too few" not in said
    assert load("new").findings(later)["drift"] == drift
    somlens("name new 0=Thrifty")
    old.name_clusters({0: "Thrifty"}).drift_report(later, path := Path("drift.html"))
    shifts = re.findall('<table class="shifts.*?</table>', path.read_text("utf-8"), re.S)
    assert (len(shifts), shifts[0].count(">emptied<")) == (6, 1)
    for page in (Path("new/report.html").read_text("utf-8"), page_of(old.refit(later), later)):
        assert all(table in page for table in shifts)
        assert drift["verdict"] in section(page, "answer")
        assert sections(page)[:4] == ["answer", "drift", "migration", "clusters"]
        assert section(page, "migration").count("<path") == 2


def test_each_cluster_shows_the_outcomes_on_which_it_differs_most():
    frame = shoppers(600).select("income", "spend", "group", "replied")
    turn, is_middle = pl.int_range(600) % 20, pl.col("group") == "middle"
    frame = frame.with_columns(even=turn % 5, left=(turn < 1 + 3 * is_middle).cast(int))
    model = fitted(frame, 3, "kmeans", describe=["replied", "even", "left"], weighting="equal")
    lines = section(page_of(model, frame), "answer").split("<tr ")[1:]
    chips = [set(re.findall('"chip"><bdi>(.*?)<', line)) for line in lines]
    assert chips == [{"Replied"}, {"Replied", "Left"}, {"Replied"}]


def test_rings_are_not_said_to_overlap_nor_to_differ_in_their_medians(report):
    frame = pl.DataFrame(rings(600, seed=0))
    page = page_of(fitted(frame, 2, "refined"), frame)
    assert "These clusters are well separated" in page
    for words in ("does not count against these clusters", "No column is plainly higher"):
        assert (words in page, words in report) == (True, False)


@pytest.mark.parametrize(
    ("values", "k"),
    [
        ([0, 1], 2),
        ([0, 1, 5], 1),
        ([-1e308, 0, 1e308], 2),
        (np.linspace(-1, 1, 40) * 1.7e308, 2),
        ([*range(30), *[np.finfo(float).max] * 10], 2),
    ],
)
@pytest.mark.parametrize("method", ["refined", "kmeans"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_tables_render_without_a_stray_value(values, k, method):
    frame = pl.DataFrame({"x": np.array(values, float)})
    page = page_of(fitted(frame, k, method), frame)
    assert not re.search(r"\b(nan|inf|None)\b(?!: no value)", page)


def test_known_classes_are_scored_at_once_and_listed_in_the_order_of_their_clusters(report):
    accuracy = re.search("<b>(.*?)</b> of the rows are right", report)[1]
    assert f"{accuracy} of the rows</a> match their known <bdi>group" in section(report, "answer")
    assert re.findall("<bdi>(low|middle|high)</bdi>", report) == ["low", "middle", "high"]


def test_sample_weights_are_mentioned_only_when_there_are_some(report):
    frame, weights = shoppers(100), np.arange(100.0)
    page = page_of(fitted(frame, weights=weights), frame, weights)
    assert ["count the sample weights" in own for own in (page, report)] == [True, False]


def test_a_cluster_that_leads_no_unit_is_named_under_the_map(report):
    assert "lead any cell" not in report
    frame = shoppers(100).select("income", "spend")
    assert "lead any cell: cluster " in page_of(fitted(frame, 3, "refined", som=SOM((1, 2))), frame)


def test_a_cluster_that_new_rows_never_reach_is_shown_as_empty():
    model = fitted(frame := shoppers(100))
    page = page_of(model, frame.filter(model.labels_ != 1))
    assert re.findall(r"<option selected>(\d)", page) == ["0", "2"]
    assert "0 rows, 0% of all" in page
    assert not re.search(r"\bnan\b", page)


@pytest.mark.parametrize("method", ["two-stage", "kmeans"])
def test_a_model_displays_itself_without_script(method):
    html = fitted(shoppers(), method=method).name_clusters(["<script>", "富裕"])._repr_html_()
    assert "&lt;script&gt;" in html
    assert "富裕" in html
    assert "<script" not in html
    assert ("<svg" in html) == (method != "kmeans")
