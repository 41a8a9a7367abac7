"""Each column's weighted mean, variance and range, in one pass."""

from somlens.arrays import Floats
from somlens.kernels.compiling import kernel
from somlens.kernels.lanes import (
    STRIP,
    bits,
    load_strip,
    magnitude,
    multiply_add,
    prefetch,
    store,
    where,
    zero_strip,
)
from somlens.kernels.sums import AHEAD, strip_of

# `add_moments` fills this many rows: shift, mass, mean, variance, low and high.
MOMENTS = 6
# This many rows stay in the first-level cache while each strip of them is visited.
_BATCH = 16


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
                    prefetch(rows, (row + _BATCH) * n_columns + column + AHEAD)
                    x = load_strip(rows, row * n_columns + column, n_columns - column)
                    low, high, x = where(x < low, x, low), where(high < x, x, high), x - shift
                    sums, squares = sums + x, multiply_add(x, x, squares)
                if bits(sums != sums):
                    sums, squares = before
                else:
                    first, mass = stop, mass + (stop - start)
            for row in range(first, stop):
                x = strip_of(rows, row, column)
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
