"""The report in a real browser."""

import shutil

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from playwright.sync_api import expect, sync_playwright

from somlens import load, plot
from somlens.cli.app import run
from tests.shoppers import fitted, page_of, shoppers

CHROMIUM = shutil.which("chromium")
COLUMN = "<script>alert(1)</script>"
NAME = '"><img src=x onerror=alert(2)>'
ROWS = shoppers().rename({"income": COLUMN})
ROWS[3, COLUMN] = 6_666_666

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="the browser tests need `chromium` on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module", params=["two-stage", "kmeans"])
def folder(request, tmp_path_factory):
    """A command's results, with the clusters named."""
    folder = tmp_path_factory.mktemp("results")
    ROWS.write_csv(file := folder / "shop.csv")
    options = ["-k", "3", "--method", request.param, "--truth", "group", "--describe", "replied"]
    options += ["--weighting", f"{COLUMN}=1,children=0.01,town=0.01"]
    assert run(["cluster", str(file), *options, "-o", str(folder / "out")]) == 0
    assert run(["name", str(folder / "out"), f"0={NAME}", "2=高收入客户"]) == 0
    return folder / "out"


@pytest.fixture
def open_report(browser, folder):
    """Opens the report, and afterwards fails on any message, error, dialog or outside request."""
    path = folder / "report.html"
    pages, events = [], []

    def opened(width=1200, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 900}, **options))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(str(event)))
        page.on("request", lambda sent: sent.url == path.as_uri() or events.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield opened
    for page in pages:
        page.close()
    assert events == []


def test_users_text_stays_text(open_report):
    page = open_report()
    for section in ("answer", "contrasts", "planes", "unusual", "columns", "record"):
        expect(page.locator(f"#{section}")).to_contain_text(COLUMN)
    expect(page.locator("#answer")).to_contain_text(NAME)
    expect(page.locator("#map")).to_contain_text("高收入客户")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_pointing_at_a_unit_shows_its_values_and_lights_it_on_every_map(open_report, folder):
    page, model = open_report(), load(folder)
    counts, clusters = map(np.array, page.evaluate("[marks.counts, marks.clusters]"))
    assert np.bincount(clusters, counts).tolist() == np.bincount(model.predict(ROWS)).tolist()
    unit = int((counts * (clusters == 2)).argmax())
    sheet = page.locator("#map svg").first
    sheet.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    x, y = page.evaluate("unit => marks.points[unit]", unit)
    box, width = sheet.bounding_box(), sheet.evaluate("map => map.viewBox.baseVal.width")
    page.mouse.move(box["x"] + x * box["width"] / width, box["y"] + y * box["width"] / width)

    expect(page.locator("#tooltip")).to_contain_text(f"高收入客户{counts[unit]} rows")
    assert page.locator(f'.cursor[d^="M{x} {y}m"]').count() == page.locator("svg").count() > 4
    if model.som_ is not None:
        assert counts.tolist() == model.som_.hits_.ravel().tolist()
        plane = plot.component_plane(model, COLUMN, ax=Figure().subplots()).collections[0]
        shown = page.locator(".plane", has_text=COLUMN).locator("output").inner_text()
        assert float(shown.replace(",", "")) == pytest.approx(plane.get_array()[unit], 0.01)
        expect(page.locator("#tooltip")).to_contain_text(COLUMN + shown)
    page.mouse.move(0, 0)
    expect(page.locator("#tooltip")).to_be_hidden()


def test_clicking_a_cluster_highlights_it_everywhere(open_report):
    page = open_report()
    page.locator('.card[data-cluster="1"]').click()
    assert page.locator('[data-cluster="1"].dimmed').count() == 0
    assert page.locator('[data-cluster]:not([data-cluster="1"], .dimmed)').count() == 0
    veiled = page.locator(".veil").evaluate_all("all => all.map(v => v.getAttribute('d'))")
    others = page.evaluate("marks.clusters.filter(cluster => cluster != 1).length")
    assert {path.count("M") for path in veiled} == {others}
    page.locator("#show-all").click()
    assert page.locator(".dimmed").count() == 0


def test_it_reads_on_a_phone_without_javascript(open_report, folder):
    page = open_report(width=360, java_script_enabled=False)
    expect(page.locator(".verdict")).to_have_text(load(folder).findings(ROWS)["verdict"])
    expect(page.locator("#map svg").first).to_be_visible()
    expect(page.locator(".scripted").first).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_long_names_and_figures_are_not_squeezed_on_a_phone(browser):
    frame = shoppers().with_columns(pl.col("income") * -1.234e-12)
    visits = frame["children"].to_numpy() + 1.0
    frame = frame.rename({"income": "How satisfied were you with our service overall"})
    page = browser.new_page(viewport={"width": 320, "height": 900})
    page.set_content(page_of(fitted(frame, 6, weights=visits), frame, visits))
    lines = """all => Math.max(...all.map(element => {
        const text = new Range();
        text.selectNodeContents(element);
        return text.getClientRects().length;
    }))"""
    assert page.locator("#contrasts td[data-cluster]").evaluate_all(lines) == 1
    assert page.locator(".card li bdi").evaluate_all(lines) <= 2
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.close()


def test_the_tables_of_many_clusters_fit_on_paper(browser):
    page = browser.new_page(viewport={"width": 700, "height": 900})
    page.set_content(page_of(fitted(shoppers(), 30, "kmeans"), shoppers()))
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 700
    page.close()


def test_a_cluster_keeps_one_colour(open_report):
    styles = (
        open_report()
        .locator('[data-cluster="2"] .badge')
        .evaluate_all("all => all.map(badge => badge.getAttribute('style'))")
    )
    assert len(styles) > 5
    assert all("background:#009e73" in style for style in styles)
