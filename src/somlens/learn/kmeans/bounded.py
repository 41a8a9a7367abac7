"""Assigning rows in memory with bounds, which skip what cannot have changed.

Hamerly's bound (`kernels/bounds.py`) skips whole rows, and is the quicker once few of them move.
Bundles (`rows/bundles.py`) skip most centres for every row, and are the quicker with many centres.
"""

import math

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.bounds import add_travel, move_rows, pick_stale, renew_bounds, subtract_travel
from somlens.learn.kmeans.assignment import Assigner, weighted_as_directions
from somlens.rows.bundles import Bundles, zoom_for
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows, is_resident
from somlens.rows.passes import Tally
from somlens.rows.search import Search, Space
from somlens.rows.threads import fold

# From this many cells x effort on, bounds save more than their upkeep.
_BOUNDED_WORK = 400_000
# Checking a row's bound takes this effort.
_SCAN_EFFORT = 0.05
# A running sum that has shrunk this many times has too few digits left, and is recomputed.
_MOST_SHRINKAGE = 1e4
# Checking the bounds slows as the clusters' travels part, so they are reset this often.
_RESET_EVERY = 6
# Under Hamerly's bound, about this many rows are stale for each that changes cluster, times the
# square root of the number of columns.
_STALE_PER_MOVED = 15


def assigner_for(rows: Rows, space: Space, centres: Floats) -> Assigner:
    """The fastest kind of assigner that these rows allow. All kinds give the same labels."""
    search = Search(centres, space)
    if (
        is_resident(rows)
        and rows.work(search.effort) > _BOUNDED_WORK
        and space.metric != "manhattan"
        and not rows.summary.has_blanks
    ):
        return BoundedAssigner(rows, search)
    return Assigner(rows, search)


class BoundedAssigner(Assigner):
    """Searches only what may have changed, and keeps running sums.

    It holds 8 bytes a row, or 16 under cosine, and at times `Bundles`.
    """

    rows: ArrayRows

    def __init__(self, rows: ArrayRows, search: Search) -> None:
        super().__init__(rows, search)
        # The running sums are of these rows, which under cosine have other weights.
        if self.space.metric == "cosine":
            weights = rows.map(
                lambda block: weighted_as_directions(block, self.space).kernel_weights
            )
            self._summed = ArrayRows(rows.values, weights, rows.n_jobs)
        else:
            self._summed = rows
        self._row_labels = np.full(rows.n_rows, -1, np.int32)
        self._bounds = np.zeros(rows.n_rows, np.float32)
        self._travel: Floats = np.zeros(len(self.centres))
        self._zoom = zoom_for(rows, search)
        self._scales = self.space.scales(rows.n_columns) * self._zoom
        self._running = Tally.empty(*self.centres.shape)
        self._peaks = self._sizes()
        self._stale_share, self._n_moves = 1.0, 0
        self._bundles: Bundles | None = None
        self._choice = _Choice(search.effort)
        self._add(*self._search_stale())
        self._exact = True

    def move_to(self, centres: Floats) -> None:
        before = self.search
        super().move_to(centres)
        if self._choice.should_switch() and Bundles.suit(self.rows, before):
            self._bundles = None if self._bundles else Bundles(self.rows, before, self._row_labels)
            self._bounds[:], self._travel[:], self._stale_share = 0, 0, 1.0
            self._choice.switch()
        if self._bundles:
            self._add(*self._search_bundles(self._bundles))
        else:
            self._add_travel(before.prototypes)
            self._add(*self._search_stale())

    def refresh(self) -> bool:
        if self._exact:
            return False
        self._running = self._summed.reduce(
            lambda block: Tally.of(block, self._row_labels[block.span], len(self.centres), False),
            Tally.__add__,
        )
        self._peaks, self._exact = self._sizes(), True
        return True

    def _labels(self) -> Ints:
        return self._row_labels

    def _tally(self) -> Tally:
        return self._running

    def _sizes(self) -> Floats:
        """How large each cluster's sums are. Their rounding grows with the largest they were."""
        return np.array([np.abs(self._running.sums * self._scales).sum(axis=1), self._running.mass])

    def _add(self, changes: Tally, n_moved: int) -> None:
        """Bring the running sums up to date."""
        if n_moved:
            self._running, self._exact = self._running + changes, False
            sizes = self._sizes()
            self._peaks = np.maximum(self._peaks, sizes)
            if (self._peaks > _MOST_SHRINKAGE * sizes).any():
                self.refresh()

    def _add_travel(self, before: Floats) -> None:
        ends = before, self.centres
        if self.space.metric == "cosine":
            ends = self.space.directions(before), self.space.directions(self.centres)
        self._n_moves += 1
        if self._n_moves % _RESET_EVERY == 0:
            self.rows.reduce(self._subtract_travel, lambda a, b: None, 4 * _SCAN_EFFORT)
            self._travel[:] = 0
        add_travel(*ends, self._scales, self._travel)

    def _subtract_travel(self, block: Block) -> None:
        subtract_travel(self._row_labels[block.span], self._bounds[block.span], self._travel)

    def _search_stale(self) -> tuple[Tally, int]:
        """The change in the sums, and how many rows moved, by Hamerly's bound."""

        def in_block(block: Block) -> tuple[Tally, int, int]:
            labels, bounds = self._row_labels[block.span], self._bounds[block.span]
            picked = np.empty(len(labels), np.int32)
            picked = picked[: pick_stale(labels, bounds, self._travel, picked)]
            winners, margins = self.search.rank(block.values, picked)
            scale = self._zoom / self.search.zoom
            n = renew_bounds(picked, winners, margins, scale, self._travel, labels, bounds)
            return self._move(block, picked[:n], winners[:n]), n, len(picked)

        changes, n_moved, n_stale = self._summed.reduce(
            in_block,
            lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]),
            _SCAN_EFFORT + self._stale_share * self.search.effort,
        )
        self._stale_share = n_stale / self.rows.n_rows
        self._choice.count(self._stale_share)
        return changes, n_moved

    def _search_bundles(self, bundles: Bundles) -> tuple[Tally, int]:
        """The change in the sums, and how many rows moved, by the bundles."""
        moved, winners = bundles.changes(self.search)
        whole, share = (
            Block(self.rows.values, self._summed.weights, 0),
            len(moved) / self.rows.n_rows,
        )
        stale_share = _STALE_PER_MOVED * math.sqrt(self.rows.n_columns) * share
        self._choice.count(min(stale_share, 1), bundles.cost)
        count = self.rows.n_blocks(share)

        def job(number: int) -> Tally:
            part = slice(number * len(moved) // count, (number + 1) * len(moved) // count)
            return self._move(whole, moved[part], winners[part])

        return fold(job, Tally.__add__, count, self.rows.n_jobs), len(moved)

    def _move(self, block: Block, moved: Ints, winners: Ints) -> Tally:
        """The change in the sums from giving these rows of a block their new labels."""
        changes, labels = Tally.empty(*self.centres.shape), self._row_labels[block.span]
        move_rows(block.values, block.kernel_weights, moved, winners, labels, changes.totals)
        return changes


class _Choice:
    """Changes between the two bounds once staying has cost as much as changing would.

    Costs are rough timings, in plain searches of all rows. They are worked out from counts, so the
    choice is the same in every run.
    """

    def __init__(self, effort: float) -> None:
        self._effort, self._bundled, self._regret, self._fresh = effort, False, 0.0, False
        self._bundle_cost = 0.7 / math.sqrt(effort)

    def count(self, stale_share: float, bundle_cost: float | None = None) -> None:
        """Take note of a pass. The first after a change is part of that change's price."""
        if not self._fresh:
            self._bundle_cost = bundle_cost or self._bundle_cost
            saving = 1.3 * stale_share - self._bundle_cost
            self._regret = max(self._regret + (-saving if self._bundled else saving), 0)
        self._fresh = False

    def should_switch(self) -> bool:
        """Whether the other bound would have saved the price of starting it."""
        return self._regret > (1.3 if self._bundled else 0.8 + 2.7 / self._effort)

    def switch(self) -> None:
        """Take note that the other bound is now in use."""
        self._bundled, self._regret, self._fresh = not self._bundled, 0.0, True
