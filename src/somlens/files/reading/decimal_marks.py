"""Work out each column's decimal mark. `1.234` alone could be either, so it is never guessed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.errors import InputError
from somlens.files.cells import count_hundreds, mark_beside_thousands, parse_numbers, undecorated
from somlens.files.reading.source import ReadOptions
from somlens.files.table import Table, result_columns

SAMPLE_ROWS = 1000
"""Every reader looks for decimal marks in at least this many rows."""
_SAMPLE_CELLS = 200
"""How many of a column's cells with a point or a comma are looked at."""


class DecimalMarks(NamedTuple):
    """A file's usual decimal mark, and the columns that have a mark of their own."""

    usual: str = "."
    others: Mapping[str, str] = {}

    def apply(self, table: Table) -> Table:
        """The table, with its numbers to be read by these marks."""
        return replace(table, decimal=self.usual, decimals=self.others)


def find_decimal_marks(
    batches: Iterable[Table], options: ReadOptions, separator: str | None = None
) -> DecimalMarks:
    """The marks that the user gave, or that numbers with only one reading prove, as `2,5` does.

    A model's columns keep their fitted marks, unless one of them proves that this table is written
    otherwise. A doubt that remains is an error.
    """
    if options.decimal:
        return DecimalMarks(options.decimal)
    usual, proven, doubts = _search(batches, separator)
    fitted = options.fitted_decimals
    if any(fitted.get(column, mark) != mark for column, mark in proven.items()):
        fitted = {}
    own = {**fitted, **proven}
    if fitted and len(set(own.values())) == 1:
        return DecimalMarks(usual or next(iter(own.values())), own)
    if messages := [message for column, message in doubts.items() if column not in fitted]:
        raise InputError(messages[0])
    return DecimalMarks(usual or ".", own)


def unclear_columns(table: Table, separator: str | None) -> list[str]:
    """The columns whose marks would be mistaken, or in doubt, once the table is written."""
    names = [name for name, dtype in table.cells.schema.items() if dtype == pl.String]
    if separator == "," and all(table.decimal_of(name) == "." for name in names):
        return []
    usual, proven, doubts = _search([Table(table.cells.head(SAMPLE_ROWS)[names])], separator)
    read_as = {name: proven.get(name, usual or ".") for name in names}
    return [name for name in names if name in doubts or read_as[name] != table.decimal_of(name)]


def clarified(table: Table, columns: list[str]) -> list[pl.Series]:
    """Those of the columns that have numbers with two readings, respelled to have one.

    >>> table = Table(pl.DataFrame({"x": ["1.100 €", "2,125 €", "7 €"]}), decimal=",")
    >>> clarified(table, ["x"])[0].to_list()
    ['1100 €', '2,1250 €', '7 €']
    """
    respelled = []
    numeric = _marked_cells(Table(table.cells[columns]))["column"] if columns else pl.Series()
    for name in numeric.unique(maintain_order=True):
        column, mark = table.column(name), table.decimal_of(name)
        before, after = "^((?:[^0-9]*[^0-9.,])?[1-9][0-9]{0,2})", "([0-9]{3})([^0-9.,].*|)$"
        # Three decimals get a fourth. Any mark that still has three digits is for thousands.
        clear = column.str.replace(f"{before}[{mark}]{after}", f"${{1}}{mark}${{2}}0$3")
        clear = clear.str.replace(f"{before}[.,]{after}", "$1$2$3")
        if not clear.equals(column):
            respelled.append(clear)
    return respelled


def _search(
    batches: Iterable[Table], separator: str | None
) -> tuple[str | None, dict[str, str], dict[str, str]]:
    """The mark of the whole table if it has one, each proven mark, and a message for each doubt.

    Batches are read only until one of them proves a mark.
    """
    proven: dict[str, str] = {}
    messages: dict[str, str] = {}
    for table in batches:
        cells = _marked_cells(table)
        # somlens writes its own results with points, whatever the other columns have.
        is_result = pl.col("column").is_in(list(result_columns(table.names)))
        is_ours = is_result & ~pl.col("text").str.contains(",")
        ours, cells = dict.fromkeys(cells.filter(is_ours)["column"], "."), cells.filter(~is_ours)
        found = _proven_marks(cells)
        doubts = cells.filter("ambiguous", ~pl.col("column").is_in(list(found)))
        kinds, proven = set(found.values()), ours | found
        # Between commas, `10.200.100.150` is no sign that other columns have decimal commas.
        is_weak = separator == "," and not cells["text"].str.contains(",").any()
        if kinds == {"."} or (kinds == {","} and not is_weak):
            return kinds.pop(), proven, {}
        messages = dict(_doubts(table, doubts, separator)) | messages
        # If commas separate the cells, a later decimal comma is too unlikely to search for.
        if found or separator == ",":
            break
        for column, texts in doubts.group_by("column").agg("text").sort("column").rows():
            if usual := mark_beside_thousands(table.cells[column], pl.Series(texts)):
                return usual, proven, {}
    return None, proven, messages


def _marked_cells(table: Table) -> pl.DataFrame:
    """The first cells with a point or comma in each numeric column, and how their shapes read."""
    text = [column for column in table.cells if column.dtype == pl.String]
    stacked = pl.concat([pl.Series(dtype=pl.String), *text], rechunk=True)
    is_marked = stacked.str.contains_any([".", ","]).fill_null(False).to_numpy()
    is_marked = is_marked.reshape(len(text), table.n_rows)
    is_early = is_marked.cumsum(axis=1, dtype=np.int32) <= _SAMPLE_CELLS
    at, rows = np.nonzero(is_marked & is_early)
    marked = stacked.gather(at * table.n_rows + rows)
    # Which marks can read a cell depends only on its shape, and a table has few shapes.
    shapes = marked.str.replace_many(list("23456789"), ["1"] * 8)
    distinct = shapes.unique()
    digits, kinds = undecorated(distinct), shapes.cast(pl.Enum(distinct)).to_physical()
    point, comma = pl.col("point"), pl.col("comma")
    return (
        pl.select(
            column=pl.Series([column.name for column in text], dtype=pl.String).gather(at),
            row=pl.Series(rows),
            text=marked,
            point=parse_numbers(digits, ".").values.gather(kinds),
            comma=parse_numbers(digits, ",").values.gather(kinds),
        )
        .filter(pl.coalesce(point, comma).is_not_null().mean().over("column") > 0.5)
        .with_columns(ambiguous=(point != comma).fill_null(False))
    )


def _proven_marks(cells: pl.DataFrame) -> dict[str, str]:
    """The mark of each column that has a cell which is a number under one mark only."""
    leads = cells.group_by("column").agg(lead=pl.col("comma").count() > pl.col("point").count())
    one_way = cells.filter(pl.col("point").is_null() != pl.col("comma").is_null())["column"]
    proven = leads.filter(pl.col("column").is_in(one_way.implode()))
    return {column: "," if comma_leads else "." for column, comma_leads in proven.rows()}


def _doubts(table: Table, cells: pl.DataFrame, separator: str | None) -> Iterator[tuple[str, str]]:
    """Each column that the file's separator does not settle either, with a message on one cell."""
    if separator == ",":
        return
    firsts = cells.unique("column", keep="first", maintain_order=True)
    digits = undecorated(firsts["text"])
    readings = (parse_numbers(digits, mark).values for mark in ".,")
    for column, row, text, point, comma in zip(
        *firsts["column", "row", "text"], *readings, strict=True
    ):
        if "," in text or separator == ";" or count_hundreds(table.cells[column]):
            doubt = f"{table.place(row, column)}: {text!r} could be {point:g} or {comma:g}."
            fix = "Say which mark is the decimal one with --decimal . or --decimal ,"
            yield column, f"{doubt} {fix}"
