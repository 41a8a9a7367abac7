"""The values that are usual in a column of amounts, so that a wild cell can be pointed out.

A column's *reach* is how far beyond its median clean values go. It is extrapolated from the
column's own tail, so that a skewed column gets a longer one than a normal column.
"""

import sys
from dataclasses import dataclass
from math import inf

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


def usual_in(values: Floats) -> Usual | None:
    """What is usual among `values`; None if all are blank.

    >>> usual_in(np.arange(101.0)).outside(np.array([-50, 250, np.nan, 999])).tolist()
    [3]
    """
    rising = np.sort(values[np.isfinite(values)])
    if not len(rising):
        return None
    median = _quantile(rising, 0.5)
    # Near 1e308 a reach overflows to infinity, and then rightly finds nothing.
    with np.errstate(over="ignore", invalid="ignore"):
        below, above = _reach(-rising[::-1]), _reach(rising)
        ranges = [(median - below, median + above)]
        for far in (rising[rising < median - below], rising[rising > median + above]):
            if len(far) and _is_group(far, median):
                centre = _quantile(far, 0.5)
                width = min(max(_reach(far), min(below, above)), abs(centre - median))
                ranges.append((centre - width, centre + width))
    finite = tuple((max(low, -_LARGEST), min(high, _LARGEST)) for low, high in ranges)
    # The median can be one row's own value, which neither a model nor a report should hold.
    margin = min(below, above, abs(median)) / 2000
    return Usual(roundest(median - margin, min(median + margin, _LARGEST)), finite)


def _is_group(rising: Floats, median: float) -> bool:
    """Whether far values are many, differ, and lie nearer to each other than to the `median`."""
    first, third = _quantile(rising, 0.25), _quantile(rising, 0.75)
    gap = min(abs(first - median), abs(third - median))
    return len(np.unique(rising)) >= SMALLEST_GROUP and 0 < third - first < gap


def _quantile(rising: Floats, share: float) -> float:
    return float(rising[int(share * len(rising))])


def _reach(rising: Floats) -> float:
    """The reach above the median, which is infinite if too few values lie above to tell.

    The steps from the median to the top tenth and on to the top fiftieth show how fast the tail
    thins. The reach continues them as a geometric series.
    """
    median = _quantile(rising, 0.5)
    heights = rising[rising.searchsorted(median, "right") :] - median
    if len(heights) < 4:
        return inf
    # Winsorise the top two, so that outliers do not set their own limit.
    near, far = (min(_quantile(heights, share), float(heights[-3])) for share in (0.8, 0.96))
    step = _step(near, far, median - _quantile(rising, 0.1), len(heights))
    growth = min(max(step / near, 1), MOST_GROWTH)
    # A few rows show little of their tail, so they get a margin.
    reach = (1 + 10 / len(heights)) * (near + step * sum(growth**i for i in range(STEPS + 1)))
    return reach if reach < inf else inf


def _step(near: float, far: float, near_below: float, n_above: int) -> float:
    """The step from the top tenth to the top fiftieth.

    In a small table it rests on two or three rows, and a lucky long one would hide any outlier.
    So it is shrunk towards the expected range: from a normal tail's step, up to that step times
    the skew, which is the first step above the median (`near`) over the first below.
    """
    least = NORMAL_STEP * near
    most = least * max(near / near_below, 1) if near_below > 0 else inf
    step = far - near
    step += (min(max(step, least), most) - step) * PRIOR_ROWS / (PRIOR_ROWS + n_above)
    return max(step, LEAST_STEP * near)
