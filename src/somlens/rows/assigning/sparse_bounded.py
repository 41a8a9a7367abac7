"""Assigning sparse rows, with Hamerly's bound and running sums."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.bounds import MOST_SHRINKAGE
from somlens.rows.assigning.assigner import Assigner
from somlens.rows.interface import Block
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally
from somlens.rows.search import Search
from somlens.rows.sparse import Sparse

# A move is taken to be this share longer than measured, which covers the rounding of its cost.
_ROUNDING = 1e-7


class SparseAssigner(Assigner):
    """Searches only the rows whose margins may be used up, and sums only those that move."""

    rows: ArrayRows
    _held: Floats
    _traffic: Floats

    def __init__(self, rows: ArrayRows, values: Sparse, search: Search) -> None:
        super().__init__(rows, search)
        self._values = values
        lengths = values.lengths(self.space.weights(rows.n_columns))
        self._row_weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
        if self.space.metric == "cosine":
            self._row_weights = self._row_weights / np.where(lengths > 0, lengths, np.inf)
        self._sizes = np.array([self._row_weights, self._row_weights * lengths])
        self._row_labels, self._margins = search.sparse.rank(values, np.arange(rows.n_rows))
        self._exact = False
        self.refresh()

    def move_to(self, centres: Floats) -> None:
        before, labels = self.centres, self._row_labels
        super().move_to(centres)
        self._margins -= _travel(before, self.search)[labels]
        stale = np.flatnonzero(~(self._margins > 0))
        winners, self._margins[stale] = self.search.sparse.rank(self._values, stale)
        changed = winners != labels[stale]
        moved, winners = stale[changed], winners[changed]
        if not len(moved):
            return
        self._values.add_to(self._running.totals, moved, labels, -self._row_weights)
        self._held -= self._by_cluster(moved)
        labels[moved], self._exact = winners, False
        self._values.add_to(self._running.totals, moved, labels, self._row_weights)
        arrived = self._by_cluster(moved)
        self._held, self._traffic = self._held + arrived, self._traffic + arrived
        if (self._traffic > MOST_SHRINKAGE * self._held).any():
            self.refresh()

    def refresh(self) -> bool:
        if self._exact:
            return False
        block = Block(self.rows.values, self._row_weights, 0)
        self._running = Tally.of(block, self._row_labels, len(self.centres), False)
        self._held = self._by_cluster(slice(None))
        self._traffic, self._exact = self._held.copy(), True
        return True

    def _labels(self) -> Ints:
        return self._row_labels

    def _tally(self) -> Tally:
        return self._running

    def _by_cluster(self, some: Ints | slice) -> Floats:
        """Bounds on what these rows add to each cluster's mass and sums."""
        labels = self._row_labels[some]
        return np.array([np.bincount(labels, own[some], len(self.centres)) for own in self._sizes])


def _travel(before: Floats, search: Search) -> Floats:
    """How much margin a row of each cluster can have lost since the centres were `before`."""
    costs = search.costs(before, np.arange(len(before)))
    cosine = search.space.metric == "cosine"
    steps = np.sqrt(2 * costs) + _ROUNDING if cosine else np.sqrt(costs) * (1 + _ROUNDING)
    lost: Floats = steps + steps.max()
    return lost
