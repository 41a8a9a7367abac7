"""The passes that search the rows: for labels, sums, costs, the farthest rows or distances.

A `Tally`, the sums of the rows per prototype, is all that k-means and the batch map need from one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.kernels.costs import add_costs
from somlens.kernels.lanes import STRIP, aligned_empty, padded
from somlens.kernels.sums import COUNT, MASS, add_rows, add_rows_with_blanks
from somlens.rows.interface import Block, Rows
from somlens.rows.search import Search
from somlens.rows.sparse import Sparse

# Each block has a tally to clear and merge, so with fewer rows for each prototype there are fewer.
_ROWS_PER_TALLY = 128


def nearest(rows: Rows, search: Search) -> Ints:
    """Each row's nearest prototype, as `label_block` gives it."""
    return rows.map(lambda block: label_block(block, search), search.effort)


def label_block(block: Block, search: Search) -> Ints:
    """Each row's nearest prototype; -1 for a row with nothing usable. Infinity is an error."""
    labels = search.rank(block.values)
    if labels.min(initial=0) < 0:
        refuse_infinity(block, np.flatnonzero(labels < 0))
    return labels


def distances(rows: Rows, search: Search) -> Floats:
    """The rows x prototypes matrix of distances; NaN for a row with nothing usable."""

    def in_block(block: Block) -> Floats:
        costs = search.all_costs(block.values)
        refuse_infinity(block, np.flatnonzero(~np.isfinite(costs[:, 0])))
        return search.space.distances(costs)

    return rows.map(in_block, 4 * search.effort)


def refuse_infinity(block: Block, suspects: Ints | None = None) -> None:
    """Raise an error that names the first infinite cell, among some rows of a block or all."""
    if isinstance(block.values, Sparse):  # Their cells were checked when they were made.
        return
    cells = block.values if suspects is None else block.values[suspects]
    for row, column in np.argwhere(np.isinf(cells))[:1]:
        number = block.start + (row if suspects is None else suspects[row])
        raise InputError(
            f"Input X contains infinity in row {number}, column {column}. "
            "Correct it, or make it NaN to leave the cell blank."
        )


@dataclass(frozen=True)
class Tally:
    """Sums of rows per prototype. With blanks, `observed` holds the weight behind each sum."""

    n_columns: int
    totals: Floats
    observed: Floats | None = None

    @classmethod
    def empty(cls, n_prototypes: int, n_columns: int, blanks: bool = False) -> "Tally":
        """The tally of no rows."""
        tables = aligned_empty((1 + blanks, n_prototypes, padded(n_columns) + STRIP), np.float64)
        tables.fill(0)
        return cls(n_columns, tables[0], tables[1] if blanks else None)

    @classmethod
    def of(cls, block: Block, labels: Ints, n_prototypes: int, blanks: bool) -> "Tally":
        """The tally of a block by int32 `labels`. Rows labelled -1 are left out."""
        tally = cls.empty(n_prototypes, block.values.shape[1], blanks)
        if isinstance(block.values, Sparse):
            block.values.add_to(
                tally.totals, np.flatnonzero(labels >= 0), labels, block.kernel_weights
            )
        elif tally.observed is not None:
            add_rows_with_blanks(
                block.values, labels, block.kernel_weights, tally.totals, tally.observed
            )
        else:
            add_rows(block.values, labels, block.kernel_weights, tally.totals)
        return tally

    def __add__(self, other: "Tally") -> "Tally":
        totals = self.totals + other.totals
        if self.observed is None or other.observed is None:
            return Tally(self.n_columns, totals)
        return Tally(self.n_columns, totals, self.observed + other.observed)

    @property
    def sums(self) -> Floats:
        """(prototypes, columns) weighted sums of the observed cells."""
        return self.totals[:, : self.n_columns]

    @property
    def denominators(self) -> Floats:
        """The weight behind each sum: (prototypes, columns), or without blanks (prototypes, 1)."""
        if self.observed is None:
            return self.totals[:, MASS, None]
        return self.observed[:, : self.n_columns]

    @property
    def mass(self) -> Floats:
        """The summed weight of each prototype's rows."""
        return self.totals[:, MASS]

    @property
    def counts(self) -> Floats:
        """How many rows of positive weight each prototype has."""
        return self.totals[:, COUNT]

    def means(self, otherwise: Floats | None = None) -> Floats:
        """Each prototype's mean row. Where nothing was observed: `otherwise`, or NaN."""
        denominators = self.denominators
        if denominators.min() > 0:
            return self.sums / denominators
        out = np.full(self.sums.shape, np.nan) if otherwise is None else otherwise.copy()
        return np.divide(self.sums, denominators, out=out, where=denominators > 0)


def tally_by(rows: Rows, labels: Ints, n_prototypes: int, blanks: bool) -> Tally:
    """The sums of the rows by their int32 `labels`."""
    return rows.reduce(
        lambda block: Tally.of(block, labels[block.span], n_prototypes, blanks),
        Tally.__add__,
        min(rows.n_rows / (_ROWS_PER_TALLY * n_prototypes), 1),
    )


def tally(rows: Rows, search: Search) -> Tally:
    """The sums of the rows by their nearest prototype."""
    size, blanks = len(search.prototypes), rows.summary.has_blanks
    return rows.reduce(
        lambda block: Tally.of(block, label_block(block, search), size, blanks),
        Tally.__add__,
        search.effort,
    )


class Inertia(NamedTuple):
    """Each prototype's weight of rows and their weighted cost, and the largest cost of one row."""

    mass: Floats
    errors: Floats
    worst: float

    @property
    def total(self) -> float:
        """The weighted cost of all rows."""
        return float(self.errors.sum())

    def merge(self, other: "Inertia") -> "Inertia":
        """The inertia of two blocks together."""
        return Inertia(
            self.mass + other.mass, self.errors + other.errors, max(self.worst, other.worst)
        )


def inertia(rows: Rows, search: Search) -> Inertia:
    """The rows' weighted costs to their nearest prototypes."""
    return rows.reduce(
        lambda block: block_inertia(block, label_block(block, search), search)[0],
        Inertia.merge,
        search.effort,
    )


def block_inertia(block: Block, labels: Ints, search: Search) -> tuple[Inertia, Floats]:
    """The inertia of a block by int32 `labels`, and each row's weighted cost; 0 for label -1."""
    costs, size = search.costs(block.values, labels), len(search.prototypes)
    mass, errors = np.zeros(size), np.zeros(size)
    return Inertia(
        mass, errors, add_costs(costs, labels, block.kernel_weights, mass, errors)
    ), costs


class Farthest(NamedTuple):
    """The rows of highest weighted cost, highest first and then by number."""

    numbers: Ints
    costs: Floats
    values: Floats
    weights: Floats


def farthest(rows: Rows, search: Search, count: int, known: Ints | None = None) -> Farthest:
    """The `count` rows, at most, that the prototypes fit worst. Rows of cost 0 are left out.

    Labels that are `known` save the search.
    """

    def in_block(block: Block) -> Farthest:
        labels = label_block(block, search) if known is None else known[block.span]
        costs = block_inertia(block, labels, search)[1]
        if search.space.metric == "cosine":
            # No centre could fit a row of zeros, which has no direction.
            costs *= block.values.any(axis=1)
        floor = np.partition(costs, -count)[-count] if count < len(costs) else 0
        top = np.flatnonzero((costs >= floor) & (costs > 0))
        top = top[np.argsort(-costs[top], kind="stable")[:count]]
        weights = np.ones(len(top)) if block.weights is None else block.weights[top]
        return Farthest(block.start + top, costs[top], block.values[top], weights)

    def merge(a: Farthest, b: Farthest) -> Farthest:
        top = np.argsort(-np.concatenate([a.costs, b.costs]), kind="stable")[:count]
        return Farthest._make(np.concatenate(pair)[top] for pair in zip(a, b, strict=True))

    return rows.reduce(in_block, merge, search.effort if known is None else 1)
