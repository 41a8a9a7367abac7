"""The assignment of rows in memory, which skips those whose centre cannot have changed."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.bounds import add_travel, move_rows, pick_stale, record_search, spend_travel
from somlens.learn.kmeans.assignment import Assignment, pulling
from somlens.learn.kmeans.coarse import CoarseRows, CoarseSearch
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows, is_resident
from somlens.rows.passes import Tally
from somlens.rows.search import Search, Space

_BOUNDED_WORK = 400_000  # cells x effort from which bounds save more than their upkeep
_SCAN_EFFORT = 0.05  # of checking a row's bound
_MOST_SHRINKAGE = 1e4  # of a running sum, before too few of its digits are left
_MANY = 0.4  # a 16-bit search costs about this share of a float32 one
_PATIENCE = 4  # passes with many stale rows, before the 16-bit copy is made
_LEVELLING = 6  # iterations; as the clusters' travels drift apart, checking the bounds slows


def assignment_of(rows: Rows, space: Space, centres: Floats) -> Assignment:
    """The fastest kind of assignment that these rows allow. All kinds give the same labels."""
    search = Search(centres, space)
    if (
        is_resident(rows)
        and rows.n_rows * (rows.n_columns + 8) * search.effort > _BOUNDED_WORK
        and space.metric != "manhattan"
        and not rows.summary.has_blanks
    ):
        return BoundedAssignment(rows, search)
    return Assignment(rows, search)


class BoundedAssignment(Assignment):
    """Searches only the rows that may have changed cluster, and keeps running sums.

    It holds 8 bytes a row, or 16 under cosine, and at times a `CoarseRows`.
    """

    rows: ArrayRows

    def __init__(self, rows: ArrayRows, search: Search) -> None:
        super().__init__(rows, search)
        if self.space.metric == "cosine":
            pulls = rows.map(lambda block: pulling(block, self.space).kernel_weights)
            self._pulling = ArrayRows(rows.values, pulls, rows.n_jobs)
        else:
            self._pulling = rows
        self._own = np.full(rows.n_rows, -1, np.int32)
        self._limits = np.zeros(rows.n_rows, np.float32)
        self._travel: Floats = np.zeros(len(self.centres))
        # Limits and travel are in units of the rows' extent, which suit float32.
        scales = self.space.scales(rows.n_columns)
        extent = float(((rows.summary.high - rows.summary.low) * scales).max())
        self._zoom = 1 / extent if extent > 1e-300 and self.space.metric != "cosine" else 1.0
        self._scales = scales * self._zoom
        self._running = Tally.empty(*self.centres.shape)
        self._peaks = self._sizes()
        self._stale_share, self._n_moves, self._busy_passes, self._too_close = 1.0, 0, 0, False
        self._coarse: CoarseRows | None = None
        self._follow()
        self._exact = True

    def move_to(self, centres: Floats) -> None:
        before = self.centres
        super().move_to(centres)
        ends = before, self.centres
        if self.space.metric == "cosine":
            ends = self.space.directions(before), self.space.directions(self.centres)
        self._n_moves += 1
        if self._n_moves % _LEVELLING == 0 and self._stale_share < _MANY:
            self.rows.reduce(self._spend_travel, lambda a, b: None, 4 * _SCAN_EFFORT)
            self._travel[:] = 0
        add_travel(*ends, self._scales, self._travel)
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
        return np.array([np.abs(self._running.sums * self._scales).sum(axis=1), self._running.mass])

    def _spend_travel(self, block: Block) -> None:
        spend_travel(self._own[block.span], self._limits[block.span], self._travel)

    def _follow(self) -> None:
        if self._coarse is None and self._coarse_pays():
            self._coarse = CoarseRows(self.rows, self._scales)
        coarse = self._coarse.search(self.centres) if self._coarse and self._coarse_pays() else None
        effort = _SCAN_EFFORT + self._stale_share * self.search.effort
        changes, counts = self._pulling.reduce(
            lambda block: self._follow_block(block, coarse),
            lambda a, b: (a[0] + b[0], a[1] + b[1]),
            effort / 2 if coarse else effort,
        )
        n_stale, n_searched, n_moved = counts.tolist()
        self._stale_share = n_stale / self.rows.n_rows
        self._busy_passes += self._stale_share > _MANY
        if coarse and n_searched > _MANY * n_stale:
            self._too_close = True
        if n_moved:
            self._running, self._exact = self._running + changes, False
            sizes = self._sizes()
            self._peaks = np.maximum(self._peaks, sizes)
            if (self._peaks > _MOST_SHRINKAGE * sizes).any():
                self.refresh()

    def _coarse_pays(self) -> bool:
        """Whether bounds leave so much to search that searching all in 16 bits is quicker."""
        return (
            self._stale_share > _MANY
            and self._busy_passes >= _PATIENCE
            and not self._too_close
            and CoarseRows.suits(self.rows, self.search)
        )

    def _follow_block(self, block: Block, coarse: CoarseSearch | None) -> tuple[Tally, Ints]:
        """The change in the sums, and how many rows were stale, were searched finely, and moved."""
        labels, limits = self._own[block.span], self._limits[block.span]
        changes = Tally.empty(*self.centres.shape)

        def record(picked: Ints, winners: Ints, gaps: Floats, unit: float) -> int:
            n = record_search(picked, winners, gaps, unit, self._travel, labels, limits)
            weights, totals = block.kernel_weights, changes.totals
            move_rows(block.values, weights, picked[:n], winners[:n], labels, totals)
            return n

        picked = np.empty(len(labels), np.int32)
        n_stale = pick_stale(labels, limits, self._travel, picked)
        picked, n_moved = picked[:n_stale], 0
        if coarse:
            winners, gaps = coarse(block.span)
            picked = np.flatnonzero(winners < 0).astype(np.int32)
            n_moved = record(np.arange(len(labels), dtype=np.int32), winners, gaps, 1.0)
        winners, gaps = self.search.rank(block.values, picked)
        n_moved += record(picked, winners, gaps, self._zoom / self.search.zoom)
        return changes, np.array([n_stale, len(picked), n_moved])
