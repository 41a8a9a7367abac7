"""Turn the rows of text under a header into batches of data rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from somlens.errors import InputError
from somlens.files.reading.header import Header
from somlens.files.reading.totals import Subtotals, find_footer
from somlens.files.table import NonDataRow, Table, unique_names

_EMPTY = "empty"


class Body:
    """The columns of a text file or a sheet.

    Its rows come as frames of text whose first column is the row's number in the file.
    """

    def __init__(self, first_rows: pl.DataFrame, header: Header, source: str) -> None:
        self._header, self._source = header, source
        typed = (*header.names, *[""] * first_rows.width)
        cells = self._below_header(first_rows)[:, 1:]
        # Margins and closing separators make columns with no name and no cells.
        kept = [at for at, cell in enumerate(cells) if typed[at] or not _is_empty(cell).all()]
        names, notices = unique_names([typed[at] for at in kept], quiet=not header.row)
        self.positions = dict(zip(names, kept, strict=True))
        self._notices = header.notices + notices

    def table(self, rows: pl.DataFrame) -> Table:
        """The named cells of some rows, before any row is set aside."""
        rows = self._below_header(rows)
        numbers, *columns = rows.get_columns()
        for at in set(range(len(columns))).difference(self.positions.values()):
            for row in (~_is_empty(columns[at])).arg_true().head(1):
                raise InputError(
                    f"{self._source}, row {numbers[row]}: column {at + 1} has a value but no "
                    "name. Give it one in the header, or remove the value."
                )
        cells = pl.DataFrame({name: columns[at] for name, at in self.positions.items()})
        return Table(cells, self._source, file_rows=numbers)

    def batches(self, tables: Iterable[Table]) -> Iterator[Table]:
        """Number the batches, and set aside the rows that are not data."""
        start, notices = 0, self._notices
        numeric = dict(enumerate(self._header.numeric))
        subtotals = Subtotals([numeric.get(at, False) for at in self.positions.values()])
        for table, is_last in _with_last_marked(tables):
            table = replace(table, start=start, notices=notices + table.notices)
            table = _with_rows_set_aside(table, self._find_non_data(table, subtotals, is_last))
            start, notices = start + table.n_rows, ()
            if is_last and not start:
                raise InputError(f"{self._source} has a header but no rows of data.")
            yield _without_trailing_empty_rows(table) if is_last else table

    def _below_header(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.slice(int((rows.to_series() < self._header.first_row).sum()))

    def _find_non_data(self, table: Table, subtotals: Subtotals, is_last: bool) -> dict[int, str]:
        """The rows of a batch that are not data, each with the reason."""
        assert table.file_rows is not None
        reasons = dict.fromkeys(empty_rows(table.cells), _EMPTY)
        units = table.file_rows.is_in(self._header.unit_rows).arg_true()
        reasons |= dict.fromkeys(units, "units")
        reasons |= dict.fromkeys(self._repeated_headers(table.cells), "repeated header")
        for find in (find_footer, subtotals.find) if is_last else (subtotals.find,):
            data = _other_rows(table, reasons)
            if len(data):
                found = find(table.take(data) if reasons else table)
                reasons |= {data[row]: reason for row, reason in found.items()}
        return reasons

    def _repeated_headers(self, cells: pl.DataFrame) -> pl.Series:
        """The rows that repeat the header, as in files that were joined end to end."""
        rows = pl.int_range(cells.height if self._header.row else 0, eager=True)
        for column, at in zip(cells, self.positions.values(), strict=True):
            if rows.is_empty():
                break
            text = column.gather(rows).str.strip_chars("\ufeff \t").fill_null("")
            rows = rows.filter(text == self._header.names[at])
        return rows


def empty_rows(cells: pl.DataFrame) -> pl.Series:
    """The rows that hold nothing but spaces."""
    rows = pl.int_range(cells.height, eager=True)
    for column in cells:
        rows = rows.filter(_is_empty(column.gather(rows)))
        if rows.is_empty():
            break
    return rows


def _is_empty(column: pl.Series) -> pl.Series:
    return (column.str.strip_chars() == "").fill_null(True)


def _with_last_marked(tables: Iterable[Table]) -> Iterator[tuple[Table, bool]]:
    """Each batch, and whether it is the last.

    The last two are joined, so that a footer is always judged beside the rows above it.
    """
    held: list[Table] = []
    for table in tables:
        if held and len(empty_rows(table.cells)) == table.n_rows:
            table = Table.joined([held.pop(), table])
        held.append(table)
        if len(held) > 2:
            yield held.pop(0), False
    yield Table.joined(held), True


def _other_rows(table: Table, rows: Iterable[int]) -> pl.Series:
    every = pl.int_range(table.n_rows, eager=True)
    return every.filter(~every.is_in(list(rows)))


def _with_rows_set_aside(table: Table, reasons: dict[int, str]) -> Table:
    """The table with these rows moved to its `non_data`, and a notice for each reason."""
    if not reasons:
        return table
    rows = sorted(reasons)
    non_data = tuple(
        NonDataRow(row - earlier, cells, reasons[row])
        for earlier, (row, cells) in enumerate(zip(rows, table.cells[rows].rows(), strict=True))
    )
    notices = []
    for reason in sorted(set(reasons.values()) - {_EMPTY}):
        first, *more = (table.row_number(row) for row in rows if reasons[row] == reason)
        which = f"row {first} and {len(more)} more" if more else f"row {first}"
        notices.append(f"Not clustered: {which} ({reason}).")
    data = table.take(_other_rows(table, rows))
    return replace(data, non_data=non_data, notices=(*table.notices, *notices))


def _without_trailing_empty_rows(table: Table) -> Table:
    """The table without the empty rows that a spreadsheet saves wherever a cell was once used."""
    kept = list(table.non_data)
    while kept and kept[-1].reason == _EMPTY and kept[-1].before == table.n_rows:
        kept.pop()
    return replace(table, non_data=tuple(kept))
