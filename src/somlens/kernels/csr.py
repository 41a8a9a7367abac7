"""Checks and sums over the stored cells of sparse rows."""

from typing import Any, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.lanes import STRIP, load_strip, prefetch, total, zero_strip
from somlens.kernels.sums import AHEAD, COUNT, MASS

# What `first_fault` finds.
SOUND, OUTSIDE, NOT_FINITE, REPEATED = range(4)
# What a cell is added to lies anywhere in memory, so it is fetched this many cells ahead.
_AHEAD = np.uintp(24)
# Picked rows lie anywhere too, and are fetched this many rows ahead.
_ROWS_AHEAD = 3


class Cells(NamedTuple):
    """A CSR matrix's arrays. Each cell is finite and stored once, in any order within its row."""

    data: Floats
    columns: Ints
    starts: Ints


@inline
def span(cells: Cells, row: int) -> range:
    # Unsigned positions save Numba's check for negative ones.
    return range(np.uintp(cells.starts[row]), np.uintp(cells.starts[row + 1]))


@inline
def prefetch_cells(cells: Cells, picked: Ints, i: int) -> None:
    """Prefetch a row that comes a little after the i-th in `picked`."""
    if i + _ROWS_AHEAD < len(picked):
        row = picked[i + _ROWS_AHEAD]
        for at in range(cells.starts[row], cells.starts[row + 1], 8):
            prefetch(cells.data, at)
            prefetch(cells.columns, at)


@inline
def squared_length(cells: Cells, row: int, weights: Floats) -> float:
    """A row's squared length under the feature weights."""
    square = 0.0
    for at in span(cells, row):
        square += weights[np.uintp(cells.columns[at])] * cells.data[at] * cells.data[at]
    return square


@kernel
def first_fault(cells: Cells, last_rows: Ints) -> tuple[int, Any]:
    """What is wrong with the first unsound cell, and its position. `last_rows` starts at -1."""
    data, columns, starts = cells
    for row in range(len(starts) - 1):
        for at in span(cells, row):
            prefetch(data, at + AHEAD)
            prefetch(columns, at + AHEAD)
            column = np.uintp(columns[at])
            if column >= np.uintp(len(last_rows)):
                return OUTSIDE, np.intp(at)
            if data[at] - data[at] != 0:
                return NOT_FINITE, np.intp(at)
            if last_rows[column] == row:
                return REPEATED, np.intp(at)
            last_rows[column] = row
    return SOUND, 0


@kernel
def find_lengths(cells: Cells, weights: Floats, lengths: Floats) -> None:
    """Write each row's length under the feature weights."""
    for row in range(len(lengths)):
        lengths[row] = np.sqrt(squared_length(cells, row, weights))


@kernel
def find_plain_lengths(cells: Cells, lengths: Floats) -> None:
    """Write each row's length with no feature weights."""
    data, _, starts = cells
    for row in range(len(lengths)):
        squares, stop = zero_strip(), starts[row + 1]
        for at in range(starts[row], stop, STRIP):
            values = load_strip(data, at, stop - at)
            squares = squares + values * values
        lengths[row] = np.sqrt(total(squares))


@kernel
def add_sparse_moments(cells: Cells, weights: Floats, moments: Floats) -> None:
    """Add to each column's count, weight, sum, squares, low and high, over its stored cells.

    The sum and squares are about a shift, the column's first value, which comes last.
    """
    data, columns, starts = cells
    for row in range(len(starts) - 1):
        weight = weights[row] if len(weights) else 1.0
        if weight > 0:
            for at in span(cells, row):
                if at + _AHEAD < np.uintp(len(columns)):
                    prefetch(moments, columns[at + _AHEAD] * moments.shape[1])
                own, value = moments[np.uintp(columns[at])], np.float64(data[at])
                own[6] = own[6] if own[0] else value
                offset = value - own[6]
                own[0] += 1
                own[1] += weight
                own[2] += weight * offset
                own[3] += weight * offset * offset
                own[4] = value if value < own[4] else own[4]
                own[5] = value if value > own[5] else own[5]


@kernel
def add_sparse_rows(
    cells: Cells, picked: Ints, labels: Ints, weights: Floats, totals: Floats
) -> None:
    """Add the picked rows to the totals of their labels, or with negative weights remove them."""
    data, columns, _ = cells
    for i, row in enumerate(picked):
        prefetch_cells(cells, picked, i)
        weight, own = weights[row] if len(weights) else 1.0, totals[labels[row]]
        for at in span(cells, row):
            own[np.uintp(columns[at])] += weight * data[at]
        own[MASS] += weight
        own[COUNT] += (weight > 0) - (weight < 0)
