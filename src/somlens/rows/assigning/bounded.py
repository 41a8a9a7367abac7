"""Assigning rows in memory with bounds, which skip what cannot have changed.

Hamerly's bound (`kernels/bounds.py`) skips whole rows, and is the quicker once few of them move.
Bundles (`bundles.py`) skip most centres for every row, and are the quicker with many centres.
"""

import math
from collections.abc import Callable

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels import bounds
from somlens.kernels.lanes import WIDTH
from somlens.kernels.sums import move_rows
from somlens.rows.assigning.assigner import Assigner, weighted_as_directions
from somlens.rows.assigning.bundles import Bundles, zoom_for
from somlens.rows.assigning.sparse_bounded import SparseAssigner
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows, is_resident
from somlens.rows.passes import Tally, tally_by
from somlens.rows.screening import empty_tile
from somlens.rows.search import METRICS, Search, Space
from somlens.rows.sparse import Sparse
from somlens.rows.threads import fold

# A search of fewer cells x effort than this is too quick to be worth compiling the bounds for.
_BOUNDED_WORK = 20_000
# Checking a row's bound takes this effort.
_SCAN_EFFORT = 0.05
# About this many rows show what share of all is stale.
_POLLED = 128
# Stale rows are searched in batches of this many cells, which stay in the cache until they move.
_BATCH_CELLS = 32_768
# Under Hamerly's bound, about this many rows are stale for each that changes cluster, times the
# square root of the number of columns.
_STALE_PER_MOVED = 15
# From this many columns and this effort on, even a single search repays a copy in 16 bits.
_WIDE, _HEAVY = 64, 6


def assigner_for(rows: Rows, space: Space, centres: Floats) -> Assigner:
    """The fastest kind of assigner that these rows allow. All kinds give the same labels."""
    search = Search(centres, space)
    if isinstance(rows, ArrayRows) and isinstance(rows.values, Sparse):
        return SparseAssigner(rows, rows.values, search)
    if (
        is_resident(rows)
        and rows.work(search.effort) > _BOUNDED_WORK
        and rows.n_rows + WIDTH <= np.iinfo(np.int32).max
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
        size, zoom = rows.n_rows + -rows.n_rows % WIDTH, zoom_for(rows, search)
        self._bounded = bounds.Bounded(
            rows.values,
            Block(rows.values, self._summed.weights, 0).kernel_weights,
            np.full(size, -1, np.int32),
            np.zeros(size, np.float32),
            np.zeros(1 + len(self.centres), np.float32)[1:],
            float(zoom),
        )
        self._scales = np.sqrt(self._weights) * zoom
        self._running = Tally.empty(*self.centres.shape)
        self._peaks = np.zeros((2, len(self.centres)))
        self._bundles: Bundles | None = None
        self._choice = _Choice(search)
        if rows.n_columns >= _WIDE and search.effort >= _HEAVY and Bundles.suit(rows, search):
            # The rows cannot be sorted yet, so these bundles serve once, for their 16 bits.
            self._search_bundles(Bundles(rows, search, self._labels()))
            self._choice.hurry()
        else:
            self._choice.count(1)
            self._search_stale(1)
        self._exact = not self._has_shrunk()

    def move_to(self, centres: Floats) -> None:
        before = self.search
        super().move_to(centres)
        stale_share = 1.0 if self._bundles else self._find_travel(before.prototypes)
        if self._choice.should_switch() and Bundles.suit(self.rows, before):
            self._bundles = None if self._bundles else Bundles(self.rows, before, self._labels())
            self._bounded.bounds[:] = 0
            self._choice.switch()
        if self._bundles:
            n_moved = self._search_bundles(self._bundles)
        else:
            n_moved = self._search_stale(stale_share)
        if n_moved:
            self._note_moves()

    def coast(self, most: int, least_shift: float) -> int:
        # Python would take longer than the search of so few rows that one thread has them all.
        if self.space.metric != "euclidean" or self.rows.n_blocks(self.search.effort) > 1:
            return 0
        search, points = self.search, self.centres.copy()
        # The search may belong to an earlier fit, so its arrays are only patterns for new ones.
        patterns = points, search.prepared.prototypes, search.prepared.transform, search.tiles
        n_iter = bounds.coasting_kernel()(
            self._bounded,
            points,
            *map(np.empty_like, patterns),
            self._weights,
            self._scales,
            self._room(),
            self._running.totals,
            self._peaks,
            most,
            least_shift * self._bounded.zoom * self._bounded.zoom,
        )
        if n_iter:
            super().move_to(points)
            self._note_moves()
        return n_iter

    def refresh(self) -> bool:
        if self._exact:
            return False
        self._running = tally_by(self._summed, self._labels(), len(self.centres), False)
        self._peaks[:] = 0
        self._exact = not self._has_shrunk()
        return True

    def _labels(self) -> Ints:
        return self._bounded.labels[: self.rows.n_rows]

    def _tally(self) -> Tally:
        return self._running

    def _has_shrunk(self) -> bool:
        return bounds.has_shrunk(self._running.totals, self._scales, self._peaks)

    def _note_moves(self) -> None:
        self._exact = False
        if self._has_shrunk():
            self.refresh()

    def _room(self) -> bounds.StaleRows:
        size = _BATCH_CELLS // (self.rows.n_columns + WIDTH) + 8 * WIDTH
        tile = empty_tile(self.rows.n_columns)
        picked, winners, changed = np.empty((3, size), np.int32)
        return bounds.StaleRows(picked, winners, changed, np.empty(size, np.float32), tile)

    def _find_travel(self, before: Floats) -> float:
        """Return about what share of the rows the move from `before` makes stale."""
        _, _, labels, left, travel, _ = self._bounded
        ends: list[Floats] = [before, self.centres]
        if self.space.metric == "cosine":
            ends = [self.space.directions(end) for end in ends]
        bounds.find_travel(ends[0], ends[1], self._scales, travel)
        some = slice(0, self.rows.n_rows, self.rows.n_rows // _POLLED | 1)
        stale = left[some] <= travel.take(labels[some])
        self._choice.count(share := int(np.count_nonzero(stale)) / len(stale))
        return share

    def _search_stale(self, stale_share: float) -> int:
        """Return how many rows moved, after a search by Hamerly's bound."""
        sweep = bounds.sweep_kernel(METRICS.index(self.space.metric))
        centres, n_rows = (self.search.prepared, self.search.tiles, self._weights), self.rows.n_rows

        def job(start: int, stop: int, totals: Floats) -> int:
            span = start * WIDTH, min(stop * WIDTH, n_rows)
            return sweep(self._bounded, *span, *centres, self._room(), totals)

        effort = _SCAN_EFFORT + stale_share * self.search.effort
        return self._in_stretches(job, len(self._bounded.labels) // WIDTH, effort)

    def _search_bundles(self, bundles: Bundles) -> int:
        """Return how many rows moved, after a search by the bundles."""
        moved, winners = bundles.changes(self.search)
        rows, weights, labels, *_ = self._bounded
        share = len(moved) / len(rows)
        stale_share = _STALE_PER_MOVED * math.sqrt(self.rows.n_columns) * share
        self._choice.count(min(stale_share, 1), bundles.cost)

        def job(start: int, stop: int, totals: Floats) -> int:
            move_rows(rows, weights, moved[start:stop], winners[start:stop], labels, totals)
            return stop - start

        return self._in_stretches(job, len(moved), 3 * share)

    def _in_stretches(
        self, job: Callable[[int, int, Floats], int], size: int, effort: float
    ) -> int:
        """Return how many rows `job` moves in the sums, run on each stretch of `size` things."""
        count, running = self.rows.n_blocks(effort), self._running.totals
        if count == 1:
            return job(0, size, running)

        def run(number: int) -> tuple[int, Floats]:
            totals = Tally.empty(*self.centres.shape).totals if number else running
            return job(number * size // count, (number + 1) * size // count, totals), totals

        def merge(a: tuple[int, Floats], b: tuple[int, Floats]) -> tuple[int, Floats]:
            return a[0] + b[0], np.add(running, b[1], out=running)

        return fold(run, merge, count, self.rows.n_jobs)[0]


class _Choice:
    """Changes between the two bounds once staying has cost as much as changing would.

    Costs are rough timings, in plain searches of all rows. They are worked out from counts, so the
    choice is the same in every run.
    """

    def __init__(self, search: Search) -> None:
        effort, (count, n_columns) = search.effort, search.prototypes.shape
        self._bundled, self._regret, self._fresh = False, 0.0, False
        # Bundles must be sorted and rounded, and their first search skips nothing. Few clusters
        # soon settle, and then the way back is to pay for too.
        self._bundle_price = (1.6 + 22 / (n_columns + 8)) / effort + 0.2 + 10 / count
        self._bundle_cost = 0.6 / math.sqrt(effort)

    def count(self, stale_share: float, bundle_cost: float | None = None) -> None:
        """Take note of a pass. The first by bundles is part of their price."""
        if not self._fresh:
            self._bundle_cost = bundle_cost or self._bundle_cost
            saving = 0.1 + 0.9 * stale_share - self._bundle_cost
            self._regret = max(self._regret + (-saving if self._bundled else saving), 0)
        self._fresh = False

    def hurry(self) -> None:
        """Take note that the other bound is due at once."""
        self._regret = math.inf

    def should_switch(self) -> bool:
        """Whether the other bound would have saved the price of starting it."""
        return self._regret > (1 if self._bundled else self._bundle_price)

    def switch(self) -> None:
        """Take note that the other bound is now in use."""
        self._bundled, self._regret, self._fresh = not self._bundled, 0.0, not self._bundled
