"""Names for the kinds of array that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

CACHED_CELLS = 1 << 17
"""This many cells stay in the second-level cache through several passes."""

ROUNDING = 1e-10
"""A difference below this share of a long sum of float64 may be only rounding."""
