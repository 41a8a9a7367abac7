"""The meaning of a Python object as a cell: its text, its number, or its level."""

from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real

from somlens.files.meaning.dates import days_in, seconds_in
from somlens.files.meaning.notation import Notation, Reading
from somlens.files.meaning.vocabulary import UNSEEN, Vocabulary


def text_of(cell: object) -> str:
    """A cell as Polars would write it. The blanks of NumPy and pandas give a spelling of "missing".

    >>> [text_of(cell) for cell in (7.0, True, None, timedelta(minutes=-1))]
    ['7', 'true', '', '-60.000000s']
    """
    if isinstance(cell, str):
        return cell
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds():f}s"
    text = str(cell).removesuffix(".0")
    return {"True": "true", "False": "false", "None": "", "NaT": "", "-0": "0"}.get(text, text)


def reading_of(cell: object, notation: Notation, decimal: str) -> Reading:
    """What a cell means in a column of numbers. `decimal` is the decimal mark of any text."""
    if isinstance(cell, str):
        # As in whole columns, a plain number needs no pattern.
        if notation.form == "amount" and notation.symbol != "%" and decimal == ".":
            with suppress(ValueError):  # Python would read 1_000, which Polars does not.
                return Reading(notation.of_number(float(cell.replace("_", "?"))))
    elif notation.form != "scale" and _is_number(cell):
        return Reading(notation.of_number(float(cell)))  # type: ignore[arg-type]
    return notation.read(text_of(cell), decimal)


def _is_number(cell: object) -> bool:
    # NumPy's types go by name, since an exported module holds this code and imports no library. Its
    # length of time is an integer, in a unit of measure that only its text tells.
    if isinstance(cell, (float, int, Decimal, Real)):
        return type(cell).__name__ != "timedelta64"
    return type(cell).__name__ == "bool"


def code_of(cell: object, vocabulary: Vocabulary, decimal: str = ".") -> int:
    """A cell's position among the levels, or `BLANK`, or `UNSEEN`."""
    code = vocabulary.code(text := text_of(cell), decimal)
    if code != UNSEEN or not isinstance(cell, date | time | timedelta):
        return code
    # Each library writes a time in its own way, so it is matched by its value.
    read = days_in if isinstance(cell, date) else seconds_in
    values = [read(level) for level in vocabulary.levels]
    return values.index(read(text)) if read(text) in values else UNSEEN
