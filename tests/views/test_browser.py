"""The report in a real browser."""

import shutil
from dataclasses import replace

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from somlens.views.colours import cluster_colour
from somlens.views.report import render_report
from tests.shoppers import findings_of, fitted, shoppers

CHROMIUM = shutil.which("chromium")
COLUMN = "<script>alert(1)</script>"
NAME = '"><img src=x onerror=alert(2)>'

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="the browser tests need `chromium` on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module", params=["two-stage", "kmeans"])
def findings(request):
    frame = shoppers().rename({"income": COLUMN})
    frame[3, COLUMN] = 6_666_666
    applied = fitted(frame, method=request.param)
    return findings_of(replace(applied, model=applied.model.named({0: NAME, 2: "高收入客户"})))


@pytest.fixture
def open_report(browser, findings, tmp_path):
    """Opens the report, and afterwards fails on any message, error, dialog or outside request."""
    path = tmp_path / "report.html"
    path.write_text(render_report(findings, f"somlens cluster {COLUMN}"), "utf-8")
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


def test_pointing_at_a_unit_shows_its_values_and_lights_it_on_every_map(open_report, findings):
    page, picture = open_report(), findings.picture
    unit = int((picture.counts * (picture.clusters == 2)).argmax())
    sheet = page.locator("#map svg").first
    sheet.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    x, y = page.evaluate("unit => marks.points[unit]", unit)
    box, width = sheet.bounding_box(), sheet.evaluate("map => map.viewBox.baseVal.width")
    page.mouse.move(box["x"] + x * box["width"] / width, box["y"] + y * box["width"] / width)

    expect(page.locator("#tooltip")).to_contain_text(f"高收入客户{picture.counts[unit]:.0f} rows")
    assert page.locator(f'.cursor[d^="M{x} {y}m"]').count() == page.locator("svg").count() > 4
    if picture.grid:
        at = [plane.column for plane in picture.planes].index(COLUMN)
        shown = page.locator(".plane output").nth(at).inner_text()
        assert float(shown.replace(",", "")) == pytest.approx(picture.planes[at].values[unit], 0.01)
        expect(page.locator("#tooltip")).to_contain_text(COLUMN + shown)
    page.mouse.move(0, 0)
    expect(page.locator("#tooltip")).to_be_hidden()


def test_clicking_a_cluster_highlights_it_everywhere(open_report, findings):
    page = open_report()
    page.locator('.card[data-cluster="1"]').click()
    assert page.locator('[data-cluster="1"].dimmed').count() == 0
    assert page.locator('[data-cluster]:not([data-cluster="1"], .dimmed)').count() == 0
    veiled = page.locator(".veil").evaluate_all("all => all.map(v => v.getAttribute('d'))")
    assert {path.count("M") for path in veiled} == {(findings.picture.clusters != 1).sum()}
    page.locator("#show-all").click()
    assert page.locator(".dimmed").count() == 0


def test_it_reads_on_a_phone_without_javascript(open_report, findings):
    page = open_report(width=360, java_script_enabled=False)
    expect(page.locator(".verdict")).to_have_text(findings.verdict)
    expect(page.locator("#map svg").first).to_be_visible()
    expect(page.locator(".scripted").first).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_long_names_and_figures_are_not_squeezed_on_a_phone(browser):
    frame = shoppers().with_columns(pl.col("income") * -1.234e-12, visits=pl.col("children") + 1)
    frame = frame.rename({"income": "How satisfied were you with our service overall"})
    page = browser.new_page(viewport={"width": 320, "height": 900})
    page.set_content(render_report(findings_of(fitted(frame, 6, sample_weight="visits"), False)))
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
    page.set_content(render_report(findings_of(fitted(shoppers(), 30, "kmeans"), refits=False)))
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
    assert all(cluster_colour(2) in style for style in styles)
