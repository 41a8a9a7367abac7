"""The apostrophe that keeps a spreadsheet from running a cell of a CSV file as a formula."""

import polars as pl

from somlens.files.cells import parse_numbers

_FORMULA = r"(?:\s*[=+\-@]|[\t\r]\s*\S)"


def guarded(column: pl.Series) -> tuple[pl.Series, int]:
    """The text with an apostrophe before each formula, and how many there were.

    A formula that has apostrophes already gets one more, so that `unguarded` can undo this.
    """
    rows = _formulas(column, "'*")
    if rows.is_empty():
        return column, 0
    return column.clone().scatter(rows, "'" + column.gather(rows)), len(rows)


def unguarded(column: pl.Series) -> pl.Series:
    """The text as it was before it was `guarded`.

    >>> unguarded(guarded(pl.Series(["=A1", "'=A1", "'-5", "-5", "'s"]))[0]).to_list()
    ['=A1', "'=A1", "'-5", '-5', "'s"]
    """
    rows = _formulas(column, "'+")
    return column.clone().scatter(rows, column.gather(rows).str.slice(1)) if len(rows) else column


def _formulas(column: pl.Series, apostrophes: str) -> pl.Series:
    """The rows that start as formulas after the pattern `apostrophes`, and are no numbers."""
    rows = column.str.contains(f"^{apostrophes}{_FORMULA}").arg_true()
    for decimal in ".,":
        if rows.is_empty():
            break
        text = column.gather(rows).str.strip_chars_start("'")
        rows = rows.gather(parse_numbers(text, decimal).invalid)
    return rows
