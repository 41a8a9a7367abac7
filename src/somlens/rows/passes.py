"""The passes over rows: each searches every block and keeps something small of it."""

from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.kernels.sums import add_costs
from somlens.rows.block import Block
from somlens.rows.interface import Rows
from somlens.rows.search import Search
from somlens.rows.tally import Tally


class Fit(NamedTuple):
    """Each prototype's weight of rows and their weighted cost, and the largest cost of one row."""

    mass: Floats
    errors: Floats
    worst: float

    @property
    def cost(self) -> float:
        """The weighted cost of all rows."""
        return float(self.errors.sum())

    def merge(self, other: "Fit") -> "Fit":
        """The fit of two blocks together."""
        return Fit(self.mass + other.mass, self.errors + other.errors, max(self.worst, other.worst))


class Farthest(NamedTuple):
    """The rows of highest weighted cost, highest first and then by number."""

    numbers: Ints
    costs: Floats
    values: Floats
    weights: Floats


def fit_block(block: Block, labels: Ints, search: Search) -> tuple[Fit, Floats]:
    """The fit of a block by int32 `labels`, and each row's weighted cost; 0 for label -1."""
    costs, size = search.costs(block.values, labels), len(search.prototypes)
    mass, errors = np.zeros(size), np.zeros(size)
    return Fit(mass, errors, add_costs(costs, labels, block.kernel_weights, mass, errors)), costs


def label_block(block: Block, search: Search) -> Ints:
    """Each row's nearest prototype; -1 for a row with nothing usable. Infinity is an error."""
    labels = search.rank(block.values)[0]
    if labels.min(initial=0) < 0:
        unplaced = np.flatnonzero(labels < 0)
        refuse_infinity(block, unplaced)
        # If a row has a usable cell, every cost overflowed: a tie, which the first prototype wins.
        usable = ~np.isnan(block.values[unplaced]) & (
            search.space.weights(block.values.shape[1]) > 0
        )
        labels[unplaced[usable.any(axis=1)]] = 0
    return labels


def nearest(rows: Rows, search: Search) -> Ints:
    """Each row's nearest prototype, as `label_block` gives it."""
    return rows.map(lambda block: label_block(block, search), search.effort)


def tally(rows: Rows, search: Search) -> Tally:
    """The sums of the rows by their nearest prototype."""
    size, blanks = len(search.prototypes), rows.summary.has_blanks
    return rows.reduce(
        lambda block: Tally.of(block, label_block(block, search), size, blanks),
        Tally.__add__,
        search.effort,
    )


def fit(rows: Rows, search: Search) -> Fit:
    """How well the prototypes fit the rows."""
    return rows.reduce(
        lambda block: fit_block(block, label_block(block, search), search)[0],
        Fit.merge,
        search.effort,
    )


def farthest(rows: Rows, search: Search, count: int) -> Farthest:
    """The `count` rows, at most, that the prototypes fit worst. Rows of cost 0 are left out."""

    def in_block(block: Block) -> Farthest:
        costs = fit_block(block, label_block(block, search), search)[1]
        if search.space.metric == "cosine":
            costs *= block.values.any(axis=1)  # no centre could fit a row with no direction
        floor = np.partition(costs, -count)[-count] if count < len(costs) else 0
        top = np.flatnonzero((costs >= floor) & (costs > 0))
        top = top[np.argsort(-costs[top], kind="stable")[:count]]
        weights = np.ones(len(top)) if block.weights is None else block.weights[top]
        return Farthest(block.start + top, costs[top], block.values[top], weights)

    def merge(a: Farthest, b: Farthest) -> Farthest:
        top = np.argsort(-np.concatenate([a.costs, b.costs]), kind="stable")[:count]
        return Farthest._make(np.concatenate(pair)[top] for pair in zip(a, b, strict=True))

    return rows.reduce(in_block, merge, search.effort)


def distances(rows: Rows, search: Search) -> Floats:
    """The rows x prototypes matrix of distances; NaN for a row with nothing usable."""

    def in_block(block: Block) -> Floats:
        costs = search.all_costs(block.values)
        refuse_infinity(block, np.flatnonzero(~np.isfinite(costs[:, 0])))
        return search.space.distances(costs)

    return rows.map(in_block, 4 * search.effort)


def refuse_infinity(block: Block, suspects: Ints | None = None) -> None:
    """Raise an error that names the first infinite cell, among some rows of a block or all."""
    cells = block.values if suspects is None else block.values[suspects]
    for row, column in np.argwhere(np.isinf(cells))[:1]:
        number = block.start + (row if suspects is None else suspects[row])
        raise InputError(
            f"Input X contains infinity in row {number}, column {column}. "
            "Correct it, or make it NaN to leave the cell blank."
        )
