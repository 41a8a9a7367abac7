"""Exact statistics of columns of numbers, which merge across any split of the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints

_TINY = np.finfo(np.float64).tiny
# Nearly every column with a third value shows one in this many rows, which spares a full check.
FIRST_ROWS = 32
# Centring a float32 column leaves a mean this close to zero, relative to its spread.
ZERO_MEAN = 1e-7


class Moments(NamedTuple):
    """One entry a column, over the cells that aren't blank. NaN stands for "no cells"."""

    filled: Ints
    mass: Floats
    low: Floats
    high: Floats
    mean: Floats
    sd: Floats
    """The standard deviation. The variance would overflow for values beyond 1e154."""
    between: Flags
    """Whether any value lies strictly between `low` and `high`."""

    def cv(self, column: int) -> float | None:
        """A column's coefficient of variation (Chen 2017, formula 8), or None if its mean is 0."""
        size, sd = abs(float(self.mean[column])), float(self.sd[column])
        return sd / size if size > ZERO_MEAN * sd else None


def moments_of(values: Floats, weights: Floats | None = None) -> Moments:
    """The moments of (columns, rows) values with NaN blanks. Overwrites `values`.

    >>> moments = moments_of(np.array([[1.0, np.nan, 3.0], [-1e308, 0.0, 1e308]]))
    >>> moments.mean.tolist(), moments.between.tolist()
    ([2.0, 0.0], [False, True])
    """
    if weights is not None and not weights.all():
        values, weights = np.compress(weights > 0, values, axis=1), weights[weights > 0]
    width, length = values.shape
    low, high = extremes(values)
    between = _any_between(values[:, :FIRST_ROWS], low, high)
    if len(unsure := np.flatnonzero(~between)):
        between[unsure] = _any_between(values[unsure], low[unsure], high[unsure])
    count = np.full(width, length)
    mass = np.full(width, length if weights is None else weights.sum(), np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        # Within -1..1, sums of squares neither overflow nor cancel.
        middle, half = _middle_and_half(low, high)
        values -= middle[:, None]
        values *= 1 / half[:, None]
        total = _sums(values, weights)
        for column in np.flatnonzero(np.isnan(total)):
            blank = np.flatnonzero(np.isnan(values[column]))
            values[column, blank] = 0
            count[column] -= len(blank)
            mass[column] -= len(blank) if weights is None else weights[blank].sum()
            total[column] = _sums(values[column], weights)
        squares = np.einsum("ij,ij->i", values, values if weights is None else values * weights)
        mass[count == 0] = 0
        mean = total / mass
        sd = np.sqrt(np.maximum(squares / mass - mean**2, 0))
        return Moments(count, mass, low, high, middle + mean * half, sd * half, between)


def pooled(parts: Sequence[Moments]) -> Moments:
    """The moments of the same columns over the rows of all `parts`."""
    if len(parts) == 1:
        return parts[0]
    counts, masses, lows, highs, means, sds, betweens = map(np.array, zip(*parts, strict=True))
    ends = np.concatenate([lows, highs]).T
    low, high = extremes(ends)
    between = betweens.any(axis=0) | _any_between(ends, low, high)
    mass = masses.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        middle, half = _middle_and_half(low, high)
        shares, means = masses / mass, (means - middle) / half
        mean = np.nansum(shares * means, axis=0)
        sd = np.sqrt(np.nansum(shares * ((sds / half) ** 2 + (means - mean) ** 2), axis=0))
        count = counts.sum(axis=0)
        return Moments(count, mass, low, high, middle + mean * half, sd * half, between)


def extremes(values: Floats) -> tuple[Floats, Floats]:
    """The least and greatest of each row of `values`, skipping NaN."""
    least = np.fmin.reduce(values, axis=1, initial=np.nan)
    return least, np.fmax.reduce(values, axis=1, initial=np.nan)


def _middle_and_half(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    return low / 2 + high / 2, np.maximum(high / 2 - low / 2, _TINY)


def _any_between(values: Floats, low: Floats, high: Floats) -> Flags:
    return np.asarray(((values > low[:, None]) & (values < high[:, None])).any(axis=1))


def _sums(values: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        return np.asarray(np.einsum("...j->...", values))
    return np.asarray(np.einsum("...j,j->...", values, weights))
