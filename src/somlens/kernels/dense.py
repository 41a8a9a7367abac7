"""A matrix product in which each entry is summed in one fixed order.

With BLAS, an entry's last bits depend on the shape around it and on the number of threads, and
those threads go on spinning on the cores that the next pass needs.
"""

import numpy as np

from somlens.arrays import Floats
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.lanes import WIDTH, aligned_empty, load, multiply_add, store

# This many rows of WIDTH columns stay in the first-level cache.
_PANEL = 128


@inline
def add_panel(
    left: Floats, first: int, panel: Floats, height: int, out: Floats, column: int
) -> None:
    """Add `left[:, first : first + height] @ panel[:height]` to `out`, from `column` on."""
    stride = out.shape[1]
    for i in range(0, len(left), 2):
        # One row's sums alone would wait for each other. A last, odd row is done twice.
        k = i + 1 if i + 1 < len(left) else i
        upper, lower = load(out, i * stride + column), load(out, k * stride + column)
        for j in range(height):
            values = load(panel, j * WIDTH)
            upper = multiply_add(values, left[np.uintp(i), np.uintp(first + j)], upper)
            lower = multiply_add(values, left[np.uintp(k), np.uintp(first + j)], lower)
        store(out, i * stride + column, upper)
        store(out, k * stride + column, lower)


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
            add_panel(left, first, panel, height, out, column)


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right` over the first axis of `right`, fastest when its other axes are long."""
    flat = np.require(right.reshape(len(right), -1), np.float64, ["C", "W"])
    out = np.zeros((len(left), flat.shape[1] + -flat.shape[1] % WIDTH))
    panel = aligned_empty((_PANEL, WIDTH), np.float64)
    _add_product(np.require(left, np.float64, ["C", "W"]), flat, panel, out)
    return np.ascontiguousarray(out[:, : flat.shape[1]]).reshape(len(left), *right.shape[1:])
