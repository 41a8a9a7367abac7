"""Keeping the squares of very large or very small data within float64."""

import math

import numpy as np

from somlens.errors import InputError
from somlens.learn.sampling import sample
from somlens.rows.interface import Rows
from somlens.rows.search import Space
from somlens.rows.sparse import Sparse

# The square of this, summed over many rows, is still finite.
LARGEST = 1e150

# Data between these sizes is left as it is.
_SAFE = 1e-100, 1e100
# Smaller data is raised to 2 to the first power, and larger data is lowered to 2 to the second.
_RAISED, _LOWERED = -150, 400
# A sample of this many rows shows whether the ordinary values survive the lowering.
_SAMPLE = 1000


def factor_for(rows: Rows, space: Space) -> float:
    """What to multiply the rows by: a power of two, which changes no digit, and nearly always 1."""
    low, high = rows.summary.low, rows.summary.high
    largest = float(max(high.max(), -low.min()))
    if largest > _SAFE[1]:
        factor = math.ldexp(1, _LOWERED - math.frexp(largest)[1])
        few = sample(rows, _SAMPLE, np.random.default_rng(0)).values
        cells = np.abs(few.matrix.data if isinstance(few, Sparse) else few)
        if np.median(cells[cells > 0] * factor if (cells > 0).any() else 1) < 1 / LARGEST:
            raise _too_wide(largest, int(np.maximum(high, -low).argmax()))
        return factor
    # Cosine squares the values themselves, and the other metrics only their differences.
    spread = largest if space.metric == "cosine" else float((high - low).max())
    if not 0 < spread < _SAFE[0]:
        return 1.0
    factor = math.ldexp(1, _RAISED - math.frexp(spread)[1])
    if largest * factor > 1e10 * LARGEST:
        raise _too_wide(largest, int(np.maximum(high, -low).argmax()))
    return factor


def _too_wide(largest: float, column: int) -> InputError:
    return InputError(
        f"Column {column} of X holds a value of size {largest:g}, too far beyond the others for "
        "float64 to measure both. If it stands for a missing value, make it NaN; else rescale it."
    )
