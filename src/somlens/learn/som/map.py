"""A trained map, and how well it fits rows."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.learn.som.grid import Grid
from somlens.rows.interface import Block, Rows, as_values
from somlens.rows.passes import Tally, label_block
from somlens.rows.search import Search, Space

_ERROR_ROWS = 4096  # on which an epoch's error is measured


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


def survey(rows: Rows, codebook: Floats, space: Space) -> tuple[Tally, float]:
    """The rows' sums by unit, and the quantization error of a few thousand evenly spaced rows."""
    search, blanks = Search(codebook, space), rows.summary.has_blanks
    step = max(rows.n_rows // _ERROR_ROWS, 1)

    def in_block(block: Block) -> tuple[Tally, Floats]:
        labels, some = label_block(block, search), slice(-block.start % step, None, step)
        weights = None if block.weights is None else block.weights[some]
        distances = space.distances(search.costs(as_values(block.values[some]), labels[some]))
        return Tally.of(block, labels, len(codebook), blanks), _sums(
            distances, labels[some], weights
        )

    tally, sums = rows.reduce(in_block, lambda a, b: (a[0] + b[0], a[1] + b[1]), search.effort)
    return tally, _mean(sums)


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
    """Each unit's mean distance to its neighbours."""
    search, neighbours = Search(som.codebook, space), som.grid.neighbours
    distances = [space.distances(search.costs(som.codebook, others)) for others in neighbours.T]
    means: Floats = np.nansum(distances, axis=0) / np.maximum((neighbours >= 0).sum(axis=1), 1)
    return means


def _row_mean(rows: Rows, search: Search, measure: Callable[[Floats, Ints], Floats]) -> float:
    def in_block(block: Block) -> Floats:
        units = label_block(block, search)
        return _sums(measure(block.values, units), units, block.weights)

    sums = rows.reduce(in_block, operator.add, search.effort)
    if not sums[1]:
        raise InputError("Every row of X that has weight is blank (NaN): nothing to measure.")
    return _mean(sums)


def _sums(amounts: Floats, units: Ints, weights: Floats | None) -> Floats:
    """The weighted sum of `amounts`, and the weight, over the rows that have a unit."""
    weights = (units >= 0) * (1.0 if weights is None else weights)
    return np.array([(np.where(weights > 0, amounts, 0) * weights).sum(), weights.sum()])


def _mean(sums: Floats) -> float:
    return float(sums[0] / sums[1]) if sums[1] else 0.0
