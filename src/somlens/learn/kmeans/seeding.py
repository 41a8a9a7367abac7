"""Starting centres for k-means, chosen among the rows of a sample."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.lanes import WIDTH, zero_padded
from somlens.kernels.plus_plus import seeding_kernel
from somlens.kernels.tiles import tiles_of
from somlens.learn.blanks import filled_by_mean
from somlens.rows.local import MOST_WORK, ArrayRows
from somlens.rows.search import METRICS, Search, Space
from somlens.rows.sparse import Sparse
from somlens.rows.threads import run_all

# A region proposes this many times its share of the seeds.
_SPARE = 2


def random_rows(rows: ArrayRows, count: int, rng: np.random.Generator) -> Floats:
    """`count` rows drawn by weight, with no row twice while there are enough."""
    odds = None if rows.weights is None else rows.weights / rows.weights.sum()
    available = rows.n_rows if odds is None else np.count_nonzero(odds)
    drawn = rng.choice(rows.n_rows, count, replace=bool(count > available), p=odds)
    return filled_by_mean(rows.values[drawn], rows.summary)


def greedy_plus_plus(
    rows: ArrayRows, space: Space, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Endless sets of `count` seeds. Each seed is the best of a few rows drawn by their cost."""
    points = _points(rows)
    choose = _greedy(points, _shares(rows), space)
    while True:
        yield np.asarray(points[choose(_draws(count, rng))[0]], float)


def greedy_by_region(
    rows: ArrayRows, regions: Ints, space: Space, count: int, rng: np.random.Generator
) -> Floats:
    """`count` seeds by greedy k-means++ within each row's region, which saves all other costs.

    Each region proposes more than its share of seeds, and those that gain the most are kept.
    """
    points, weights = _points(rows), _shares(rows)
    members = [np.flatnonzero(regions == region) for region in np.unique(regions)]
    sizes = [min(len(own), _SPARE * (count * len(own) // rows.n_rows + 4)) for own in members]
    draws = [_draws(size, rng) for size in sizes]

    def propose(region: int) -> tuple[Ints, Floats]:
        own = members[region]
        chosen, remaining = _greedy(points[own], weights[own], space)(draws[region])
        return own[chosen], -np.diff(remaining, prepend=np.inf)

    proposals = run_all(propose, range(len(members)), rows.n_jobs)
    chosen, gains = map(np.concatenate, zip(*proposals, strict=True))
    return np.asarray(points[chosen[np.argsort(-gains, kind="stable")[:count]]], float)


def _points(rows: ArrayRows) -> Floats:
    values = rows.values
    return values if isinstance(values, Sparse) else filled_by_mean(values, rows.summary)


def _shares(rows: ArrayRows) -> Floats:
    return np.ones(rows.n_rows) if rows.weights is None else rows.weights / rows.weights.max()


def _draws(count: int, rng: np.random.Generator) -> Floats:
    """Uniform draws for each step's proposals. The first step has only one."""
    draws = rng.random((count, 2 + int(math.log(count))))
    draws[0] = draws[0, 0]
    return draws


def _greedy(
    points: Floats, shares: Floats, space: Space
) -> Callable[[Floats], tuple[Ints, Floats]]:
    """The function from draws to the seeds' numbers, and the weighted cost left after each."""
    if isinstance(points, Sparse):
        return partial(_greedy_on_sparse, points, shares, space)
    tiles, add_seeds = tiles_of(points), seeding_kernel(METRICS.index(space.metric))
    weights = zero_padded(shares)
    sample = points, tiles, space.weights(points.shape[1]), weights

    def choose(draws: Floats) -> tuple[Ints, Floats]:
        count, trials = draws.shape
        # Every row starts at one huge cost, so the first seed is drawn by weight alone.
        costs = np.full((1 + trials, len(weights)), 1e300 / len(weights))
        masses = np.empty((1 + trials, len(tiles)))
        masses[0] = (costs[0] * weights).reshape(-1, WIDTH).sum(axis=1)
        proposals = np.empty(trials, np.int64)
        chosen, left = np.empty(count, np.int64), np.empty(count)
        step = max(MOST_WORK // (tiles.size * trials), 1)
        for first in range(0, count, step):
            part = slice(first, first + step)
            add_seeds(*sample, draws[part], costs, masses, proposals, chosen[part], left[part])
        return chosen, left

    return choose


def _greedy_on_sparse(
    points: Sparse, shares: Floats, space: Space, draws: Floats
) -> tuple[Ints, Floats]:
    """The same seeds from the same draws, for rows that cannot be tiled."""
    # Proposals are dense, so the columns in which all these rows are 0 are left out.
    rows: Any
    rows, used = points.narrowed()
    space = Space(space.metric, space.weights(points.shape[1])[used])
    costs, chosen, left = np.full(len(rows), 1e300 / len(rows)), [], []
    for fractions in draws:
        ends = np.cumsum(costs * shares)
        proposals = ends.searchsorted(fractions * ends[-1], "right") % len(rows)
        trials = np.minimum(Search(rows[proposals], space).all_costs(rows).T, costs)
        best = (remaining := (trials * shares).sum(axis=1)).argmin()
        costs = trials[best]
        chosen.append(proposals[best])
        left.append(remaining[best])
    return np.array(chosen), np.array(left)
