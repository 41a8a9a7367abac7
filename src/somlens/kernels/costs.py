"""The float64 cost from a row to one prototype, strip by strip.

The terms are not added in column order, so the last bits can differ from those of `exact.py`.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import COSINE, RETRY_FACTORS, SAFE_SQUARE, observed_share, term
from somlens.kernels.lanes import STRIP, load_strip, total, where, zero_strip
from somlens.kernels.sums import strip_of


@inline
def _strips(
    rows: Floats, row: int, points: Floats, label: int, weights: Floats, column: int
) -> Any:
    """A strip of a row, of a point and of the weights."""
    left = len(weights) - column
    point = load_strip(points, label * len(weights) + column, left)
    return strip_of(rows, row, column), point, load_strip(weights, column, left)


@inline
def _observed(strips: Any) -> Any:
    """`strips` with 0 for the row and the point where a cell is blank or has no weight."""
    x, c, w = strips
    counts = where(x == x, w, 0) > 0
    return where(counts, x, 0), where(counts, c, 0), w


@cache
def pair_cost(metric: int) -> Callable[..., float]:
    """The function that gives the cost from one row to one point."""

    @inline
    def by_difference(rows: Floats, row: int, points: Floats, label: int, weights: Floats) -> float:
        terms = zero_strip()
        for column in range(0, len(weights), STRIP):
            x, c, w = _strips(rows, row, points, label, weights, column)
            terms = terms + term(metric, x - c, w)
        cost: float = total(terms)
        if cost == cost:
            return cost
        # Only a row with blanks pays for leaving them out.
        terms = zero_strip()
        for column in range(0, len(weights), STRIP):
            x, c, w = _observed(_strips(rows, row, points, label, weights, column))
            terms = terms + term(metric, x - c, w)
        return float(total(terms)) / observed_share(rows, row, weights)

    @inline
    def by_angle(rows: Floats, row: int, points: Floats, label: int, weights: Floats) -> float:
        for factor in RETRY_FACTORS:
            products = own = other = zero_strip()
            for column in range(0, len(weights), STRIP):
                x, c, w = _observed(_strips(rows, row, points, label, weights, column))
                x = x * factor
                products, own, other = products + w * x * c, own + w * x * x, other + w * c * c
            if 1 / SAFE_SQUARE < total(own) < SAFE_SQUARE:
                break
        length = np.sqrt(total(own)) * np.sqrt(total(other))
        cost: float = 1 - total(products) / length if length > 0 else 1.0
        return cost if cost > 0 else 0.0

    return by_angle if metric == COSINE else by_difference


@cache
def costs_kernel(metric: int) -> Callable[..., None]:
    """The kernel that gives each row's cost to the prototype of its label; NaN for label -1."""
    cost_of = pair_cost(metric)

    @kernel
    def costs(rows: Floats, labels: Ints, prototypes: Floats, weights: Floats, out: Floats) -> None:
        for row in range(len(rows)):
            label = labels[row]
            out[row] = cost_of(rows, row, prototypes, label, weights) if label >= 0 else np.nan

    return costs


@kernel
def add_costs(costs: Floats, labels: Ints, weights: Floats, mass: Floats, errors: Floats) -> float:
    """Return the largest weighted cost. Weight `costs` in place, and sum them and the weights."""
    worst = 0.0
    for row in range(len(costs)):
        label, weight = labels[row], weights[row] if len(weights) else 1.0
        costs[row] = cost = costs[row] * weight if label >= 0 and weight > 0 else 0.0
        if label >= 0:
            mass[label] += weight
            errors[label] += cost
        worst = cost if cost > worst else worst
    return worst
