"""A first screen in 16-bit integers, which x86 multiplies at twice the rate of float32.

Each row is stretched to the length FULL and rounded once, and kept in tiles of pairs of columns.
The prototypes are stretched together, the longest to FULL. No product can then overflow int32.
"""

from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.lanes import (
    WIDTH,
    add_pair_products,
    fill,
    load,
    multiply_add,
    root,
    store,
    to_float,
    to_pairs,
    where,
)
from somlens.kernels.packing import pack, squared_lengths
from somlens.kernels.screen import (
    BLOCK,
    ROUNDOFF,
    UNDERFLOW,
    gaps_from_products,
    keep_two_best,
    no_ranking,
)

FULL = 32_000


@kernel
def round_rows(
    rows: Floats, picked: Ints, frame: Floats, tile: Floats, pairs: Ints, lengths: Floats
) -> None:
    """Fill the tiles `pairs` with picked rows, and `lengths`; NaN where float32 can't hold it."""
    n_pairs = pairs.shape[1]
    for number in range(len(pairs)):
        pack(rows, picked, number * WIDTH, frame, tile)
        squares = squared_lengths(tile, rows.shape[1]) + UNDERFLOW
        usable = squares < 1 / UNDERFLOW
        length = where(usable, root(squares), np.nan)
        store(lengths, number * WIDTH, length)
        for pair in range(n_pairs):
            low = where(usable, load(tile, 2 * pair * WIDTH) * (FULL / length), 0)
            high = where(usable, load(tile, (2 * pair + 1) * WIDTH) * (FULL / length), 0)
            store(pairs, (number * n_pairs + pair) * WIDTH, to_pairs(low, high))


@inline
def _gaps(best: Any, second: Any, length: Any, slack: float, reach: float) -> Any:
    """Gaps to the rounded prototypes: the better of two bounds on what rounding a row can do.

    It changes a score by at most its shift times the reach, which suits rows far outside the
    prototypes, and a distance by at most its shift, which suits rows among them.
    """
    squares, shift = length * length, length * slack
    error = 8 * ROUNDOFF * (squares + reach * reach) + UNDERFLOW
    outside = gaps_from_products(best, second, squares, error + shift * (reach * (1 + slack)))
    among = gaps_from_products(best, second, squares, error) - 2 * shift
    return where(among > outside, among, outside)


@kernel
def screen_coarsely(
    pairs: Ints,
    lengths: Floats,
    prototypes: Ints,
    half_squares: Floats,
    reach: float,
    blur: float,
    labels: Ints,
    gaps: Floats,
) -> None:
    """Fill `labels` and `gaps` for whole tiles of rows. An unsure row gets the label -1.

    `reach` is the length of the longest prototype, and `blur` the farthest that rounding has moved
    one. `half_squares` are those of the rounded prototypes.
    """
    n_pairs = pairs.shape[1]
    slack = (np.sqrt(2 * n_pairs) / 2 + 0.1) / FULL  # how far rounding moves a row of length 1
    for number in range(len(pairs)):
        length = load(lengths, number * WIDTH)
        unit, ranking = length * (-reach / FULL**2), no_ranking()
        for j in range(0, len(prototypes), BLOCK):
            a = b = c = d = fill(np.int32(0))
            for pair in range(n_pairs):
                values = load(pairs, (number * n_pairs + pair) * WIDTH)
                a = add_pair_products(a, values, prototypes[j, pair])
                b = add_pair_products(b, values, prototypes[j + 1, pair])
                c = add_pair_products(c, values, prototypes[j + 2, pair])
                d = add_pair_products(d, values, prototypes[j + 3, pair])
            for i, products in enumerate((a, b, c, d)):
                scores = multiply_add(to_float(products), unit, half_squares[j + i])
                ranking = keep_two_best(ranking, scores, j + i)
        gap = _gaps(ranking[0], ranking[1], length * (1 + 2 * slack), slack, reach) - 2 * blur
        store(labels, number * WIDTH, where(gap > 0, ranking[2], -1))
        store(gaps, number * WIDTH, gap)
