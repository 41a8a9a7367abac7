"""Choosing a numeric column's scale: its fence, and whether to take its logarithm."""

import sys
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from somlens.arrays import Floats
from somlens.columns.scale import Scale, Scales

Scaling = Literal["robust", "minmax"]

# The fence stands this many q10..q90 spreads outside them: 9 standard deviations of a normal.
FENCE_SPREADS = 3
# Above this skewness a logarithm is tried.
SKEWED = 1.0
# Over a smaller relative range a logarithm is a straight line, and only costs digits.
LEAST_LOG_RANGE = 1e-6
# Fewer far values than this, or a smaller share of the rows, are not a cluster.
FAR_CLUSTER_ROWS = 12
FAR_CLUSTER_SHARE = 0.0002
# Fewer will do where the gap before them is as wide as all the way back from it to the median.
ISOLATED_CLUSTER_ROWS = 5
# At most this many different values beyond the fence, in this share of the rows, are slips.
SLIPS = 2
SLIP_SHARE = 0.02

ROUNDING = 1e-14
_LARGEST, _SMALLEST = sys.float_info.max, sys.float_info.min


class Spread(NamedTuple):
    """A column's sampled values, ascending and without blanks, and their weights."""

    values: Floats
    weights: Floats | None

    def quantile(self, share: float) -> float:
        """Always one of the values, so that weight 2 means the same as a repeated row."""
        share *= 1 - 1e-12  # where a share of the weight is met exactly, rounding must not decide
        if self.weights is None:
            return float(self.values[int(share * len(self.values))])
        running = self.weights.cumsum()
        return float(self.values[running.searchsorted(share * running[-1])])

    def part(self, rows: slice) -> "Spread":
        return Spread(self.values[rows], None if self.weights is None else self.weights[rows])

    def mass(self) -> float:
        return len(self.values) if self.weights is None else float(self.weights.sum())

    def shape(self, scale: Scale) -> tuple[float, float, float]:
        """The mean, variance and skewness of the values on `scale`."""
        scaled = Scales([scale]).forward(self.values[None].copy())[0]
        mean = self._average(scaled)
        scaled -= mean
        powers = scaled * scaled
        variance = self._average(powers)
        powers *= scaled
        cube = variance**1.5
        return mean, variance, self._average(powers) / cube if cube else 0.0

    def _average(self, values: Floats) -> float:
        return (
            float((values if self.weights is None else values * self.weights).sum()) / self.mass()
        )


def spread_of(values: Floats, weights: Floats | None) -> Spread:
    """Sort a column's sample, and drop its blanks, which sort last."""
    if weights is None:
        spread = Spread(np.sort(values), None)
    else:
        order = np.argsort(values)
        spread = Spread(values[order], weights[order])
    return spread.part(slice(spread.values.searchsorted(np.nan)))


def plain_scale(least: float, greatest: float) -> Scale:
    """Minimum to 0 and maximum to 1. The limits only keep later, wilder values finite."""
    return Scale(least, greatest, *_widened(least, greatest), None, least, greatest)


def robust_scale(spread: Spread, least: float, greatest: float, count: int) -> Scale:
    """Fence a column of `count` values in `least`..`greatest`, and take its log if that helps."""
    scale = plain_scale(least, greatest)
    if not len(spread.values):
        return scale
    bulk = spread
    if _apart(q10 := spread.quantile(0.1), q90 := spread.quantile(0.9)):
        floor, ceiling = _widened(q10, q90)
        if least < floor or greatest > ceiling:
            floor, ceiling, bulk = _fitted_fence(spread, floor, ceiling)
        low, high = max(least, floor), min(greatest, ceiling)
        scale = Scale(low, high, floor, ceiling, None, least, greatest)
        if (low, high) != (least, greatest):
            beyond = np.count_nonzero((spread.values < low) | (spread.values > high))
            capped = max(1, round(beyond * count / len(spread.values)))
            scale = replace(scale, capped=capped, sampled=count > len(spread.values))
    return _logged_if_better(scale, bulk)


def _apart(low: float, high: float) -> bool:
    """Whether two values differ by more than the rounding of a few sums."""
    return high - low > max(ROUNDING * max(-low, high), _SMALLEST)


def _widened(low: float, high: float) -> tuple[float, float]:
    margin = FENCE_SPREADS * (high - low)
    return max(low - margin, -_LARGEST), min(high + margin, _LARGEST)


def _logged_if_better(scale: Scale, spread: Spread) -> Scale:
    if scale.high < scale.low * (1 + LEAST_LOG_RANGE):
        return scale
    if (skewness := spread.shape(scale)[2]) <= SKEWED:
        return scale
    shift = 0.0
    if scale.low <= 0:
        # The least value is lifted to zero, and further by the lower quartile of those above it.
        above = spread.part(slice(spread.values.searchsorted(scale.low, "right"), None))
        shift = min(above.quantile(0.25), scale.high) - 2 * scale.low
    if not _SMALLEST <= scale.low + shift <= _LARGEST:
        return scale
    floor = max(scale.floor, scale.low / 2 - shift / 2)
    logged = replace(scale, floor=floor, log_shift=shift)
    # A sample with two values is as skewed on any scale, and rounding must not choose for it.
    return logged if abs(spread.shape(logged)[2]) < skewness * (1 - 1e-9) else scale


def _fitted_fence(spread: Spread, floor: float, ceiling: float) -> tuple[float, float, Spread]:
    """The fence fitted to what lies beyond it, and the values inside where it first stood."""
    values, weights = spread
    mirrored = Spread(-values[::-1], None if weights is None else weights[::-1])
    bulk = spread.part(slice(values.searchsorted(floor), values.searchsorted(ceiling, "right")))
    return -_fitted_ceiling(mirrored, -floor), _fitted_ceiling(spread, ceiling), bulk


def _fitted_ceiling(spread: Spread, ceiling: float) -> float:
    """`ceiling`, moved out past a far cluster, or in to the last ordinary value before a slip.

    Left at the fence, one wild cell would squeeze its column and could win a cluster of its own.
    """
    if (reach := _far_reach(spread, ceiling)) is not None:
        return reach
    inside = spread.values.searchsorted(ceiling, "right")
    beyond = spread.part(slice(inside, None))
    slips = (
        0 < len(np.unique(beyond.values)) <= SLIPS and beyond.mass() <= SLIP_SHARE * spread.mass()
    )
    return float(spread.values[inside - 1]) if slips else ceiling


def _far_reach(spread: Spread, ceiling: float) -> float | None:
    """Where the fence must stand to take in the farthest cluster above `ceiling`, if any.

    A cluster is a wide gap with many values in the same width just after it. A long tail only
    thins out, so it puts m values after an empty stretch with a chance below 2^-m.
    """
    median, least_gap = spread.quantile(0.5), spread.quantile(0.9) - spread.quantile(0.1)
    tail = spread.part(slice(spread.values.searchsorted(ceiling, "right") - 1, None))
    heights = tail.values / 4 - median / 4  # quartered, so that no sum below overflows
    gaps = np.diff(heights)
    starts = np.flatnonzero(gaps >= least_gap / 4) + 1
    stops = heights.searchsorted(heights[starts] + gaps[starts - 1], "right")
    isolated = gaps[starts - 1] >= heights[starts - 1]
    crowded = stops - starts >= np.where(isolated, ISOLATED_CLUSTER_ROWS, FAR_CLUSTER_ROWS)
    for start, stop in zip(starts[crowded][::-1], stops[crowded][::-1], strict=True):
        if tail.part(slice(start, stop)).mass() >= FAR_CLUSTER_SHARE * spread.mass():
            return min(float(tail.values[stop - 1]) + (ceiling - median), _LARGEST)
    return None
