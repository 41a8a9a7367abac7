"""Weighted quantiles, as if each value were repeated by its weight."""

from collections.abc import Sequence

import numpy as np

from somlens.arrays import Floats

# A running sum of weights this close to a share of the whole has met it, but for rounding.
_SLACK = 1e-10


def quantiles(
    values: Floats,
    weights: Floats | None,
    shares: Sequence[float],
    slack: float = _SLACK,
    overwrite: bool = False,
) -> Floats:
    """The quantiles along the last axis, shape (..., shares), leaving out blanks; NaN if all are.

    A share that falls between two values gives their midpoint, as the usual median does. With
    `overwrite`, `values` may be sorted in place, which saves a copy.

    >>> quantiles(np.array([4.0, 1, np.nan, 2]), np.array([2.0, 1, 9, 1]), (0.5, 1))
    array([3., 4.])
    >>> quantiles(np.array([[1.0, 2, 9], [1, 2, np.nan]]), None, [0.5]).tolist()
    [[2.0], [1.5]]
    """
    if not values.shape[-1]:
        return np.full((*values.shape[:-1], len(shares)), np.nan)
    shape, values = values.shape[:-1], values.reshape(-1, values.shape[-1])
    each = np.arange(len(values))[:, None]
    least, most = np.subtract(shares, slack), np.add(shares, slack)
    if weights is None:
        ordered = values if overwrite else values.copy()
        ordered.sort()
    else:
        order = values.argsort()
        ordered = np.take_along_axis(values, order, axis=1)
    known = ordered == ordered
    observed = known.sum(axis=1, keepdims=True, dtype=np.int32)
    if weights is None:
        lower, upper = np.ceil(least * observed) - 1, most * observed
    else:
        reached = np.where(known, weights[order], 0).cumsum(axis=1)[:, None]
        whole = reached[..., -1:]
        lower = (reached < least[:, None] * whole).sum(axis=2, dtype=np.int32)
        upper = (reached <= most[:, None] * whole).sum(axis=2, dtype=np.int32)
    places = np.minimum(np.maximum([lower, upper], 0), observed - 1).astype(np.intp)
    # Halving first keeps the sum of two huge values finite.
    below, above = ordered[each, places].astype(np.float64) / 2
    midpoints: Floats = (below + above).reshape(*shape, len(shares))
    return midpoints
