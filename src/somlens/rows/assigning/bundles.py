"""Rows in memory that are searched again and again, against prototypes that move.

A 16-bit copy of them is sorted so that near rows share a bundle. `kernels/screen16.py` explains
how a bundle then skips the prototypes that cannot win.
"""

import math
from collections.abc import Callable
from typing import TypeGuard, TypeVar

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.copy16 import FULL, Copy, Rounded, round_prototypes, round_rows
from somlens.kernels.lanes import WIDTH, aligned_empty, padded
from somlens.kernels.ranking import FAR
from somlens.kernels.screen16 import Scores, bundle_kernel
from somlens.kernels.sorting import sort_rows
from somlens.kernels.tiles import UNDERFLOW
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows, is_resident
from somlens.rows.search import METRICS, Search
from somlens.rows.threads import run_all

T = TypeVar("T")

# Gaps take at most this many bytes, and so do a thread's scores. Beyond that, bundles grow.
_MOST_BYTES = 128 << 20
# With more columns, the rounding leaves most rows unsure.
_MOST_COLUMNS = 10_000
# A search of fewer cells x effort takes about a millisecond, which is not worth more compiling.
_LEAST_WORK = 3_000_000
# Small bundles skip more, but one needs this much work, in cells, to outweigh its upkeep.
_BUNDLE_WORK = 2560
# Prototypes are put in order by their nearest among one in this many of them.
_PER_LANDMARK = 8
# A cost in float64 takes as long as scoring a row against this many prototypes in 16 bits.
_SCORES_PER_COST = 40


class Bundles:
    """A sorted copy of rows without blanks, for the Euclidean or the cosine metric.

    It holds 2 bytes a cell, 16 bytes a row, and the gaps. `cost` is roughly the time of the last
    search over that of a plain one. It is worked out from counts, so it is the same in every run.
    The rows are sorted by their first `labels`, which may be -1.
    """

    @staticmethod
    def suit(rows: Rows, search: Search) -> TypeGuard[ArrayRows]:
        """Whether these rows can be bundled, and are enough to be worth it."""
        return (
            is_resident(rows)
            and rows.work(search.effort) >= _LEAST_WORK
            and search.space.metric != "manhattan"
            and rows.n_columns <= _MOST_COLUMNS
            and rows.n_rows <= np.iinfo(np.int32).max
            and 4 * len(search.prototypes) * _tiles_per_bundle(rows, search) * WIDTH <= _MOST_BYTES
            and not rows.summary.has_blanks
        )

    def __init__(self, rows: ArrayRows, search: Search, labels: Ints) -> None:
        self.rows, self.cost = rows, 1.0
        self._cosine, (count, n_columns) = search.space.metric == "cosine", search.prototypes.shape
        origin = np.zeros(n_columns) if self._cosine else rows.summary.mean
        self._transform = np.array(
            [origin, search.space.scales(n_columns) * zoom_for(rows, search)]
        )
        n_tiles, n_pairs = _tiles_per_bundle(rows, search), -(-n_columns // 2)
        size = count + -count % WIDTH
        shape = n_bundles, _, _ = -(-rows.n_rows // (n_tiles * WIDTH)), n_tiles, WIDTH
        numbers, in_order = both = np.empty((2, math.prod(shape)), np.int32)
        sort_rows(labels, _order(search), np.zeros(count + 1, np.intp), numbers, in_order)
        # The last row is repeated to fill its bundle.
        both[:, rows.n_rows :] = both[:, rows.n_rows - 1, None]
        self._copy = Copy(
            numbers.reshape(shape),
            in_order.reshape(shape),
            aligned_empty((n_bundles, n_tiles, n_pairs, WIDTH), np.int32),
            aligned_empty(shape, np.float32),
            np.full(shape, FAR),
            np.zeros((n_bundles, size), np.float32),
        )
        self._copy.gaps[:, count:] = np.inf
        self._last = np.full((count, n_columns), np.nan)
        self._shorts = np.zeros((count, 2 * n_pairs), np.int16)
        self._rounded = Rounded(self._shorts.view(np.int32), *np.zeros((3, size), np.float32))
        self._beyond = np.concatenate(self._each(self._round_rows, 2))

    def changes(self, search: Search) -> tuple[Ints, Ints]:
        """The numbers of the rows whose nearest prototype has changed, and their new labels."""
        points: Floats = search.prototypes
        rounded, (count, n_columns), rows = self._rounded, points.shape, self.rows
        exact = rows.values, points, search.space.weights(n_columns)
        if self._cosine:
            points = search.space.directions(points)
        round_prototypes(points, self._transform, self._last, self._shorts, rounded)
        lengths = rounded.steps[:count] * np.float64(FULL)
        # Under cosine, a prototype of length 0 is not on the sphere.
        usable = lengths.max() < UNDERFLOW**-0.5 and not (self._cosine and lengths.min() < 0.5)
        kernel = bundle_kernel(METRICS.index(search.space.metric))

        def job(copy: Copy, start: int) -> tuple[Ints, Ints, float]:
            size, labels = copy.labels.size, copy.labels.ravel()
            winners = np.empty(size, np.int32)
            changed: Ints = np.empty(size + 2 * WIDTH, np.int32)
            if usable:
                room = self._room(), winners.reshape(copy.labels.shape), changed
                n_changed, n_scored, n_costs = kernel(copy, rounded, exact, *room)
                changed, scores = changed[:n_changed], n_scored * size / len(copy.gaps)
                scores += n_costs * _SCORES_PER_COST
            else:
                copy.gaps[:, :count], winners[:], changed, scores = 0, -1, np.arange(size), 0
            if len(self._beyond):
                beyond = self._beyond[(start <= self._beyond) & (self._beyond < start + size)]
                changed, winners[beyond - start] = np.union1d(changed, beyond - start), -1
            changed = changed[: changed.searchsorted(rows.n_rows - start)]
            moved, found = copy.numbers.take(changed), winners.take(changed)
            if len(unsure := np.flatnonzero(found < 0)):
                found[unsure] = search.rank(rows.values, moved[unsure])
                differs = found != labels[changed]
                changed, moved, found = changed[differs], moved[differs], found[differs]
            labels.put(changed, found)
            # A score takes half the time in each column, but more to keep.
            each = (n_columns / 2 + 11) / (n_columns + 3) / count * (1 - 1 / search.effort)
            return moved, found, scores * each + len(unsure)

        moved, found, costs = zip(
            *self._each(job, search.effort * min(self.cost, 0.4)), strict=True
        )
        # The rows are quicker to read than in a plain search, but each has its upkeep.
        self.cost = sum(costs) / rows.n_rows + (0.2 + 5 / (n_columns + 8)) / search.effort
        return np.concatenate(moved), np.concatenate(found)

    def _room(self) -> Scores:
        size = len(self._last) + 2 * WIDTH
        listed, near = np.empty((2, size), np.int32)
        lanes = aligned_empty((size + 2, *self._copy.labels.shape[1:]), np.float32)
        return Scores(listed, near, np.zeros(size, np.float32), lanes[:size], lanes[-2], lanes[-1])

    def _round_rows(self, copy: Copy, start: int) -> Ints:
        """Fill in a stretch of the copy, and return the places of the rows beyond float32."""
        tile = aligned_empty((padded(self.rows.n_columns), WIDTH), np.float32)
        pairs = copy.pairs.reshape(-1, *copy.pairs.shape[2:])
        round_rows(
            self.rows.values, copy.numbers.ravel(), self._transform, tile, pairs, copy.lengths
        )
        beyond = ~(copy.lengths > (UNDERFLOW**0.25 if self._cosine else 0))
        copy.lengths[beyond | self._cosine] = 1
        return start + np.flatnonzero(beyond)

    def _each(self, job: Callable[[Copy, int], T], effort: float) -> list[T]:
        """The results of `job` on each stretch of the bundles, and the place of its first row."""
        n_bundles = len(self._copy.gaps)
        count = min(self.rows.n_blocks(effort), n_bundles)

        def run(number: int) -> T:
            part = slice(number * n_bundles // count, (number + 1) * n_bundles // count)
            return job(
                Copy._make(array[part] for array in self._copy),
                part.start * self._copy.labels[0].size,
            )

        return run_all(run, range(count), self.rows.n_jobs)


def zoom_for(rows: ArrayRows, search: Search) -> float:
    """The factor that measures distances in shares of the rows' extent, which suit float32."""
    extents: Floats = (rows.summary.high - rows.summary.low) * search.space.scales(rows.n_columns)
    return 1 / extents.max() if extents.max() > 1e-300 and search.space.metric != "cosine" else 1.0


def _tiles_per_bundle(rows: ArrayRows, search: Search) -> int:
    count = len(search.prototypes)
    best = min(_BUNDLE_WORK * rows.n_rows // rows.work(), rows.n_rows // count) // WIDTH
    least = -(-rows.n_rows * 4 * (count + WIDTH) // (WIDTH * _MOST_BYTES))
    return int(max(best, least))


def _order(search: Search) -> Ints:
    """The labels, with those of near prototypes together, and last -1."""
    points = search.prototypes
    landmarks = Search(points[::_PER_LANDMARK], search.space).nearest(points)
    return np.append(landmarks.argsort(kind="stable"), -1)
