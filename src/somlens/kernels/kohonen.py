"""Kohonen's online rule: each row in turn pulls the units around its best-matching unit."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import (
    COSINE,
    first_winner,
    keep_least,
    no_winners,
    observed_share,
    term,
    tile_costs,
)
from somlens.kernels.lanes import (
    WIDTH,
    fill,
    lesser,
    load,
    magnitude,
    multiply_add,
    prefetch,
    root,
    store,
    total,
    where,
)

GAUSSIAN, BUBBLE, TRIANGLE, EPANECHNIKOV = range(4)

# A Gaussian's weight beyond this exponent, exp(-40), is below the rounding of float64.
_NEGLIGIBLE = 40.0


@inline
def _exp_minus(x: Any) -> Any:
    """exp(-x) to 13 digits: the series at x / 256, squared eight times."""
    small, value = x * (-1 / 256), fill(1 / 3628800)
    for factorial in (362880, 40320, 5040, 720, 120, 24, 6, 2, 1, 1):
        value = multiply_add(value, small, 1 / factorial)
    for _ in range(8):
        value = value * value
    return where(x < _NEGLIGIBLE, value, 0)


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
                squares = _exp_minus(squares * (0.5 / (sigma * sigma)))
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
def _all_count(rows: Floats, row: int, weights: Floats) -> bool:
    """Whether each of a row's cells is observed and has weight."""
    counts = True
    for column in range(len(weights)):
        counts &= (rows[row, column] == rows[row, column]) & (weights[column] > 0)
    return counts


@cache
def online_kernel(metric: int) -> Callable[..., None]:
    """The kernel that trains a codebook, held as `tiles`, on the rows in `order`."""
    costs_of = tile_costs(metric)

    @kernel
    def train(
        rows: Floats,
        order: Ints,
        rates: Floats,
        sigmas: Floats,
        neighborhood: int,
        grid: Layout,
        weights: Floats,
        pulls: Floats,
        tiles: Floats,
    ) -> None:
        # Each tile is searched for the next row just after it is moved, while it is in the cache.
        n_columns, winner, last, last_whole = len(weights), -1, 0, False
        for step in range(len(order) + 1):
            row, least = order[step if step < len(order) else 0], no_winners()
            prefetch(rows, order[step + 1 if step + 1 < len(order) else 0] * n_columns)
            whole = metric != COSINE and _all_count(rows, row, weights)
            if winner >= 0:
                _fill_pulls(grid, winner, neighborhood, sigmas[step - 1], rates[step - 1], pulls)
            for tile in range(len(tiles)):
                shares, first, costs = (
                    load(pulls, tile * WIDTH),
                    tile * n_columns * WIDTH,
                    fill(0.0),
                )
                moves = winner >= 0 and total(shares) > 0
                # With no cell to leave out, the loops need no test, and can be one.
                if whole and last_whole and moves:
                    for column in range(n_columns):
                        units = _move(tiles, first + column * WIDTH, rows[last, column], shares)
                        costs = costs + term(metric, rows[row, column] - units, weights[column])
                elif whole and not moves:
                    for column in range(n_columns):
                        units = load(tiles, first + column * WIDTH)
                        costs = costs + term(metric, rows[row, column] - units, weights[column])
                else:
                    for column in range(n_columns if moves else 0):
                        if rows[last, column] == rows[last, column]:
                            _move(tiles, first + column * WIDTH, rows[last, column], shares)
                    costs = costs_of(rows, row, tiles, tile, weights)
                least = keep_least(least, costs, tile, -1)
            usable = whole or observed_share(rows, row, weights) > 0
            winner, last, last_whole = first_winner(least) if usable else -1, row, whole

    return train
