"""Whether one column, taken alone, shows groups.

Far groups leave a valley in its histogram. Near ones leave hardly any, but two Gaussians then fit
the histogram better than any single hump does.
"""

from functools import partial

import numpy as np

from somlens.arrays import Floats
from somlens.rows.quantiles import by_columns, runs_of

# A histogram has this many bins.
_BINS = 48
# A valley above this share of the lower peak's density parts nothing, however certain it is.
_DEPTH = 0.6
# Noise reaches these scores, for a valley and for two Gaussians, about once in a hundred times.
_CHANCE = np.array([[3.8], [3.0]])
# Both fits to a histogram have settled after this many rounds.
_ROUNDS = 16
# A hump ends this many widths beyond each side of the histogram: flat, normal, or skewed.
_MARGINS = (0, 0), (1, 1), (0.05, 5), (5, 0.05)
_MIDDLES = (np.arange(_BINS) + 0.5) / _BINS


def group_evidence(values: Floats, counts: Floats) -> Floats:
    """Each column's evidence of groups, as a multiple of what chance explains.

    `counts` says how many rows each row is worth. Tied cells are spread towards the next values,
    so neither a flag nor a count has groups merely for being whole.

    >>> ramp = np.linspace(0, 1, 100)
    >>> group_evidence(np.c_[ramp, ramp + (ramp > 0.5), ramp > 0.5], np.ones(100)) > 1
    array([False,  True, False])
    """
    return by_columns(_evidence, _below(values, counts).T)


def _evidence(below: Floats) -> Floats:
    # No bin is left quite empty, so that every fit stays finite.
    bins = np.maximum(np.diff(below), 1e-6)
    gains = _two_gaussians(bins)
    gains[np.isfinite(gains)] -= _one_hump(bins[np.isfinite(gains)])
    deviances = np.array([_valley(below), 2 * gains])
    evidence: Floats = (np.sqrt(deviances.clip(0)) / _CHANCE).max(axis=0)
    return evidence


def valley_scores(values: Floats, counts: Floats) -> Floats:
    """Per column, by how many standard errors some stretch is emptier than one on each side."""
    return np.sqrt(_valley(_below(values, counts)))


def _below(values: Floats, counts: Floats) -> Floats:
    """Per column, the rows below each bin edge, from the least value to the greatest."""
    return by_columns(partial(_cumulative, counts), values)


def _cumulative(counts: Floats, columns: Floats) -> Floats:
    order = columns.argsort()
    rising = np.take_along_axis(columns, order, 1).astype(np.float64)
    known, (firsts, lasts) = ~np.isnan(rising), runs_of(rising)
    running = np.pad((counts[order] * known).cumsum(axis=1), ((0, 0), (1, 0)))
    middles = (
        np.take_along_axis(running, firsts, 1) + np.take_along_axis(running, lasts + 1, 1)
    ) / 2
    rising -= rising[:, :1]
    widths = np.fmax.reduce(rising, axis=1, keepdims=True)
    below, varies = np.zeros((len(columns), _BINS + 1)), widths[:, 0] > 0
    if varies.any():
        # Laid end to end on one line, all columns are interpolated in one call.
        starts = 2.0 * np.arange(len(columns))[:, None]
        line, known = starts + rising / np.where(widths > 0, widths, 1), known & varies[:, None]
        edges = starts[varies] + np.linspace(0, 1, _BINS + 1)
        below[varies] = np.interp(edges, line[known], middles[known])
    return below


def _valley(below: Floats) -> Floats:
    """The highest deviance of a stretch that is emptier than one on each side."""
    best, widths = np.zeros(len(below)), 2 ** np.arange(1, _BINS.bit_length())
    # Every width that doubles is tried, as far as a valley and two peaks fit in the histogram.
    for peak_width in widths[widths[-1] + 2 * widths <= _BINS]:
        windows = below[:, peak_width:] - below[:, :-peak_width]
        up_to = np.maximum.accumulate(windows, axis=1)
        onwards = np.maximum.accumulate(windows[:, ::-1], axis=1)[:, ::-1]
        for width in widths:
            reach, inner = peak_width + width, below[:, peak_width:-peak_width]
            peaks = np.minimum(up_to[:, :-reach], onwards[:, reach:])
            deviances = _deviances(inner[:, width:] - inner[:, :-width], peaks, width / peak_width)
            best = np.maximum(best, deviances.max(axis=1))
    return best


def _deviances(valleys: Floats, peaks: Floats, stretch: float) -> Floats:
    """The likelihood-ratio statistic against equal density, for valleys `stretch` times as wide."""
    valleys, peaks = np.maximum(valleys, 1e-9), np.maximum(peaks, 1e-9)
    even = (valleys + peaks) / (1 + stretch)
    deviances = 2 * (peaks * np.log(peaks / even) + valleys * np.log(valleys / (even * stretch)))
    return np.where(valleys < _DEPTH * stretch * peaks, deviances, 0)


def _two_gaussians(bins: Floats) -> Floats:
    """The log likelihood of two Gaussians of one variance, by EM; -inf if they are too near.

    They are if the rows vary less between them than within them, as when one only fits a tail.
    """
    shares = bins / bins.sum(axis=1, keepdims=True)
    low = (shares * _MIDDLES).sum(axis=1, keepdims=True) >= _MIDDLES
    parts = np.array([low, ~low]) * shares
    for _ in range(_ROUNDS):
        mass = parts.sum(axis=2, keepdims=True)
        means = (parts * _MIDDLES).sum(axis=2, keepdims=True) / mass
        squares = (_MIDDLES - means) ** 2
        variance = (parts * squares).sum(axis=(0, 2))[:, None] + 1 / (12 * _BINS**2)
        densities = mass * np.exp(np.maximum(squares / (-2 * variance), -100))
        parts = densities / densities.sum(axis=0) * shares
    apart = (mass[0] * mass[1] * (means[0] - means[1]) ** 2 > variance).ravel()
    return np.where(apart, _log_likelihood(bins, densities.sum(axis=0)), -np.inf)


def _one_hump(bins: Floats) -> Floats:
    """The log likelihood of the best beta distribution, by Poisson regression."""
    best = np.full(len(bins), -np.inf)
    for left, right in _MARGINS:
        terms = np.array([_MIDDLES**0, np.log(left + _MIDDLES), np.log(right + 1 - _MIDDLES)])
        fitted, pairs = bins + bins.mean(axis=1, keepdims=True), terms * terms[:, None]
        for _ in range(_ROUNDS):
            targets = np.einsum("cb,ib->ci", fitted * np.log(fitted) + bins - fitted, terms)
            powers = np.linalg.solve(np.einsum("cb,ijb->cij", fitted, pairs), targets[..., None])
            fitted = np.exp(np.einsum("ci,ib->cb", powers[..., 0], terms).clip(-20, 20))
        best = np.maximum(best, _log_likelihood(bins, fitted))
    return best


def _log_likelihood(bins: Floats, densities: Floats) -> Floats:
    likelihood: Floats = (bins * np.log(densities / densities.sum(axis=1)[:, None])).sum(axis=1)
    return likelihood
