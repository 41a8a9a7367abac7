"""The assignment of rows to moving centres, over the iterations of k-means."""

from collections.abc import Callable

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.rows import passes
from somlens.rows.block import Block
from somlens.rows.interface import Rows
from somlens.rows.medians import select_medians
from somlens.rows.memory import ArrayRows
from somlens.rows.narrowing import narrow_medians
from somlens.rows.search import Search
from somlens.rows.space import Space
from somlens.rows.tally import Tally


class Assignment:
    """Searches every row whenever it is asked, and keeps nothing per row."""

    def __init__(self, rows: Rows, search: Search) -> None:
        self.rows, self.search, self.space = rows, search, search.space

    @property
    def centres(self) -> Floats:
        """Where the centres now stand."""
        return self.search.prototypes

    def move_to(self, centres: Floats) -> None:
        """Put the centres somewhere else."""
        self.search = Search(centres, self.space)

    def middles(self) -> tuple[Floats, Flags]:
        """The point of least cost for each centre's rows, and which centres have rows at all."""
        if self.space.metric == "manhattan":
            return self._medians()
        tally = self._tally()
        means = tally.means(otherwise=self.centres)
        cosine = self.space.metric == "cosine"
        return self.space.directions(means) if cosine else means, tally.counts > 0

    def refresh(self) -> bool:
        """Recompute any running sums. True if there were some, so that `middles` may change."""
        return False

    def finish(self) -> tuple[Callable[[], Ints], passes.Fit]:
        """A way to get each row's label, and how well the centres fit."""
        if not isinstance(self.rows, ArrayRows):
            return self._labels, passes.fit(self.rows, self.search)
        labels, search = self._labels(), self.search
        fit = self.rows.reduce(
            lambda block: passes.fit_block(block, labels[block.span], search)[0], passes.Fit.merge
        )
        return lambda: labels, fit

    def _labels(self) -> Ints:
        return passes.nearest(self.rows, self.search)

    def _tally(self) -> Tally:
        search, blanks = self.search, self.rows.summary.has_blanks

        def in_block(block: Block) -> Tally:
            labels = search.rank(block.values)[0]
            return Tally.of(pulling(block, search.space), labels, len(search.prototypes), blanks)

        return self.rows.reduce(in_block, Tally.__add__, search.effort)

    def _medians(self) -> tuple[Floats, Flags]:
        if not (isinstance(self.rows, ArrayRows) and self.rows.resident):
            return narrow_medians(self.rows, self.search)
        labels = self._labels()
        mass = np.bincount(labels + 1, self.rows.weights, len(self.centres) + 1)[1:]
        return select_medians(self.rows, labels, self.centres), mass > 0


def pulling(block: Block, space: Space) -> Block:
    """The block weighted by each row's pull on its centre: under cosine, length gives no pull."""
    if space.metric != "cosine":
        return block
    origin = Search(np.zeros((1, block.values.shape[1])), Space("euclidean", space.feature_weights))
    lengths = np.sqrt(origin.costs(block.values, np.zeros(len(block.values), np.int32)))
    weights = 1.0 if block.weights is None else block.weights
    return block._replace(weights=weights / np.where(lengths > 0, lengths, np.inf))
