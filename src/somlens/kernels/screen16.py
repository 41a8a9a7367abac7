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
from somlens.kernels.screen import (
    GROUP,
    ROUNDOFF,
    UNDERFLOW,
    keep_two_best,
    margins_from_products,
    no_ranking,
    pack,
    squared_lengths,
)

# This leaves room below the largest int16 for what rounding adds to a length.
FULL = 32_000


@kernel
def quantise_rows(
    rows: Floats, picked: Ints, transform: Floats, tile: Floats, pairs: Ints, lengths: Floats
) -> None:
    """Fill `pairs` with the picked rows, and `lengths` with theirs: NaN if beyond float32."""
    n_pairs = pairs.shape[1]
    for number in range(len(pairs)):
        pack(rows, picked, number * WIDTH, transform, tile)
        squares = squared_lengths(tile, rows.shape[1]) + UNDERFLOW
        usable = squares < 1 / UNDERFLOW
        length = where(usable, root(squares), np.nan)
        store(lengths, number * WIDTH, length)
        for pair in range(n_pairs):
            low = where(usable, load(tile, 2 * pair * WIDTH) * (FULL / length), 0)
            high = where(usable, load(tile, (2 * pair + 1) * WIDTH) * (FULL / length), 0)
            store(pairs, (number * n_pairs + pair) * WIDTH, to_pairs(low, high))


@inline
def _margins(best: Any, second: Any, length: Any, slack: float, radius: float) -> Any:
    """Margins to the rounded prototypes: the better of two bounds on what rounding a row can do.

    Shifting a row changes a score by at most the shift times the radius, which suits rows outside
    the prototypes, and a distance by at most the shift, which suits rows among them.
    """
    squares, shift = length * length, length * slack
    error = 8 * ROUNDOFF * (squares + radius * radius) + UNDERFLOW
    outside = margins_from_products(best, second, squares, error + shift * (radius * (1 + slack)))
    among = margins_from_products(best, second, squares, error) - 2 * shift
    return where(among > outside, among, outside)


@kernel
def screen_quantised(
    pairs: Ints,
    lengths: Floats,
    prototypes: Ints,
    half_squares: Floats,
    radius: float,
    rounding: float,
    labels: Ints,
    margins: Floats,
) -> None:
    """Fill `labels` and `margins` for whole tiles of rows. An unsure row gets the label -1.

    `radius` is the length of the longest prototype, and `rounding` the farthest that quantising
    has moved one. `half_squares` are half the squared lengths of the quantised prototypes.
    """
    n_pairs = pairs.shape[1]
    # Rounding moves a row of length 1 by at most this much.
    slack = (np.sqrt(2 * n_pairs) / 2 + 0.1) / FULL
    for number in range(len(pairs)):
        length = load(lengths, number * WIDTH)
        scale, ranking = length * (-radius / FULL**2), no_ranking()
        for j in range(0, len(prototypes), GROUP):
            a = b = c = d = fill(np.int32(0))
            for pair in range(n_pairs):
                values = load(pairs, (number * n_pairs + pair) * WIDTH)
                a = add_pair_products(a, values, prototypes[j, pair])
                b = add_pair_products(b, values, prototypes[j + 1, pair])
                c = add_pair_products(c, values, prototypes[j + 2, pair])
                d = add_pair_products(d, values, prototypes[j + 3, pair])
            for i, products in enumerate((a, b, c, d)):
                scores = multiply_add(to_float(products), scale, half_squares[j + i])
                ranking = keep_two_best(ranking, scores, j + i)
        margin = (
            _margins(ranking[0], ranking[1], length * (1 + 2 * slack), slack, radius) - 2 * rounding
        )
        store(labels, number * WIDTH, where(margin > 0, ranking[2], -1))
        store(margins, number * WIDTH, margin)
