"""Each cluster's per-column median: its middle under the Manhattan metric."""

from functools import partial

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.kernels.dense import gather_columns
from somlens.kernels.histograms import GREATEST, LEAST, MASS, add_cells
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search
from somlens.rows.threads import run_all

_THREADED_CELLS = 200_000  # below this, threads cost more than they gain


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
        found = _weighted_medians(columns, None if rows.weights is None else rows.weights[members])
        return np.where(np.isnan(found), centres[cluster], found)

    n_jobs = rows.n_jobs if rows.values.size > _THREADED_CELLS else 1
    return np.array(run_all(medians_of, range(len(centres)), n_jobs), np.float64)


def _plain_medians(columns: Floats) -> Floats:
    half = columns.shape[1] // 2
    columns.partition(half, axis=1)
    upper = columns[:, half].astype(np.float64)
    return upper if columns.shape[1] % 2 else (columns[:, :half].max(axis=1) + upper) / 2


def _weighted_medians(columns: Floats, weights: Floats | None) -> Floats:
    """As if each row were repeated by its weight: at exactly half, the midpoint of two values."""
    each = np.arange(len(columns))
    if weights is None:
        columns.sort(axis=1)
        observed = (columns == columns).sum(axis=1)
        lower, upper = columns[each, (observed - 1) // 2], columns[each, observed // 2]
    else:
        order = columns.argsort(axis=1)
        columns = np.take_along_axis(columns, order, axis=1)
        below = np.where(columns == columns, weights[order], 0).cumsum(axis=1)
        half = below[:, -1:] / 2
        lower = columns[each, (below >= half).argmax(axis=1)]
        upper = columns[each, (below > half).argmax(axis=1)]
    medians: Floats = (lower.astype(np.float64) + upper) / 2
    return medians


# More bins save passes, but every block sends them all back: 24 bytes each.
_ALL_BINS, _FEWEST_BINS, _MOST_BINS = 1 << 16, 8, 2048


def narrow_medians(rows: Rows, search: Search) -> tuple[Floats, Flags]:
    """The medians that `select_medians` gives, and which centres have rows at all."""
    medians, filled = search.prototypes.copy(), np.zeros(len(search.prototypes), bool)
    ranges = np.empty((*medians.shape, 2))
    ranges[:] = np.stack([rows.summary.low, rows.summary.high], axis=1)
    goals: Floats | None = None  # the weight from the start of each range up to its median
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
    add_cells(block.values, search.rank(block.values)[0], block.kernel_weights, ranges, bins)
    return bins


def _merge(first: Floats, second: Floats) -> Floats:
    bins = np.empty_like(first)
    for part, join in (MASS, np.add), (LEAST, np.minimum), (GREATEST, np.maximum):
        join(first[..., part], second[..., part], out=bins[..., part])
    return bins
