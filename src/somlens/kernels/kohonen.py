"""Kohonen's online rule: each row in turn pulls the units around its best-matching unit."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import COSINE, MANHATTAN, observed_share, tile_costs
from somlens.kernels.exponential import exp_minus
from somlens.kernels.lanes import (
    STRIP,
    WIDTH,
    bits,
    fill,
    lesser,
    load,
    lowest,
    magnitude,
    multiply_add,
    prefetch,
    root,
    store,
    where,
)
from somlens.kernels.ranking import first_at

GAUSSIAN, BUBBLE, TRIANGLE, EPANECHNIKOV = range(4)


class Layout(NamedTuple):
    """A `Grid` for the kernel.

    `places` holds the steps across of the units in each phase of rows, and then the rows down.
    Each of these lines is padded to whole tiles, and `scratch` has the same shape.
    """

    n_rows: int
    n_columns: int
    places: Floats
    squared_row_height: float
    periods: Floats
    scratch: Floats


class Pending(NamedTuple):
    """Room for the last row and the next, and for each unit's pull by one and cost to the other."""

    pair: Floats
    pulls: Floats
    costs: Floats


@inline
def _fill_pulls(
    grid: Layout, winner: int, neighborhood: int, sigma: float, rate: float, pulls: Floats
) -> None:
    """Set the share of the way to a row that each unit moves. `pulls` has WIDTH to spare."""
    phases, stride = len(grid.places) - 1, grid.places.shape[1]
    row, column = divmod(winner, grid.n_columns)
    for line in range(phases + 1):
        down = line == phases
        own = row if down else grid.places[row % phases, column]
        scale = grid.squared_row_height if down else 1.0
        for at in range(0, grid.n_rows if down else grid.n_columns, WIDTH):
            steps = magnitude(load(grid.places, line * stride + at) - own)
            steps = lesser(grid.periods[int(down)] - steps, steps)
            squares = steps * steps * scale
            # A Gaussian is one factor down times one across, so it takes few exponentials.
            if neighborhood == GAUSSIAN:
                squares = exp_minus(squares * (0.5 / (sigma * sigma)))
            store(grid.scratch, line * stride + at, squares)
    for row in range(grid.n_rows):
        part = grid.scratch[phases, row]
        for at in range(0, grid.n_columns, WIDTH):
            across = load(grid.scratch, (row & (phases - 1)) * stride + at)
            if neighborhood == GAUSSIAN:
                shares = across * (part * rate)
            elif part > sigma * sigma:
                shares = fill(0.0)
            else:
                shares = _within_sigma(neighborhood, across + part, sigma) * rate
            store(pulls, row * grid.n_columns + at, shares)


@inline
def _within_sigma(neighborhood: int, squares: Any, sigma: float) -> Any:
    """A neighbourhood function that ends at sigma, at these squared grid distances."""
    if neighborhood == BUBBLE:
        return where(sigma * sigma < squares, fill(0.0), 1)
    ratio = squares * (1 / (sigma * sigma))
    return where(ratio < 1, 1 - (root(ratio) if neighborhood == TRIANGLE else ratio), 0)


@inline
def _move(tiles: Floats, at: int, value: float, shares: Any) -> Any:
    """One column of a tile, after pulling it these shares of the way to a value."""
    units = load(tiles, at)
    units = multiply_add(shares, value - units, units)
    store(tiles, at, units)
    return units


@inline
def _fetch(rows: Floats, row: int, weights: Floats, pair: Floats) -> bool:
    """Whether each of a row's cells is observed and has weight. It becomes the second of `pair`."""
    counts = True
    for column in range(len(weights)):
        value = rows[row, column]
        pair[0, column], pair[1, column] = pair[1, column], value
        counts &= (value == value) & (weights[column] > 0)
    return counts


@cache
def online_kernel(metric: int, weighted: bool) -> Callable[..., None]:
    """The kernel that trains a codebook, held as `tiles`, on the rows in `order`.

    `met`, which has one place to spare, gets each row's cost to its winner; NaN for a blank row.
    """
    costs_of = tile_costs(metric)

    @inline
    def add_term(costs: Any, difference: Any, weight: float) -> Any:
        scaled = difference * weight if weighted else difference
        if metric == MANHATTAN:
            return costs + magnitude(scaled)
        return multiply_add(scaled, difference, costs)

    @kernel
    def train(
        rows: Floats,
        order: Ints,
        rates: Floats,
        sigmas: Floats,
        neighborhood: int,
        grid: Layout,
        weights: Floats,
        pending: Pending,
        tiles: Floats,
        met: Floats,
    ) -> None:
        pair, pulls, all_costs = pending
        # Each tile is searched for the next row just after it is moved, while it is in the cache.
        n_columns, winner, last_whole = len(weights), -1, False
        for step in range(len(order) + 1):
            later = order[step + 2 if step + 2 < len(order) else 0]
            for column in range(0, n_columns + STRIP - 1, STRIP):
                prefetch(rows, later * n_columns + column)
            whole = _fetch(rows, order[step if step < len(order) else 0], weights, pair)
            whole, least = whole and metric != COSINE, fill(np.inf)
            if winner >= 0:
                _fill_pulls(grid, winner, neighborhood, sigmas[step - 1], rates[step - 1], pulls)
            for tile in range(len(tiles)):
                shares, first = load(pulls, tile * WIDTH), tile * n_columns * WIDTH
                moves, costs = winner >= 0 and bits(shares > 0) != 0, fill(0.0)
                # With no cell to leave out, the loops need no test, and can be one.
                if whole and last_whole and moves:
                    for column in range(n_columns):
                        units = _move(tiles, first + column * WIDTH, pair[0, column], shares)
                        costs = add_term(costs, pair[1, column] - units, weights[column])
                elif whole and not moves:
                    for column in range(n_columns):
                        units = load(tiles, first + column * WIDTH)
                        costs = add_term(costs, pair[1, column] - units, weights[column])
                else:
                    for column in range(n_columns if moves else 0):
                        if pair[0, column] == pair[0, column]:
                            _move(tiles, first + column * WIDTH, pair[0, column], shares)
                    costs = costs_of(pair, 1, tiles, tile, weights)
                store(all_costs, tile * WIDTH, costs)
                least = lesser(costs, least)
            share, cost = 1.0 if whole else observed_share(pair, 1, weights), lowest(least)
            met[step] = cost * (share if metric == COSINE else 1.0) / share
            winner = first_at(all_costs, cost) if share > 0 and cost < np.inf else -1
            last_whole = whole

    return train
