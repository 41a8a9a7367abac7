"""Starting centres for k-means, chosen among the rows of a sample."""

import math

import numpy as np

from somlens.arrays import Floats
from somlens.kernels.exact import tiles_of
from somlens.kernels.lanes import WIDTH
from somlens.kernels.plus_plus import seeding_kernel
from somlens.learn.blanks import filled_by_mean
from somlens.rows.local import ArrayRows
from somlens.rows.search import METRICS, Space

# A kernel call scores no more cells than this, because Ctrl-C waits for its end.
_CELLS_PER_CALL = 500_000_000


def random_rows(rows: ArrayRows, count: int, rng: np.random.Generator) -> Floats:
    """`count` rows drawn by weight, with no row twice while there are enough."""
    odds = None if rows.weights is None else rows.weights / rows.weights.sum()
    available = rows.n_rows if odds is None else np.count_nonzero(odds)
    drawn = rng.choice(rows.n_rows, count, replace=bool(count > available), p=odds)
    return filled_by_mean(rows.values[drawn], rows.summary)


def greedy_plus_plus(rows: ArrayRows, space: Space, count: int, rng: np.random.Generator) -> Floats:
    """`count` seeds by greedy k-means++: each is the best of a few rows drawn by their cost."""
    points = filled_by_mean(rows.values, rows.summary)
    tiles, trials = tiles_of(points), 2 + int(math.log(count))
    weights = np.zeros(len(tiles) * WIDTH)
    weights[: rows.n_rows] = 1 if rows.weights is None else rows.weights / rows.weights.max()
    # Every row starts at one huge cost, so the first seed is drawn by weight alone.
    costs = np.full((1 + trials, len(weights)), 1e300 / len(weights))
    masses = (costs * weights).reshape(1 + trials, -1, WIDTH).sum(axis=2)
    draws = rng.random((count, trials))
    draws[0] = draws[0, 0]
    proposals, chosen = np.empty(trials, np.int64), np.empty(count, np.int64)
    add_seeds = seeding_kernel(METRICS.index(space.metric))
    sample = points, tiles, space.weights(rows.n_columns), weights
    step = max(_CELLS_PER_CALL // (tiles.size * trials), 1)
    for first in range(0, count, step):
        part = slice(first, first + step)
        add_seeds(*sample, draws[part], costs, masses, proposals, chosen[part])
    return points[chosen]
