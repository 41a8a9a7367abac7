"""Small files for the tests of reading and writing."""

import xlsxwriter

from somlens.files.opening import read_table
from somlens.files.reading.source import ReadOptions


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
