"""A bounded, complete and narrow stand-in for a table, on which clusters are sought."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.pca import principal_components
from somlens.learn.sampling import covering_sample, sample
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally
from somlens.rows.search import Search, Space

MOST_COMPONENTS = 30  # fewer cost accuracy on wide tables; more only cost time
# A value spread evenly over its step has 1/12 of the squared step as variance. With that, a cut
# along a coin flip would gain exactly the likelihood that it costs. With twice that, it loses.
_BLUR = 2 / 12
_LEAST_BLUR = 1e-10  # of the whole variance: even identical rows then have some spread
_BULK_CENTRES, _BULK_ROWS, _BULK_TOL = 32, 32, 1e-2  # rows per centre; a rough fit will do
_SMALL_CLUSTER = 0.01  # of the rows: a larger one has enough of them in any sample
_NO_VARIANCE = 1e-12  # of the first component's: less than this is rounding


@dataclass(frozen=True)
class Sketch:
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
    blur: Floats
    """The covariance to add to any cluster's, so that rows are not tight for being rounded."""

    @property
    def points(self) -> Floats:
        return self.rows.values

    @cached_property
    def copies(self) -> Ints:
        """How often each distinct row occurs, rising."""
        return np.sort(np.unique(self.points, axis=0, return_counts=True)[1])

    def tally(self, labels: Ints) -> Tally:
        """The sums of the rows by label."""
        block = Block(self.points, self.rows.weights, 0)
        return Tally.of(block, labels.astype(np.int32), int(labels.max()) + 1, False)


def sketch_of(
    rows: Rows, space: Space, codebook: Floats | None, size: int, rng: np.random.Generator
) -> Sketch:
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
        values = np.where(np.isnan(values), search.prototypes[units], values)
    if space.metric == "cosine":
        values = space.directions(values)
    complete = ArrayRows(values, weights)
    variances, axes = principal_components(complete, space, MOST_COMPONENTS)
    count = max(int((variances > _NO_VARIANCE * variances[0]).sum()), 1)
    axes, origin = axes[:count] * space.scales(rows.n_columns), complete.summary.mean
    points = ArrayRows(coordinates(values, origin, axes).T, weights, rows.n_jobs)
    blur = product(axes * steps * _BLUR, axes.T)
    blur += (_LEAST_BLUR * variances.sum() or 1.0) * np.eye(count)
    return Sketch(points, weights, units, origin, axes, variances[:count], blur)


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


def as_counts(weights: Floats) -> Floats:
    """Weights scaled to sum to Kish's effective number of rows, whatever unit they came in.

    >>> as_counts(np.array([5.0, 5.0, 5.0])).tolist()
    [1.0, 1.0, 1.0]
    """
    shares = weights / weights.max()
    counts: Floats = shares * (shares.sum() / np.square(shares).sum())
    return counts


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
            gaps = np.diff(levels.astype(np.float64))
            steps = np.concatenate([gaps[:1], np.minimum(gaps[1:], gaps[:-1]), gaps[-1:]])
            squares[j] = (counts * steps**2).sum() / counts.sum()
    return squares
