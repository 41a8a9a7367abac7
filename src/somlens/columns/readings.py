"""A whole column read as numbers by its notation, with a record of what had to be assumed.

Plain and formatted numbers are left to Polars. Every other cell is read once for each distinct
text, so a clean column pays nothing for what a messy one needs.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.columns.levels import cells_to_read, distinct_cells
from somlens.files.cells import Numbers, is_text, read_numbers
from somlens.files.meaning.notation import CODE_TOLERANCE, How, Notation, Reading
from somlens.files.meaning.objects import reading_of
from somlens.files.meaning.quantities import CURRENCY, SIGNS
from somlens.files.table import Objects, Table

PLAIN = Notation()
_DAY_MICROSECONDS = 86_400e6
_NUMBERS = frozenset([float, int, np.float64, np.float32, np.int64])


class Assumed(NamedTuple):
    """The cells of a column that needed an assumption to be read, or could not be read."""

    rows: Ints = np.empty(0, np.intp)
    which: Ints = np.empty(0, np.intp)
    """Each of those rows' place in `readings`."""
    readings: tuple[Reading, ...] = ()

    def rows_where(self, how: How) -> Ints:
        """The rows of which this was assumed."""
        is_so = np.array([own.how == how for own in self.readings], bool)
        return self.rows.compress(is_so[self.which])


def is_bare(cells: pl.Series | Objects, notation: Notation) -> bool:
    """Whether a column's cells are its values already, once `without_codes` has been applied."""
    return notation.form in ("amount", "duration") and _are_numbers(cells)


def _are_numbers(cells: pl.Series | Objects) -> bool:
    if isinstance(cells, pl.Series):
        return _is_numeric(cells.dtype)
    return isinstance(cells, np.ndarray) or _NUMBERS.issuperset(map(type, cells))


def without_codes(values: Floats, notation: Notation) -> Floats:
    """The values with NaN for each code for "missing". They are copied only if there are codes."""
    for code in notation.codes:
        values = np.where(abs(values - code) <= CODE_TOLERANCE * abs(code), np.nan, values)
    return values


def decimal_for(table: Table, name: str, notation: Notation) -> str:
    """The mark by which a column is read. Text from Python has none of its own."""
    return table.decimal_of(name) if table.source else notation.decimal or "."


def cells_or_values(table: Table, name: str, notation: Notation) -> pl.Series | Objects:
    """A column as the table keeps it, or as the numbers that the table has already parsed."""
    if (objects := table.objects) is not None:
        return objects[name]
    return table.bare_numbers[name] if _is_parsed(table, name, notation) else table.column(name)


def _is_parsed(table: Table, name: str, notation: Notation) -> bool:
    return (
        name in table.bare_numbers
        and notation.form == "amount"
        and notation.symbol != "%"
        and decimal_for(table, name, notation) == table.decimal_of(name)
    )


def read_column(table: Table, name: str, notation: Notation) -> tuple[Floats, Assumed]:
    """A column's float64 values with NaN blanks, which may be a view, and what was assumed."""
    if table.matrix is not None and notation.form != "scale":
        return _of_numbers(table.matrix[:, table.positions[name]], notation), Assumed()
    if _is_parsed(table, name, notation):
        return without_codes(table.bare_numbers[name], notation), Assumed()
    decimal = decimal_for(table, name, notation)
    is_known = decimal == table.decimal_of(name)
    cells = cells_to_read(table, name)
    if not isinstance(cells, pl.Series):
        if notation.form != "scale" and _are_numbers(cells):
            return _of_numbers(cells, notation), Assumed()
        return _one_by_one(cells, notation, decimal)
    if _is_numeric(cells.dtype) and notation.form != "scale":
        return _of_numbers(cells.to_numpy(), notation), Assumed()
    if (values := _of_times(cells, notation)) is not None:
        return values, Assumed()
    if notation.form != "amount":
        return _one_by_one(cells, notation, decimal)
    numbers = table.numbers(name) if is_known else read_numbers(cells, decimal)
    values = without_codes(numbers.values.to_numpy(), notation)
    if not len(rows := _left_over(cells, numbers, notation)):
        return values, Assumed()
    values = values.copy()
    values[rows], assumed = _one_by_one(cells.gather(rows), notation, decimal)
    return values, assumed._replace(rows=rows[assumed.rows])


def _one_by_one(
    cells: pl.Series | Objects, notation: Notation, decimal: str
) -> tuple[Floats, Assumed]:
    """`read_column` by reading each different cell in Python."""
    distinct, which = distinct_cells(cells)
    readings = tuple(reading_of(cell, notation, decimal) for cell in distinct)
    values = np.array([own.value for own in readings], np.float64)[which]
    if not any(own.how for own in readings):
        return values, Assumed()
    rows = np.flatnonzero(np.array([bool(own.how) for own in readings])[which])
    return values, Assumed(rows, which[rows], readings)


def _is_numeric(dtype: pl.DataType) -> bool:
    """Whether NumPy can hold a column of this type as it is. It has no 128-bit integers."""
    return dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype))


def _of_numbers(numbers: Objects, notation: Notation) -> Floats:
    numbers = np.asarray(numbers, np.float64)
    if notation.form in ("amount", "duration"):
        return without_codes(numbers, notation)
    distinct, which = np.unique(numbers, return_inverse=True)
    return np.array(list(map(notation.of_number, distinct.tolist())), np.float64)[which]


def _of_times(cells: pl.Series, notation: Notation) -> Floats | None:
    """The values of a column whose type is the notation's own kind of time."""
    if notation.form == "duration" and cells.dtype in (pl.Duration, pl.Time):
        return np.asarray(cells.cast(pl.Duration("us")).dt.total_microseconds().to_numpy() / 1e6)
    if notation.form == "date" and cells.dtype in (pl.Date, pl.Datetime) and not notation.missing:
        days = cells.dt.epoch("us").to_numpy() / _DAY_MICROSECONDS
        if not any(map(notation.is_blank_day, np.unique(days[~np.isnan(days)] // 1).tolist())):
            return np.asarray(notation.as_of - days)
    return None


def _left_over(cells: pl.Series, numbers: Numbers, notation: Notation) -> Ints:
    """The rows that Polars could not read, or may have read otherwise than the notation does."""
    parts = [numbers.invalid]
    if numbers.symbol not in ("", notation.symbol):
        parts.append(numbers.formatted)
    elif len(numbers.formatted) and not numbers.symbol:
        text = cells.gather(numbers.formatted).cast(pl.String)
        signs = text.str.extract(rf"({CURRENCY}|[%％])").replace(SIGNS)
        is_odd = (signs != notation.symbol).fill_null(False)
        if spelled := [*notation.labels, *notation.missing]:
            is_odd |= text.str.strip_chars().is_in(spelled)
        parts.append(numbers.formatted.filter(is_odd))
    if notation.symbol == "%" and is_text(cells.dtype):
        parts.append((numbers.values.abs() > 1).arg_true())
    if not any(map(len, parts)):
        return Assumed().rows
    return np.unique(np.concatenate([part.to_numpy() for part in parts])).astype(np.intp)
