"""Round numbers at which to cut a column."""

from itertools import pairwise

import numpy as np

from somlens.arrays import Floats


def round_cuts(values: Floats, bins: int, keep_apart: Floats | None = None) -> list[float]:
    """Rising cuts near evenly spaced ranks, or between all the values if there are few.

    No two of `keep_apart` share a bin. Blanks are ignored.

    >>> round_cuts(np.array([1.4, 1.9, 3.3, np.nan, 48.2]), bins=10)
    [1.6, 3.0, 30.0]
    """
    known = np.sort(values[np.isfinite(values)])
    knots = np.unique(known)
    if len(knots) > bins + 1:
        knots = known[np.linspace(0, len(known) - 1, bins + 1).astype(int)]
        knots = np.union1d(knots, [] if keep_apart is None else keep_apart[np.isfinite(keep_apart)])
    return [roundest(low, high) for low, high in pairwise(knots.tolist())]


def roundest(low: float, high: float) -> float:
    """A number with the fewest digits that is at least `low` and below `high`.

    >>> roundest(1.9, 3.0), roundest(3, 4), roundest(48_210, 52_900), roundest(-0.3, 0.9)
    (2.0, 3.0, 50000.0, 0.0)
    """
    if low <= 0 < high:
        return 0.0
    for digits in range(1, 16):
        for near in (low / 2 + high / 2, low):
            candidate = float(f"{near:.{digits}g}")
            if low <= candidate < high:
                return candidate
    return low
