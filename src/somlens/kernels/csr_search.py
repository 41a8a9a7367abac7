"""The costs from sparse rows to dense prototypes, and which of those is nearest."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.csr import Cells, prefetch_cells, span, squared_length
from somlens.kernels.exact import COSINE, MANHATTAN, RETRY_FACTORS, SAFE_SQUARE, term
from somlens.kernels.lanes import (
    STRIP,
    WIDTH,
    bits,
    fill,
    lesser,
    load,
    load_strip,
    loader,
    lowest,
    multiply_add,
    prefetch,
    store,
    total,
    where,
    zero_strip,
)
from somlens.kernels.ranking import first_at

# A prototype's size is its cost to a row of zeros. It is held as a rounded sum, what the rounding
# lost, and the number of terms that are not 0.
SUM, LOST, TERMS = range(3)

# A cost that is less than this share of the squares that it is the difference of has lost digits.
_CANCELLED = 1e-3
_NEVER = np.float32(np.inf)


@inline
def _term(metric: int, difference: float, weight: float) -> float:
    """What one column adds to a Manhattan cost, or to a sum of squares."""
    return weight * (abs(difference) if metric == MANHATTAN else difference * difference)


@inline
def _added(old: Any, lost: Any, value: Any) -> tuple[Any, Any]:
    """A sum and its rounding error after one more value, by Knuth's two-sum."""
    new = old + value
    part = new - old
    return new, lost + ((old - (new - part)) + (value - part))


@cache
def sizes_kernel(metric: int) -> Callable[..., None]:
    """The kernel that finds each prototype's size; under cosine, its squared length."""

    @kernel
    def find_sizes(prototypes: Floats, weights: Floats, strip: Floats, sizes: Floats) -> None:
        for label in range(len(prototypes)):
            sums = losses = counts = zero_strip()
            for column in range(0, len(weights), STRIP):
                left = len(weights) - column
                point = load_strip(prototypes, label * len(weights) + column, left)
                values = term(metric, point, load_strip(weights, column, left))
                sums, losses = _added(sums, losses, values)
                counts = where(values > 0, counts + 1, counts)
            store(strip, 0, sums)
            size, lost = 0.0, total(losses)
            for lane in range(STRIP):
                size, lost = _added(size, lost, strip[lane])
            sizes[label, SUM], sizes[label, LOST], sizes[label, TERMS] = size, lost, total(counts)

    return find_sizes


@kernel
def fill_tile(prototypes: Floats, factors: Floats, weights: Floats, tile: Floats) -> None:
    """Write prototypes, times their factors and the feature weights, into the tile's lanes."""
    for column in range(len(weights)):
        for lane in range(len(prototypes)):
            tile[column, lane] = prototypes[lane, column] * factors[lane] * weights[column]


@cache
def _products(n_lanes: int) -> Callable[..., None]:
    """The function that writes rows' products with all prototypes, in the tiles' precision.

    `out` starts as zeros.
    """
    load_lanes = loader(n_lanes)

    @inline
    def add(cells: Cells, at: int, tile: Floats, sums: Any) -> Any:
        column, value = cells.columns[np.uintp(at)], cells.data[np.uintp(at)]
        return multiply_add(load_lanes(tile, column * n_lanes), value, sums)

    @inline
    def find_products(cells: Cells, rows: Ints, tiles: Floats, out: Floats) -> None:
        data, columns, starts = cells
        # One tile serves all rows before the next, so that its commonest columns stay in the cache.
        for number in range(len(tiles)):
            tile = tiles[number]
            for i in range(len(rows)):
                at, stop = starts[rows[i]], starts[rows[i] + 1]
                ahead = starts[rows[i + 2 if i + 2 < len(rows) else i]] - at
                # One sum would wait for each addition.
                a = b = c = d = load_lanes(out, i * out.shape[1] + number * n_lanes)
                while at + 4 <= stop:
                    prefetch(data, at + ahead)
                    prefetch(columns, at + ahead)
                    a, b = add(cells, at, tile, a), add(cells, at + 1, tile, b)
                    c, d = add(cells, at + 2, tile, c), add(cells, at + 3, tile, d)
                    at += 4
                for last in range(at, stop):
                    a = add(cells, last, tile, a)
                store(out, i * out.shape[1] + number * n_lanes, (a + b) + (c + d))

    return find_products


@cache
def _pair_cost(metric: int) -> Callable[..., float]:
    """The function that gives the cost from one row to one prototype, to nearly every digit."""

    @inline
    def by_difference(cells: Cells, row: int, point: Floats, size: Floats, weights: Floats) -> Any:
        # The columns that the row lacks add the prototype's size, less that of the other columns.
        cost = covered = lost = 0.0
        n_terms = 0
        for at in span(cells, row):
            column = np.uintp(cells.columns[at])
            cost += _term(metric, cells.data[at] - point[column], weights[column])
            value = _term(metric, point[column], weights[column])
            covered, lost = _added(covered, lost, value)
            n_terms += value > 0
        rest = (size[SUM] - covered) + (size[LOST] - lost)
        return cost + rest if n_terms < size[TERMS] and rest > 0 else cost

    @inline
    def by_angle(cells: Cells, row: int, point: Floats, size: Floats, weights: Floats) -> Any:
        for factor in RETRY_FACTORS:
            product = own = 0.0
            for at in span(cells, row):
                column, value = np.uintp(cells.columns[at]), cells.data[at] * factor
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
            prefetch_cells(cells, rows, i)
            j = labels[row]
            out[row] = cost_of(cells, row, prototypes[j], sizes[j], weights) if j >= 0 else np.nan

    return costs


@inline
def _two_least(scores: Floats) -> tuple[float, float]:
    """The least score and the next. To hide the first by a store would stall the next load."""
    firsts = seconds = fill(_NEVER)
    for at in range(0, len(scores), WIDTH):
        own = load(scores, at)
        firsts, seconds = lesser(own, firsts), lesser(where(own < firsts, firsts, own), seconds)
    least = lowest(firsts)
    ties = bits(firsts == least)
    second = least if ties & (ties - 1) else lowest(where(firsts == least, seconds, firsts))
    return np.float64(least), np.float64(second)


@cache
def nearest_kernel(metric: int, n_lanes: int) -> Callable[..., None]:
    """The kernel that finds the rows' nearest prototypes, other than those `excluded`.

    Float32 scores rule out most prototypes, and their costs decide among the rest. A score is the
    prototype's entry in `starts`, less its product with the row. `reach` is at least the length of
    any prototype in the tiles. Nothing is ruled out under Manhattan. A close call leaves the row's
    margin as it is.
    """
    cost_of, find_products = _pair_cost(metric), _products(n_lanes)

    @kernel
    def nearest(
        cells: Cells,
        lengths: Floats,
        rows: Ints,
        excluded: Ints,
        model: Any,
        screen: Any,
        products: Floats,
        labels: Ints,
        margins: Floats,
    ) -> None:
        (prototypes, sizes, weights, all_ones), (tiles, starts, reach) = model, screen
        find_products(cells, rows, tiles, products)
        for i in range(len(rows)):
            row, out, length = rows[i], excluded[i] if len(excluded) else -1, lengths[rows[i]]
            scores = products[i]
            for at in range(0, len(scores), WIDTH):
                store(scores, at, load(starts, at) - load(scores, at))
            if out >= 0:
                scores[out] = _NEVER
            least, second = _two_least(scores)
            second -= 2.0**-21 * abs(second)
            screened = metric != MANHATTAN and (1 + length) * (1 + reach) + abs(least) < 2.0**120
            # Each term rounds once and may underflow, in each of the two scores that are compared.
            error = 2.0**-22 * length * reach + 2.0**-120 * (1 + length + reach)
            limit = (
                least
                + (cells.starts[row + 1] - cells.starts[row] + 6) * error
                + 2.0**-21 * abs(least)
            )
            if screened and second > limit:
                winner = first_at(scores, least)
                own = length * length if all_ones else squared_length(cells, row, weights)
                # A score is half of a squared distance, less a part that all prototypes share.
                base, scale = (2.0, 2 / np.sqrt(own)) if metric == COSINE else (own, 2.0)
                farther = np.sqrt(base * (1 + 2.0**-40) + scale * (second + limit - least))
                margins[i] = scale * (second - limit) / (2 * farther)
            else:
                winner, least = -1, np.inf
                for j in range(len(sizes)):
                    if j == out or (screened and scores[j] > limit):
                        continue
                    cost = cost_of(cells, row, prototypes[j], sizes[j], weights)
                    if cost < least or winner < 0:
                        winner, least = j, cost
            labels[i] = winner

    return nearest


@cache
def all_costs_kernel(metric: int, n_lanes: int) -> Callable[..., None]:
    """The kernel that gives the rows' costs to all prototypes, mostly from float64 products."""
    cost_of, find_products = _pair_cost(metric), _products(n_lanes)

    @kernel
    def all_costs(
        cells: Cells,
        lengths: Floats,
        rows: Ints,
        model: Any,
        tiles: Floats,
        products: Floats,
        out: Floats,
    ) -> None:
        prototypes, sizes, weights, all_ones = model
        find_products(cells, rows, tiles, products)
        for i in range(len(rows)):
            row = rows[i]
            own = lengths[row] * lengths[row] if all_ones else squared_length(cells, row, weights)
            usable = metric != MANHATTAN and 1 / SAFE_SQUARE < own < SAFE_SQUARE
            for j in range(len(sizes)):
                whole = 1.0 if metric == COSINE else own + sizes[j, SUM]
                cost = whole - products[i, j] * (1 / np.sqrt(own) if metric == COSINE else 2)
                if not (usable and cost > _CANCELLED * whole):
                    cost = cost_of(cells, row, prototypes[j], sizes[j], weights)
                out[row, j] = cost

    return all_costs
