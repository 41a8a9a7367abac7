"""Turn the rows of text under a header into batches of data rows."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import polars as pl

from somlens.errors import InputError
from somlens.files.reading.footer import find_footer
from somlens.files.reading.header import Header
from somlens.files.reading.totals import Subtotals
from somlens.files.table import NOT_CLUSTERED, NonDataRow, Table, result_columns, unique_names
from somlens.files.typed_text import as_written

_EMPTY, _REPEATED = "empty", "repeated header"


class Body:
    """The columns of a text file or a sheet.

    Its rows come as frames of text whose first column is the row's number in the file.
    """

    def __init__(
        self, first_rows: pl.DataFrame, header: Header, source: str, keep_all_rows: bool
    ) -> None:
        self._header, self._source, self._keep_all_rows = header, source, keep_all_rows
        typed = (*header.names, *[""] * first_rows.width)
        cells = self._below_header(first_rows)[:, 1:]
        # Margins and closing separators make columns with no name and no cells.
        kept = [at for at, cell in enumerate(cells) if typed[at] or not _is_empty(cell).all()]
        names, notices = unique_names([typed[at] for at in kept], quiet=not header.row)
        self.positions = dict(zip(names, kept, strict=True))
        self._notices = header.notices + notices
        self._results = result_columns(names)

    def table(self, rows: pl.DataFrame) -> Table:
        """The named cells of some rows, before any row is set aside."""
        cells = self._below_header(rows)
        numbers, labels = cells.drop_in_place(cells.columns[0]), cells.columns
        for at in set(range(cells.width)).difference(self.positions.values()):
            for row in (~_is_empty(cells.drop_in_place(labels[at]))).arg_true().head(1):
                raise InputError(
                    f"{self._source}, row {numbers[row]}: column {at + 1} has a value but no "
                    "name. Give it one in the header, or remove the value."
                )
        cells.columns = list(self.positions)
        return Table(cells, self._source, file_rows=numbers)

    def batches(self, tables: Iterable[Table]) -> Iterator[Table]:
        """Number the batches, and set aside the rows that are not data."""
        start, notices = 0, self._notices
        numeric = dict(enumerate(self._header.numeric))
        own = [at for name, at in self.positions.items() if name not in self._results]
        subtotals = Subtotals([numeric.get(at, False) for at in own])
        for table, is_last in _with_last_marked(tables):
            table = replace(table, start=start, notices=notices + table.notices)
            table = with_rows_set_aside(table, self._find_non_data(table, subtotals, is_last))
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
        for line in self._header.lines:
            reasons |= dict.fromkeys(self._rows_like(line, table.cells), _REPEATED)
        for number, reason in self._header.asides.items():
            reasons |= dict.fromkeys((table.file_rows == number).arg_true(), reason)
        if self._keep_all_rows:
            return reasons
        reasons |= noted_rows(table)
        own = replace(table, data=table.cells.drop(self._results)) if self._results else table
        for find in (find_footer, subtotals.find) if is_last else (subtotals.find,):
            data = _other_rows(table, reasons)
            if len(data) and own.names:
                found = find(own.take(data) if reasons else own)
                by_row = {data[at]: why for at, why in found.items()}
                reasons |= self._unless_clustered(table, by_row)
        return reasons

    def _unless_clustered(self, table: Table, reasons: dict[int, str]) -> dict[int, str]:
        """Those of the rows to which somlens gave no cluster, if it wrote the table."""
        if not (reasons and self._results):
            return reasons
        clusters = table.column(next(iter(self._results))).cast(pl.Int64, strict=False)
        # A row of totals that was added later may sum the clusters too.
        others = clusters.gather(_other_rows(table, reasons)).fill_null(0)
        is_placed = clusters <= others.to_numpy().max(initial=0) + 1
        return {row: reason for row, reason in reasons.items() if not is_placed[row]}

    def _rows_like(self, line: list[str], cells: pl.DataFrame) -> pl.Series:
        """The rows that repeat a line of the header, as in files that were joined end to end."""
        first = line[min(self.positions.values())]
        rows = cells.to_series().fill_null("").str.contains(first, literal=True).arg_true()
        for column, at in zip(cells, self.positions.values(), strict=True):
            if rows.is_empty():
                break
            text = column.gather(rows).str.strip_chars("\ufeff \t").fill_null("")
            rows = rows.filter(text == line[at])
        return rows


def noted_rows(table: Table) -> dict[int, str]:
    """The rows that somlens set aside when it wrote this table, each with the reason."""
    reasons: dict[int, str] = {}
    for name, usual in result_columns(table.names).items():
        if usual == "note" and (notes := table.column(name)).dtype == pl.String:
            rows = notes.str.starts_with(NOT_CLUSTERED).arg_true()
            reasons |= dict(zip(rows, notes[rows].str.strip_prefix(NOT_CLUSTERED), strict=True))
    return reasons


def empty_rows(cells: pl.DataFrame) -> pl.Series:
    """The rows that hold nothing but spaces."""
    # Comparing is quicker than stripping, and rules out cells that start with a visible sign.
    first = cells.to_series() if cells.width else pl.repeat("", cells.height, eager=True)
    rows = ((first < "!") | (first > "~")).fill_null(True).arg_true()
    for column in cells:
        if rows.is_empty():
            break
        rows = rows.filter(_is_empty(column.gather(rows)))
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


def _other_rows(table: Table, rows: Collection[int]) -> pl.Series:
    every = pl.int_range(table.n_rows, eager=True)
    return every.filter(~every.is_in(list(rows))) if rows else every


def with_rows_set_aside(table: Table, reasons: dict[int, str]) -> Table:
    """The table with these rows moved to its `non_data`, and a notice for each reason."""
    if not reasons:
        return table
    rows = sorted(reasons)
    text = pl.DataFrame(list(map(as_written, table.cells[rows]))).cast(pl.String).rows()
    non_data = tuple(
        NonDataRow(row - earlier, cells, reasons[row])
        for earlier, (row, cells) in enumerate(zip(rows, text, strict=True))
    )
    notices = []
    for reason in sorted(set(reasons.values()) - {_EMPTY}):
        first, *more = (table.row_number(row) for row in rows if reasons[row] == reason)
        which = f"row {first} and {len(more)} more" if more else f"row {first}"
        undo = "" if reason == _REPEATED else " If that is data, use --keep-all-rows."
        notices.append(f"Not clustered: {which} ({reason}).{undo}")
    data = table.take(_other_rows(table, rows))
    return replace(data, non_data=non_data, notices=(*table.notices, *notices))


def _without_trailing_empty_rows(table: Table) -> Table:
    """The table without the empty rows that a spreadsheet saves wherever a cell was once used."""
    kept = list(table.non_data)
    while kept and kept[-1].reason == _EMPTY and kept[-1].before == table.n_rows:
        kept.pop()
    return replace(table, non_data=tuple(kept))
