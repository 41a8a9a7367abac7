"""The selection of each row's nearest neighbours from its costs to all rows."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel
from somlens.kernels.lanes import WIDTH, bits, fill, first_bit, lesser, load, total

# A line's costs are dealt into this many groups. Some 60 costs are under the mean of their least.
_GROUPS = 96


@kernel
def keep_nearest(costs: Floats, first: int, numbers: Ints, nearest: Floats) -> None:
    """Write the places and the values of each line's least costs, rising, by insertion.

    Line i belongs to row `first + i`, which is no neighbour of itself. `nearest` starts infinite.
    """
    n_rows, last = costs.shape[1], nearest.shape[1] - 1
    for i in range(len(costs)):
        # A guess at the greatest cost that is kept saves most insertions. If it proves too low,
        # the costs above it get a second pass.
        low, high = -np.inf, 0.0
        for group in range(i * n_rows, i * n_rows + _GROUPS, WIDTH):
            least = fill(np.inf)
            for at in range(group, (i + 1) * n_rows - WIDTH, _GROUPS):
                least = lesser(load(costs, at), least)
            high += total(least) / _GROUPS
        while nearest[i, last] == np.inf and low < np.inf:
            for start in range(0, n_rows, WIDTH):
                if start + WIDTH <= n_rows:
                    under = bits(load(costs, i * n_rows + start) < high)
                else:
                    under = (1 << (n_rows - start)) - 1
                while under:
                    other, under = start + first_bit(under), under & (under - 1)
                    cost, at = costs[i, other], last
                    if low <= cost < high and cost < nearest[i, last] and other != first + i:
                        while at and nearest[i, at - 1] > cost:
                            nearest[i, at], numbers[i, at] = nearest[i, at - 1], numbers[i, at - 1]
                            at -= 1
                        nearest[i, at], numbers[i, at] = cost, other
            low, high = high, np.inf
