"""Hamerly's bound, by which k-means skips the rows whose nearest centre cannot have changed.

A row's margin is how much farther its second-nearest centre is than its nearest. It shrinks by at
most the move of the row's own centre plus the largest move of another (Hamerly, "Making k-means
even faster", 2010). `travel[j]` adds that up for cluster j over the iterations. A row's bound is
its margin plus the travel when it was last searched. The row is stale once the travel reaches the
bound, and until then it is not even written to.
"""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel
from somlens.kernels.lanes import EVERY_LANE, WIDTH, bits, first_bit, load
from somlens.kernels.sums import add_row, prefetch_row

# Rounding must never skip a row, so bounds are rounded down and travel is rounded up.
_ROUND_DOWN, _ROUND_UP = 1 - 2.0**-22, 1 + 1e-9
# Bounds are float32, so they stay below this, and its inverse covers what they lose to underflow.
_MOST = 1e37


@kernel
def add_travel(before: Floats, after: Floats, scales: Floats, travel: Floats) -> None:
    """Add to each cluster's travel its centre's move plus the largest move of another centre."""
    fastest, first, second = 0, 0.0, 0.0
    for j in range(len(travel)):
        square = 0.0
        for column in range(len(scales)):
            difference = (after[j, column] - before[j, column]) * scales[column]
            square += difference * difference
        step = np.sqrt(square)
        travel[j] += step
        if step > first:
            fastest, first, second = j, step, first
        elif step > second:
            second = step
    for j in range(len(travel)):
        travel[j] = (travel[j] + (second if j == fastest else first)) * _ROUND_UP


@kernel
def subtract_travel(labels: Ints, bounds: Floats, travel: Floats) -> None:
    """Take the travel so far off the bounds, so that it can start again from 0 in every cluster."""
    for row in range(len(labels)):
        bounds[row] = (bounds[row] - travel[labels[row]]) * _ROUND_DOWN - 1 / _MOST


@kernel
def pick_stale(labels: Ints, bounds: Floats, travel: Floats, picked: Ints) -> int:
    """Return how many rows are stale, and list them in `picked`."""
    largest, n_picked = 0.0, 0
    for cluster in range(len(travel)):
        largest = travel[cluster] if travel[cluster] > largest else largest
    for start in range(0, len(labels), WIDTH):
        # Most bounds exceed even the largest travel, which is checked for WIDTH rows at once.
        if start + WIDTH <= len(labels):
            suspects = EVERY_LANE - bits(load(bounds, start) > largest / _ROUND_DOWN)
        else:
            suspects = (1 << (len(labels) - start)) - 1
        while suspects:
            row = np.uintp(start + first_bit(suspects))
            suspects &= suspects - 1
            picked[np.uintp(n_picked)] = row
            n_picked += not travel[labels[row]] < bounds[row]
    return n_picked


@kernel
def renew_bounds(
    picked: Ints,
    winners: Ints,
    margins: Floats,
    margin_scale: float,
    travel: Floats,
    labels: Ints,
    bounds: Floats,
) -> int:
    """Return how many picked rows have a new winner other than -1, and set the bounds of all.

    The rows with a new winner, and their winners, are left at the front of `picked` and `winners`.
    """
    n_moved = 0
    for i in range(len(picked)):
        row, winner = np.uintp(picked[i]), winners[i]
        bound = (margins[i] * margin_scale + travel[winner]) * _ROUND_DOWN - 1 / _MOST
        bounds[row] = _MOST if bound > _MOST else bound
        picked[np.uintp(n_moved)], winners[np.uintp(n_moved)] = row, winner
        n_moved += (labels[row] != winner) & (winner >= 0)
    return n_moved


@kernel
def move_rows(
    rows: Floats, weights: Floats, moved: Ints, winners: Ints, labels: Ints, changes: Floats
) -> None:
    """Give rows their new labels, and add to `changes` what that does to the clusters' totals."""
    for i in range(len(moved)):
        prefetch_row(rows, moved, i)
        row = moved[i]
        weight = weights[row] if len(weights) else 1.0
        if labels[row] >= 0:
            add_row(rows, row, -weight, labels[row], changes)
        add_row(rows, row, weight, winners[i], changes)
        labels[row] = winners[i]
