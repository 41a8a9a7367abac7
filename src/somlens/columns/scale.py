"""The map from a column's own units to 0..1, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np

from somlens.arrays import Floats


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


class Scales:
    """The scales of several columns, applied together to (columns, rows) arrays.

    All the arithmetic is on halved values, so that even a range of -1e308..1e308 has a width.

    >>> scales = Scales([Scale(1, 100, 1, 100, 0.0, 1, 100)])
    >>> scales.forward(np.array([[1.0, 10.0, 5000.0]]))
    array([[0. , 0.5, 1. ]])
    """

    def __init__(self, scales: Sequence[Scale]) -> None:
        limits = np.array([(s.low, s.high, s.floor, s.ceiling) for s in scales], np.float64)
        self.low, self.high, self.floor, self.ceiling = limits.T
        self._shifts = {j: s.log_shift for j, s in enumerate(scales) if s.log_shift is not None}
        ends = self._straighten(limits[:, :2].copy())
        self._origin, self._width = ends[:, :1], ends[:, 1:] - ends[:, :1]

    def forward(self, values: Floats, clip: Sequence[int] | None = None) -> Floats:
        """Scale `values` in place. `clip` lists the columns that may pass a limit, if known."""
        for column in range(len(values)) if clip is None else clip:
            values[column].clip(self.floor[column], self.ceiling[column], out=values[column])
        self._straighten(values)
        values -= self._origin
        values /= self._width
        return values

    def backward(self, scaled: Floats) -> Floats:
        """The values in their own units that scale to these."""
        halves = scaled * self._width + self._origin
        for column, shift in self._shifts.items():
            halves[column] = np.exp(halves[column]) - shift / 2
        return 2 * halves

    def _straighten(self, values: Floats) -> Floats:
        values *= 0.5
        for column, shift in self._shifts.items():
            values[column] += shift / 2
            np.log(values[column], out=values[column])
        return values
