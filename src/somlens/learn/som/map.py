"""A trained map, and how well it fits rows.

A row's *unit* is its best-matching unit: the one whose codebook vector is nearest.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.learn.som.grid import Grid
from somlens.rows.interface import Block, Rows
from somlens.rows.passes import label_block
from somlens.rows.search import Search, Space


@dataclass(frozen=True)
class Map:
    """A grid, its (units, columns) codebook, each unit's weight of rows, and each epoch's error."""

    grid: Grid
    codebook: Floats
    hits: Floats
    errors: Floats

    def __post_init__(self) -> None:
        if self.codebook.ndim != 2 or not len(self.codebook) == self.hits.size == self.grid.n_units:
            raise InputError("The codebook does not match its grid.")


def quantization_error(rows: Rows, som: Map, space: Space) -> float:
    """The mean distance, not squared, from a row to its unit."""
    search = Search(som.codebook, space)
    return _row_mean(
        rows, search, lambda values, units: space.distances(search.costs(values, units))
    )


def topographic_error(rows: Rows, som: Map, space: Space) -> float:
    """The share of rows whose two nearest units are not neighbours."""
    search = Search(som.codebook, space)

    def apart(values: Floats, units: Ints) -> Floats:
        seconds = search.runner_up(values, units)
        return np.where(som.grid.adjacent(units, seconds) | (seconds < 0), 0.0, 1.0)

    return _row_mean(rows, search, apart)


def u_matrix(som: Map, space: Space) -> Floats:
    """Ultsch's U-matrix: each unit's mean distance to its neighbours."""
    search, neighbours = Search(som.codebook, space), som.grid.neighbours
    distances = [space.distances(search.costs(som.codebook, others)) for others in neighbours.T]
    means: Floats = np.nansum(distances, axis=0) / np.maximum((neighbours >= 0).sum(axis=1), 1)
    return means


def _row_mean(rows: Rows, search: Search, measure: Callable[[Floats, Ints], Floats]) -> float:
    def in_block(block: Block) -> Floats:
        units = label_block(block, search)
        return weighted_total(measure(block.values, units), units, block.weights)

    sums = rows.reduce(in_block, operator.add, search.effort)
    if not sums[1]:
        raise InputError("Every row of X that has weight is blank (NaN): nothing to measure.")
    return float(sums[0] / sums[1])


def weighted_total(amounts: Floats, units: Ints, weights: Floats | None) -> Floats:
    """The weighted sum of `amounts`, and the weight, over the rows that have a unit."""
    weights = (units >= 0) * (1.0 if weights is None else weights)
    return np.array([(np.where(weights > 0, amounts, 0) * weights).sum(), weights.sum()])
