"""Expectation-maximisation of a Gaussian mixture, regularised for real tables."""

from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.mixture import log_density_coefficients, monomials, posterior
from somlens.learn.sketch import Sketch

_MOST_ROUNDS = 30
_SETTLED = 3e-4  # change of the log likelihood per row
_POOLING = 0.4  # the share of a large cluster's covariance that comes from all clusters
_RIDGE = 0.25  # times components per row: the share of a covariance that is made round
_LEAST_RIDGE = 0.001
# With the variance of rounding alone, a cut along a flag would gain exactly what it costs.
_ROUNDING_MARGIN = 2
_LEAST_VARIANCE = 1e-10  # of the table's: keeps clusters of identical rows invertible
_NEGLIGIBLE = 1e-6  # a probability below this is left out of the sums


class Gaussians(NamedTuple):
    """The clusters' shares of the rows, their means and their inverse covariances."""

    log_shares: Floats
    means: Floats
    precisions: Floats


class Refinement(NamedTuple):
    """A mixture, and the mean log density of the rows in their own clusters.

    Unlike the likelihood, this score falls when clusters overlap.
    """

    score: float
    gaussians: Gaussians


class Refiner:
    """Turns partitions of one sketch into mixtures."""

    def __init__(self, sketch: Sketch) -> None:
        self._weights = sketch.weights
        self._shares = sketch.weights / sketch.weights.sum()
        self._monomials = monomials(np.ascontiguousarray(sketch.points.T))
        self._by_row = np.ascontiguousarray(self._monomials.T)
        m = len(sketch.variances)
        self._eye = np.eye(m)
        self._pairs = np.empty((m + 1, m + 1), np.intp)  # where each pair's monomial stands
        upper = np.triu_indices(m + 1)
        self._pairs[upper] = self._pairs.T[upper] = np.arange(len(self._monomials))
        self.ridge = min(_LEAST_RIDGE + _RIDGE * m / sketch.weights.sum(), 1.0)
        least = _LEAST_VARIANCE * sketch.variances.sum() or 1.0
        self.floor = _ROUNDING_MARGIN * sketch.rounding + least * self._eye

    def refine(self, labels: Ints) -> Refinement | None:
        """Iterate from labels 0 to k - 1, and stop short of leaving a cluster with no row."""
        k = int(labels.max()) + 1
        memberships: Floats = (labels == np.arange(k)[:, None]).astype(np.float64)
        refinement, previous = None, -np.inf
        for _ in range(_MOST_ROUNDS):
            gaussians = self._maximise(memberships)
            scores = product(log_density_coefficients(*gaussians), self._monomials)
            best = scores.max(axis=0)
            if not (scores == best).any(axis=1).all():
                break
            refinement = Refinement(float((self._shares * best).sum()), gaussians)
            memberships = posterior(scores)
            likelihood = refinement.score - (self._shares * np.log(memberships.max(axis=0))).sum()
            if abs(likelihood - previous) < _SETTLED:
                break
            previous = likelihood
            memberships *= memberships > _NEGLIGIBLE
        return refinement

    def _maximise(self, memberships: Floats) -> Gaussians:
        m = len(self._eye)
        sums = product(memberships * self._weights, self._by_row)[:, self._pairs]
        counts = sums[:, :1, :1]
        means = sums[:, :1, 1:] / counts
        scatters = sums[:, 1:, 1:] - sums[:, 1:, :1] * means
        total = counts.sum()
        pooled = scatters.sum(axis=0) / total
        # Each cluster borrows as many pooled rows as there are components, so none is singular.
        own = (scatters + m * pooled) / (counts + m)
        covariances = (1 - self.ridge) * ((1 - _POOLING) * own + _POOLING * pooled)
        covariances += self.ridge * pooled.trace() / m * self._eye + self.floor
        return Gaussians(np.log(counts.ravel() / total), means[:, 0], np.linalg.inv(covariances))
