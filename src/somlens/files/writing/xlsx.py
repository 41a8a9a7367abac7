"""A workbook in which text stays text and numbers can be summed."""

import datetime as dt
import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from somlens.errors import InputError
from somlens.files.atomic import hidden_folder
from somlens.files.cells import parse_numbers
from somlens.files.table import Table
from somlens.files.typed_text import as_written

_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH, _MAX_DIGITS = 1_048_575, 16_384, 32_767, 15
"""Excel's own limits, less the header row."""
_MAX_INTEGER = 10**_MAX_DIGITS
_FIRST_YEAR = 1901
"""Excel has no dates before 1900, and gives that year a leap day."""
_TIME_FORMATS = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.time: "hh:mm:ss"}
_DAY = dt.timedelta(days=1)
_OTHER_FORMATS = "Write CSV or Parquet instead."


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too large for a sheet."""
    if n_rows > _MAX_ROWS or n_columns > _MAX_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, and this "
            f"table has more. {_OTHER_FORMATS}"
        )


def write_xlsx(batches: Iterable[tuple[Table, pl.DataFrame]], path: Path) -> list[str]:
    """Write each table's finished rows, once it is clear that they fit in a sheet."""
    frames, marks, n_rows = [], [], 0
    for table, rows in batches:
        n_rows += rows.height
        check_size(n_rows, rows.width)
        frames.append(rows)
        marks = [table.decimal_of(name) for name in rows.columns]
    with hidden_folder(path) as folder:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder})
        book.use_zip64()
        _Sheet(book).fill(pl.concat(frames, how="vertical_relaxed"), marks)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    return []


class _Sheet:
    def __init__(self, book: Any) -> None:
        self._sheet = book.add_worksheet("clusters")
        self._sheet.freeze_panes(1, 0)
        self._bold = book.add_format({"bold": True})
        self._style = cache(lambda pattern: book.add_format({"num_format": pattern}))

    def fill(self, rows: pl.DataFrame, decimal_marks: list[str]) -> None:
        for at, name in enumerate(rows.columns):
            self._sheet.set_column(at, at, min(max(len(name) + 2, 11), 40))
            self._write_text(0, at, name, self._bold)
        rows = pl.DataFrame([_for_excel(column) for column in rows])
        plain = pl.DataFrame(list(map(plain_numbers, rows, decimal_marks)))
        pairs = zip(rows.iter_rows(), plain.iter_rows(), strict=True)
        for row, (cells, numbers) in enumerate(pairs, 1):
            for at, (cell, number) in enumerate(zip(cells, numbers, strict=True)):
                if number is not None:
                    self._write_typed_number(row, at, number)
                elif cell is not None:
                    self._write_cell(row, at, cell)

    def _write_typed_number(self, row: int, at: int, text: str) -> None:
        """Write a number that shows the decimals that were typed: 1.50 does not become 1.5."""
        decimals = len(text.partition(".")[2])
        pattern = "0." + "0" * decimals if decimals else "0"
        self._sheet.write_number(row, at, float(text), self._style(pattern))

    def _write_cell(self, row: int, at: int, cell: Any) -> None:
        kind = type(cell)
        is_exact = (
            math.isfinite(cell) if kind is float else kind is int and abs(cell) < _MAX_INTEGER
        )
        if is_exact:
            self._sheet.write_number(row, at, cell)
        elif kind is bool:
            self._sheet.write_boolean(row, at, cell)
        elif kind is dt.timedelta:
            self._sheet.write_number(row, at, cell / _DAY, self._style("[h]:mm:ss"))
        elif kind is dt.time or (kind in _TIME_FORMATS and cell.year >= _FIRST_YEAR):
            self._sheet.write_datetime(row, at, cell, self._style(_TIME_FORMATS[kind]))
        else:
            self._write_text(row, at, str(cell))

    def _write_text(self, row: int, at: int, text: str, style: Any = None) -> None:
        if len(text) > _MAX_CELL_LENGTH:
            raise InputError(
                f"An Excel cell holds {_MAX_CELL_LENGTH:,} characters, and row {row + 1}, column "
                f"{at + 1} has more. {_OTHER_FORMATS}"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy this into the file as markup. In parts, it is escaped.
            self._sheet.write_rich_string(row, at, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(row, at, text, style)


def _for_excel(column: pl.Series) -> pl.Series:
    """The column in a type that Excel has.

    It has no time zones or negative durations, and would show a float32 such as 0.1 with a tail of
    stray digits.
    """
    if column.dtype == pl.Duration and not (column.to_physical() < 0).any():
        return column
    column = as_written(column)
    if getattr(column.dtype, "time_zone", None) or column.dtype.is_decimal():
        return column.cast(pl.String)
    if column.dtype == pl.Float32:
        column = column.cast(pl.String).cast(pl.Float64)
    return column.fill_nan(None) if column.dtype.is_float() else column


def plain_numbers(column: pl.Series, decimal: str) -> pl.Series:
    """A text column's numbers with a decimal point, if Excel can show every one as it was typed.

    One `007`, `$5` or 18-digit code keeps the whole column text: a sum would skip it unseen.
    """
    if column.dtype == pl.String:
        is_plain = column.str.contains(rf"^-?(?:0|[1-9][0-9]*)(?:[{decimal}][0-9]{{1,30}})?$")
        digits = column.str.strip_chars_start("-0.,").str.count_matches("[0-9]")
        others = ~(is_plain & (digits <= _MAX_DIGITS)).fill_null(False)
        if not parse_numbers(column.filter(others), decimal).values.count():
            return column.str.replace(",", ".").set(others, None)
    return pl.repeat(None, len(column), eager=True).alias(column.name)
