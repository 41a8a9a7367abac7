"""Float64 sums over rows, strip by strip.

A table of totals has a row per prototype: the weighted sum of each column, padded to whole strips,
then a strip that ends in the weight of the rows (their mass) and their number. Empty `weights`
mean 1 for every row.
"""

from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.lanes import STRIP, load_strip, prefetch, store, total, where, zero_strip

MASS, COUNT = -2, -1
# A smoothed weight below this has lost digits to underflow, so its prototype stays where it is.
LEAST_WEIGHT = 1e-290

# Cells are fetched this far ahead of their turn, and picked rows the second number ahead.
AHEAD, _ROWS_AHEAD = 1024, 16


@inline
def strip_of(rows: Floats, row: int, column: int) -> Any:
    """A strip of a row. Later rows are prefetched, as the hardware does not for masked loads."""
    at = row * rows.shape[1] + column
    prefetch(rows, at + AHEAD)
    return load_strip(rows, at, rows.shape[1] - column)


@inline
def prefetch_row(rows: Floats, picked: Ints, i: int) -> None:
    """Prefetch a row that comes a little after the i-th in `picked`."""
    later = picked[np.uintp(i + _ROWS_AHEAD if i + _ROWS_AHEAD < len(picked) else i)]
    for column in range(0, rows.shape[1] + STRIP - 1, STRIP):
        prefetch(rows, later * rows.shape[1] + column)


@inline
def _add_row(rows: Floats, row: Any, weight: float, label: int, totals: Floats) -> None:
    """Add a row without blanks to one prototype's totals, or with a negative weight remove it."""
    n_columns, first = rows.shape[1], np.intp(np.uint32(label)) * totals.shape[1]
    for column in range(0, n_columns, STRIP):
        values = load_strip(rows, row * n_columns + column, n_columns - column)
        sums = load_strip(totals, first + column, STRIP)
        store(totals, first + column, sums + weight * values)
    totals[np.uint32(label), MASS] += weight
    totals[np.uint32(label), COUNT] += (weight > 0) - (weight < 0)


@kernel
def add_rows(rows: Floats, labels: Ints, weights: Floats, totals: Floats) -> None:
    """Add rows without blanks to the totals of their labels."""
    for row in range(len(rows)):
        for column in range(0, rows.shape[1], STRIP):
            prefetch(rows, row * rows.shape[1] + column + AHEAD)
        if labels[row] >= 0:
            _add_row(rows, row, weights[row] if len(weights) else 1.0, labels[row], totals)


@inline
def move_row(
    rows: Floats, weights: Floats, row: int, winner: int, labels: Ints, totals: Floats
) -> None:
    """Give a row its new label, and move it in the `totals` from its old one, unless that is -1."""
    weight = weights[np.uintp(row)] if len(weights) else 1.0
    loser, labels[np.uintp(row)] = labels[np.uintp(row)], winner
    if loser >= 0:
        _add_row(rows, np.intp(row), -weight, loser, totals)
    _add_row(rows, np.intp(row), weight, winner, totals)


@kernel
def move_rows(
    rows: Floats, weights: Floats, moved: Ints, winners: Ints, labels: Ints, totals: Floats
) -> None:
    """Move each of these rows to its winner."""
    for i in range(len(moved)):
        prefetch_row(rows, moved, i)
        prefetch(labels, moved[i + _ROWS_AHEAD if i + _ROWS_AHEAD < len(moved) else i])
        move_row(rows, weights, moved[i], winners[i], labels, totals)


@kernel
def add_rows_with_blanks(
    rows: Floats, labels: Ints, weights: Floats, totals: Floats, observed: Floats
) -> None:
    """Like `add_rows`, and add to `observed` the weight behind each sum."""
    n_columns = rows.shape[1]
    for row in range(len(rows)):
        label, weight = labels[row], weights[row] if len(weights) else 1.0
        if label < 0:
            continue
        for column in range(0, n_columns, STRIP):
            values = strip_of(rows, row, column)
            at = label * totals.shape[1] + column
            sums, masses = load_strip(totals, at, STRIP), load_strip(observed, at, STRIP)
            store(totals, at, where(values == values, sums + weight * values, sums))
            store(observed, at, where(values == values, masses + weight, masses))
        totals[label, MASS] += weight
        totals[label, COUNT] += weight > 0


@kernel
def measure_step(
    centres: Floats, means: Floats, mass: Floats, weights: Floats, origin: Floats
) -> tuple[float, float, float]:
    """The fields `shift`, `gain` and `between` of a k-means step from the centres to `means`."""
    shift, gain, between, n_columns = 0.0, 0.0, 0.0, len(weights)
    for j in range(len(centres)):
        steps = offsets = zero_strip()
        for column in range(0, n_columns, STRIP):
            at, left = j * n_columns + column, n_columns - column
            mean, weight = load_strip(means, at, left), load_strip(weights, column, left)
            step, offset = (
                mean - load_strip(centres, at, left),
                mean - load_strip(origin, column, left),
            )
            steps, offsets = steps + weight * step * step, offsets + weight * offset * offset
        square = total(steps)
        shift, gain = shift + square, gain + square * mass[j]
        between += total(offsets) * mass[j]
    return shift, gain, between


@inline
def _behind(weights: Floats, j: int, column: int) -> Any:
    """A strip of the weights behind a prototype's sums: one for each column, or one for all."""
    if weights.shape[1] == 1:
        return zero_strip() + weights[j, 0]
    return _strip_in(weights, j, column)


@inline
def _strip_in(table: Floats, j: int, column: int) -> Any:
    """A strip of a table whose rows may lie farther apart than they are long."""
    return load_strip(table, j * (table.strides[0] // 8) + column, table.shape[1] - column)


@kernel
def nudge(
    sums: Floats,
    added: Floats,
    held: Floats,
    means: Floats,
    weights: Floats,
    mass: Floats,
    moved: Floats,
    pulls: Floats,
) -> tuple[float, float]:
    """Return the sums of `pulls` and `mass`, and write the means after new rows have joined.

    The rows have these `sums` and the weight `added`, which `held` includes. A pull is their `mass`
    times the squared distance to their mean. `moved` is flat, with a strip to spare.
    """
    pull = whole = 0.0
    for j in range(len(means)):
        terms = inverse = share = zero_strip()
        for column in range(0, len(weights), STRIP):
            if column < held.shape[1]:
                new = _behind(added, j, column)
                inverse = where(new > LEAST_WEIGHT, 1 / new, 0)
                share = where(new > LEAST_WEIGHT, new / _behind(held, j, column), 0)
            mean = _strip_in(means, j, column)
            step = where(inverse > 0, _strip_in(sums, j, column) * inverse - mean, 0)
            terms = terms + load_strip(weights, column, len(weights) - column) * step * step
            store(moved, j * len(weights) + column, mean + share * step)
        pulls[j] = total(terms) * mass[j]
        pull, whole = pull + pulls[j], whole + mass[j]
    return pull, whole
