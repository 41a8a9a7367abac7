"""A stretch of rows in the form that kernels take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats

_ALL_ONES = np.empty(0)


class Block(NamedTuple):
    """Consecutive rows: `values` as `as_values` gives them, and the number of the first."""

    values: Floats
    weights: Floats | None
    start: int

    @property
    def kernel_weights(self) -> Floats:
        """The weights, or the empty array that tells a kernel that all are 1."""
        return _ALL_ONES if self.weights is None else self.weights

    @property
    def span(self) -> slice:
        """Where these rows stand among all."""
        return slice(self.start, self.start + len(self.values))


def as_values(values: NDArray[Any]) -> Floats:
    """Rows as a read-only, C-ordered array of the narrower float type that holds them exactly.

    So each kernel has two signatures at most, and none can change the caller's array.
    """
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    view: NDArray[Any] = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view if view.flags.aligned else as_values(view.copy())
