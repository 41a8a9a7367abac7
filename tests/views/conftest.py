import shutil

import pytest
from playwright.sync_api import sync_playwright

from somlens.cli.app import run
from tests.views.pages import COLUMN, NAMES, ROWS


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """A folder of results with named clusters and rows, and a page on drift."""
    folder = tmp_path_factory.mktemp("results")
    file, out = str(folder / "shop.csv"), str(folder / "out")
    ROWS.write_csv(file)
    options = ["-k", "3", "--truth", "group", "--describe", "replied,town", "--label", "who"]
    options += ["--weighting", f"{COLUMN}=1,children=0.01", "--shape", "4x6"]
    assert run(["cluster", file, *options, "-o", out]) == 0
    assert run(["name", out, *(f"{at}={name}" for at, name in enumerate(NAMES))]) == 0
    ROWS.filter(group="high").write_csv(file)
    assert run(["predict", out, file, "-o", f"{out}/new.csv", "--report", f"{out}/drift.html"]) == 0
    return folder / "out"


@pytest.fixture(scope="package")
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("these tests need `chromium` on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(chromium, results):
    """The report in Chromium. Any message, error, dialog or outside request fails the test."""
    page, events = chromium.new_page(viewport={"width": 1280, "height": 800}), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.on(
        "request", lambda sent: sent.url.startswith(results.as_uri()) or events.append(sent.url)
    )
    page.goto((results / "report.html").as_uri())
    yield page
    page.close()
    assert events == []
