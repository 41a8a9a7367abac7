"""The pages in Chromium."""

import shlex

import numpy as np
import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from matplotlib.figure import Figure
from playwright.sync_api import expect

from somlens import SOM, load, plot
from somlens.cli.app import run
from tests.shoppers import fitted, shoppers
from tests.views import takeaway
from tests.views.pages import COLUMN, NAMES, ROWS

BOXES = "all => all.map(element => element.getBoundingClientRect().toJSON())"
VIOLATIONS = """async options => (await axe.run(options)).violations
    .map(rule => [rule.id, rule.nodes[0].html])"""


class InChromium:
    def __init__(self, page):
        self.page = page

    def click(self, selector):
        self.page.locator(selector).first.click()

    def saved(self, figure, format):
        with self.page.expect_download() as download:
            self.click(f"{figure} [value={format}]")
        return download.value.path().read_bytes()

    def pasted(self):
        self.page.evaluate(takeaway.NEW_BOX)
        self.page.press("#box", "Control+v")
        return self.page.input_value("#box")

    def printed(self):
        return self.page.pdf()


def point_at(page, sheet, mark):
    sheet.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    where = """(sheet, mark) => new DOMPoint(...marks.points[mark])
        .matrixTransform(sheet.querySelector("svg").getScreenCTM()).toJSON()"""
    at = sheet.evaluate(where, int(mark))
    page.mouse.move(at["x"], at["y"])


def cover_each_other(boxes):
    return any(
        a["left"] < b["right"] and b["left"] < a["right"]
        and a["top"] < b["bottom"] and b["top"] < a["bottom"]
        for at, a in enumerate(boxes) for b in boxes[:at]
    )  # fmt: skip


def test_the_first_screen_has_the_map_whole_names_and_the_verdict_and_text_stays_text(page):
    for part in (".sheet", ".lines", ".verdict", ".advice"):
        expect(page.locator(f"#answer {part}")).to_be_in_viewport(ratio=1)
    labels = page.locator("#answer .label")
    assert {" ".join(text.split()) for text in labels.locator("bdi").all_inner_texts()} == {*NAMES}
    assert not cover_each_other(labels.evaluate_all(BOXES))
    expect(page.locator("#answer .lines tr.c0")).to_contain_text("much lower")
    for section in ("answer", "contrasts", "compare", "planes", "unusual", "columns"):
        expect(page.locator(f"#{section}")).to_contain_text(COLUMN)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_a_cell_tells_its_true_rows_in_each_cluster(opened):
    frame = shoppers(200).select("income", "spend")
    model = fitted(frame, 3, "refined", som=SOM((1, 2)))
    counts = np.zeros((2, 3), int)
    np.add.at(counts, (model.som_.predict(model.encode(frame)), model.labels_), 1)
    page, unit = (
        opened(model.name_clusters(NAMES), frame),
        np.count_nonzero(counts, axis=1).argmax(),
    )
    point_at(page, page.locator("#answer .sheet"), unit)
    for cluster in np.flatnonzero(counts[unit]):
        expect(page.locator("#tooltip")).to_contain_text(
            f"{NAMES[cluster]}{counts[unit, cluster]} row"
        )
    assert page.locator("#answer .dots").count() == 3


def test_pointing_at_a_cell_gives_its_values_on_every_map(page, results):
    model, unit = load(results), 9
    point_at(page, page.locator("#answer .sheet"), unit)
    assert page.locator('.cursor[d^="M"]').count() == page.locator(".sheet").count() > 4
    for column, rows, factor in ((COLUMN, None, 1), ("replied", ROWS, 100)):
        drawn = plot.component_plane(model, column, rows, ax=Figure().subplots()).collections[0]
        shown = page.locator(".plane", has_text=column).last.locator(".reading").inner_text()
        value = factor * drawn.get_array()[unit]
        assert float(shown.replace(",", "").strip("%")) == pytest.approx(value, rel=0.01, abs=0.51)
    page.mouse.move(0, 0)
    expect(page.locator("#tooltip")).to_be_hidden()


def test_two_clusters_are_set_side_by_side_and_a_column_shows_its_spread(page, results):
    page.locator("#answer tr.c2").click()
    page.locator('.card[data-cluster="0"] .note').first.click()
    expect(page.locator("#pair-title")).to_have_text(f"2 {NAMES[2]} against 0 {NAMES[0]}")
    page.locator("#chosen a").click()
    expect(page.locator("#parting h3").first).to_be_in_viewport()
    expect(page.locator("#parting h3").first).to_contain_text("0% overlap")
    lanes = page.locator("#parting tbody").first.locator("tr")
    assert lanes.evaluate_all("all => all.map(lane => lane.dataset.lane)") == ["2", "0"]
    page.locator("#pair select").first.select_option(index=0)
    expect(page.locator("#pair-title")).to_have_text(f"0 {NAMES[0]} against 1 {NAMES[1]}")
    page.keyboard.press("Escape")
    assert page.locator(".chosen").count() == 0

    page.locator("#contrasts a", has_text="spend").click()
    chart = page.locator("#distributions figure:visible")
    expect(chart).to_be_in_viewport()
    clusters = load(results).predict(ROWS)
    medians = [ROWS["spend"].filter(clusters == cluster).median() for cluster in range(3)]
    shown = list(map(float, chart.locator("td b").all_inner_texts()))
    assert shown == pytest.approx([*medians, ROWS["spend"].median()], rel=0.01)
    assert chart.locator("svg path").count() == 4
    page.locator("#column").select_option("town")
    assert set(chart.locator("thead bdi").all_inner_texts()) == {"Hill", "Port", "Vale"}


def test_another_k_is_shown_at_a_click_and_its_command_makes_just_that(page, results, monkeypatch):
    shown = page.locator("#solutions > :visible")
    expect(shown).to_contain_text(NAMES[1])
    page.locator('[name="k"]:checked').press("ArrowRight")
    expect(shown.locator(".steadiness")).to_have_count(4)
    expect(shown.locator(".label")).to_have_count(4)
    monkeypatch.chdir(results.parent)
    assert run([*shlex.split(shown.locator("code").inner_text())[1:], "--no-report"]) == 0
    made = pl.read_csv("shop-4.somlens/clusters.csv")["cluster"].to_numpy()
    sizes = [f"{size} rows" for size in np.bincount(made)]
    assert shown.locator(".size").all_inner_texts() == sizes
    flows = np.unique([load(results).predict(ROWS), made], axis=1, return_counts=True)[1]
    bands = page.locator('.flow path:not([d^="M0.0 "])')
    assert bands.count() == np.count_nonzero(flows > 1)


def test_a_search_finds_a_row_and_lights_its_cell(page, results):
    model = load(results)
    page.locator("#search input").fill("zoe 17")
    first = page.locator("#search li").first
    expect(first).to_contain_text("Zoë 17 row 19")
    expect(first).to_contain_text(NAMES[model.predict(ROWS)[17]])
    x, y = page.evaluate(
        "unit => marks.points[unit]", int(model.som_.predict(model.encode(ROWS))[17])
    )
    expect(page.locator(f'#found-on .cursor[d^="M{x} {y}m"]')).to_be_visible()
    expect(page.locator("#unusual")).to_contain_text("5 (Zoë 3)")


def test_the_keyboard_alone_reads_the_map_and_chooses_clusters(page):
    sheet = page.locator("#answer .sheet")
    for _ in range(20):
        page.keyboard.press("Tab")
        if sheet.evaluate("sheet => sheet === document.activeElement"):
            break
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "Space"):
        page.keyboard.press(key)
    expect(page.locator("#tooltip")).to_contain_text("map_x, map_y2, 0")
    assert page.evaluate("scrollY") == 0
    assert page.locator("#answer .chosen").count() == 1
    page.locator('#answer .choose[aria-pressed="false"]').first.press("Space")
    assert (page.locator("#answer .chosen").count(), page.evaluate("scrollY")) == (2, 0)
    assert page.locator('.sheet:not([tabindex="0"])').count() == 0


def test_the_report_saves_copies_and_prints(page, results):
    takeaway.check(InChromium(page), results)


def test_no_check_of_accessibility_fails_in_either_theme(page, results):
    def check(is_dark, **options):
        desk = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        assert (int(desk[4:].split(",")[0]) < 50) == is_dark
        page.evaluate(Axe().axe_script)
        assert page.evaluate(VIOLATIONS, options | {"resultTypes": ["violations"]}) == []

    page.locator("#answer tr.c1").click()
    check(is_dark=False)
    page.locator("#theme").click()
    # Only the colours differ in the dark, and the other rules take long.
    check(is_dark=True, runOnly=["color-contrast"])
    page.emulate_media(color_scheme="dark")
    page.goto((results / "drift.html").as_uri())
    check(is_dark=True)


def test_on_a_phone_figures_stand_under_their_headings_and_a_tooltip_goes(chromium, results):
    page = chromium.new_page(viewport={"width": 390, "height": 800}, has_touch=True)
    page.goto((results / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    heads, cells = (
        page.locator(f"#contrasts {part} tr").first.locator("> *") for part in ("thead", "tbody")
    )
    lefts = [[box["left"] for box in own.evaluate_all(BOXES)] for own in (heads, cells)]
    assert lefts[0] == pytest.approx(lefts[1], abs=1)
    expect(heads.last).to_have_text("Separation")
    page.locator("#answer .sheet").tap()
    expect(page.locator("#tooltip")).to_be_visible()
    page.locator("h1").tap()
    expect(page.locator("#tooltip")).to_be_hidden()
    page.goto((results / "drift.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".shifts .c1 bdi").bounding_box()["height"] < 70
    page.close()


def test_it_reads_without_javascript(chromium, results):
    page = chromium.new_page(viewport={"width": 320, "height": 800}, java_script_enabled=False)
    page.goto((results / "report.html").as_uri())
    expect(page.locator(".verdict")).to_have_text(load(results).findings(ROWS)["verdict"])
    assert page.locator("#distributions figure:visible").count() == 5
    assert page.locator("button:visible, select:visible, input:visible").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.close()


@pytest.mark.parametrize("method", ["two-stage", "kmeans"])
def test_a_small_tables_names_are_on_the_map_and_do_not_cover_each_other(opened, method):
    frame = shoppers(40).with_columns(who=pl.format("Shop {}", pl.int_range(40)))
    page = opened(fitted(frame, method=method, label="who"), frame)
    names = page.locator("#answer .names")
    assert names.locator("bdi").count() > (35 if method == "two-stage" else 10)
    assert not cover_each_other(names.evaluate_all(BOXES))


def test_a_long_low_map_takes_the_whole_width_and_names_hide_little_of_it(opened):
    frame = shoppers(100)
    page = opened(fitted(frame, som=SOM((4, 18))).name_clusters(NAMES), frame)
    (sheet,), labels = (
        page.locator(f"#answer {part}").evaluate_all(BOXES) for part in (".sheet", ".label")
    )
    assert sheet["width"] > 1_100
    assert page.locator("#answer .label bdi:visible").count() == 3
    assert (
        sum(box["width"] * box["height"] for box in labels) < sheet["width"] * sheet["height"] / 8
    )
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)


def test_many_clusters_fit_the_screen_and_paper_and_copy_as_bare_numbers(opened):
    frame = shoppers(200).select(pl.col("income").alias("=income"), "spend")
    page = opened(fitted(frame, 21, "kmeans"), frame)
    assert len({box["left"] for box in page.locator("#answer tbody tr").evaluate_all(BOXES)}) == 2
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)

    page.evaluate(
        "addEventListener('copy', event => window.got = event.clipboardData.getData('text'))"
    )
    page.locator("#contrasts [value=copy]").click()
    line = next(line for line in page.evaluate("got").splitlines() if "=income" in line)
    name, *figures, _ = line.split("\t")
    assert (name, len(figures)) == ("'=income", 11)
    assert all(figure.isdigit() and int(figure) > 10_000 for figure in figures)

    page.set_viewport_size({"width": 700, "height": 900})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 700
