"""One sheet of an Excel or OpenDocument workbook."""

import datetime as dt
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl
import python_calamine as calamine

from somlens.errors import InputError
from somlens.files import limits
from somlens.files.reading.body import Body, empty_rows
from somlens.files.reading.decimal_marks import find_decimal_marks
from somlens.files.reading.header import HEAD_ROWS, find_header
from somlens.files.reading.sheet_markup import Cell, is_encrypted, oddities
from somlens.files.reading.source import BYTES_PER_CELL, ReadOptions, Source
from somlens.files.table import Table

_COVER_SHARE = 0.1
"""A sheet with one column, or under this share of the largest one's cells, is a cover page."""
_EXACT_INTEGERS = 2**53


class Workbook(Source):
    """A sheet, which is always one batch: its format cannot be read in parts."""

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        columns, name, notices, unsaved = _load(path, name, options.sheet)
        text = _frame([[_as_text(cell) for cell in column] for column in columns])
        head = text.head(HEAD_ROWS + (options.header_row or 0))
        header = find_header(head, name, options)
        rows = text.with_row_index("row", 1)
        rows = rows.filter(~pl.int_range(pl.len()).is_in(empty_rows(text).implode()))
        body = Body(rows, header, name, options.keep_all_rows)
        table = body.table(rows)
        typed = {column: columns[at] for column, at in body.positions.items()}
        table = _with_marks(table, typed, options)
        (table,) = body.batches([table])
        _refuse_unsaved(table, unsaved, header.first_row, set(rows["row"]))
        native = [_native(table, column, cells) for column, cells in typed.items()]
        self._table = replace(table, data=pl.DataFrame(native), notices=notices + table.notices)
        self.memory_size = BYTES_PER_CELL * table.n_rows * len(native)
        self.shape = table.n_rows, len(native)

    def batches(self) -> Iterator[Table]:
        yield self._table


def _load(
    path: Path, name: str, wanted: str | None
) -> tuple[list[Any], str, tuple[str, ...], list[Cell]]:
    """The chosen sheet's columns, its name in messages, notices, and its unsaved formulas."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                limits.check_workbook(sum(part.file_size for part in archive.infolist()), name)
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            sheet, notices = _choose_sheet(book, name, wanted)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
            merged, unsaved = oddities(path, sheet.name)
            with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
                merged = sheet.merged_cell_ranges
    except (calamine.CalamineError, zipfile.BadZipFile, ParseError) as error:
        if isinstance(error, calamine.PasswordError) or is_encrypted(path):
            raise InputError(f"{name} needs a password. Save a copy without one.") from error
        raise _damaged(name, error) from error
    except (Exception, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as panic:  # A panic in calamine's Rust code has no class to import.
        raise _damaged(name, panic) from panic
    columns = [list(column) for column in zip(*rows, strict=True)]
    # A cell merged down several rows is the value of each.
    for (top, left), (bottom, _) in merged:
        for column in columns[left : left + 1]:
            column[top : bottom + 1] = column[top : top + 1] * len(column[top : bottom + 1])
    return columns, f"{name}, sheet {sheet.name!r}", notices, unsaved


def _refuse_unsaved(table: Table, unsaved: list[Cell], first_row: int, filled: set[int]) -> None:
    """Refuse a formula with no result among the data. One in a title or a total does no harm."""
    assert table.file_rows is not None
    data = set(table.file_rows) if unsaved else set()
    for row, column in unsaved:
        if row + 1 in data or (row + 1 not in filled and first_row <= row + 1 < max(data)):
            raise InputError(
                f"{table.source}, row {row + 1}, column {column + 1} has a formula whose result "
                "was never saved. Open the file in a spreadsheet program, and save it again."
            )


def _damaged(name: str, error: BaseException) -> InputError:
    return InputError(
        f"Cannot read {name} as a workbook ({error}). Save its table again as .xlsx or CSV."
    )


def _choose_sheet(
    book: calamine.CalamineWorkbook, name: str, wanted: str | None
) -> tuple[calamine.CalamineSheet, tuple[str, ...]]:
    """The sheet that was asked for, or else the first that is no cover page; and notices."""
    names = book.sheet_names
    grids = {s.name: s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet}
    if wanted is not None:
        numbered = {str(number): sheet for number, sheet in enumerate(names, 1)}
        chosen = (numbered | {sheet.casefold(): sheet for sheet in names}).get(wanted.casefold())
        if chosen is None or chosen not in grids:
            listed = ", ".join(map(repr, grids))
            raise InputError(
                f"{name} has no sheet {wanted!r} with cells. Give --sheet one of {listed}."
            )
        return _sheet(book, chosen), ()
    visible = calamine.SheetVisibleEnum.Visible
    sheets = [_sheet(book, s.name) for s in grids.values() if s.visible == visible]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise InputError(f"{name} is empty.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    enough = _COVER_SHARE * largest.height * largest.width
    sheet = next(
        s for s in sheets if s is largest or (s.width > 1 and s.height * s.width >= enough)
    )
    others = ", ".join(repr(other.name) for other in sheets if other is not sheet)
    notice = f"Read sheet {sheet.name!r}. To read another, use --sheet: {others}."
    return sheet, (notice,) if others else ()


def _sheet(book: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # Calamine lacks them for OpenDocument.
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _frame(columns: Sequence[Sequence[str | None]]) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(f"c{at}", c, pl.String) for at, c in enumerate(columns)])


def _as_text(cell: Any) -> str | None:
    match cell:
        case None | str():
            return cell or None
        case float():
            return repr(cell).removesuffix(".0")
        case bool():
            return str(cell).upper()
        case calamine.CellError():
            return cell.value
    return str(cell)


def _cells_of(table: Table, column: Sequence[Any]) -> list[Any]:
    """Those of a sheet's column of cells that are in the table's rows."""
    assert table.file_rows is not None
    return [column[row - 1] for row in table.file_rows.to_list()]


def _with_marks(table: Table, typed: dict[str, list[Any]], options: ReadOptions) -> Table:
    """The table with the decimal marks of its text cells, and its number cells spelled to match."""
    is_text = {
        name: pl.Series(
            [isinstance(cell, str) for cell in _cells_of(table, cells)], dtype=pl.Boolean
        )
        for name, cells in typed.items()
    }
    text = pl.DataFrame([column.set(~is_text[column.name], None) for column in table.cells])
    marks = find_decimal_marks([replace(table, data=text)], options)
    table = marks.apply(table)
    respelled = [
        column.zip_with(is_text[name], column.str.replace(".", ",", literal=True))
        for name, column in table.cells.to_dict().items()
        if table.decimal_of(name) == ","
    ]
    return replace(table, data=table.cells.with_columns(respelled))


def _native(table: Table, name: str, column: Sequence[Any]) -> pl.Series:
    """The column in its own type if all its cells have one, or else as text."""
    cells = _cells_of(table, column)
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {int, float}:
        values = pl.Series(name, cells, pl.Float64)
        is_whole = ((values == values.floor()) & (values.abs() < _EXACT_INTEGERS)).all()
        return values.cast(pl.Int64) if is_whole else values
    if kinds == {dt.date, dt.datetime}:  # Calamine gives midnight as a date.
        return pl.Series(name, cells, pl.Datetime("us"), strict=False)
    if len(kinds) == 1 and kinds <= {bool, dt.date, dt.datetime, dt.time, dt.timedelta}:
        return pl.Series(name, cells)
    return table.cells[name]
