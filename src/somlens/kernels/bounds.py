"""Skipping the rows whose nearest centre cannot have changed.

`travel[j]` adds up, over the iterations, the most by which the centres' moves can have narrowed
the gap of a row in cluster j. A row's limit is its gap plus the travel when it was last searched,
so a row that is skipped is not even written to.
"""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel
from somlens.kernels.lanes import EVERY_LANE, WIDTH, bits, first_bit, load
from somlens.kernels.sums import add_row

_ROUND_DOWN = 1 - 2.0**-22  # limits are kept in float32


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
def move_rows(
    rows: Floats,
    weights: Floats,
    picked: Ints,
    winners: Ints,
    gaps: Floats,
    gap_unit: float,
    travel: Floats,
    labels: Ints,
    limits: Floats,
    changes: Floats,
) -> int:
    """Record a search of the picked rows, and return how many changed cluster.

    What that does to the clusters' totals goes into `changes`. Label -1 is no cluster yet.
    """
    n_moved = 0
    for i in range(len(picked)):
        row, winner = np.uintp(picked[i]), winners[i]
        if winner < 0:
            continue
        limits[row] = (gaps[i] * gap_unit + travel[winner]) * _ROUND_DOWN
        if labels[row] != winner:
            weight = weights[row] if len(weights) else 1.0
            if labels[row] >= 0:
                add_row(rows, picked[i], -weight, labels[row], changes)
            add_row(rows, picked[i], weight, winner, changes)
            labels[row] = winner
            n_moved += 1
    return n_moved
