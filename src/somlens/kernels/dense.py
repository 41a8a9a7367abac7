"""Small dense operations. BLAS would do, but its bits and its idle threads follow its own pool."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel


@kernel
def _add_product(left: Floats, right: Floats, out: Floats) -> None:
    for i in range(len(left)):
        for j in range(len(right)):
            factor = left[i, j]
            if factor != 0:
                for column in range(right.shape[1]):
                    out[i, column] += factor * right[j, column]


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right` over the first axis of `right`, fastest when its other axes are long."""
    out = np.zeros((len(left), *right.shape[1:]))
    flat = np.require(right.reshape(len(right), -1), np.float64, ["C", "W"])
    _add_product(np.require(left, np.float64, ["C", "W"]), flat, out.reshape(len(left), -1))
    return out


@kernel
def gather_columns(rows: Floats, picked: Ints, out: Floats) -> None:
    """Write the picked rows into `out`, transposed."""
    for i in range(len(picked)):
        for column in range(rows.shape[1]):
            out[column, i] = rows[picked[i], column]
