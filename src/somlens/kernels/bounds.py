"""Skipping the rows whose nearest centre cannot have changed.

`travel[j]` adds up, over the iterations, the most by which the centres' moves can have narrowed
the gap of a row in cluster j. A row's limit is its gap plus the travel when it was last searched,
so a row that is skipped is not even written to.
"""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel
from somlens.kernels.lanes import EVERY_LANE, WIDTH, bits, first_bit, load
from somlens.kernels.sums import add_row, prefetch_row

# Limits are kept in float32, and must never round up.
_ROUND_DOWN = 1 - 2.0**-22
_MOST = 1e37
_ROUND_UP = 1 + 1e-9


@kernel
def pick_stale(labels: Ints, limits: Floats, travel: Floats, picked: Ints) -> int:
    """List in `picked` the rows whose gap may have closed, and return how many there are."""
    farthest, n_picked = 0.0, 0
    for cluster in range(len(travel)):
        farthest = travel[cluster] if travel[cluster] > farthest else farthest
    for start in range(0, len(labels), WIDTH):
        # Most rows clear even the farthest travel, which a whole tile is checked for at once.
        if start + WIDTH <= len(labels):
            suspects = EVERY_LANE - bits(load(limits, start) > farthest / _ROUND_DOWN)
        else:
            suspects = (1 << (len(labels) - start)) - 1
        while suspects:
            row = np.uintp(start + first_bit(suspects))
            suspects &= suspects - 1
            picked[np.uintp(n_picked)] = row
            n_picked += not travel[labels[row]] < limits[row]
    return n_picked


@kernel
def spend_travel(labels: Ints, limits: Floats, travel: Floats) -> None:
    """Take the travel so far off the limits, so that it can start again from 0 in every cluster."""
    for row in range(len(labels)):
        limits[row] = (limits[row] - travel[labels[row]]) * _ROUND_DOWN - 1 / _MOST


@kernel
def add_travel(before: Floats, after: Floats, scales: Floats, travel: Floats) -> None:
    """Add a move of the centres: a row's own can go away from it, and the fastest other come."""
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
def record_search(
    picked: Ints,
    winners: Ints,
    gaps: Floats,
    gap_unit: float,
    travel: Floats,
    labels: Ints,
    limits: Floats,
) -> int:
    """Set the picked rows' limits, and return how many have a new winner, other than -1.

    Those rows and their winners are left at the front of `picked` and `winners`.
    """
    n_moved = 0
    for i in range(len(picked)):
        row, winner = np.uintp(picked[i]), winners[i]
        limit = (gaps[i] * gap_unit + travel[winner]) * _ROUND_DOWN - 1 / _MOST
        limits[row] = _MOST if limit > _MOST else limit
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
