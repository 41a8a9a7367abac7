"""Costs in float64, with the terms added in column order: the definition of "nearest".

A cost is what a metric minimises: squared distance, absolute distance, or 1 - cosine. Prototypes
come as tiles of shape (tiles, columns, WIDTH), padded with NaN, which wins no comparison.
Functions are made per metric, so that a job compiles only the metric that it uses.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.lanes import (
    WIDTH,
    fill,
    lesser,
    load,
    lowest,
    magnitude,
    multiply_add,
    root,
    store,
    where,
)

EUCLIDEAN, MANHATTAN, COSINE = range(3)

# An angle does not depend on a row's length, so a row whose squared length is out of range is
# tried again times these factors. Each row has its own length, so the estimators could do this
# only at the price of one more pass over every input.
RETRY_FACTORS, SAFE_SQUARE = (1.0, 2.0**-600, 2.0**600), 1e280

_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float64)


@inline
def term(metric: int, difference: Any, weight: Any) -> Any:
    """What one column adds to a Euclidean or Manhattan cost."""
    return weight * (magnitude(difference) if metric == MANHATTAN else difference * difference)


@cache
def tile_costs(metric: int) -> Callable[..., Any]:
    """The function that gives the costs from a row to a tile, over the row's observed columns."""

    @inline
    def by_difference(rows: Floats, row: int, tiles: Floats, tile: int, weights: Floats) -> Any:
        costs = fill(0.0)
        for column in range(len(weights)):
            value = rows[row, column]
            if value == value and weights[column] > 0:
                difference = value - load(tiles, (tile * len(weights) + column) * WIDTH)
                costs = costs + term(metric, difference, weights[column])
        return costs

    @inline
    def by_angle(rows: Floats, row: int, tiles: Floats, tile: int, weights: Floats) -> Any:
        for factor in RETRY_FACTORS:
            products, squares, own = fill(0.0), fill(0.0), 0.0
            for column in range(len(weights)):
                value = rows[row, column] * factor
                if value == value and weights[column] > 0:
                    others = load(tiles, (tile * len(weights) + column) * WIDTH)
                    products = products + weights[column] * value * others
                    squares = squares + weights[column] * others * others
                    own += weights[column] * value * value
            if 1 / SAFE_SQUARE < own < SAFE_SQUARE:
                break
        lengths = root(squares) * np.sqrt(own)
        costs = where(lengths == 0, 1, 1 - products / lengths)
        return where(costs < 0, 0, costs)

    return by_angle if metric == COSINE else by_difference


@inline
def _no_winners() -> Any:
    """The least cost in each lane and who has it, before any tile is seen."""
    return fill(np.inf), fill(-1.0)


@inline
def _keep_least(least: Any, costs: Any, tile: int, excluded: int) -> Any:
    """`least` after one more tile's costs, leaving out the prototype `excluded`."""
    numbers = load(_LANE_NUMBERS, 0) + tile * WIDTH
    if excluded >= 0:
        costs = where(numbers == excluded, np.inf, costs)
    return lesser(costs, least[0]), where(costs < least[0], numbers, least[1])


@inline
def _first_winner(least: Any) -> int:
    """The first prototype of least cost; -1 if no cost was finite."""
    return int(lowest(where(least[0] == lowest(least[0]), least[1], np.inf)))


@inline
def observed_share(rows: Floats, row: int, weights: Floats) -> float:
    """The share of the feature weights that falls on a row's observed columns."""
    observed = whole = 0.0
    for column in range(len(weights)):
        whole += weights[column]
        if rows[row, column] == rows[row, column]:
            observed += weights[column]
    return observed / whole


@cache
def settle_kernel(metric: int) -> Callable[..., None]:
    """The kernel that decides the picked rows, and writes -1 for a blank one.

    Where `rivals` is not -1, only that prototype and the one in `labels` can win.
    """
    costs_of = tile_costs(metric)

    @kernel
    def settle(
        rows: Floats,
        picked: Ints,
        tiles: Floats,
        weights: Floats,
        excluded: Ints,
        rivals: Ints,
        labels: Ints,
    ) -> None:
        for i in range(len(picked)):
            least, out = _no_winners(), excluded[i] if len(excluded) else -1
            for tile in range(len(tiles)):
                if rivals[i] < 0 or tile == rivals[i] // WIDTH or tile == labels[i] // WIDTH:
                    costs = costs_of(rows, picked[i], tiles, tile, weights)
                    least = _keep_least(least, costs, tile, out)
            labels[i] = _first_winner(least) if observed_share(rows, picked[i], weights) > 0 else -1

    return settle


@cache
def all_costs_kernel(metric: int) -> Callable[..., None]:
    """The kernel that fills `out`, flat and with WIDTH to spare, with rows x prototypes costs."""
    costs_of = tile_costs(metric)

    @kernel
    def all_costs(rows: Floats, tiles: Floats, weights: Floats, stride: int, out: Floats) -> None:
        for row in range(len(rows)):
            share = observed_share(rows, row, weights)
            stretch = (share if metric == COSINE else 1.0) / share
            for tile in range(len(tiles)):
                costs = costs_of(rows, row, tiles, tile, weights) * stretch
                store(out, row * stride + tile * WIDTH, costs)

    return all_costs


@kernel
def add_distances(rows: Floats, tiles: Floats, blanks: bool, sums: Floats, counts: Floats) -> None:
    """Add to each tiled point's sum its Euclidean distances to `rows`, and count them.

    Unlike in a search, both sides may have `blanks`. A pair is then compared on the columns that
    it shares, scaled up to all columns, and is left out if it shares none.
    """
    n_columns = rows.shape[1]
    for tile in range(len(tiles)):
        found, count = load(sums, tile * WIDTH), load(counts, tile * WIDTH)
        for row in range(len(rows)):
            squares, shared = fill(0.0), fill(0.0 if blanks else n_columns)
            # Each case has a loop of its own, because a branch inside it would double the time.
            if blanks:
                for column in range(n_columns):
                    step = rows[row, column] - load(tiles, (tile * n_columns + column) * WIDTH)
                    squares = where(step == step, multiply_add(step, step, squares), squares)
                    shared = where(step == step, shared + 1, shared)
            else:
                for column in range(n_columns):
                    step = rows[row, column] - load(tiles, (tile * n_columns + column) * WIDTH)
                    squares = multiply_add(step, step, squares)
            found = where(shared > 0, found + root(squares * (n_columns / shared)), found)
            count = where(shared > 0, count + 1, count)
        store(sums, tile * WIDTH, found)
        store(counts, tile * WIDTH, count)
