"""The passes over rows: each searches every block and keeps something small of it."""

import operator
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.rows.block import Block
from somlens.rows.interface import Rows
from somlens.rows.search import Search
from somlens.rows.tally import Tally


class Fit(NamedTuple):
    """How well prototypes fit rows: weighted sums, and the largest weighted cost of one row."""

    cost: float
    mass: Floats
    worst: float

    @classmethod
    def of(cls, block: Block, labels: Ints, search: Search) -> "Fit":
        """The fit of one block."""
        costs = weighted_costs(block, labels, search)
        mass = np.bincount(labels + 1, block.weights, len(search.prototypes) + 1)[1:]
        return cls(float(costs.sum()), mass.astype(np.float64), float(costs.max()))

    def merge(self, other: "Fit") -> "Fit":
        """The fit of two blocks together."""
        return Fit(self.cost + other.cost, self.mass + other.mass, max(self.worst, other.worst))


class Farthest(NamedTuple):
    """The rows of highest weighted cost, highest first and then by number."""

    numbers: Ints
    costs: Floats
    values: Floats
    weights: Floats


def weighted_costs(block: Block, labels: Ints, search: Search) -> Floats:
    """Each row's cost times its weight; 0 for a row with no label or no weight."""
    costs = search.costs(block.values, labels)
    if block.weights is not None:
        costs = np.where(block.weights > 0, costs, 0) * block.weights
    return np.fmax(costs, 0) if labels.min() < 0 else costs


def label_block(block: Block, search: Search) -> Ints:
    """Each row's nearest prototype; -1 for a row with nothing usable. Infinity is an error."""
    labels = search.rank(block.values)[0]
    if labels.min(initial=0) < 0:
        _refuse_infinity(block, np.flatnonzero(labels < 0))
    return labels


def nearest(rows: Rows, search: Search) -> Ints:
    """Each row's nearest prototype, as `label_block` gives it."""
    return rows.map(lambda block: label_block(block, search), search.effort)


def tally(rows: Rows, search: Search) -> Tally:
    """The sums of the rows by their nearest prototype."""
    size, blanks = len(search.prototypes), rows.summary.has_blanks
    return rows.reduce(
        lambda block: Tally.of(block, label_block(block, search), size, blanks),
        operator.add,
        search.effort,
    )


def fit(rows: Rows, search: Search) -> Fit:
    """How well the prototypes fit the rows."""
    return rows.reduce(
        lambda block: Fit.of(block, label_block(block, search), search), Fit.merge, search.effort
    )


def farthest(rows: Rows, search: Search, count: int) -> Farthest:
    """The `count` rows, at most, that the prototypes fit worst. Rows of cost 0 are left out."""

    def in_block(block: Block) -> Farthest:
        costs = weighted_costs(block, label_block(block, search), search)
        floor = np.partition(costs, -count)[-count] if count < len(costs) else 0
        top = np.flatnonzero((costs >= floor) & (costs > 0))
        top = top[np.argsort(-costs[top], kind="stable")[:count]]
        weights = np.ones(len(top)) if block.weights is None else block.weights[top]
        return Farthest(block.start + top, costs[top], block.values[top], weights)

    def merge(a: Farthest, b: Farthest) -> Farthest:
        top = np.argsort(-np.concatenate([a.costs, b.costs]), kind="stable")[:count]
        return Farthest(*(np.concatenate(pair)[top] for pair in zip(a, b, strict=True)))

    return rows.reduce(in_block, merge, search.effort)


def distances(rows: Rows, search: Search) -> Floats:
    """The rows x prototypes matrix of distances; NaN for a row with nothing usable."""

    def in_block(block: Block) -> Floats:
        costs = search.all_costs(block.values)
        _refuse_infinity(block, np.flatnonzero(~np.isfinite(costs[:, 0])))
        return search.space.distances(costs)

    return rows.map(in_block, 4 * search.effort)


def _refuse_infinity(block: Block, suspects: Ints) -> None:
    cells = block.values[suspects].astype(np.float64)
    for wrong, cause in (np.isinf(cells), "infinity"), (np.abs(cells) > 1e150, "a value too large"):
        for row, column in np.argwhere(wrong)[:1]:
            raise InputError(
                f"Input X contains {cause} ({cells[row, column]}) in row "
                f"{block.start + suspects[row]}, column {column}. "
                "Correct it, or make it NaN to leave the cell blank."
            )
