"""Loops over the stored cells of sparse rows.

`cells` are the data, indices and row starts of a CSR matrix. Its cells are finite and none is
stored twice, but those of a row may come in any order.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import COSINE, EUCLIDEAN, MANHATTAN, RETRY_FACTORS, SAFE_SQUARE
from somlens.kernels.lanes import WIDTH, fill, load, multiply_add, prefetch, store
from somlens.kernels.sums import COUNT, MASS

Cells = tuple[Floats, Ints, Ints]

# A prototype's size is its cost to a row of zeros. It is held as a rounded sum, what the rounding
# lost, and the number of terms that are not 0.
SUM, LOST, TERMS = range(3)

# What `first_fault` finds.
SOUND, OUTSIDE, NOT_FINITE, REPEATED = range(4)

# A cost that is less than this share of the squares that it is the difference of has lost digits.
_CANCELLED = 1e-3
# What a cell meets lies anywhere in memory, so it is fetched this many cells ahead.
_AHEAD = np.uintp(24)


@inline
def _span(cells: Cells, row: int) -> range:
    # Unsigned positions save Numba's check for negative ones.
    return range(np.uintp(cells[2][row]), np.uintp(cells[2][row + 1]))


@inline
def _prefetch_row(cells: Cells, picked: Ints, i: int) -> None:
    if i < len(picked):
        for at in range(cells[2][picked[i]], cells[2][picked[i] + 1], 8):
            prefetch(cells[0], at)
            prefetch(cells[1], at)


@inline
def _square(cells: Cells, row: int, weights: Floats) -> float:
    """A row's squared length under the feature weights."""
    square = 0.0
    for at in _span(cells, row):
        square += weights[np.uintp(cells[1][at])] * cells[0][at] * cells[0][at]
    return square


@inline
def _term(metric: int, difference: float, weight: float) -> float:
    """What one column adds to a Manhattan cost, or to a sum of squares."""
    return weight * (abs(difference) if metric == MANHATTAN else difference * difference)


@inline
def _added(total: float, lost: float, value: float) -> tuple[float, float]:
    """A sum and its rounding error after one more value, by Knuth's two-sum."""
    new = total + value
    part = new - total
    return new, lost + ((total - (new - part)) + (value - part))


@kernel
def first_fault(cells: Cells, last_rows: Ints) -> tuple[int, Any]:
    """What is wrong with the first unsound cell, and its position. `last_rows` starts at -1."""
    data, indices, starts = cells
    for row in range(len(starts) - 1):
        for at in _span(cells, row):
            column = np.uintp(indices[at])
            if column >= np.uintp(len(last_rows)):
                return OUTSIDE, np.intp(at)
            if data[at] - data[at] != 0:
                return NOT_FINITE, np.intp(at)
            if last_rows[column] == row:
                return REPEATED, np.intp(at)
            last_rows[column] = row
    return SOUND, 0


@kernel
def find_lengths(cells: Cells, weights: Floats, lengths: Floats) -> None:
    """Write each row's length under the feature weights."""
    for row in range(len(lengths)):
        lengths[row] = np.sqrt(_square(cells, row, weights))


@kernel
def add_sparse_moments(cells: Cells, weights: Floats, moments: Floats) -> None:
    """Add to each column's count, weight, sum, squares, low and high, over its stored cells.

    The sum and squares are about a shift, the column's first value, which comes last.
    """
    data, indices, starts = cells
    for row in range(len(starts) - 1):
        weight = weights[row] if len(weights) else 1.0
        if weight > 0:
            for at in _span(cells, row):
                own, value = moments[np.uintp(indices[at])], np.float64(data[at])
                own[6] = own[6] if own[0] else value
                offset = value - own[6]
                own[0] += 1
                own[1] += weight
                own[2] += weight * offset
                own[3] += weight * offset * offset
                own[4] = value if value < own[4] else own[4]
                own[5] = value if value > own[5] else own[5]


@kernel
def add_sparse_rows(
    cells: Cells, picked: Ints, labels: Ints, weights: Floats, totals: Floats
) -> None:
    """Add the picked rows to the totals of their labels, or with negative weights remove them."""
    data, indices, _ = cells
    for i, row in enumerate(picked):
        _prefetch_row(cells, picked, i + 1)
        weight, own = weights[row] if len(weights) else 1.0, totals[labels[row]]
        for at in _span(cells, row):
            own[np.uintp(indices[at])] += weight * data[at]
        own[MASS] += weight
        own[COUNT] += (weight > 0) - (weight < 0)


@cache
def sizes_kernel(metric: int) -> Callable[..., None]:
    """The kernel that finds each prototype's size; under cosine, its squared length."""

    @kernel
    def find_sizes(prototypes: Floats, weights: Floats, sizes: Floats) -> None:
        for label in range(len(prototypes)):
            total = lost = 0.0
            n_terms = 0
            for column in range(len(weights)):
                value = _term(metric, prototypes[label, column], weights[column])
                total, lost = _added(total, lost, value)
                n_terms += value > 0
            sizes[label, SUM], sizes[label, LOST], sizes[label, TERMS] = total, lost, n_terms

    return find_sizes


@kernel
def fill_tile(prototypes: Floats, factors: Floats, weights: Floats, tile: Floats) -> None:
    """Write up to WIDTH prototypes, times their factors and the feature weights, by column."""
    for column in range(len(weights)):
        store(tile, column * WIDTH, fill(tile.dtype.type(0)))
        for lane in range(len(prototypes)):
            tile[column, lane] = prototypes[lane, column] * factors[lane] * weights[column]


@inline
def _find_products(cells: Cells, rows: Ints, tiles: Floats, out: Floats, squares: Floats) -> None:
    """Write the rows' products with all prototypes in the tiles' precision, and their squares.

    One tile serves all rows before the next, so that its commonest columns stay in the cache.
    """
    data, indices, _ = cells
    for number in range(len(tiles)):
        tile = tiles[number]
        for i in range(len(rows)):
            _prefetch_row(cells, rows, i + 1)
            products, square = fill(tiles.dtype.type(0)), 0.0
            for at in _span(cells, rows[i]):
                if at + _AHEAD < np.uintp(len(indices)):
                    prefetch(tile, indices[at + _AHEAD] * WIDTH)
                products = multiply_add(load(tile, indices[at] * WIDTH), data[at], products)
                square += np.float64(data[at]) * data[at]
            store(out, i * out.shape[1] + number * WIDTH, products)
            squares[i] = square


@cache
def _pair_cost(metric: int) -> Callable[..., float]:
    """The function that gives the cost from one row to one prototype, to nearly every digit."""

    @inline
    def by_difference(cells: Cells, row: int, point: Floats, size: Floats, weights: Floats) -> Any:
        # The columns that the row lacks add the prototype's size, less that of the other columns.
        cost = covered = lost = 0.0
        n_terms = 0
        for at in _span(cells, row):
            column = np.uintp(cells[1][at])
            cost += _term(metric, cells[0][at] - point[column], weights[column])
            value = _term(metric, point[column], weights[column])
            covered, lost = _added(covered, lost, value)
            n_terms += value > 0
        rest = (size[SUM] - covered) + (size[LOST] - lost)
        return cost + rest if n_terms < size[TERMS] and rest > 0 else cost

    @inline
    def by_angle(cells: Cells, row: int, point: Floats, size: Floats, weights: Floats) -> Any:
        for factor in RETRY_FACTORS:
            product = own = 0.0
            for at in _span(cells, row):
                column, value = np.uintp(cells[1][at]), cells[0][at] * factor
                product += weights[column] * value * point[column]
                own += weights[column] * value * value
            if 1 / SAFE_SQUARE < own < SAFE_SQUARE:
                break
        length = np.sqrt(own) * np.sqrt(size[SUM])
        cost = 1 - product / length if length > 0 else 1.0
        return cost if cost > 0 else 0.0

    return by_angle if metric == COSINE else by_difference


@cache
def costs_kernel(metric: int) -> Callable[..., None]:
    """The kernel that gives the rows' costs to the prototypes of their labels."""
    cost_of = _pair_cost(metric)

    @kernel
    def costs(cells: Cells, rows: Ints, labels: Ints, model: Any, out: Floats) -> None:
        prototypes, sizes, weights, _ = model
        for i, row in enumerate(rows):
            _prefetch_row(cells, rows, i + 1)
            j = labels[row]
            out[row] = cost_of(cells, row, prototypes[j], sizes[j], weights) if j >= 0 else np.nan

    return costs


@cache
def nearest_kernel(metric: int) -> Callable[..., None]:
    """The kernel that finds the rows' nearest prototypes, other than those `excluded`.

    Float32 products rule out most prototypes, and their costs decide among the rest. `reach` is at
    least the length of any prototype in the tiles. Nothing is ruled out under Manhattan.
    A close call leaves the row's margin as it is.
    """
    cost_of = _pair_cost(metric)

    @kernel
    def nearest(
        cells: Cells,
        rows: Ints,
        excluded: Ints,
        model: Any,
        tiles: Floats,
        reach: float,
        products: Floats,
        squares: Floats,
        labels: Ints,
        margins: Floats,
    ) -> None:
        prototypes, sizes, weights, all_ones = model
        share = 0.5 if metric == EUCLIDEAN else 0.0
        _find_products(cells, rows, tiles, products, squares)
        for i in range(len(rows)):
            row, out, length = rows[i], excluded[i] if len(excluded) else -1, np.sqrt(squares[i])
            winner, least, second = -1, np.inf, np.inf
            for j in range(len(sizes)):
                score = share * sizes[j, SUM] - products[i, j]
                if score < second and j != out:
                    second = least if score < least else score
                    winner, least = (j, score) if score < least else (winner, least)
            # Each term rounds once and may underflow, in each of the two scores that are compared.
            error = 2.0**-22 * length * reach + 2.0**-120 * (1 + length + reach)
            limit = least + (cells[2][row + 1] - cells[2][row] + 4) * error + 2.0**-40 * abs(least)
            screened = metric != MANHATTAN and (1 + length) * (1 + reach) < 2.0**120
            if screened and second > limit:
                own = squares[i] if all_ones else _square(cells, row, weights)
                # A score is half of a squared distance, less a part that all prototypes share.
                base, scale = (2.0, 2 / np.sqrt(own)) if metric == COSINE else (own, 2.0)
                farther = np.sqrt(base * (1 + 2.0**-40) + scale * (second + limit - least))
                margins[i] = scale * (second - limit) / (2 * farther)
            else:
                winner, least = -1, np.inf
                for j in range(len(sizes)):
                    if j == out or (screened and share * sizes[j, SUM] - products[i, j] > limit):
                        continue
                    cost = cost_of(cells, row, prototypes[j], sizes[j], weights)
                    if cost < least or winner < 0:
                        winner, least = j, cost
            labels[i] = winner

    return nearest


@cache
def all_costs_kernel(metric: int) -> Callable[..., None]:
    """The kernel that gives the rows' costs to all prototypes, mostly from float64 products."""
    cost_of = _pair_cost(metric)

    @kernel
    def all_costs(
        cells: Cells,
        rows: Ints,
        model: Any,
        tiles: Floats,
        products: Floats,
        squares: Floats,
        out: Floats,
    ) -> None:
        prototypes, sizes, weights, all_ones = model
        _find_products(cells, rows, tiles, products, squares)
        for i in range(len(rows)):
            row, own = rows[i], squares[i] if all_ones else _square(cells, rows[i], weights)
            usable = metric != MANHATTAN and 1 / SAFE_SQUARE < own < SAFE_SQUARE
            for j in range(len(sizes)):
                whole = 1.0 if metric == COSINE else own + sizes[j, SUM]
                cost = whole - products[i, j] * (1 / np.sqrt(own) if metric == COSINE else 2)
                if not (usable and cost > _CANCELLED * whole):
                    cost = cost_of(cells, row, prototypes[j], sizes[j], weights)
                out[row, j] = cost

    return all_costs
