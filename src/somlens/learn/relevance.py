"""Which columns carry cluster structure.

Clusters that differ in two columns make those columns depend on each other. Clusters that differ
in one column alone leave a valley in its histogram. A column that shows neither is left out.
"""

from statistics import NormalDist

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.learn.sampling import sample
from somlens.learn.sketch import as_counts
from somlens.learn.valleys import valley_scores
from somlens.rows.interface import Rows
from somlens.rows.memory import ArrayRows

_FALSE_ALARMS = 0.01  # the chance that an independent column passes for dependent
_CHANCE_VALLEY = 3.8  # standard errors: flat noise reaches this about once in a hundred times
_STRONG = 2.0  # times chance. If no column scores this, the tests are too weak to reject any
_DEPENDENCE_ROWS = 2048  # enough to see a correlation of 0.1
_LEAST_ROWS = 512
_MOST_PARTNERS = 2048  # that each feature is tested against, which keeps the cost linear
_CELLS = 1_000_000  # sampled: a narrow table gets more rows, to show smaller clusters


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
    """Each feature's score, in units of what chance explains."""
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
    """Each feature's strongest tie to another column, in level or in spread; 1 is beyond chance."""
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
