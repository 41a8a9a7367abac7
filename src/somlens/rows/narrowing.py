"""Each cluster's exact per-column median, by passes over rows that are not in memory.

A pass makes a histogram of the range that holds the median, and the next looks only inside the bin
that holds it. Bins record their least and greatest cell, so ties and outliers soon fall away.
"""

from functools import partial

import numpy as np

from somlens.arrays import Flags, Floats
from somlens.kernels.histograms import GREATEST, LEAST, MASS, add_cells
from somlens.rows.interface import Block, Rows
from somlens.rows.search import Search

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
