"""Assigning rows in memory with Hamerly's bound, which skips those that cannot have moved.

`kernels/bounds.py` explains the bound. Where it skips few rows, a 16-bit copy is searched first.
"""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.bounds import add_drift, move_rows, pick_stale, renew_bounds, subtract_drift
from somlens.learn.kmeans.assignment import Assigner, weighted_as_directions
from somlens.learn.kmeans.quantised import QuantisedRows, QuantisedSearch
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows, is_resident
from somlens.rows.passes import Tally
from somlens.rows.search import Search, Space

# From this many cells x effort on, bounds save more than their upkeep.
_BOUNDED_WORK = 400_000
# Checking a row's bound takes this effort.
_SCAN_EFFORT = 0.05
# A running sum that has shrunk this many times has too few digits left, and is recomputed.
_MOST_SHRINKAGE = 1e4
# Searching all rows in 16 bits costs as much as searching this share of them in float32.
_MANY_STALE = 0.4
# The 16-bit copy is made only after this many passes with many stale rows.
_PATIENCE = 4
# Checking the bounds slows as the clusters' drifts part, so they are reset this often.
_RESET_EVERY = 6


def assigner_for(rows: Rows, space: Space, centres: Floats) -> Assigner:
    """The fastest kind of assigner that these rows allow. All kinds give the same labels."""
    search = Search(centres, space)
    if (
        is_resident(rows)
        and rows.n_rows * (rows.n_columns + 8) * search.effort > _BOUNDED_WORK
        and space.metric != "manhattan"
        and not rows.summary.has_blanks
    ):
        return HamerlyAssigner(rows, search)
    return Assigner(rows, search)


class HamerlyAssigner(Assigner):
    """Searches only the rows that may have changed cluster, and keeps running sums.

    It holds 8 bytes a row, or 16 under cosine, and at times a `QuantisedRows`.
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
        self._drift: Floats = np.zeros(len(self.centres))
        # Bounds and drifts are measured in shares of the rows' extent, which suit float32.
        scales = self.space.scales(rows.n_columns)
        extent = float(((rows.summary.high - rows.summary.low) * scales).max())
        self._zoom = 1 / extent if extent > 1e-300 and self.space.metric != "cosine" else 1.0
        self._scales = scales * self._zoom
        self._running = Tally.empty(*self.centres.shape)
        self._peaks = self._sizes()
        self._stale_share, self._n_moves = 1.0, 0
        self._busy_passes, self._16_bits_unsure = 0, False
        self._quantised: QuantisedRows | None = None
        self._reassign()
        self._exact = True

    def move_to(self, centres: Floats) -> None:
        before = self.centres
        super().move_to(centres)
        ends = before, self.centres
        if self.space.metric == "cosine":
            ends = self.space.directions(before), self.space.directions(self.centres)
        self._n_moves += 1
        if self._n_moves % _RESET_EVERY == 0 and self._stale_share < _MANY_STALE:
            self.rows.reduce(self._subtract_drift, lambda a, b: None, 4 * _SCAN_EFFORT)
            self._drift[:] = 0
        add_drift(*ends, self._scales, self._drift)
        self._reassign()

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

    def _subtract_drift(self, block: Block) -> None:
        subtract_drift(self._row_labels[block.span], self._bounds[block.span], self._drift)

    def _reassign(self) -> None:
        """Search the stale rows, and bring the running sums up to date."""
        search16 = None
        if self._quantising_pays():
            self._quantised = self._quantised or QuantisedRows(self.rows, self._scales)
            search16 = self._quantised.search(self.centres)
        effort = _SCAN_EFFORT + self._stale_share * self.search.effort
        changes, counts = self._summed.reduce(
            lambda block: self._reassign_block(block, search16),
            lambda a, b: (a[0] + b[0], a[1] + b[1]),
            effort / 2 if search16 else effort,
        )
        n_stale, n_searched, n_moved = counts.tolist()
        self._stale_share = n_stale / self.rows.n_rows
        self._busy_passes += self._stale_share > _MANY_STALE
        if search16 and n_searched > _MANY_STALE * n_stale:
            self._16_bits_unsure = True
        if n_moved:
            self._running, self._exact = self._running + changes, False
            sizes = self._sizes()
            self._peaks = np.maximum(self._peaks, sizes)
            if (self._peaks > _MOST_SHRINKAGE * sizes).any():
                self.refresh()

    def _quantising_pays(self) -> bool:
        """Whether bounds leave so much to search that searching all in 16 bits is quicker."""
        return (
            self._stale_share > _MANY_STALE
            and self._busy_passes >= _PATIENCE
            and not self._16_bits_unsure
            and QuantisedRows.suits(self.rows, self.search)
        )

    def _reassign_block(self, block: Block, search16: QuantisedSearch | None) -> tuple[Tally, Ints]:
        """The change in the sums, and the number of rows stale, searched in float32, and moved."""
        labels, bounds = self._row_labels[block.span], self._bounds[block.span]
        changes = Tally.empty(*self.centres.shape)

        def record(picked: Ints, winners: Ints, margins: Floats, scale: float) -> int:
            n = renew_bounds(picked, winners, margins, scale, self._drift, labels, bounds)
            weights, totals = block.kernel_weights, changes.totals
            move_rows(block.values, weights, picked[:n], winners[:n], labels, totals)
            return n

        picked = np.empty(len(labels), np.int32)
        n_stale = pick_stale(labels, bounds, self._drift, picked)
        picked, n_moved = picked[:n_stale], 0
        if search16:
            winners, margins = search16(block.span)
            picked = np.flatnonzero(winners < 0).astype(np.int32)
            n_moved = record(np.arange(len(labels), dtype=np.int32), winners, margins, 1.0)
        winners, margins = self.search.rank(block.values, picked)
        n_moved += record(picked, winners, margins, self._zoom / self.search.zoom)
        return changes, np.array([n_stale, len(picked), n_moved])
