"""A numeric column's scale: winsorise at a fence, perhaps take a logarithm, and map to 0..1.

Values are halved before they are subtracted, so that even -1e308..1e308 has a finite width.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Literal, NamedTuple

import numpy as np

from somlens.arrays import Floats
from somlens.wording import counted, figure_in_full

Scaling = Literal["robust", "minmax"]

# The fence stands this many q10..q90 ranges outside them, at 9 standard deviations of a normal.
FENCE_RANGES = 3
# Above this skewness a logarithm is tried.
SKEWED = 1.0
# Over a smaller relative range than this a logarithm is a straight line, and only costs digits.
LEAST_LOG_RANGE = 1e-6
# Values beyond the fence count as a cluster from this many rows and this share of the weight.
FAR_CLUSTER_ROWS = 12
FAR_CLUSTER_SHARE = 0.0002
# This many rows will do if the gap before them is wider than from the gap back to the median.
ISOLATED_CLUSTER_ROWS = 5
# Without a gap, a cluster needs this many far rows, this many times as dense as those before them.
HUMP_ROWS, HUMP_RATIO = 30, 1.5
# Up to this many different values beyond the fence, in this share of the rows, count as typos.
TYPOS = 2
TYPO_SHARE = 0.02
# Values that differ by less than this share are the same but for their last digits.
LAST_DIGITS = 1e-14

_LARGEST, _SMALLEST = sys.float_info.max, sys.float_info.min


@dataclass(frozen=True)
class Scale:
    """Clip to `floor`..`ceiling`, perhaps take a logarithm, and send `low` to 0 and `high` to 1."""

    low: float
    high: float
    floor: float
    ceiling: float
    log_shift: float | None
    """Added before the logarithm; None for no logarithm."""
    least: float
    greatest: float
    """The range of the fitted rows before clipping."""
    capped: int = 0
    """How many fitted rows were clipped; an estimate if `sampled`."""
    sampled: bool = False

    def __post_init__(self) -> None:
        ends = (self.floor, self.ceiling, self.least, self.greatest, self.log_shift or 0.0)
        if not (all(map(isfinite, ends)) and self.floor <= self.low < self.high <= self.ceiling):
            raise ValueError("a scale's limits must be finite and in order")
        if self.low / 2 == self.high / 2:
            raise ValueError("a scale must have a width")
        if self.log_shift is not None and self.floor + self.log_shift <= 0:
            raise ValueError("a logarithmic scale must start above zero")

    def backward(self, scaled: Floats) -> Floats:
        """The values that scale to these."""
        if self.log_shift is None:
            return 2 * (scaled * (self.high / 2 - self.low / 2) + self.low / 2)
        low, high = np.log(np.array([self.low, self.high]) / 2 + self.log_shift / 2)
        return np.asarray(2 * (np.exp(scaled * (high - low) + low) - self.log_shift / 2))

    def steps(self) -> list[str]:
        """What is done to a value, in words."""
        # A fence may be one row's value, which a report must not hold, so it is rounded outwards.
        steps, margin = [], self.high / 100 - self.low / 100
        if self.least < self.low:
            floor = 0.0 - roundest(-self.low, margin - self.low)
            steps.append(f"floored at {figure_in_full(floor)}")
        if self.greatest > self.high:
            steps.append(f"capped at {figure_in_full(roundest(self.high, self.high + margin))}")
        if self.log_shift is not None:
            steps.append(f"log(x + {figure_in_full(self.log_shift)})" if self.log_shift else "log")
        return [*steps, "scaled to 0..1"]

    def capping(self) -> str:
        """How many fitted values were winsorised, and the farthest of them, in words."""
        above, below = self.greatest - self.high, self.low - self.least
        farthest = figure_in_full(self.greatest if above >= below else self.least)
        which = farthest if self.capped == 1 else f"as far as {farthest}"
        about = "about " if self.sampled else ""
        return f"{about}{counted(self.capped, 'extreme value')} ({which}) capped"


class Scales:
    """The scales of several columns, applied together to (columns, rows) arrays.

    >>> scales = Scales([Scale(1, 100, 1, 100, 0.0, 1, 100)])
    >>> scales.forward(np.array([[1.0, 10.0, 5000.0]]))
    array([[0. , 0.5, 1. ]])
    """

    def __init__(self, scales: Sequence[Scale]) -> None:
        limits = np.array([(s.low, s.high, s.floor, s.ceiling) for s in scales], np.float64)
        self.low, self.high, self.floor, self.ceiling = limits.T
        self._shifts = {j: s.log_shift for j, s in enumerate(scales) if s.log_shift is not None}
        ends = self._halve_and_log(limits[:, :2].copy())
        self.origin, self.width = ends[:, :1], ends[:, 1:] - ends[:, :1]

    def forward(self, values: Floats, clip: Sequence[int] | None = None) -> Floats:
        """`values`, scaled in place. `clip` lists the columns that may pass a limit, if known."""
        for column in range(len(values)) if clip is None else clip:
            values[column].clip(self.floor[column], self.ceiling[column], out=values[column])
        self._halve_and_log(values)
        values -= self.origin
        values /= self.width
        return values

    def _halve_and_log(self, values: Floats) -> Floats:
        values *= 0.5
        for column, shift in self._shifts.items():
            values[column] += shift / 2
            np.log(values[column], out=values[column])
        return values


class _Sorted(NamedTuple):
    """A column's sampled values, ascending and without blanks, and their weights."""

    values: Floats
    weights: Floats | None

    def quantile(self, share: float) -> float:
        """The inverted-CDF quantile, for which weight 2 means the same as a repeated row.

        `np.quantile` gives the same, but sorts the values again at over ten times the cost.
        """
        # Where a share of the weight is met exactly, rounding must not decide.
        share *= 1 - 1e-12
        if self.weights is None:
            return float(self.values[int(share * len(self.values))])
        running = self.weights.cumsum()
        return float(self.values[running.searchsorted(share * running[-1])])

    def part(self, rows: slice) -> "_Sorted":
        return _Sorted(self.values[rows], None if self.weights is None else self.weights[rows])

    def mass(self) -> float:
        return len(self.values) if self.weights is None else float(self.weights.sum())

    def skewness(self, scale: Scale) -> float:
        """The skewness of the values on `scale`."""
        scaled = Scales([scale]).forward(self.values[None].copy())[0]
        scaled -= self._average(scaled)
        powers = scaled * scaled
        cube: float = self._average(powers) ** 1.5
        powers *= scaled
        return self._average(powers) / cube if cube else 0.0

    def _average(self, values: Floats) -> float:
        weighted = values if self.weights is None else values * self.weights
        return float(weighted.sum()) / self.mass()


def _in_order(values: Floats, weights: Floats | None) -> _Sorted:
    """A column's sample in order, without its blanks, which sort last."""
    if weights is None:
        ordered = _Sorted(np.sort(values), None)
    else:
        order = np.argsort(values)
        ordered = _Sorted(values[order], weights[order])
    return ordered.part(slice(ordered.values.searchsorted(np.nan)))


def plain_scale(least: float, greatest: float) -> Scale:
    """The min-max scale. Its fence only keeps later, wilder values finite."""
    return Scale(least, greatest, *_widened(least, greatest), None, least, greatest)


def robust_scale(
    sample: Floats, weights: Floats | None, least: float, greatest: float, count: int
) -> Scale:
    """The winsorised and perhaps logarithmic scale of `count` values in `least`..`greatest`."""
    scale, ordered = plain_scale(least, greatest), _in_order(sample, weights)
    if not len(ordered.values):
        return scale
    bulk = ordered
    if _apart(q10 := ordered.quantile(0.1), q90 := ordered.quantile(0.9)):
        floor, ceiling = _widened(q10, q90)
        if least < floor or greatest > ceiling:
            floor, ceiling, bulk = _fitted_fence(ordered, floor, ceiling)
        low, high = max(least, floor), min(greatest, ceiling)
        scale = Scale(low, high, floor, ceiling, None, least, greatest)
    scale = _logged_if_better(scale, bulk)
    if scale.log_shift is not None and greatest > scale.ceiling:
        ceiling = _ceiling_in_logs(ordered, scale.ceiling, scale.log_shift)
        scale = replace(scale, high=min(greatest, ceiling), ceiling=ceiling)
    if (scale.low, scale.high) == (least, greatest):
        return scale
    beyond = np.count_nonzero((ordered.values < scale.low) | (ordered.values > scale.high))
    capped = max(1, round(beyond * count / len(ordered.values)))
    return replace(scale, capped=capped, sampled=count > len(ordered.values))


def _apart(low: float, high: float) -> bool:
    """Whether two values differ by more than the rounding of a few sums."""
    return high - low > max(LAST_DIGITS * max(-low, high), _SMALLEST)


def _widened(low: float, high: float) -> tuple[float, float]:
    margin = FENCE_RANGES * (high - low)
    return max(low - margin, -_LARGEST), min(high + margin, _LARGEST)


def _logged_if_better(scale: Scale, ordered: _Sorted) -> Scale:
    """`scale`, with a logarithm if the values are skewed and that makes them less so."""
    if scale.high < scale.low * (1 + LEAST_LOG_RANGE):
        return scale
    if (skewness := ordered.skewness(scale)) <= SKEWED:
        return scale
    shift = 0.0
    if scale.low <= 0:
        # The least value is lifted to zero, and further by the lower quartile of those above it.
        above = ordered.part(slice(ordered.values.searchsorted(scale.low, "right"), None))
        shift = min(above.quantile(0.25), scale.high) - 2 * scale.low
    if not _SMALLEST <= scale.low + shift <= _LARGEST:
        return scale
    floor = max(scale.floor, scale.low / 2 - shift / 2)
    logged = replace(scale, floor=floor, log_shift=shift)
    # A sample with two values is as skewed on any scale, and rounding must not choose for it.
    return logged if abs(ordered.skewness(logged)) < skewness * (1 - 1e-9) else scale


def _fitted_fence(ordered: _Sorted, floor: float, ceiling: float) -> tuple[float, float, _Sorted]:
    """The floor and ceiling after both are adjusted, and the values within the given ones."""
    values, weights = ordered
    mirrored = _Sorted(-values[::-1], None if weights is None else weights[::-1])
    # The strays that lead to a far cluster are no tail, and must not call for a logarithm.
    top = ceiling if _hump_reach(ordered) is None else _far_start(ordered)
    bulk = ordered.part(slice(values.searchsorted(floor), values.searchsorted(top, "right")))
    return -_fitted_ceiling(mirrored, -floor), _fitted_ceiling(ordered, ceiling), bulk


def _fitted_ceiling(ordered: _Sorted, ceiling: float) -> float:
    """`ceiling`, moved out past a far cluster, or in to the last ordinary value before a typo.

    Left at the fence, one wild cell would squeeze its column and could win a cluster of its own.
    """
    reaches = _far_reach(ordered, ceiling), _hump_reach(ordered)
    if found := [reach for reach in reaches if reach is not None]:
        return max(ceiling, *found)
    inside = ordered.values.searchsorted(ceiling, "right")
    beyond = ordered.part(slice(inside, None))
    is_few = 0 < len(np.unique(beyond.values)) <= TYPOS
    are_typos = is_few and beyond.mass() <= TYPO_SHARE * ordered.mass()
    return float(ordered.values[inside - 1]) if are_typos else ceiling


def _ceiling_in_logs(ordered: _Sorted, ceiling: float, shift: float) -> float:
    """`ceiling`, or the fence of the logarithms if it would cap more than outliers.

    A top segment that spends twenty times the next is not far out on this scale.
    """
    beyond = ordered.part(slice(ordered.values.searchsorted(ceiling, "right"), None))
    is_few = len(np.unique(beyond.values)) < FAR_CLUSTER_ROWS
    if is_few or beyond.mass() <= TYPO_SHARE * ordered.mass():
        return ceiling
    with np.errstate(all="ignore"):  # Values under the floor have no logarithm, and play no part.
        logs = _Sorted(np.nan_to_num(np.log(ordered.values + shift), nan=-np.inf), ordered.weights)
        fence = _fitted_ceiling(logs, _widened(logs.quantile(0.1), logs.quantile(0.9))[1])
        # This fence is so far out that a value capped at it would squeeze the column.
        last = ordered.values[logs.values.searchsorted(fence, "right") - 1]
        found = last if logs.values[-1] > fence else np.exp(fence) - shift
    return float(np.clip(found, ceiling, _LARGEST))


def _far_reach(ordered: _Sorted, ceiling: float) -> float | None:
    """Where the fence must stand to take in the farthest cluster above `ceiling`, if any.

    A cluster is a wide gap with many values in the same width just after it. A long tail only
    thins out, so it puts m values after an empty stretch with a chance below 2^-m.
    """
    median, least_gap = ordered.quantile(0.5), ordered.quantile(0.9) - ordered.quantile(0.1)
    tail = ordered.part(slice(ordered.values.searchsorted(ceiling, "right") - 1, None))
    # Quartering keeps the sums below from overflowing.
    heights = tail.values / 4 - median / 4
    gaps = np.diff(heights)
    starts = np.flatnonzero(gaps >= least_gap / 4) + 1
    stops = heights.searchsorted(heights[starts] + gaps[starts - 1], "right")
    isolated = gaps[starts - 1] >= heights[starts - 1]
    crowded = stops - starts >= np.where(isolated, ISOLATED_CLUSTER_ROWS, FAR_CLUSTER_ROWS)
    for start, stop in zip(starts[crowded][::-1], stops[crowded][::-1], strict=True):
        if tail.part(slice(start, stop)).mass() >= FAR_CLUSTER_SHARE * ordered.mass():
            return min(float(tail.values[stop - 1]) + (ceiling - median), _LARGEST)
    return None


def _far_start(ordered: _Sorted) -> float:
    """The value from which rows count as far: one q10..q90 range above that range."""
    return ordered.quantile(0.9) + (ordered.quantile(0.9) - ordered.quantile(0.1))


def _hump_reach(ordered: _Sorted) -> float | None:
    """Where the fence must stand to take in a far cluster that stray values join to the rest.

    A tail only thins out. So if the middle half of the far values is much denser than the stretch
    just before it, they are a cluster.
    """
    far = ordered.part(slice(ordered.values.searchsorted(_far_start(ordered)), None))
    if len(far.values) < HUMP_ROWS:
        return None
    low, high = far.quantile(0.25), far.quantile(0.75)
    before, start, stop = ordered.values.searchsorted([low - (high - low), low, high])
    is_hump = stop - start > HUMP_RATIO * (start - before + 3)
    return _widened(low, high)[1] if is_hump else None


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
