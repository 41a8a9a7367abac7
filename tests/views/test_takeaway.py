"""Saving, copying and printing, in Chromium and in Firefox."""

import base64
import io
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from somlens import load
from somlens.views.colours import cluster_colour
from tests.views.pages import COLUMN, NAMES, ROWS

pytestmark = pytest.mark.filterwarnings("ignore:.telnetlib:DeprecationWarning")  # Marionette's

SVG = "{http://www.w3.org/2000/svg}"
NEW_BOX = "document.body.append(Object.assign(document.createElement('textarea'), {id: 'box'}))"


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
        self.page.evaluate(NEW_BOX)
        self.page.press("#box", "Control+v")
        return self.page.input_value("#box")

    def printed(self):
        return self.page.pdf()


class InFirefox:
    """Playwright cannot drive a stock Firefox, so Mozilla's own Marionette does."""

    def __init__(self, client, downloads):
        self.client, self.downloads = client, downloads

    def click(self, selector):
        element = self.client.find_element("css selector", selector)
        self.client.execute_script("arguments[0].scrollIntoView({block: 'center'})", [element])
        element.click()

    def saved(self, figure, format):
        from marionette_driver import Wait

        def finished(_):
            files = list(self.downloads.iterdir())
            return len(files) == 1 and files[0].stat().st_size and files[0]

        self.click(f"{figure} [value={format}]")
        content = (file := Wait(self.client, timeout=30).until(finished)).read_bytes()
        file.unlink()
        return content

    def pasted(self):
        from marionette_driver.keys import Keys

        self.client.execute_script(NEW_BOX)
        (box := self.client.find_element("id", "box")).send_keys(Keys.CONTROL, "v")
        return box.get_property("value")

    def printed(self):
        return base64.b64decode(self.client._send_message("WebDriver:Print", {}, key="value"))


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("these tests need Firefox on PATH")
    from marionette_driver.marionette import Marionette

    folder, downloads = tmp_path_factory.mktemp("firefox"), tmp_path_factory.mktemp("downloads")
    prefs = {
        "browser.download.dir": str(downloads),
        "browser.download.folderList": 2,
        "browser.download.alwaysOpenPanel": False,
        "browser.download.viewableInternally.enabledTypes": "",
    }
    options = {"workspace": str(folder), "gecko_log": str(folder / "log"), "prefs": prefs}
    client = Marionette(bin=program, port=0, headless=True, **options)
    client.start_session()
    client.set_window_rect(width=1280, height=900)
    yield InFirefox(client, downloads)
    client.quit()
    client.cleanup()


@pytest.fixture(params=["chromium", "firefox"])
def browser(request, results):
    if request.param == "chromium":
        return InChromium(request.getfixturevalue("page"))
    firefox = request.getfixturevalue("firefox")
    firefox.client.navigate((results / "report.html").as_uri())
    return firefox


def test_the_map_saves_whole_as_svg_and_png(browser):
    svg = ElementTree.fromstring(browser.saved(".overview", "svg"))
    assert {part.tag.removeprefix(SVG) for part in svg} == {"rect", "path", "text"}
    words = " ".join(text.text for text in svg.iter(f"{SVG}text"))
    assert all(name in words for name in ("The map", *NAMES[1:]))
    assert "PNG" not in words
    (borders,) = [path for path in svg.iter(f"{SVG}path") if path.get("fill") == "none"]
    assert borders.get("stroke") == "rgb(255, 255, 255)"
    assert float(borders.get("stroke-width").removesuffix("px")) > 1

    png = Image.open(io.BytesIO(browser.saved(".overview", "png"))).convert("RGB")
    assert png.width == 3 * int(svg.get("width"))
    counts = {bytes(colour).hex(): count for count, colour in png.getcolors(10**6)}
    assert min(counts[cluster_colour(cluster)[1:]] for cluster in range(3)) > 10_000


def test_the_summary_copies_as_cells_in_which_text_stays_text(browser, results):
    browser.click(".summary [value=copy]")
    heads, *lines = (line.split("\t") for line in browser.pasted().splitlines())
    assert heads == ["Cluster", "Share", "Rows", "What sets it apart", "Outcomes"]
    assert [int(line[2]) for line in lines] == np.bincount(load(results).predict(ROWS)).tolist()
    assert lines[1][0] == f"1 {NAMES[1]}"
    assert lines[0][0] == '"0 ""><img src=x onerror=alert(2)>"'


def test_paper_gets_everything_legibly_whatever_is_chosen(browser):
    browser.click("#answer .c1 .choose")
    browser.click("#theme")
    sizes = []

    def measure(text, page_matrix, text_matrix, font, size):
        if text.strip():
            sizes.append(abs(size * page_matrix[3] * text_matrix[3]))

    pages = PdfReader(io.BytesIO(browser.printed())).pages
    text = "".join("".join(page.extract_text(visitor_text=measure).split()) for page in pages)
    folded = "The treatment of each column", "Pairs of clusters", "The map in 4 clusters", "Vale"
    assert all(words.replace(" ", "") in text for words in (*folded, COLUMN))
    assert "Chooseanothercluster" not in text
    assert min(sizes) >= 7
