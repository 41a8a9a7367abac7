"""The selection of each row's nearest neighbours from its costs to all rows."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel


@kernel
def keep_nearest(costs: Floats, first: int, numbers: Ints, nearest: Floats) -> None:
    """Write the places and the values of each line's least costs, rising, by insertion.

    Line i belongs to row `first + i`, which is no neighbour of itself. `nearest` starts infinite.
    """
    n_rows, last = costs.shape[1], nearest.shape[1] - 1
    for i in range(len(costs)):
        limit = nearest[i, last]
        # Sorted rows have their neighbours close by, and meeting those first saves insertions.
        for step in range(first + i + 1, first + i + n_rows):
            other = step if step < n_rows else step - n_rows
            cost = costs[i, np.uintp(other)]
            if cost < limit:
                at = last
                while at and nearest[i, at - 1] > cost:
                    nearest[i, at], numbers[i, at] = nearest[i, at - 1], numbers[i, at - 1]
                    at -= 1
                nearest[i, at], numbers[i, at] = cost, other
                limit = nearest[i, last]
