"""How much each column counts, by the cluster structure that it carries.

Clusters that differ in two columns make those columns depend on each other. Clusters that differ
in one column alone show in its histogram. A column with neither sign is left out.
"""

from typing import NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.blanks import filled_by_mean
from somlens.learn.dependence import dependence
from somlens.learn.histograms import group_evidence
from somlens.learn.pca import principal_components
from somlens.learn.projection import mean_square_steps
from somlens.learn.sampling import LEAST_SAMPLE, as_counts, in_order, sample
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space

# If no column scores this many times what chance explains, the tests are too weak to reject any.
_STRONG = 2.0
# A table's only sign of groups is heeded from this share of what chance can explain.
_FAINT = 0.75
# A flag or a category gets this share of an average number's variance, by at most twice the weight.
_LEVELS_SHARE = 0.7
# Histograms are made from this many cells, so a narrow table shows smaller clusters.
_CELLS = 1_000_000


class Relevance(NamedTuple):
    weights: Floats
    repeats: list[set[int]]
    """For each column, those that it determines or is determined by."""


def relevance(
    rows: Rows, prior: Floats, columns: Ints, wanted: Flags, rng: np.random.Generator
) -> Relevance:
    """The `prior` feature weights: less if coarse, shared by repeats, and 0 without structure.

    `columns` numbers the column of each feature. The `wanted` features are never left out, and
    nor is any where all the evidence is weak.
    """
    many = sample(in_order(rows, Space()), max(_CELLS // rows.n_columns, LEAST_SAMPLE // 4), rng)
    order = rng.permutation(many.n_rows)
    if many.weights is not None:
        order = order[many.weights[order] > 0]
    # A column of weight 0 is made constant, so that it is no evidence for another.
    values, equal = np.where(prior > 0, many.values[order], 0), np.ones(len(order))
    # Weights can hide a cluster that the rows show, and can be all that makes one: try both ways.
    views = [equal]
    if many.weights is not None and np.ptp(many.weights[order]):
        views.append(many.weights[order])
    # So many rows show a correlation of 0.1. A column is tested against no more scores than that.
    few = slice(LEAST_SAMPLE)
    found = [
        dependence(values[few], as_counts(view[few]), columns, LEAST_SAMPLE, rng, rows.n_jobs)
        for view in views
    ]
    ties, repeats = np.max([view.evidence for view in found], axis=0), found[0].repeats
    steps = mean_square_steps(values[few])
    weights = prior * _fineness(steps) / np.array([1 + len(own) for own in repeats])[columns]
    has_shape = ((np.bincount(columns) == 1) & ~found[0].recodes)[columns]

    def groups_in(features: Floats) -> Floats:
        evidence: Floats = np.max([group_evidence(features, as_counts(w)) for w in views], axis=0)
        return evidence

    tied, groups = ties[columns] >= 1, np.zeros(len(columns))
    undecided = has_shape & (~tied | (ties.max() < _STRONG))
    groups[undecided] = groups_in(values[:, undecided])
    is_weak = max(ties.max(), groups.max()) < _STRONG
    kept, lone = tied | (groups >= 1) | wanted | is_weak, ~tied & (groups >= _FAINT)
    if lone.any() and tied.any() and not is_weak:
        spread, axis = _longest_axis(values[:, tied], weights[tied])
        if groups_in(np.c_[values[:, tied & has_shape], axis]).max() < min(groups.max(), _STRONG):
            # The tied columns are one cloud, whose halves must not outweigh the only groups.
            variance = _longest_axis(values[:, lone], weights[lone])[0]
            weights[tied] *= min(variance / (2 * spread), 1)
            kept |= lone
    evening = _evening(steps, many.summary.variance, columns, kept & (prior > 0))
    return Relevance(weights * kept * evening, repeats)


def _fineness(steps: Floats) -> Floats:
    """A factor for each feature, in tenths: 1 for the finest, and less for one of larger steps.

    Scaled to 0..1, a coarse column has more variance than a fine one, and splits any table. A flag
    has about five times as much, so it gets 0.2, and a scale of five points gets 0.8.
    """
    # A feature that is constant in the sample is most likely a rare flag.
    factors = 1 / (1 + 4 * np.where(steps > 0, steps, 1))
    tenths: Floats = np.round(factors / factors.max(), 1)
    return tenths


def _evening(steps: Floats, variances: Floats, columns: Ints, kept: Flags) -> Floats:
    """A factor for each feature, in tenths, that gives every flag and category a like share.

    An even flag would otherwise outweigh a lopsided one, and a category of many levels one of few.
    A number keeps its weight, since its variance on 0..1 is a sign of groups.
    """
    is_level = (steps == 0) | (steps == 1)
    halves = np.where(np.bincount(columns) > 1, 0.5, 1)
    shares = (halves * np.bincount(columns, _fineness(steps) * variances))[columns]
    models = kept & ~is_level if (kept & ~is_level).any() else kept
    due = _LEVELS_SHARE * shares[models].mean()
    factors = np.round(due / np.maximum(shares, due / 2 or 1), 1).clip(0.1)
    return np.where(is_level, factors, 1)


def _longest_axis(values: Floats, weights: Floats) -> tuple[float, Floats]:
    """The variance along the first principal axis, and the rows' places on it."""
    rows = ArrayRows(np.ascontiguousarray(values))
    variances, axes = principal_components(rows, Space(feature_weights=weights), 1)
    places = product(axes * np.sqrt(weights), filled_by_mean(values, rows.summary).T)[0]
    return float(variances[0]), places
