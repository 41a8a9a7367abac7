"""Rows with a value far beyond the rest of its column.

A column's *reach* is how far beyond its median clean values go. It is extrapolated from the
column's own tail, so that a skewed column gets a longer one than a normal column.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats
from somlens.explain.observations import EXTREME_CELLS, Extremes, StratifiedSample
from somlens.learn.quantiles import quantiles
from somlens.wording import figure, figure_within

MOST_LISTED = 20
# A smaller cluster may be nothing but outliers, so it cannot vouch for its rows.
SMALLEST_CLUSTER = 10
# When a cluster's median lies this many reaches beyond the column's, its rows are measured from it.
SHIFTED = 0.25
# When it lies this many reaches beyond, they may use the cluster's own reach too.
FAR = 0.5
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


@dataclass(frozen=True)
class UnusualRow:
    row: int
    """A file's row is numbered as in a spreadsheet, and one from Python from 0."""
    column: str
    value: float
    typical: float
    """The column's median."""
    value_text: str
    typical_text: str
    cluster: int


@dataclass(frozen=True)
class Unusual:
    count: int
    complete: bool
    """False if `count` is only a lower bound."""
    rows: tuple[UnusualRow, ...]
    """The most unusual rows, each with its most unusual cell."""


def unusual_of(extremes: Mapping[tuple[str, int], Extremes], sample: StratifiedSample) -> Unusual:
    """The rows whose extreme cells lie beyond the reach of their columns and of their clusters."""
    found: list[tuple[float, UnusualRow]] = []
    complete = True
    for (name, sign), end in extremes.items():
        values = sign * sample.values[name]
        # Near 1e308 a reach overflows to infinity, and then rightly finds nothing.
        with np.errstate(over="ignore", invalid="ignore"):
            median, reach = _median_and_reach(values, sample.weights)
            excess = _excess(end, values, sample, median, reach)
        flagged = np.flatnonzero(excess > 1)
        complete &= len(flagged) < EXTREME_CELLS
        for at in flagged:
            value, typical = sign * float(end.values[at]), sign * median + 0.0
            texts = (
                figure(value, 15 if value.is_integer() else 7),
                figure_within(typical, reach / 4),
            )
            row = UnusualRow(int(end.rows[at]), name, value, typical, *texts, int(end.clusters[at]))
            found.append((float(excess[at]), row))
    worst: dict[int, UnusualRow] = {}
    for _, row in sorted(found, key=lambda pair: (-pair[0], pair[1].row)):
        worst.setdefault(row.row, row)
    return Unusual(len(worst), complete, tuple(worst.values())[:MOST_LISTED])


def _excess(
    end: Extremes, values: Floats, sample: StratifiedSample, median: float, reach: float
) -> Floats:
    """Each cell's distance beyond the median, in reaches. A far cluster excuses its own rows."""
    excess = (end.values - median) / reach
    for cluster in np.unique(end.clusters[(excess > 1) & (end.clusters >= 0)]):
        members, own = sample.members[cluster], end.clusters == cluster
        if len(members) >= SMALLEST_CLUSTER:
            centre, own_reach = _median_and_reach(values[members], sample.weights[members])
            offset = (centre - median) / reach
            if offset > SHIFTED:
                # A cluster that merely gathers odd rows is wide but not far, and keeps the reach.
                width = np.fmax(reach, own_reach) if offset > FAR else reach
                excess[own] = np.fmin(excess[own], (end.values[own] - centre) / width)
    return excess


def _median_and_reach(values: Floats, weights: Floats) -> tuple[float, float]:
    """The median, and the reach above it, which is NaN if too few values lie above to tell.

    The steps from the median to the top tenth and on to the top fiftieth show how fast the tail
    thins. The reach continues them as a geometric series.
    """
    median = float(quantiles(values, weights, (0.5,))[0])
    above = values > median
    heights = values[above] - median
    if len(heights) < 4:
        return median, np.nan
    # Winsorise the top two, so that outliers do not set their own limit.
    heights = np.minimum(heights, np.sort(heights)[-3])
    near, far = quantiles(heights, weights[above], (0.8, 0.96))
    step = _step(near, far, median - float(quantiles(values, weights, (0.1,))[0]), len(heights))
    growth = np.clip(step / near, 1, MOST_GROWTH)
    # A few rows show little of their tail, so they get a margin.
    margin = 1 + 10 / len(heights)
    return median, float(margin * (near + step * (growth ** np.arange(STEPS + 1)).sum()))


def _step(near: float, far: float, near_below: float, n_above: int) -> float:
    """The step from the top tenth to the top fiftieth.

    In a small table it rests on two or three rows, and a lucky long one would hide any outlier.
    So it is shrunk towards the expected range: from a normal tail's step, up to that step times
    the skew, which is the first step above the median (`near`) over the first below.
    """
    least = NORMAL_STEP * near
    most = least * max(near / near_below, 1) if near_below > 0 else np.inf
    step = far - near
    step += (min(max(step, least), most) - step) * PRIOR_ROWS / (PRIOR_ROWS + n_above)
    return max(step, LEAST_STEP * near)
