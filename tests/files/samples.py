"""Small files, and the one way in to the readers and writers.

A fit for each of their hundreds of cases would be too slow, so their tests take what they need of
the package's inside from here.
"""

from pathlib import Path

import xlsxwriter

from somlens.files import limits
from somlens.files.cells import blanks, dates, parse_numbers
from somlens.files.frames import table_of
from somlens.files.opening import open_table, read_table
from somlens.files.reading import decoding, parquet
from somlens.files.reading.source import ReadOptions
from somlens.files.writing.output import check_output, write_batches

__all__ = [
    "ReadOptions", "blanks", "check_output", "dates", "limits", "open_table", "parse_numbers",
    "read_table", "table_of", "write_batches", "write_table",
]  # fmt: skip


def small_batches(monkeypatch, text_bytes=None, parquet_bytes=None):
    """Make a small file take many batches. No option does: --memory only chooses batches."""
    monkeypatch.setattr(decoding, "CHUNK_BYTES", text_bytes or decoding.CHUNK_BYTES)
    monkeypatch.setattr(parquet, "BATCH_BYTES", parquet_bytes or parquet.BATCH_BYTES)


def read(folder, content, **options):
    """Save text or bytes as a file, and read it."""
    path = folder / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, ReadOptions(**options))


def values(table, column):
    return table.numbers(column).values.to_list()


def save_workbook(folder, **sheets):
    path = folder / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def write_table(table, added, path):
    """Write a whole table beside `added`, and return the notices."""
    return write_batches([(table, added)], Path(path))
