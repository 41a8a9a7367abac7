"""What calamine does not tell of a workbook, read from the file itself."""

import re
import zipfile
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

Cell = tuple[int, int]
"""A row and a column, both counted from 0."""
Merged = list[tuple[Cell, Cell]]
"""The first and last cell of each merged range."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"([^>]*)>\s*<f\b(?:[^>]*/>|[^<]*</f>)\s*(?:<v>([^<]*)</v>)?'
)
# Parsing is slow, and few files have either of these.
_ODS_CLUES = re.compile(rb'number-rows-spanned="(?!1")|:formula=')


def is_encrypted(path: Path) -> bool:
    """Whether a workbook that cannot be opened has the marks of a password."""
    content = path.read_bytes()
    if not zipfile.is_zipfile(path):
        return "EncryptedPackage".encode("utf-16-le") in content
    try:
        with zipfile.ZipFile(path) as archive:
            return b"encryption-data" in archive.read("META-INF/manifest.xml")
    except (KeyError, zipfile.BadZipFile):
        return False


def oddities(path: Path, sheet: str) -> tuple[Merged, list[Cell]]:
    """A sheet's merged ranges if it is OpenDocument, and its formulas with no saved result.

    Programs such as openpyxl write formulas, but cannot work them out.
    """
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                return [], _unsaved_in_xlsx(archive, sheet)
            if "content.xml" in archive.namelist():
                return _oddities_in_ods(archive.read("content.xml"), sheet)
    return [], []


def _unsaved_in_xlsx(archive: zipfile.ZipFile, sheet: str) -> list[Cell]:
    book = archive.read("xl/workbook.xml")
    entries = ElementTree.fromstring(book).iterfind(".//{*}sheet")
    own = {
        value for entry in entries if entry.get("name") == sheet for value in entry.attrib.values()
    }
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = [
        str(PurePosixPath("/xl", link.get("Target", "")))[1:]
        for link in links
        if link.get("Id") in own
    ]
    markup = b"".join(archive.read(part) for part in parts if part in archive.namelist())
    formulas = _FORMULA.findall(markup) if b"</f>" in markup else []
    # XlsxWriter saves 0 for every formula, and asks the spreadsheet program to work them out.
    are_zeros = b'fullCalcOnLoad="1"' in book and all(cell[3] == b"0" for cell in formulas)
    return [
        (int(row) - 1, sum(26**at * (code - 64) for at, code in enumerate(letters[::-1])) - 1)
        for letters, row, attributes, value in formulas
        if are_zeros or not (value or b't="str"' in attributes)
    ]


def _oddities_in_ods(markup: bytes, sheet: str) -> tuple[Merged, list[Cell]]:
    merged: Merged = []
    unsaved: list[Cell] = []
    if not _ODS_CLUES.search(markup):
        return merged, unsaved
    tables = ElementTree.fromstring(markup).iter(f"{_TABLE}table")
    tables = (table for table in tables if table.get(f"{_TABLE}name") == sheet)
    top = 0
    for row in (row for table in tables for row in table.iter(f"{_TABLE}table-row")):
        left = 0
        for cell in row:
            if (height := _count(cell, "rows-spanned")) > 1:
                merged.append(((top, left), (top + height - 1, left)))
            if cell.get(f"{_TABLE}formula") and not (cell.get(_VALUE_TYPE) or len(cell)):
                unsaved.append((top, left))
            left += _count(cell, "columns-repeated")
        top += _count(row, "rows-repeated")
    return merged, unsaved


def _count(element: ElementTree.Element, what: str) -> int:
    number = element.get(f"{_TABLE}number-{what}", "")
    return int(number) if number.isdecimal() else 1
