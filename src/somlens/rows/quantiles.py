"""What sorting tells of many columns at once: their quantiles, and their runs of tied values."""

from collections.abc import Callable, Sequence

import numpy as np

from somlens.arrays import CACHED_CELLS, ROUNDING, Floats, Ints


def quantiles(
    values: Floats,
    weights: Floats | None,
    shares: Sequence[float],
    slack: float = ROUNDING,
    overwrite: bool = False,
) -> Floats:
    """The quantiles along the last axis, shape (..., shares), leaving out blanks; NaN if all are.

    A value counts as if it were repeated by its weight. A share that falls between two values gives
    their midpoint, as the usual median does. With `overwrite`, `values` may be sorted in place.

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


def runs_of(rising: Floats) -> tuple[Ints, Ints]:
    """For each cell of sorted (columns, rows), the first and the last place of its value.

    >>> [ends.tolist() for ends in runs_of(np.array([[1.0, 1, 2]]))]
    [[[0, 0, 2]], [[1, 1, 2]]]
    """
    places = np.arange(rising.shape[1])
    firsts, lasts = np.tile(places, (2, len(rising), 1))
    if (is_tied := rising[:, 1:] == rising[:, :-1]).any():
        firsts[:, 1:][is_tied], lasts[:, :-1][is_tied] = 0, len(places)
        np.maximum.accumulate(firsts, axis=1, out=firsts)
        np.minimum.accumulate(lasts[:, ::-1], axis=1, out=lasts[:, ::-1])
    return firsts, lasts


def by_columns(measure: Callable[[Floats], Floats], values: Floats) -> Floats:
    """The results of `measure` on (columns, rows) stacks of the columns of `values`, joined."""
    step = CACHED_CELLS // 4 // max(len(values), 1) + 1  # A measure makes several such arrays.
    starts = range(0, max(values.shape[1], 1), step)
    return np.concatenate([measure(values[:, at : at + step].T.copy()) for at in starts])
