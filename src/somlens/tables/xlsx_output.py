"""A workbook in which text stays text and numbers can be summed."""

import datetime as dt
import math
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from somlens.errors import InputError
from somlens.tables.csv_output import as_text
from somlens.tables.table import Table

_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH, _MAX_DIGITS = 1_048_575, 16_384, 32_767, 15
"""Excel's own limits, less the header row."""
_TIME_FORMATS = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.time: "hh:mm:ss"}
_OTHER_FORMATS = "Write CSV or Parquet instead."


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > _MAX_ROWS or n_columns > _MAX_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, and this "
            f"table has more. {_OTHER_FORMATS}"
        )


def write_xlsx(batches: Iterable[tuple[Table, pl.DataFrame]], path: Path) -> list[str]:
    """Write each table's finished rows."""
    with tempfile.TemporaryDirectory(
        prefix=".", dir=path.parent, ignore_cleanup_errors=True
    ) as folder:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder})
        book.use_zip64()
        sheet = _Sheet(book)
        try:
            for table, rows in batches:
                sheet.append(table, rows)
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
        self._n_rows = 0

    def append(self, table: Table, rows: pl.DataFrame) -> None:
        check_size(self._n_rows + rows.height, rows.width)
        if not self._n_rows:
            for at, name in enumerate(rows.columns):
                self._sheet.set_column(at, at, min(max(len(name) + 2, 11), 40))
                self._write_text(0, at, name, self._bold)
        rows = pl.DataFrame([_for_excel(column) for column in rows])
        marks = [table.decimal_of(name) for name in rows.columns]
        plain = pl.DataFrame(list(map(_plain_numbers, rows, marks)))
        for cells, numbers in zip(rows.iter_rows(), plain.iter_rows(), strict=True):
            self._n_rows += 1
            for at, (cell, number) in enumerate(zip(cells, numbers, strict=True)):
                if number is not None:
                    self._write_typed_number(at, number)
                elif cell is not None:
                    self._write_cell(at, cell)

    def _write_typed_number(self, at: int, text: str) -> None:
        """Shown with the decimals that were typed, so that 1.50 does not become 1.5."""
        decimals = len(text.partition(".")[2])
        pattern = "0." + "0" * decimals if decimals else "0"
        self._sheet.write_number(self._n_rows, at, float(text), self._style(pattern))

    def _write_cell(self, at: int, cell: Any) -> None:
        row, kind = self._n_rows, type(cell)
        if kind is bool:
            self._sheet.write_boolean(row, at, cell)
        elif (kind is float and math.isfinite(cell)) or (
            kind is int and abs(cell) < 10**_MAX_DIGITS
        ):
            self._sheet.write_number(row, at, cell)
        elif (
            kind in _TIME_FORMATS and getattr(cell, "year", 2000) > 1900
        ):  # Excel's dates start there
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
    """Excel has no time zones, and its float would show a short decimal with a tail of noise."""
    if getattr(column.dtype, "time_zone", None) or column.dtype.is_decimal():
        return column.cast(pl.String)
    if column.dtype == pl.Float32:
        column = column.cast(pl.String).cast(pl.Float64)
    return column.fill_nan(None) if column.dtype.is_float() else as_text(column)


def _plain_numbers(column: pl.Series, decimal: str) -> pl.Series:
    """The cells that Excel can hold as numbers and show as typed, with a decimal point.

    A column with `007` or a number of 18 digits holds codes, and all of it stays text.
    """
    nothing = pl.repeat(None, len(column), eager=True).alias(column.name)
    if column.dtype != pl.String or column.str.contains("^(?:0[0-9]+|[0-9]{16,})$").any():
        return nothing
    is_plain = column.str.contains(rf"^-?(?:0|[1-9][0-9]*)(?:[{decimal}][0-9]+)?$")
    is_exact = column.str.strip_chars_start("-0.,").str.len_bytes() <= _MAX_DIGITS + 3
    return column.str.replace(",", ".").set(~(is_plain & is_exact).fill_null(False), None)
