"""Which columns carry cluster structure.

Clusters that differ in two columns make those columns depend on each other. Clusters that differ
in one column alone leave a valley in its histogram. A column that shows neither is left out.
"""

from statistics import NormalDist

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.learn.sampling import as_counts, sample
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows

# This is the chance that an independent column passes for dependent.
_FALSE_ALARMS = 0.01
# Flat noise shows a valley of this many standard errors about once in a hundred times.
_CHANCE_VALLEY = 3.8
# If no column scores this many times what chance explains, the tests are too weak to reject any.
_STRONG = 2.0
# This many rows are enough to see a correlation of 0.1.
_DEPENDENCE_ROWS = 2048
# Each feature is tested against no more than this many others, which keeps the cost linear.
_MOST_PARTNERS = 2048
# The sample has this many cells, so a narrow table gets more rows and shows smaller clusters. It
# has at least the second number of rows.
_CELLS, _LEAST_ROWS = 1_000_000, 512

# A histogram has this many bins, and peaks and valleys of these numbers of bins are tried.
_BINS = 48
_PEAK_WIDTHS = (2, 4, 8)
_VALLEY_WIDTHS = (2, 4, 8, 16, 32)
# A valley above this share of the lower peak's density parts nothing, however certain it is.
_DEPTH = 0.6


def relevant_weights(rows: Rows, prior: Floats, columns: Ints, rng: np.random.Generator) -> Floats:
    """The `prior` feature weights, with 0 for each column that shows no structure.

    `columns` numbers the column that each feature came from. Where all the evidence is weak there
    is no ground to prefer a column, and all keep their weights.
    """
    many = sample(rows, max(_CELLS // rows.n_columns, _LEAST_ROWS), rng)
    # Weights can hide a cluster that the rows show, and can be all that makes one: try both ways.
    views = [many]
    if many.weights is not None:
        values, weights = many.values[many.weights > 0], many.weights[many.weights > 0]
        views = [ArrayRows(values), ArrayRows(values, weights)][: 1 + bool(np.ptp(weights))]
    evidence = np.max([_evidence(view, columns, rng) for view in views], axis=0)
    if evidence.max() < _STRONG:
        return prior
    return np.where(np.isin(columns, columns[evidence >= 1]), prior, 0.0)


def _evidence(rows: ArrayRows, columns: Ints, rng: np.random.Generator) -> Floats:
    """Each feature's score, as a multiple of what chance explains."""
    few = sample(rows, _DEPENDENCE_ROWS, rng)
    evidence = _dependence(few.values, _counts(few), columns, rng)
    undecided = np.flatnonzero((evidence < 1) | (evidence.max() < _STRONG))
    if len(undecided):
        valleys = valley_scores(rows.values[:, undecided], _counts(rows))
        evidence[undecided] = np.maximum(evidence[undecided], valleys / _CHANCE_VALLEY)
    return evidence


def _counts(rows: ArrayRows) -> Floats:
    return np.ones(rows.n_rows) if rows.weights is None else as_counts(rows.weights)


def _dependence(values: Floats, counts: Floats, columns: Ints, rng: np.random.Generator) -> Floats:
    """Each feature's strongest tie to another column, where over 1 is beyond chance.

    A tie is a Spearman correlation between levels or spreads, with Bonferroni's correction.
    """
    ranks = _standardised(np.array([_ranks(column) for column in values.T.copy()]), counts)
    spreads = _standardised(np.where(np.isnan(values.T), np.nan, np.abs(ranks)), counts)
    scores = np.concatenate([ranks, spreads]) * np.sqrt(counts / counts.sum())
    scores = scores.astype(np.float32)
    owners = np.tile(columns, 2)
    partners = rng.permutation(len(scores))[:_MOST_PARTNERS]
    correlations = np.abs(scores @ scores[partners].T)
    correlations[owners[:, None] == owners[partners]] = 0
    chance = -NormalDist().inv_cdf(_FALSE_ALARMS / 4 / len(partners)) / np.sqrt(counts.sum())
    strongest: Floats = correlations.max(axis=1).reshape(2, -1).max(axis=0) / chance
    return strongest


def _ranks(column: Floats) -> Floats:
    """Ranks, with ties at their middle. Blanks stay blank."""
    _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
    return np.where(np.isnan(column), np.nan, (counts.cumsum() - counts / 2)[level])


def _standardised(features: Floats, counts: Floats) -> Floats:
    """(features, rows) at weighted mean 0 and mean square 1. Blanks and constants become 0."""
    known = ~np.isnan(features)
    features, weights = np.where(known, features, 0), known * counts
    mean = (features * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300)
    centred = (features - mean[:, None]) * known
    spread = np.sqrt((centred**2 * counts).sum(axis=1, keepdims=True) / counts.sum())
    scaled: Floats = centred / np.where(spread > 1e-9, spread, np.inf)
    return scaled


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
