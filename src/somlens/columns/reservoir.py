"""Bounded samples of a table's rows that are the same however the table is split into batches.

This is bottom-k reservoir sampling. Each row has a key that depends on its number alone, and a
sample keeps the lowest keys, so the sample of merged samples is the sample of the whole table.
"""

import numpy as np

from somlens.arrays import Floats, Ints

# This is 2^64 over the golden ratio, whose multiples spread evenly over any run or period of rows.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def row_keys(rows: Ints) -> Floats:
    """A key from 0 up to 1 for each row number. A share p of any run of rows has keys below p.

    >>> row_keys(np.arange(4)).round(3)
    array([0.   , 0.618, 0.236, 0.854])
    """
    keys = np.multiply(rows, _GOLDEN, dtype=np.uint64, casting="unsafe")
    keys >>= 11  # A float64 holds the 53 highest bits exactly.
    return np.multiply(keys.view(np.int64), 2.0**-53, dtype=np.float64)


def lowest_keys(rows: Ints, size: int) -> Ints:
    """The ascending positions in `rows` of the `size` row numbers with the lowest keys.

    >>> lowest_keys(np.arange(4), 2)
    array([0, 2])
    """
    if len(rows) <= size:
        return np.arange(len(rows))
    keys = row_keys(rows)
    return np.flatnonzero(keys <= np.partition(keys, size - 1)[size - 1])


def row_budget(n_columns: int, cells: int, fewest: int, most: int) -> int:
    """How many rows of `n_columns` make about `cells` cells, kept from `fewest` to `most`."""
    return min(max(cells // max(n_columns, 1), fewest), most)
