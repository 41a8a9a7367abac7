"""Each cluster's per-column median, which is its centre under the Manhattan metric.

Rows in memory are gathered by cluster and partitioned. Other rows are counted into histograms,
whose ranges narrow with each pass until one bin holds the median. Both ways give the same values.
"""

from functools import partial

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.kernels.order_statistics import GREATEST, LEAST, MASS, add_cells, gather_columns
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows
from somlens.rows.quantiles import quantiles
from somlens.rows.search import Search
from somlens.rows.threads import run_all

# With fewer cells than this, threads cost more than they gain.
_THREADED_CELLS = 200_000
# More bins save passes, but every block sends them all back, at 24 bytes each. The histograms
# share the first number of bins, and each gets between the other two.
_ALL_BINS, _FEWEST_BINS, _MOST_BINS = 1 << 16, 8, 2048


def select_medians(rows: ArrayRows, labels: Ints, centres: Floats) -> Floats:
    """The medians of rows in memory. A centre keeps its value where nothing was observed."""
    if rows.weights is not None:
        labels = np.where(rows.weights > 0, labels, -1)
    # NumPy sorts 16-bit keys by radix, in linear time.
    keys = labels.astype(np.int16) if len(centres) < 2**15 else labels
    order = np.argsort(keys, kind="stable")
    edges = np.bincount(labels + 1, minlength=len(centres) + 1).cumsum()
    plain = rows.weights is None and not rows.summary.has_blanks

    def medians_of(cluster: int) -> Floats:
        members = order[edges[cluster] : edges[cluster + 1]]
        if not len(members):
            return centres[cluster]  # type: ignore[no-any-return]
        columns = np.empty((rows.n_columns, len(members)), rows.values.dtype)
        gather_columns(rows.values, members, columns)
        if plain:
            return _plain_medians(columns)
        weights = None if rows.weights is None else rows.weights[members]
        # The histograms allow no slack for rounding either, and the two ways must agree.
        found = quantiles(columns, weights, [0.5], slack=0, overwrite=True)[:, 0]
        return np.where(np.isnan(found), centres[cluster], found)

    n_jobs = rows.n_jobs if rows.values.size > _THREADED_CELLS else 1
    return np.array(run_all(medians_of, range(len(centres)), n_jobs), np.float64)


def _plain_medians(columns: Floats) -> Floats:
    """The medians of columns without weights or blanks, which need no full sort."""
    half = columns.shape[1] // 2
    columns.partition(half, axis=1)
    upper = columns[:, half].astype(np.float64)
    return upper if columns.shape[1] % 2 else (columns[:, :half].max(axis=1) + upper) / 2


def narrow_medians(rows: Rows, search: Search) -> tuple[Floats, Flags]:
    """The medians of rows anywhere, by their nearest centre, and which centres have rows."""
    medians, filled = search.prototypes.copy(), np.zeros(len(search.prototypes), bool)
    ranges = np.empty((*medians.shape, 2))
    ranges[:] = np.stack([rows.summary.low, rows.summary.high], axis=1)
    # A goal is the weight from the start of a range up to the median.
    goals: Floats | None = None
    while not np.isnan(ranges).all():
        bins = rows.reduce(partial(_histograms, search, ranges), _merge, search.effort + 1)
        reached = bins[..., MASS].cumsum(axis=2)
        total = reached[..., -1:]
        # Rounding can leave a goal just beyond the weight that its range turns out to hold.
        goals = total / 2 if goals is None else np.minimum(goals, total)
        lower = ((reached >= goals) & (reached > 0)).argmax(axis=2, keepdims=True)
        upper = np.maximum((reached > goals).argmax(axis=2, keepdims=True), lower)
        low, high = (np.take_along_axis(bins[..., end], lower, 2) for end in (LEAST, GREATEST))
        following = np.take_along_axis(bins[..., LEAST], upper, 2)
        found = (total > 0) & ((lower < upper) | (low == high))
        medians[found[..., 0]] = (high[found] + following[found]) / 2
        filled |= total.any(axis=(1, 2))
        goals = goals - np.where(lower > 0, np.take_along_axis(reached, lower - 1, 2), 0)
        ranges = np.where((total > 0) & ~found, np.concatenate([low, high], axis=2), np.nan)
    return medians, filled


def _histograms(search: Search, ranges: Floats, block: Block) -> Floats:
    n_bins = min(max(_ALL_BINS // search.prototypes.size, _FEWEST_BINS), _MOST_BINS)
    bins = np.zeros((*search.prototypes.shape, n_bins, 3))
    bins[..., LEAST], bins[..., GREATEST] = np.inf, -np.inf
    add_cells(block.values, search.rank(block.values), block.kernel_weights, ranges, bins)
    return bins


def _merge(first: Floats, second: Floats) -> Floats:
    bins = np.empty_like(first)
    for part, join in (MASS, np.add), (LEAST, np.minimum), (GREATEST, np.maximum):
        join(first[..., part], second[..., part], out=bins[..., part])
    return bins
