"""Whether a column's histogram has two peaks with a valley between them."""

import numpy as np

from somlens.arrays import Floats

_BINS = 48
_PEAK_WIDTHS = (2, 4, 8)  # bins
_VALLEY_WIDTHS = (2, 4, 8, 16, 32)
_DEPTH = 0.6  # of the lower peak's density: a shallower dip parts nothing, however certain it is


def valley_scores(values: Floats, counts: Floats) -> Floats:
    """Per column, by how many standard errors some stretch is emptier than one on each side.

    `counts` says how many rows each row is worth. Tied cells are spread towards the next values,
    so neither a flag nor a count has a valley merely for being whole.

    >>> ramp = np.linspace(0, 1, 100)
    >>> valley_scores(np.c_[ramp, ramp + (ramp > 0.5), ramp > 0.5], np.ones(100)).round()
    array([0., 8., 0.])
    """
    below = np.array([_cumulative(column, counts) for column in values.T])
    best = np.zeros(len(below))
    for peak_width in _PEAK_WIDTHS:
        windows = below[:, peak_width:] - below[:, :-peak_width]
        up_to = np.maximum.accumulate(windows, axis=1)
        onwards = np.maximum.accumulate(windows[:, ::-1], axis=1)[:, ::-1]
        for width in _VALLEY_WIDTHS:
            reach, inner = peak_width + width, below[:, peak_width:-peak_width]
            peaks = np.minimum(up_to[:, :-reach], onwards[:, reach:])
            deviances = _deviances(inner[:, width:] - inner[:, :-width], peaks, width / peak_width)
            best = np.maximum(best, deviances.max(axis=1))
    return np.sqrt(best)


def _cumulative(column: Floats, counts: Floats) -> Floats:
    """The rows below each bin edge, from the least value to the greatest."""
    known = ~np.isnan(column)
    levels, level = np.unique(column[known], return_inverse=True)
    if len(levels) < 2:
        return np.zeros(_BINS + 1)
    mass = np.bincount(level, counts[known])
    edges = np.linspace(float(levels[0]), float(levels[-1]), _BINS + 1)
    below: Floats = np.interp(edges, levels, mass.cumsum() - mass / 2)
    return below


def _deviances(valleys: Floats, peaks: Floats, stretch: float) -> Floats:
    """The likelihood-ratio statistic against equal density, for valleys `stretch` times as wide."""
    valleys, peaks = np.maximum(valleys, 1e-9), np.maximum(peaks, 1e-9)
    even = (valleys + peaks) / (1 + stretch)
    deviances = 2 * (peaks * np.log(peaks / even) + valleys * np.log(valleys / (even * stretch)))
    return np.where(valleys < _DEPTH * stretch * peaks, deviances, 0)
