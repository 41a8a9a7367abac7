"""Kohonen's online rule: each row in turn pulls the units around its best-matching unit."""

from collections.abc import Callable
from functools import cache
from typing import Any

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import first_winner, keep_least, no_winners, observed_share, tile_costs
from somlens.kernels.lanes import (
    WIDTH,
    bits,
    fill,
    load,
    magnitude,
    multiply_add,
    prefetch,
    root,
    store,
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


@inline
def _neighbourhood(neighborhood: int, squares: Any, sigma: float) -> Any:
    """The neighbourhood function at squared grid distances."""
    if neighborhood == GAUSSIAN:
        return _exp_minus(squares * (0.5 / (sigma * sigma)))
    if neighborhood == BUBBLE:
        return where(sigma * sigma < squares, fill(0.0), 1)
    ratio = squares * (1 / (sigma * sigma))
    return where(ratio < 1, 1 - (root(ratio) if neighborhood == TRIANGLE else ratio), 0)


@inline
def _squared_steps(places: Floats, unit: int, tile: int, axis: int, periods: Floats) -> Any:
    """Squared steps along one axis of the grid, the shorter way round, from a unit to a tile."""
    steps = load(places, (2 * tile + axis) * WIDTH) - places[unit // WIDTH, axis, unit % WIDTH]
    steps = magnitude(steps)
    steps = where(periods[axis] - steps < steps, periods[axis] - steps, steps)
    return steps * steps


@inline
def _move(
    rows: Floats,
    row: int,
    tiles: Floats,
    tile: int,
    squares: Any,
    neighborhood: int,
    sigma: float,
    rate: float,
) -> None:
    """Pull a tile's units, at these squared grid distances from the winner, towards a row."""
    horizon = sigma * sigma * (2 * _NEGLIGIBLE if neighborhood == GAUSSIAN else 1)
    if bits(squares > horizon) == bits(squares == squares):
        return
    shares = _neighbourhood(neighborhood, squares, sigma) * rate
    for column in range(rows.shape[1]):
        value, at = rows[row, column], (tile * rows.shape[1] + column) * WIDTH
        if value == value:
            units = load(tiles, at)
            store(tiles, at, multiply_add(shares, value - units, units))


@cache
def online_kernel(metric: int) -> Callable[..., None]:
    """The kernel that trains a codebook, held as `tiles`, on the rows in `order`.

    `places` (as tiles), `squared_row_height` and `periods` are those of the `Grid`.
    """
    costs_of = tile_costs(metric)

    @kernel
    def train(
        rows: Floats,
        order: Ints,
        rates: Floats,
        sigmas: Floats,
        neighborhood: int,
        places: Floats,
        squared_row_height: float,
        periods: Floats,
        weights: Floats,
        tiles: Floats,
    ) -> None:
        # Each tile is searched for the next row just after it is moved, while it is in the cache.
        winner, last = -1, 0
        for step in range(len(order) + 1):
            row, least = order[step if step < len(order) else 0], no_winners()
            prefetch(rows, order[step + 1 if step + 1 < len(order) else 0] * rows.shape[1])
            for tile in range(len(tiles)):
                if winner >= 0:
                    across = _squared_steps(places, winner, tile, 0, periods)
                    down = _squared_steps(places, winner, tile, 1, periods) * squared_row_height
                    sigma, rate = sigmas[step - 1], rates[step - 1]
                    _move(rows, last, tiles, tile, across + down, neighborhood, sigma, rate)
                least = keep_least(least, costs_of(rows, row, tiles, tile, weights), tile, -1)
            winner = first_winner(least) if observed_share(rows, row, weights) > 0 else -1
            last = row

    return train
