"""The assignment of rows to moving centres, over the iterations of k-means."""

from collections.abc import Callable

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.kernels.bounds import move_rows, pick_stale
from somlens.rows import passes
from somlens.rows.block import Block
from somlens.rows.interface import Rows
from somlens.rows.medians import select_medians
from somlens.rows.memory import ArrayRows
from somlens.rows.narrowing import narrow_medians
from somlens.rows.search import Search
from somlens.rows.space import Space
from somlens.rows.tally import Tally

_BOUNDED_WORK = 150_000  # cells x effort from which bounds save more than their upkeep
_SCAN_EFFORT = 0.05  # of checking a row's bound
_MOST_SHRINKAGE = 1e4  # of a running sum, before too few of its digits are left
_ROUND_UP = 1 + 1e-9


def assignment_of(rows: Rows, space: Space, centres: Floats) -> "Assignment":
    """The fastest kind of assignment that these rows allow. All kinds give the same labels."""
    search = Search(centres, space)
    if (
        isinstance(rows, ArrayRows)
        and rows.resident
        and rows.n_rows * (rows.n_columns + 8) * search.effort > _BOUNDED_WORK
        and space.metric != "manhattan"
        and not rows.summary.has_blanks
    ):
        return BoundedAssignment(rows, search)
    return Assignment(rows, search)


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
            return Tally.of(_pulling(block, search.space), labels, len(search.prototypes), blanks)

        return self.rows.reduce(in_block, Tally.__add__, search.effort)

    def _medians(self) -> tuple[Floats, Flags]:
        if not (isinstance(self.rows, ArrayRows) and self.rows.resident):
            return narrow_medians(self.rows, self.search)
        labels = self._labels()
        mass = np.bincount(labels + 1, self.rows.weights, len(self.centres) + 1)[1:]
        return select_medians(self.rows, labels, self.centres), mass > 0


class BoundedAssignment(Assignment):
    """Searches only the rows that may have changed cluster, and keeps running sums.

    It holds 8 bytes a row, or 16 under cosine.
    """

    rows: ArrayRows

    def __init__(self, rows: ArrayRows, search: Search) -> None:
        super().__init__(rows, search)
        if self.space.metric == "cosine":
            pulls = rows.map(lambda block: _pulling(block, self.space).kernel_weights)
            self._pulling = ArrayRows(rows.values, pulls, rows.n_jobs)
        else:
            self._pulling = rows
        self._own = np.full(rows.n_rows, -1, np.int32)
        self._limits = np.zeros(rows.n_rows, np.float32)
        self._travel: Floats = np.zeros(len(self.centres))
        self._zoom = search.zoom  # limits and travel stay in these units, which suit float32
        self._scales = self.space.scales(rows.n_columns) * self._zoom
        self._running = Tally.empty(*self.centres.shape)
        self._peaks: Floats = np.zeros(len(self.centres))
        self._stale_share = 1.0
        self._follow()
        self._exact = True

    def move_to(self, centres: Floats) -> None:
        before, after = self.centres, centres
        if self.space.metric == "cosine":
            before, after = self.space.directions(before), self.space.directions(after)
        steps = np.sqrt(np.square((after - before) * self._scales).sum(axis=1))
        # A row's own centre can have moved away from it, and the fastest other one towards it.
        fastest = steps.argmax()
        others = np.full_like(steps, steps[fastest])
        others[fastest] = np.delete(steps, fastest).max(initial=0)
        self._travel = (self._travel + steps + others) * _ROUND_UP
        super().move_to(centres)
        self._follow()

    def refresh(self) -> bool:
        if self._exact:
            return False
        self._running = self._pulling.reduce(
            lambda block: Tally.of(block, self._own[block.span], len(self.centres), False),
            Tally.__add__,
        )
        self._peaks, self._exact = self._sizes(), True
        return True

    def _labels(self) -> Ints:
        return self._own

    def _tally(self) -> Tally:
        return self._running

    def _sizes(self) -> Floats:
        """How large each cluster's sums are: their rounding is in proportion to the peak."""
        sizes: Floats = np.abs(self._running.sums * self._scales).sum(axis=1) + self._running.mass
        return sizes

    def _follow(self) -> None:
        effort = _SCAN_EFFORT + self._stale_share * self.search.effort
        changes, n_stale, n_moved = self._pulling.reduce(
            self._follow_block, lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]), effort
        )
        self._stale_share = n_stale / self.rows.n_rows
        if n_moved:
            self._running, self._exact = self._running + changes, False
            sizes = self._sizes()
            self._peaks = np.maximum(self._peaks, sizes)
            if (self._peaks > _MOST_SHRINKAGE * sizes).any():
                self.refresh()

    def _follow_block(self, block: Block) -> tuple[Tally, int, int]:
        labels, limits = self._own[block.span], self._limits[block.span]
        picked = np.empty(len(labels), np.int32)
        picked = picked[: pick_stale(labels, limits, self._travel, picked)]
        winners, gaps = self.search.rank(block.values, picked)
        changes = Tally.empty(*self.centres.shape)
        unit = self._zoom / self.search.zoom
        found = picked, winners, gaps, unit
        state = self._travel, labels, limits, changes.totals
        return changes, len(picked), move_rows(block.values, block.kernel_weights, *found, *state)


def _pulling(block: Block, space: Space) -> Block:
    """The block weighted by each row's pull on its centre: under cosine, length gives no pull."""
    if space.metric != "cosine":
        return block
    origin = Search(np.zeros((1, block.values.shape[1])), Space("euclidean", space.feature_weights))
    lengths = np.sqrt(origin.costs(block.values, np.zeros(len(block.values), np.int32)))
    weights = 1.0 if block.weights is None else block.weights
    return block._replace(weights=weights / np.where(lengths > 0, lengths, np.inf))
