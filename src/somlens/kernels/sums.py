"""Float64 sums over rows, strip by strip.

A table of totals has a row per prototype: the weighted sum of each column, padded to whole strips,
then a strip that ends in the weight of the rows (their mass) and their number. Empty `weights`
mean 1 for every row.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import COSINE, RETRY_FACTORS, SAFE_SQUARE, observed_share, term
from somlens.kernels.lanes import (
    STRIP,
    bits,
    load_strip,
    magnitude,
    multiply_add,
    prefetch,
    store,
    total,
    where,
    zero_strip,
)

MASS, COUNT = -2, -1
# `add_moments` fills this many rows: shift, mass, mean, variance, low and high.
MOMENTS = 6

# Cells are fetched this far ahead of their turn.
_AHEAD = 1024
# This many rows stay in the first-level cache while each strip of them is visited.
_BATCH = 16


def padded(n_columns: int) -> int:
    """`n_columns` rounded up to whole strips."""
    return -(-n_columns // STRIP) * STRIP


@inline
def _strip_of(rows: Floats, row: int, column: int) -> Any:
    """A strip of a row. Later rows are prefetched, as the hardware does not for masked loads."""
    at = row * rows.shape[1] + column
    prefetch(rows, at + _AHEAD)
    return load_strip(rows, at, rows.shape[1] - column)


@inline
def prefetch_row(rows: Floats, picked: Ints, i: int) -> None:
    """Prefetch a row that comes a little after the i-th in `picked`."""
    later = picked[np.uintp(i + _BATCH if i + _BATCH < len(picked) else i)]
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
            prefetch(rows, row * rows.shape[1] + column + _AHEAD)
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
        prefetch(labels, moved[i + _BATCH if i + _BATCH < len(moved) else i])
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
            values = _strip_of(rows, row, column)
            at = label * totals.shape[1] + column
            sums, masses = load_strip(totals, at, STRIP), load_strip(observed, at, STRIP)
            store(totals, at, where(values == values, sums + weight * values, sums))
            store(observed, at, where(values == values, masses + weight, masses))
        totals[label, MASS] += weight
        totals[label, COUNT] += weight > 0


@inline
def _strips(
    rows: Floats, row: int, points: Floats, label: int, weights: Floats, column: int
) -> Any:
    """A strip of a row, of a point and of the weights."""
    left = len(weights) - column
    point = load_strip(points, label * len(weights) + column, left)
    return _strip_of(rows, row, column), point, load_strip(weights, column, left)


@inline
def _observed(strips: Any) -> Any:
    """`strips` with 0 for the row and the point where a cell is blank or has no weight."""
    x, c, w = strips
    counts = where(x == x, w, 0) > 0
    return where(counts, x, 0), where(counts, c, 0), w


@cache
def pair_cost(metric: int) -> Callable[..., float]:
    """The function that gives the cost from one row to one point."""

    @inline
    def by_difference(rows: Floats, row: int, points: Floats, label: int, weights: Floats) -> float:
        terms = zero_strip()
        for column in range(0, len(weights), STRIP):
            x, c, w = _strips(rows, row, points, label, weights, column)
            terms = terms + term(metric, x - c, w)
        cost: float = total(terms)
        if cost == cost:
            return cost
        # Only a row with blanks pays for leaving them out.
        terms = zero_strip()
        for column in range(0, len(weights), STRIP):
            x, c, w = _observed(_strips(rows, row, points, label, weights, column))
            terms = terms + term(metric, x - c, w)
        return float(total(terms)) / observed_share(rows, row, weights)

    @inline
    def by_angle(rows: Floats, row: int, points: Floats, label: int, weights: Floats) -> float:
        for factor in RETRY_FACTORS:
            products = own = other = zero_strip()
            for column in range(0, len(weights), STRIP):
                x, c, w = _observed(_strips(rows, row, points, label, weights, column))
                x = x * factor
                products, own, other = products + w * x * c, own + w * x * x, other + w * c * c
            if 1 / SAFE_SQUARE < total(own) < SAFE_SQUARE:
                break
        length = np.sqrt(total(own)) * np.sqrt(total(other))
        cost: float = 1 - total(products) / length if length > 0 else 1.0
        return cost if cost > 0 else 0.0

    return by_angle if metric == COSINE else by_difference


@cache
def costs_kernel(metric: int) -> Callable[..., None]:
    """The kernel that gives each row's cost to the prototype of its label; NaN for label -1."""
    cost_of = pair_cost(metric)

    @kernel
    def costs(rows: Floats, labels: Ints, prototypes: Floats, weights: Floats, out: Floats) -> None:
        for row in range(len(rows)):
            label = labels[row]
            out[row] = cost_of(rows, row, prototypes, label, weights) if label >= 0 else np.nan

    return costs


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


@kernel
def add_costs(costs: Floats, labels: Ints, weights: Floats, mass: Floats, errors: Floats) -> float:
    """Return the largest weighted cost. Weight `costs` in place, and sum them and the weights."""
    worst = 0.0
    for row in range(len(costs)):
        label, weight = labels[row], weights[row] if len(weights) else 1.0
        costs[row] = cost = costs[row] * weight if label >= 0 and weight > 0 else 0.0
        if label >= 0:
            mass[label] += weight
            errors[label] += cost
        worst = cost if cost > worst else worst
    return worst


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
    """Write the means after new rows have joined, and their pulls. Return those and `mass` summed.

    The rows have these `sums` and the weight `added`, which `held` includes. A pull is their `mass`
    times the squared distance to their mean. `moved` is flat, with a strip to spare.
    """
    pull = whole = 0.0
    for j in range(len(means)):
        terms = inverse = share = zero_strip()
        for column in range(0, len(weights), STRIP):
            if column < held.shape[1]:
                new = _behind(added, j, column)
                inverse = where(new > 1e-290, 1 / new, 0)
                share = where(new > 1e-290, new / _behind(held, j, column), 0)
            mean = _strip_in(means, j, column)
            step = where(inverse > 0, _strip_in(sums, j, column) * inverse - mean, 0)
            terms = terms + load_strip(weights, column, len(weights) - column) * step * step
            store(moved, j * len(weights) + column, mean + share * step)
        pulls[j] = total(terms) * mass[j]
        pull, whole = pull + pulls[j], whole + mass[j]
    return pull, whole


@kernel
def add_moments(rows: Floats, weights: Floats, moments: Floats) -> bool:
    """Return whether any cell is blank, and fill in each column's weighted moments and range.

    `moments` starts as zeros with an empty range. Until the end, the mean and variance are sums
    about a shift, the column's first value, so that the squares do not cancel.
    """
    n_rows, n_columns = rows.shape
    step, blanks = moments.shape[1], 0
    for start in range(0, n_rows, _BATCH):
        stop = start + _BATCH if start + _BATCH < n_rows else n_rows
        for column in range(0, n_columns, STRIP):
            shift = load_strip(moments, column, STRIP)
            mass = load_strip(moments, step + column, STRIP)
            sums = load_strip(moments, 2 * step + column, STRIP)
            squares = load_strip(moments, 3 * step + column, STRIP)
            low = load_strip(moments, 4 * step + column, STRIP)
            high = load_strip(moments, 5 * step + column, STRIP)
            first = start
            if start and not (blanks or len(weights)):
                # Plain rows take a third of the steps. A blank spoils the sum, and undoes them.
                before = sums, squares
                for row in range(start, stop):
                    prefetch(rows, (row + _BATCH) * n_columns + column + _AHEAD)
                    x = load_strip(rows, row * n_columns + column, n_columns - column)
                    low, high, x = where(x < low, x, low), where(high < x, x, high), x - shift
                    sums, squares = sums + x, multiply_add(x, x, squares)
                if bits(sums != sums):
                    sums, squares = before
                else:
                    first, mass = stop, mass + (stop - start)
            for row in range(first, stop):
                x = _strip_of(rows, row, column)
                prefetch(rows, (row + _BATCH) * n_columns + column)
                blanks |= bits(x != x)
                weight = weights[row] if len(weights) else 1.0
                if weight > 0:
                    low, high = where(x < low, x, low), where(high < x, x, high)
                    shift = where(mass == 0, x, shift)
                    mass = mass + where(x == x, zero_strip() + weight, 0)
                    offset = where(x == x, x - shift, 0)
                    sums = multiply_add(offset, weight, sums)
                    squares = multiply_add(offset * weight, offset, squares)
            if stop == n_rows:
                mean = where(mass == 0, 0, sums / mass)
                squares = where(mass == 0, 0, magnitude(squares / mass - mean * mean))
                sums = where(mass == 0, 0, shift + mean)
            store(moments, column, shift)
            store(moments, step + column, mass)
            store(moments, 2 * step + column, sums)
            store(moments, 3 * step + column, squares)
            store(moments, 4 * step + column, low)
            store(moments, 5 * step + column, high)
    return blanks != 0
