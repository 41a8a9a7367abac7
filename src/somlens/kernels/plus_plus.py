"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) on a sample that is held as tiles."""

from collections.abc import Callable
from functools import cache

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import tile_costs
from somlens.kernels.lanes import WIDTH, load, store, total, where


@inline
def _draw(costs: Floats, weights: Floats, masses: Floats, fraction: float) -> int:
    """The row at a fraction of the summed weighted cost; `masses` sums that tile by tile."""
    target = 0.0
    for tile in range(len(masses)):
        target += masses[tile] * fraction
    found = 0
    for tile in range(len(masses)):
        if masses[tile] > 0:
            found = tile
            if target < masses[tile]:
                break
            target -= masses[tile]
    row = found * WIDTH
    for candidate in range(found * WIDTH, (found + 1) * WIDTH):
        if target >= 0 and costs[candidate] * weights[candidate] > 0:
            row = candidate
            target -= costs[candidate] * weights[candidate]
    return row


@cache
def seeding_kernel(metric: int) -> Callable[..., None]:
    """The kernel that adds a seed to `chosen` for each row of uniform `draws`.

    Each draw proposes a row, with odds in proportion to its weighted cost so far; the proposal
    that leaves the least cost is kept, and that cost goes in `remaining`. `costs` and `masses`
    hold, in their first row, each row's cost and each tile's weighted sum, and are scratch space
    for the proposals below that.
    """
    costs_of = tile_costs(metric)

    @kernel
    def add_seeds(
        points: Floats,
        tiles: Floats,
        feature_weights: Floats,
        weights: Floats,
        draws: Floats,
        costs: Floats,
        masses: Floats,
        proposals: Ints,
        chosen: Ints,
        remaining: Floats,
    ) -> None:
        stride = costs.shape[1]
        for step in range(len(draws)):
            for trial in range(len(proposals)):
                proposals[trial] = _draw(costs[0], weights, masses[0], draws[step, trial])
            for tile in range(len(tiles)):
                at = tile * WIDTH
                for trial in range(len(proposals)):
                    new = costs_of(points, proposals[trial], tiles, tile, feature_weights)
                    new = where(new < load(costs, at), new, load(costs, at))
                    store(costs, (1 + trial) * stride + at, new)
                    masses[1 + trial, tile] = total(new * load(weights, at))
            best, least = 0, np.inf
            for trial in range(len(proposals)):
                left = 0.0
                for tile in range(len(tiles)):
                    left += masses[1 + trial, tile]
                if left < least:
                    best, least = trial, left
            chosen[step], remaining[step] = proposals[best], least
            for tile in range(len(tiles)):
                store(costs, tile * WIDTH, load(costs, (1 + best) * stride + tile * WIDTH))
                masses[0, tile] = masses[1 + best, tile]

    return add_seeds
