"""Columns of numbers: reading and scaling many at once in cache-sized tiles, and cutting them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from somlens.arrays import CACHED_CELLS, Floats, Ints
from somlens.columns.moments import extremes
from somlens.columns.readings import (
    PLAIN,
    Assumed,
    cells_or_values,
    is_bare,
    read_column,
    without_codes,
)
from somlens.columns.scale import Scale, Scales, roundest
from somlens.errors import InputError
from somlens.files.meaning.notation import Notation
from somlens.files.table import SHORT_ROWS, Table
from somlens.rows.threads import run_all
from somlens.wording import shortened

T = TypeVar("T")

TILE_COLUMNS = 32


class Tile(NamedTuple):
    """Some rows of some columns."""

    values: Floats
    """(columns, rows), float64 with NaN blanks. It is a copy, which a task may overwrite."""
    columns: slice
    rows: slice


class NumberColumns:
    """Some columns of a table as numbers, whether it keeps them in a matrix, typed or as text.

    Each is read by its notation. `assumed` has, by column, the cells that needed an assumption.
    """

    def __init__(
        self,
        table: Table,
        names: Sequence[str],
        notations: Sequence[Notation],
        n_jobs: int | None,
    ) -> None:
        self.n_rows, self._n_jobs = table.n_rows, n_jobs
        self._step = CACHED_CELLS // max(min(len(names), TILE_COLUMNS), 1)
        self.groups = [
            slice(first, min(first + TILE_COLUMNS, len(names)))
            for first in range(0, len(names), TILE_COLUMNS)
        ]
        self.assumed: dict[int, Assumed] = {}
        self._notations = notations
        self._readers: list[Callable[[Ints | slice], Floats]]
        if table.matrix is not None and all(own.form == "amount" for own in notations):
            positions = [table.positions[name] for name in names]
            self._readers = [_matrix_reader(table.matrix, positions[g]) for g in self.groups]
            return
        columns = [cells_or_values(table, *pair) for pair in zip(names, notations, strict=True)]
        slow = [j for j, own in enumerate(notations) if not is_bare(columns[j], own)]

        def read(at: int) -> tuple[Floats, Assumed]:
            return read_column(table, names[slow[at]], notations[slow[at]])

        # Python's objects are read under the GIL, so threads would not help.
        threads = n_jobs if table.objects is None and table.n_rows > SHORT_ROWS else 1
        found = run_all(read, range(len(slow)), threads) if slow else []
        for j, (values, assumed) in zip(slow, found, strict=True):
            columns[j], self.assumed[j] = values, assumed
        self._readers = [_columns_reader(columns[group], self._step) for group in self.groups]

    def map(self, task: Callable[[Tile], T]) -> list[list[T]]:
        """For each of `groups`, the results of `task` on its tiles in the order of the rows."""
        starts, count = range(0, self.n_rows, self._step), len(self.groups)

        def run(number: int) -> T:
            start, group = starts[number // count], number % count
            rows = slice(start, min(start + self._step, self.n_rows))
            return task(Tile(self._read(group, rows), self.groups[group], rows))

        results = run_all(run, range(len(starts) * count), self._n_jobs)
        return [results[group::count] for group in range(count)]

    def take(self, rows: Ints) -> Iterator[Floats]:
        """For each of `groups`, some rows as (columns, rows)."""
        return (self._read(group, rows) for group in range(len(self.groups)))

    def scale_into(
        self,
        out: Floats,
        positions: Sequence[int],
        scales: Sequence[Scale],
        usual: Callable[[int], tuple[float, float]],
    ) -> dict[int, tuple[Ints, Floats]]:
        """For each column j with values outside the range `usual(j)`, their rows and those values.

        Column j is written to `out[:, positions[j]]`, on `scales[j]`.
        """
        by_group = {g.start: (Scales(scales[g]), _index(positions[g])) for g in self.groups}

        def write(tile: Tile) -> list[tuple[int, Ints, Floats]]:
            own, index = by_group[tile.columns.start]
            least, greatest = extremes(tile.values)
            outside = np.flatnonzero((least < own.low) | (greatest > own.high)).tolist()
            far = []
            for column in outside:
                j, values = tile.columns.start + column, tile.values[column]
                low, high = usual(j)
                if least[column] < low or greatest[column] > high:
                    rows = np.flatnonzero((values < low) | (values > high))
                    far.append((j, rows + tile.rows.start, values[rows]))
            out[tile.rows, index] = own.forward(tile.values, outside).T
            return far

        found: dict[int, tuple[list[Ints], list[Floats]]] = {}
        for j, rows, values in (far for group in self.map(write) for tile in group for far in tile):
            found.setdefault(j, ([], []))[0].append(rows)
            found[j][1].append(values)
        return {j: (np.concatenate(rows), np.concatenate(v)) for j, (rows, v) in found.items()}

    def _read(self, group: int, rows: Ints | slice) -> Floats:
        values, first = self._readers[group](rows), self.groups[group].start
        for at, notation in enumerate(self._notations[self.groups[group]]):
            if notation.codes and first + at not in self.assumed:
                values[at] = without_codes(values[at], notation)
        return values


def numbers_in(table: Table, name: str) -> Floats:
    """One column as float64, with NaN where a cell is no number. It is not copied if possible."""
    if table.matrix is not None or is_bare(table.column(name), PLAIN):
        return read_column(table, name, PLAIN)[0]
    return np.asarray(table.numbers(name).values.to_numpy())


def round_cuts(
    values: Floats, bins: int, keep_apart: Floats | None = None, tails: Sequence[float] = ()
) -> list[float]:
    """Rising round numbers near evenly spaced ranks, or between all the values if there are few.

    No two of `keep_apart` share a bin, and each share in `tails` adds a rank at both ends. Blanks
    are ignored.

    >>> round_cuts(np.array([1.4, 1.9, 3.3, np.nan, 48.2]), bins=10)
    [1.6, 3.0, 30.0]
    """
    known = np.sort(values[np.isfinite(values)])
    if np.count_nonzero(known[1:] > known[:-1]) > bins:
        step = (len(known) - 1) / bins
        ends = [int(share * len(known)) for share in (0, *tails)]
        ranks = [*(int(at * step) for at in range(bins)), *ends, *(-1 - at for at in ends)]
        points = known[ranks].tolist()
        if keep_apart is not None:
            points += keep_apart[np.isfinite(keep_apart)].tolist()
    else:
        points = np.unique(known).tolist()
    return [roundest(low, high) for low, high in pairwise(sorted(set(points)))]


def not_a_number_error(table: Table, row: int, name: str, fix: str) -> InputError:
    """The error for a cell that is not a number."""
    cell = shortened(str(table.column(name)[row]))
    return InputError(f"{table.place(row, name)}: {cell!r} is not a number. {fix}")


def infinity_error(table: Table, row: int, name: str) -> InputError:
    """The error for an infinite cell."""
    return InputError(f"{table.place(row, name)} holds infinity. Make it a number or a blank.")


def _index(positions: Sequence[int]) -> slice | list[int]:
    """An index for these positions: a slice where they are consecutive, as that is far faster."""
    first, count = positions[0], len(positions)
    consecutive = list(positions) == list(range(first, first + count))
    return slice(first, first + count) if consecutive else list(positions)


def _matrix_reader(matrix: Floats, positions: list[int]) -> Callable[[Ints | slice], Floats]:
    first = min(positions)
    span = matrix[:, first : max(positions) + 1]
    index = _index([position - first for position in positions])
    return lambda rows: np.array(span[rows][:, index].T, np.float64, order="C")


def _columns_reader(columns: list[Any], step: int) -> Callable[[Ints | slice], Floats]:
    """Arrays and long columns are converted a tile at a time, and the others at once."""

    def stacked(own: Iterable[Any]) -> Floats:
        return np.array([c.to_numpy() if isinstance(c, pl.Series) else c for c in own], np.float64)

    ready = np.ndarray | pl.Series if len(columns[0]) > step else np.ndarray
    if all(isinstance(own, ready) for own in columns):
        return lambda rows: stacked(column[rows] for column in columns)
    whole = stacked(columns)
    return lambda rows: whole[:, rows].copy()
