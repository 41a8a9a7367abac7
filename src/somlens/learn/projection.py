"""A sample of a table, with its blanks filled, projected on its leading principal axes.

Clusters are sought on it, so that the cost of the search does not grow with the table.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.blanks import filled_by_prototype
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.pca import principal_components
from somlens.learn.sampling import as_counts, covering_sample, sample
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally
from somlens.rows.search import Search, Space

# Fewer components cost accuracy on wide tables, and more only cost time.
MOST_COMPONENTS = 30
# A value spread evenly over its step has 1/12 of the squared step as variance. With that, a cut
# along a coin flip would gain exactly the likelihood that it costs. With twice that, it loses.
_ROUNDING_VARIANCE = 2 / 12
# Every cluster gets this share of the whole variance, so that even identical rows have a spread.
_LEAST_VARIANCE = 1e-10
# The bulk of the rows is covered by a rough k-means fit: its centres, rows a centre and tolerance.
_BULK_CENTRES, _BULK_ROWS, _BULK_TOL = 32, 32, 1e-2
# A cluster with more than this share of the rows has enough of them in any sample.
_SMALL_CLUSTER = 0.01
# A component with less than this share of the first one's variance is only rounding.
_NO_VARIANCE = 1e-12


@dataclass(frozen=True)
class Projection:
    """Sampled rows without blanks, as centred coordinates on their leading principal axes."""

    rows: ArrayRows
    """The coordinates, weighted as `weights` says."""
    weights: Floats
    """Positive, and summing to the number of equal rows that would be as informative."""
    units: Ints
    """Each row's unit on the map or, without one, its nearest rough centre."""
    origin: Floats
    axes: Floats
    """(components, features), with the feature weights folded in."""
    variances: Floats
    rounding: Floats
    """The covariance to add to any cluster's, so that rows are not tight for being rounded."""

    @property
    def points(self) -> Floats:
        return self.rows.values

    @cached_property
    def copies(self) -> Ints:
        """How often each distinct row occurs, in ascending order."""
        return np.sort(np.unique(self.points, axis=0, return_counts=True)[1])

    def tally(self, labels: Ints) -> Tally:
        """The sums of the rows by label."""
        block = Block(self.points, self.rows.weights, 0)
        return Tally.of(block, labels.astype(np.int32), int(labels.max()) + 1, False)


def project(
    rows: Rows, space: Space, codebook: Floats | None, size: int, rng: np.random.Generator
) -> Projection:
    """About `size` rows, small clusters included. A blank takes the value of its row's unit."""
    # A map gives even a very small cluster a unit, so distance from the map would not reveal it.
    bulk = _bulk(rows, space, rng) if codebook is None or rows.n_rows > size else codebook
    taken = covering_sample(rows, size, Search(bulk, space), rng)
    search = Search(bulk if codebook is None else codebook, space)
    units = search.nearest(taken.values)
    weights = np.ones(taken.n_rows) if taken.weights is None else taken.weights
    usable = (units >= 0) & (weights > 0)
    values, units, weights = taken.values[usable], units[usable], as_counts(weights[usable])
    steps = mean_square_steps(values)
    if rows.summary.has_blanks:
        values = filled_by_prototype(values, search.prototypes, units)
    if space.metric == "cosine":
        values = space.directions(values)
    complete = ArrayRows(values, weights)
    variances, axes = principal_components(complete, space, MOST_COMPONENTS)
    count = max(int((variances > _NO_VARIANCE * variances[0]).sum()), 1)
    axes, origin = axes[:count] * space.scales(rows.n_columns), complete.summary.mean
    points = ArrayRows(coordinates(values, origin, axes).T, weights, rows.n_jobs)
    rounding = product(axes * steps * _ROUNDING_VARIANCE, axes.T)
    rounding += (_LEAST_VARIANCE * variances.sum() or 1.0) * np.eye(count)
    return Projection(points, weights, units, origin, axes, variances[:count], rounding)


def _bulk(rows: Rows, space: Space, rng: np.random.Generator) -> Floats:
    """Centres that cover the large clusters, and leave the small ones far from any."""
    few = sample(rows, _BULK_CENTRES * _BULK_ROWS, rng)
    count = min(few.n_rows // _BULK_ROWS + 1, _BULK_CENTRES)
    fit = fit_kmeans(few, space, KMeansSettings(count, tol=_BULK_TOL), rng)
    centres: Floats = fit.centres[fit.mass >= _SMALL_CLUSTER * fit.mass.sum()]
    return centres


def coordinates(values: Floats, origin: Floats, axes: Floats) -> Floats:
    """Rows on the axes, as (components, rows)."""
    return product(axes, np.subtract(values.T, origin[:, None], order="C"))


def mean_square_steps(values: Floats) -> Floats:
    """Per column, the mean square of the step from a cell to the nearest other value.

    It is 1 for a flag or a count, and next to nothing for a measurement.

    >>> mean_square_steps(np.array([[0, 0], [0, 2], [1, np.nan], [1, 4]])).tolist()
    [1.0, 4.0]
    """
    squares = np.zeros(values.shape[1])
    for j, column in enumerate(values.T.copy()):
        levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(levels) > 1:
            spacings = np.diff(levels.astype(np.float64))
            steps = np.concatenate(
                [spacings[:1], np.minimum(spacings[1:], spacings[:-1]), spacings[-1:]]
            )
            squares[j] = (counts * steps**2).sum() / counts.sum()
    return squares
