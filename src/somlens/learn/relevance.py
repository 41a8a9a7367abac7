"""Which columns carry cluster structure.

Clusters that differ in two columns make those columns depend on each other. Clusters that differ
in one column alone leave a valley in its histogram. A column that shows neither is left out.
"""

from statistics import NormalDist

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.learn.sampling import sample
from somlens.learn.sketch import as_counts
from somlens.rows.interface import Rows
from somlens.rows.memory import ArrayRows

_FALSE_ALARMS = 0.01  # the chance that an independent column passes for dependent
_DEPENDENCE_ROWS = 2048  # enough to see a correlation of 0.1
_MOST_PARTNERS = 1024  # features that each is tested against, which keeps the cost linear
_VALLEY_CELLS = 1_000_000  # a narrow table gets more rows, to show smaller clusters
_BINS = 48
_WINDOWS = (2, 4, 8, 16)  # bins
_VALLEY_SCORE = 4.0  # standard errors; flat noise reaches this about once in a few hundred
_VALLEY_DEPTH = 0.6  # of the lower peak: a shallower dip parts nothing, however certain it is


def relevant_weights(rows: Rows, prior: Floats, columns: Ints, rng: np.random.Generator) -> Floats:
    """The `prior` feature weights, with 0 for each column that shows no structure.

    `columns` numbers the column that each feature came from. If no column shows any, there is no
    ground to prefer one, and all keep their weights.
    """
    many = sample(rows, max(_VALLEY_CELLS // rows.n_columns, _DEPENDENCE_ROWS), rng)
    relevant = _dependent(*_counted(sample(many, _DEPENDENCE_ROWS, rng)), columns, rng)
    if not relevant.all():
        values, counts = _counted(many)
        for feature in np.flatnonzero(~relevant):
            relevant[feature] = has_valley(values[:, feature], counts)
    weights = np.where(np.isin(columns, columns[relevant]), prior, 0.0)
    return weights if weights.any() else prior


def _counted(rows: ArrayRows) -> tuple[Floats, Floats]:
    """The rows that have any weight, and how many rows each is worth."""
    if rows.weights is None:
        return rows.values, np.ones(rows.n_rows)
    return rows.values[rows.weights > 0], as_counts(rows.weights[rows.weights > 0])


def _dependent(values: Floats, counts: Floats, columns: Ints, rng: np.random.Generator) -> Flags:
    """Which features go with a feature of another column, in their level or in their spread."""
    ranks = _standardised(np.array([_ranks(column) for column in values.T]), counts)
    spreads = _standardised(np.where(np.isnan(values.T), np.nan, np.abs(ranks)), counts)
    scores = np.concatenate([ranks, spreads]) * np.sqrt(counts / counts.sum())
    owners = np.tile(columns, 2)
    partners = rng.permutation(len(scores))[: 2 * _MOST_PARTNERS]
    strengths = np.square(scores @ scores[partners].T) * counts.sum()
    strengths[owners[:, None] == owners[partners]] = 0
    tests = 2 * len(partners)
    threshold = NormalDist().inv_cdf(_FALSE_ALARMS / 2 / tests) ** 2
    dependent: Flags = (strengths.max(axis=1) > threshold).reshape(2, -1).any(axis=0)
    return dependent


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


def has_valley(column: Floats, counts: Floats) -> bool:
    """Whether some stretch of values is much emptier than a stretch on each side of it.

    Tied cells are spread towards the next values, so neither a flag nor a count has a valley
    merely for being whole.

    >>> ramp, counts = np.linspace(0, 1, 100), np.ones(100)
    >>> has_valley(ramp, counts), has_valley(ramp + (ramp > 0.5), counts)
    (False, True)
    """
    known = ~np.isnan(column)
    levels, level = np.unique(column[known], return_inverse=True)
    if len(levels) < 3:
        return False
    mass = np.bincount(level, counts[known])
    edges = np.linspace(float(levels[0]), float(levels[-1]), _BINS + 1)
    below = np.interp(edges, levels, mass.cumsum() - mass / 2)
    for width in _WINDOWS:
        inside = np.maximum(below[width:] - below[:-width], 0)
        left, right = np.maximum.accumulate(inside), np.maximum.accumulate(inside[::-1])[::-1]
        peak = np.minimum(left, right)
        certain = peak - inside > _VALLEY_SCORE * np.sqrt(peak + inside)
        if (certain & (inside < _VALLEY_DEPTH * peak)).any():
            return True
    return False
