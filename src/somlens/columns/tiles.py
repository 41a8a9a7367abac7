"""Columns of numbers in pieces that fit the processor's cache, wherever the table keeps them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.files.cells import parse_numbers
from somlens.files.table import Table
from somlens.rows.threads import run_all

T = TypeVar("T")

# A tile of at most a megabyte stays in cache through the several NumPy passes made over it.
TILE_CELLS = 2**17
TILE_COLUMNS = 32

UNIT_FIX = "Give the whole column one unit, or pass it to --ignore or --categorical."


class Tile(NamedTuple):
    values: Floats
    """(columns, rows), float64 with NaN blanks. A copy, which the task may overwrite."""
    columns: slice
    rows: slice


class NumberColumns:
    """Some columns of a table, read as numbers."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self.n_rows = table.n_rows
        self.groups = [
            slice(first, min(first + TILE_COLUMNS, len(names)))
            for first in range(0, len(names), TILE_COLUMNS)
        ]
        self._readers = [_reader(table, names[group]) for group in self.groups]
        self._width = min(len(names), TILE_COLUMNS)

    def map(self, task: Callable[[Tile], T], n_jobs: int | None) -> list[list[T]]:
        """Run `task` on every tile. For each of `groups`, the results in the order of the rows."""
        step = TILE_CELLS // max(self._width, 1)
        starts = range(0, self.n_rows, step)
        count = len(self.groups)

        def run(number: int) -> T:
            start, group = starts[number // count], number % count
            rows = slice(start, min(start + step, self.n_rows))
            return task(Tile(self._readers[group](rows), self.groups[group], rows))

        results = run_all(run, range(len(starts) * count), n_jobs)
        return [results[group::count] for group in range(count)]

    def take(self, rows: Ints) -> Floats:
        """Some rows of every column, as (columns, rows)."""
        return np.concatenate([np.empty((0, len(rows))), *(read(rows) for read in self._readers)])


def numbers_in(table: Table, name: str) -> Floats:
    """One column as float64, with NaN where a cell is no number. Uncopied where possible."""
    if table.matrix is not None:
        return np.asarray(table.matrix[:, table.positions[name]], np.float64)
    return np.asarray(_numeric_column(table, name).to_numpy(), np.float64)


def run_of(positions: Sequence[int]) -> slice | list[int]:
    """An index for these positions: a slice where they are consecutive, as that is far faster."""
    first, count = positions[0], len(positions)
    consecutive = list(positions) == list(range(first, first + count))
    return slice(first, first + count) if consecutive else list(positions)


def is_numeric(dtype: pl.DataType) -> bool:
    """Whether NumPy can hold a column of this type as it is."""
    return dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype))


def misfit_error(table: Table, row: int, name: str, fix: str) -> InputError:
    """The error for a cell that should be a number and isn't."""
    cell = str(table.column(name)[row])
    shown = cell if len(cell) <= 60 else f"{cell[:60]}…"
    if parse_numbers(pl.Series([cell]), table.decimal_of(name)).values.count():
        return InputError(f"{table.place(row, name)}: {shown!r} is unlike other cells. {UNIT_FIX}")
    return InputError(f"{table.place(row, name)}: {shown!r} is not a number. {fix}")


def infinity_error(table: Table, row: int, name: str) -> InputError:
    return InputError(f"{table.place(row, name)} holds infinity. Make it a number or a blank.")


def _numeric_column(table: Table, name: str) -> pl.Series:
    column = table.column(name)
    return column if is_numeric(column.dtype) else table.numbers(name).values.alias(name)


def _reader(table: Table, names: Sequence[str]) -> Callable[[Ints | slice], Floats]:
    if table.matrix is not None:
        positions = np.array([table.positions[name] for name in names])
        span = table.matrix[:, positions.min() : positions.max() + 1]
        run = run_of((positions - positions.min()).tolist())
        return lambda rows: np.array(span[rows][:, run].T, np.float64, order="C")
    columns = [_numeric_column(table, name) for name in names]

    def read(rows: Ints | slice) -> Floats:
        return np.array([column[rows].to_numpy() for column in columns], np.float64)

    return read
