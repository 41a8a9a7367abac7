"""A matrix product in which each entry is summed in one fixed order.

With BLAS, an entry's last bits depend on the shape around it and on the number of threads, and
those threads go on spinning on the cores that the next pass needs.
"""

import numpy as np

from somlens.arrays import Floats
from somlens.kernels.compiling import kernel
from somlens.kernels.lanes import WIDTH, aligned_empty, load, multiply_add, store

# This many rows of WIDTH columns stay in the first-level cache.
_PANEL = 128


@kernel
def _add_product(left: Floats, right: Floats, panel: Floats, out: Floats) -> None:
    """Add `left @ right` to `out`, whose columns are padded to a multiple of WIDTH."""
    depth, n_columns = right.shape
    for first in range(0, depth, _PANEL):
        height = _PANEL if first + _PANEL < depth else depth - first
        for column in range(0, n_columns, WIDTH):
            for j in range(height):
                if column + WIDTH <= n_columns:
                    store(panel, j * WIDTH, load(right, (first + j) * n_columns + column))
                else:
                    for lane in range(WIDTH):
                        inside = column + lane < n_columns
                        panel[j, lane] = right[first + j, column + lane] if inside else 0
            for i in range(len(left)):
                sums = load(out, i * out.shape[1] + column)
                for j in range(height):
                    sums = multiply_add(load(panel, j * WIDTH), left[i, np.uintp(first + j)], sums)
                store(out, i * out.shape[1] + column, sums)


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right` over the first axis of `right`, fastest when its other axes are long."""
    flat = np.require(right.reshape(len(right), -1), np.float64, ["C", "W"])
    out = np.zeros((len(left), flat.shape[1] + -flat.shape[1] % WIDTH))
    panel = aligned_empty((_PANEL, WIDTH), np.float64)
    _add_product(np.require(left, np.float64, ["C", "W"]), flat, panel, out)
    return np.ascontiguousarray(out[:, : flat.shape[1]]).reshape(len(left), *right.shape[1:])
