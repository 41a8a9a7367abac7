"""Rows with a value far beyond the rest of its column.

Each batch gives up its most extreme cells, and they are judged once the whole table is sampled.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.explain.sample import Sample, quantiles
from somlens.wording import figure, figure_within

KEPT = 200  # cells at each end of each column; with more unusual ones the count is a lower bound
LISTED = 20
SMALLEST_CLUSTER = 10  # a smaller cluster may be only outliers, so it cannot vouch for its rows
SHIFTED, FAR = 0.25, 0.5  # in reaches: a cluster is then judged by its own median, and its own tail
STEPS = 6  # each divides a tail by 5: from 1 row in 50 to about 1 in a million
GROWTH = 1.8  # steps lengthen at most this fast, which still clears a log-normal of sigma 2
NORMAL_STEP = 0.6  # the second step of a normal tail, as a share of the first
SURE_ROWS = 200  # above the median: with this many, a tail's own step counts as much as the usual


@dataclass(frozen=True)
class UnusualRow:
    row: int
    """As a spreadsheet numbers it for a file; from 0 for data from Python."""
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
    """The most unusual, each with its most unusual cell."""


@dataclass(frozen=True)
class End:
    """The cells at one end of a column, outermost first. At the low end values are negated."""

    values: Floats
    rows: Ints
    clusters: Ints

    def merge(self, other: End) -> End:
        values, rows = np.append(self.values, other.values), np.append(self.rows, other.rows)
        kept = np.lexsort((rows, -values))[:KEPT]
        return End(values[kept], rows[kept], np.append(self.clusters, other.clusters)[kept])


Ends = dict[tuple[str, int], End]
"""By column and sign."""


def ends_of(name: str, values: Floats, rows: Ints, clusters: Ints) -> Ends:
    """Both ends of a batch's column, whose rows the user knows by the numbers `rows`."""
    # Any subset's 200th value bounds the column's 200th, so only the few beyond it are sorted.
    probe = np.sort(values[:: len(values) // (100 * KEPT) + 1])
    probe = probe[~np.isnan(probe)]
    low, high = (probe[KEPT], probe[-KEPT]) if len(probe) > KEPT else (np.inf, -np.inf)
    ends = {}
    for sign, beyond in ((1, values >= high), (-1, values <= low)):
        found = np.flatnonzero(beyond)
        found = found[np.argsort(-sign * values[found], kind="stable")[:KEPT]]
        ends[name, sign] = End(sign * values[found], rows[found], clusters[found])
    return ends


def unusual_of(ends: Ends, sample: Sample) -> Unusual:
    """Judge the extreme cells against the tails of their columns and of their own clusters."""
    found: list[tuple[float, UnusualRow]] = []
    complete = True
    for (name, sign), end in ends.items():
        values = sign * sample.values[name]
        with np.errstate(over="ignore", invalid="ignore"):  # near 1e308 a reach is infinite
            median, reach = _tail(values, sample.weights)
            excess = _excess(end, values, sample, median, reach)
        flagged = np.flatnonzero(excess > 1)
        complete &= len(flagged) < KEPT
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
    return Unusual(len(worst), complete, tuple(worst.values())[:LISTED])


def _excess(end: End, values: Floats, sample: Sample, median: float, reach: float) -> Floats:
    """Each cell's distance beyond the median, in reaches. A far cluster excuses its own rows."""
    excess = (end.values - median) / reach
    for cluster in np.unique(end.clusters[(excess > 1) & (end.clusters >= 0)]):
        members, own = sample.members[cluster], end.clusters == cluster
        if len(members) >= SMALLEST_CLUSTER:
            centre, own_reach = _tail(values[members], sample.weights[members])
            offset = (centre - median) / reach
            if offset > SHIFTED:
                # A cluster that merely gathers odd rows is wide, but not far: that is no excuse.
                width = np.fmax(reach, own_reach) if offset > FAR else reach
                excess[own] = np.fmin(excess[own], (end.values[own] - centre) / width)
    return excess


def _tail(values: Floats, weights: Floats) -> tuple[float, float]:
    """The median, and how far above it clean values reach; NaN if too few lie above to tell.

    The steps from the median to the top tenth and on to the top fiftieth show how fast the tail
    thins. Continuing them gives a limit that suits a skewed column as well as a normal one.
    """
    median = float(quantiles(values, weights, (0.5,))[0])
    above = values > median
    heights = values[above] - median
    if len(heights) < 4:
        return median, np.nan
    heights = np.minimum(heights, np.sort(heights)[-3])  # outliers must not set their own limit
    near, far = quantiles(heights, weights[above], (0.8, 0.96))
    step = _step(near, far, median - float(quantiles(values, weights, (0.1,))[0]), len(heights))
    growth = np.clip(step / near, 1, GROWTH)
    doubt = 1 + 10 / len(heights)  # a few rows show little of their tail
    return median, float(doubt * (near + step * (growth ** np.arange(STEPS + 1)).sum()))


def _step(near: float, far: float, near_below: float, n_above: int) -> float:
    """The step from the top tenth to the top fiftieth.

    In a small table it rests on two or three rows, and a lucky long one would hide any outlier.
    So it is drawn towards what is usual: from a normal tail's to that of so lopsided a column.
    """
    least = NORMAL_STEP * near
    most = least * max(near / near_below, 1) if near_below > 0 else np.inf
    step = far - near
    step += (min(max(step, least), most) - step) * SURE_ROWS / (SURE_ROWS + n_above)
    return max(step, 0.4 * near)  # less is ties, and not a short tail
