"""The values that are usual in a column of amounts, so that a wild cell can be pointed out.

A column's *reach* is how far beyond its median clean values go. It is extrapolated from the
column's own tail, so that a skewed column gets a longer one than a normal column.
"""

import sys
from dataclasses import dataclass
from math import inf, isnan
from operator import gt, le

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.scale import roundest

# So many different values that lie far out together are a group of their own, and no mistakes.
SMALLEST_GROUP = 10
# Each step along a tail leaves a fifth of the rows, so six go from 1 in 50 to 1 in a million.
STEPS = 6
# A step is at most this many times the last, which still allows a log-normal of sigma 2.
MOST_GROWTH = 1.8
# In a normal tail, the second step is this share of the first.
NORMAL_STEP = 0.6
# A second step under this share of the first comes from tied values, and not from a short tail.
LEAST_STEP = 0.4
# With this many rows above the median, a measured step counts as much as the expected one.
PRIOR_ROWS = 200

_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Usual:
    """A column's median, and the ranges outside which a value is unusual."""

    median: float
    ranges: tuple[tuple[float, float], ...]
    """The least and greatest usual value of most rows, and then of any group that lies far out."""

    def outside(self, values: Floats) -> Ints:
        """The positions of the values that are in none of the ranges. A blank is never outside."""
        (low, high), *others = self.ranges
        found = np.flatnonzero((values < low) | (values > high))
        for low, high in others:
            found = found[(values[found] < low) | (values[found] > high)]
        return found


def usual_in(columns: Floats) -> list[Usual | None]:
    """What is usual in each of (columns, rows); None if all its values are blank.

    >>> usual_in(np.arange(101.0)[None])[0].outside(np.array([-50, 250, np.nan, 999])).tolist()
    [3]
    """
    # Adding 0 turns -0.0 into 0.0. A step of -0.0 would give a skew of minus infinity.
    columns = np.where(np.isfinite(columns), columns + 0.0, np.nan)
    rising = np.sort(columns)
    # Near 1e308 a reach overflows to infinity, and then rightly finds nothing.
    with np.errstate(all="ignore"):
        medians, below, above = _quantiles(rising, 0.5), _reach(np.sort(-columns)), _reach(rising)
        has_far = (rising < (medians - below)[:, None]) | (rising > (medians + above)[:, None])
        far = {at: rising[at] for at in np.flatnonzero(has_far.any(axis=1)).tolist()}
        figures = zip(medians.tolist(), below.tolist(), above.tolist(), strict=True)
        return [_usual(*own, far.get(at)) for at, own in enumerate(figures)]


def _usual(median: float, below: float, above: float, rising: Floats | None) -> Usual | None:
    """The ranges of a column with these reaches. Its values are given if some lie beyond them."""
    if isnan(median):
        return None
    ranges = [(low := median - below, high := median + above)]
    for far in () if rising is None else (rising[rising < low], rising[rising > high]):
        if len(far) and _is_group(far, median):
            centre, reach = _quantiles(far[None], 0.5).item(), _reach(far[None]).item()
            width = min(max(reach, min(below, above)), abs(centre - median))
            ranges.append((centre - width, centre + width))
    finite = tuple((max(low, -_LARGEST), min(high, _LARGEST)) for low, high in ranges)
    # The median can be one row's own value, which neither a model nor a report should hold.
    margin = min(below, above, abs(median)) / 2000
    return Usual(roundest(median - margin, min(median + margin, _LARGEST)), finite)


def _is_group(rising: Floats, median: float) -> bool:
    """Whether far values are many, differ, and lie nearer to each other than to the `median`."""
    first, third = float(rising[len(rising) // 4]), float(rising[3 * len(rising) // 4])
    gap = min(abs(first - median), abs(third - median))
    return 0 < third - first < gap and len(np.unique(rising)) >= SMALLEST_GROUP


def _quantiles(rising: Floats, share: float) -> Floats:
    """The value at a share of each of sorted (columns, rows), whose blanks come last."""
    return _at(rising, share * (rising == rising).sum(axis=1))


def _at(rising: Floats, places: Floats | Ints) -> Floats:
    inside = places.astype(int).clip(0, rising.shape[1] - 1)
    return np.asarray(rising[np.arange(len(rising)), inside])


def _reach(rising: Floats) -> Floats:
    """Each column's reach above its median, which is infinite if too few values lie above to tell.

    The steps from the median to the top tenth and on to the top fiftieth show how fast the tail
    thins. The reach continues them as a geometric series.
    """
    median = _quantiles(rising, 0.5)
    first, n_above = ((is_so(rising, median[:, None])).sum(axis=1) for is_so in (le, gt))
    # Winsorise the top two, so that outliers do not set their own limit.
    near, far = (
        _at(rising, first + np.minimum((share * n_above).astype(int), n_above - 3)) - median
        for share in (0.8, 0.96)
    )
    step = _step(near, far, median - _quantiles(rising, 0.1), n_above)
    growth = (step / near).clip(1, MOST_GROWTH)
    # A few rows show little of their tail, so they get a margin.
    reach = (1 + 10 / n_above) * (near + step * sum(growth**i for i in range(STEPS + 1)))
    return np.where((n_above >= 4) & (reach < inf), reach, inf)


def _step(near: Floats, far: Floats, near_below: Floats, n_above: Ints) -> Floats:
    """The step from the top tenth to the top fiftieth.

    In a small table it rests on two or three rows, and a lucky long one would hide any outlier.
    So it is shrunk towards the expected range: from a normal tail's step, up to that step times
    the skew, which is the first step above the median (`near`) over the first below.
    """
    least, step = NORMAL_STEP * near, far - near
    most = least * np.maximum(near / near_below, 1)
    step += (step.clip(least, most) - step) * PRIOR_ROWS / (PRIOR_ROWS + n_above)
    return np.asarray(np.maximum(step, LEAST_STEP * near))
