"""What saving, copying and printing must give, in any browser."""

import io
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from pypdf import PdfReader

from somlens import load
from somlens.views.colours import cluster_colour
from tests.views.pages import COLUMN, NAMES, ROWS

SVG = "{http://www.w3.org/2000/svg}"
NEW_BOX = "document.body.append(Object.assign(document.createElement('textarea'), {id: 'box'}))"


def check(browser, results):
    _the_map_saves_whole_as_svg_and_png(browser)
    _the_summary_copies_as_cells_in_which_text_stays_text(browser, results)
    _paper_gets_everything_legibly_whatever_is_chosen(browser)


def _the_map_saves_whole_as_svg_and_png(browser):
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


def _the_summary_copies_as_cells_in_which_text_stays_text(browser, results):
    browser.click(".summary [value=copy]")
    heads, *lines = (line.split("\t") for line in browser.pasted().splitlines())
    assert heads == ["Cluster", "Share", "Rows", "What sets it apart", "Outcomes"]
    assert [int(line[2]) for line in lines] == np.bincount(load(results).predict(ROWS)).tolist()
    assert lines[1][0] == f"1 {NAMES[1]}"
    assert lines[0][0] == '"0 ""><img src=x onerror=alert(2)>"'


def _paper_gets_everything_legibly_whatever_is_chosen(browser):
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
