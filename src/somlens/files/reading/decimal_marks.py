"""Work out each column's decimal mark. `1.234` alone could be either, so it is never guessed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from somlens.errors import InputError
from somlens.files.cells import parse_numbers, undecorated
from somlens.files.table import Table

_SAMPLE_CELLS = 200
"""How many of a column's cells with a point or a comma are looked at."""


class DecimalMarks(NamedTuple):
    """A file's usual decimal mark, and the columns that have the other one."""

    usual: str = "."
    others: Mapping[str, str] = {}

    def apply(self, table: Table) -> Table:
        """The table, with its numbers to be read by these marks."""
        return replace(table, decimal=self.usual, decimals=self.others)


def find_decimal_marks(batches: Iterable[Table], separator: str | None = None) -> DecimalMarks:
    """The marks that the first number with only one reading proves, as `2,5` does.

    Batches are read only until there is one. A doubt that remains at the end is an error.
    """
    doubt = None
    for table in batches:
        cells = _marked_cells(table)
        proven = _proven_marks(cells)
        doubts = cells.filter("ambiguous", ~pl.col("column").is_in(list(proven)))
        kinds = set(proven.values())
        # Between commas, `10.200.100.150` is no sign that other columns have decimal commas.
        is_weak = separator == "," and not cells["text"].str.contains(",").any()
        if kinds == {"."} or (kinds == {","} and not is_weak):
            return DecimalMarks(kinds.pop())
        doubt = doubt or _first_doubt(table, doubts, separator)
        # If commas separate the cells, a later decimal comma is too unlikely to search for.
        if proven or separator == ",":
            if doubt:
                break
            return DecimalMarks(
                ".", {column: mark for column, mark in proven.items() if mark == ","}
            )
        if usual := _mark_beside_thousands(table, doubts):
            return DecimalMarks(usual)
    if doubt:
        raise InputError(doubt)
    return DecimalMarks()


def _marked_cells(table: Table) -> pl.DataFrame:
    """The first cells with a point or comma in each column of numbers, read both ways."""
    text = table.cells.select(pl.col(pl.String))
    stacked = pl.concat([pl.Series(dtype=pl.String), *text])
    places = stacked.str.contains_any([".", ","]).arg_true()
    cells = pl.DataFrame({"at": places // max(text.height, 1), "place": places})
    cells = cells.filter(pl.int_range(pl.len()).over("at") < _SAMPLE_CELLS)
    marked = stacked.gather(cells["place"])
    digits = undecorated(marked)
    point, comma = pl.col("point"), pl.col("comma")
    return (
        cells.select(
            column=pl.Series(text.columns, dtype=pl.String).gather(cells["at"]),
            row=pl.col("place") % max(text.height, 1),
            text=marked,
            point=parse_numbers(digits, ".").values,
            comma=parse_numbers(digits, ",").values,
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


def _has_hundreds(table: Table, column: str) -> bool:
    """Whether the column has a whole number of three digits, such as `635`."""
    return table.cells[column].str.contains(r"^[^0-9.,]*[1-9][0-9][0-9][^0-9.,]*$").any()


def _mark_beside_thousands(table: Table, doubts: pl.DataFrame) -> str | None:
    """The decimal mark, if a column shows that the other mark is for thousands.

    Whoever writes `1,250` for one and a quarter would also write `635,000`, and not `635`.
    """
    padded = doubts.filter(pl.col("text").str.contains("[.,][0-9][0-9]0")).unique("column")
    for column, text in padded.sort("column")["column", "text"].rows():
        if _has_hundreds(table, column):
            return "," if "." in text else "."
    return None


def _first_doubt(table: Table, doubts: pl.DataFrame, separator: str | None) -> str | None:
    """A message on the first cell that the file's separator does not settle either."""
    if separator == ",":
        return None
    firsts = doubts.unique("column", keep="first", maintain_order=True)
    for column, row, text, point, comma in firsts.drop("ambiguous").rows():
        if "," in text or separator == ";" or _has_hundreds(table, column):
            return (
                f"{table.place(row, column)}: {text!r} could be {point:g} or {comma:g}. "
                "Say which mark is the decimal one with --decimal . or --decimal ,"
            )
    return None
