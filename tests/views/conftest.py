import shutil

import pytest
from playwright.sync_api import sync_playwright

from somlens.cli.app import run
from tests.views.pages import COLUMN, NAMES, ROWS, TITLE

pytest.register_assert_rewrite("tests.views.takeaway")


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """A folder of results with named clusters and rows, and a page on drift."""
    folder = tmp_path_factory.mktemp("results")
    file, out = str(folder / "shop.csv"), str(folder / "out")
    ROWS.write_csv(file)
    options = ["-k", "3", "--truth", "group", "--describe", "replied,town", "--label", "who"]
    options += ["--weighting", f"{COLUMN}=1,children=0.01", "--shape", "4x6", "--title", TITLE]
    assert run(["cluster", file, *options, "-o", out]) == 0
    assert run(["name", out, *(f"{at}={name}" for at, name in enumerate(NAMES))]) == 0
    ROWS.filter(group="high").write_csv(file := str(folder / "later.csv"))
    assert run(["predict", out, file, "-o", f"{out}/new.csv", "--report", f"{out}/drift.html"]) == 0
    return folder / "out"


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("these tests need `chromium` on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def tab(chromium, results):
    """One tab for many tests, and its messages, errors, dialogs and outside requests."""
    page, events = chromium.new_page(), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.on("request", lambda sent: sent.url.startswith("file:") or events.append(sent.url))
    return page, events


@pytest.fixture
def blank_page(tab):
    page, events = tab
    events.clear()
    page.set_viewport_size({"width": 1280, "height": 800})
    page.emulate_media(media="null", color_scheme="light")
    yield page
    assert events == []


@pytest.fixture
def page(blank_page, results):
    """The report in Chromium. Any message, error, dialog or outside request fails the test."""
    blank_page.goto((results / "report.html").as_uri())
    return blank_page


@pytest.fixture
def opened(blank_page, tmp_path):
    """Opens a model's report on a table."""

    def open_report(model, frame):
        model.report(frame, tmp_path / "report.html")
        blank_page.goto((tmp_path / "report.html").as_uri())
        return blank_page

    return open_report
