"""A sample of a table, with its blanks filled, projected on its leading principal axes.

Clusters are sought on it, so that the cost of the search does not grow with the table.
"""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from somlens.arrays import ROUNDING, Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.imputation import filled_by_draws
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.mixture import coordinates
from somlens.learn.pca import principal_components
from somlens.learn.sampling import (
    LEAST_SAMPLE,
    ROWS_TO_SETTLE,
    as_counts,
    covering_sample,
    sample,
    sort_keys,
)
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally
from somlens.rows.quantiles import by_columns, runs_of
from somlens.rows.search import Search, Space

# Fewer components cost accuracy on wide tables, and more only cost time.
MOST_COMPONENTS = 30
# A value spread evenly over its step has 1/12 of the squared step as variance. With that, a cut
# along a coin flip would gain exactly the likelihood that it costs. With twice that, it loses.
_ROUNDING_VARIANCE = 2 / 12
# Fewer distinct rows than this are taken as patterns, and their copies as evidence.
_FEW_PATTERNS = 50


@dataclass(frozen=True)
class Projection:
    """Sampled rows without blanks, as centred coordinates on their leading principal axes."""

    rows: ArrayRows
    """The coordinates, weighted as `weights` says."""
    weights: Floats
    """Positive, and summing to the number of equal rows that would be as informative."""
    features: Floats
    """The rows before they were projected. Features of no weight are 0."""
    origin: Floats
    axes: Floats
    """(components, features), with the feature weights folded in."""
    variances: Floats
    rounding: Floats
    """The covariance to add to any cluster's, so that rows are not tight for being rounded."""

    @classmethod
    def of(
        cls, rows: ArrayRows, space: Space, most: int, rounding: Floats | float = 0
    ) -> "Projection":
        """Weighted, complete rows on up to `most` axes. `rounding` is each feature's variance."""
        assert rows.weights is not None
        variances, axes = principal_components(rows, space, most)
        # Every cluster gets this much variance, so that even identical rows have a spread.
        least = ROUNDING * variances.sum() or 1.0
        count = max(int((variances > least).sum()), 1)
        axes, origin = axes[:count] * space.scales(rows.n_columns), rows.summary.mean
        points = ArrayRows(coordinates(rows.values, origin, axes).T, rows.weights, rows.n_jobs)
        blur = product(axes * rounding, axes.T) + least * np.eye(count)
        return cls(points, rows.weights, rows.values, origin, axes, variances[:count], blur)

    @property
    def points(self) -> Floats:
        return self.rows.values

    def restored(self, points: Floats, space: Space) -> Floats:
        """The features of rows that lie at these coordinates."""
        weights = space.weights(len(self.origin))
        return self.origin + product(points, self.axes / np.where(weights > 0, weights, 1))

    def means(self, labels: Ints) -> Floats:
        """The mean of the rows of each label."""
        block = Block(self.points, self.rows.weights, 0)
        return Tally.of(block, labels.astype(np.int32), int(labels.max()) + 1, False).means()

    def inertia(self, labels: Ints) -> float:
        """The weighted sum of the rows' squared distances to the means of their labels."""
        costs = Search(self.means(labels), Space()).costs(self.points, labels)
        return float((costs * self.weights).sum())


def project(rows: Rows, space: Space, size: int, rng: np.random.Generator) -> Projection:
    """About `size` rows, small clusters included, with their blanks filled."""
    if rows.n_rows > size:
        rows = covering_sample(rows, size, Search(_bulk(rows, space, rng), space), rng)
    taken, counted = sample(rows, rows.n_rows, rng), space.weights(rows.n_columns) > 0
    weights = np.ones(taken.n_rows) if taken.weights is None else taken.weights
    usable = (weights > 0) & ~np.isnan(taken.values[:, counted]).all(axis=1)
    values, weights = _without_repeats(np.where(counted, taken.values[usable], 0), weights[usable])
    return projection_of(ArrayRows(values, weights, rows.n_jobs), space, rng)


def projection_of(rows: ArrayRows, space: Space, rng: np.random.Generator) -> Projection:
    """All of these weighted rows, in their order."""
    assert rows.weights is not None
    values = np.where(space.weights(rows.n_columns) > 0, rows.values, 0)
    weights, steps = as_counts(rows.weights), mean_square_steps(values) * _ROUNDING_VARIANCE
    if np.isnan(values).any():
        values = filled_by_draws(ArrayRows(values, weights), space, steps, rng)
    if space.metric == "cosine":
        values = space.directions(values)
    return Projection.of(ArrayRows(values, weights, rows.n_jobs), space, MOST_COMPONENTS, steps)


def _without_repeats(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The rows, with the copies that nearly all of them have turned into weight.

    Each set of copies would be a cluster. Among few distinct rows, that is just what they are.
    """
    _, groups, counts = np.unique(sort_keys(values), return_inverse=True, return_counts=True)
    repeats = np.sort(counts)[len(counts) // 4]
    if repeats == 1 or len(counts) < _FEW_PATTERNS:
        return values, weights
    copies = -(-counts // repeats)
    kept = np.repeat(np.unique(groups, return_index=True)[1], copies)
    return values[kept], (np.bincount(groups, weights) / copies)[groups[kept]]


def _bulk(rows: Rows, space: Space, rng: np.random.Generator) -> Floats:
    """Centres that cover the large clusters, and leave the small ones far from any."""
    few = sample(rows, LEAST_SAMPLE, rng)
    fit = fit_kmeans(few, space, KMeansSettings(isqrt(few.n_rows)), rng)
    centres: Floats = fit.centres[fit.mass >= ROWS_TO_SETTLE * fit.mass.sum() / LEAST_SAMPLE]
    return centres


def mean_square_steps(values: Floats) -> Floats:
    """Per column, the mean square of the step from a cell to the nearest other value.

    It is 1 for a flag or a count, and next to nothing for a measurement.

    >>> mean_square_steps(np.array([[0, 0], [0, 2], [1, np.nan], [1, 4]])).tolist()
    [1.0, 4.0]
    """
    return by_columns(_mean_square_steps, values)


def _mean_square_steps(columns: Floats) -> Floats:
    rising = np.sort(columns).astype(np.float64)
    firsts, lasts = runs_of(rising)
    padded = np.pad(rising, ((0, 0), (1, 1)), constant_values=np.nan)
    below, above = np.take_along_axis(padded, firsts, 1), np.take_along_axis(padded, lasts + 2, 1)
    steps = np.fmin(rising - below, above - rising)
    squares: Floats = np.nansum(steps**2, axis=1) / (~np.isnan(rising)).sum(axis=1).clip(1)
    return squares
