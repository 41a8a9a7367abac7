"""Expectation-maximisation of a Gaussian mixture, regularised for real tables."""

from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.mixture import log_density_coefficients, monomials, posterior
from somlens.learn.projection import Projection

_MOST_ROUNDS = 30
# EM stops once the log likelihood per row changes by less than this.
_SETTLED = 3e-4
# This share of each cluster's covariance comes from that of all clusters pooled.
_POOLING = 0.4
# A share of each covariance is made round: the first number times components per row, plus the
# second.
_RIDGE, _LEAST_RIDGE = 0.25, 0.001
# Where clusters overlap, the likelihood gains by giving one of them over to a few odd rows. So EM
# stops before a cluster shrinks to this share of the rows that it started with.
_MOST_SHRINKING = 1 / 3
# A probability below this is left out of the sums.
_NEGLIGIBLE = 1e-6


class Gaussians(NamedTuple):
    """The clusters' shares of the rows, their means and their inverse covariances."""

    log_shares: Floats
    means: Floats
    precisions: Floats


class Refiner:
    """Turns cuts of one projection into mixtures, and keeps the best.

    That is the one with the most clusters, and then with the highest log density of the rows in
    their own clusters. That is the classification likelihood, which unlike the ordinary one falls
    when clusters overlap.
    """

    best: Gaussians

    def __init__(self, projection: Projection) -> None:
        self._projection, m = projection, len(projection.variances)
        self._rank = (0, -np.inf)
        self._tried: set[bytes] = set()
        self._monomials = monomials(np.ascontiguousarray(projection.points.T))
        self._by_row = np.ascontiguousarray(self._monomials.T)
        # This says where the monomial of each pair of coordinates stands.
        self._pairs = np.empty((m + 1, m + 1), np.intp)
        upper = np.triu_indices(m + 1)
        self._pairs[upper] = self._pairs.T[upper] = np.arange(len(self._monomials))
        self._eye = np.eye(m)
        self._ridge = min(_LEAST_RIDGE + _RIDGE * m / projection.weights.sum(), 1.0)

    def offer(self, cut: Ints) -> None:
        """Refine a labelling of the projection's rows, unless it was offered before."""
        _, first, labels = np.unique(cut, return_index=True, return_inverse=True)
        labels = first.argsort().argsort()[labels]
        if labels.tobytes() in self._tried:
            return
        self._tried.add(labels.tobytes())
        score, gaussians = self._iterate(labels)
        if (rank := (len(first), score)) > self._rank:
            self._rank, self.best = rank, gaussians

    def total_covariance(self) -> Floats:
        """The regularised covariance of all rows."""
        return self._regularised(
            np.diag(self._projection.variances), self._projection.variances.mean()
        )

    def within_covariance(self) -> Floats:
        """The mean covariance of the best mixture's clusters."""
        covariance: Floats = np.linalg.inv(self.best.precisions).mean(axis=0)
        return covariance

    def _iterate(self, labels: Ints) -> tuple[float, Gaussians]:
        """The score and the mixture, stopping before any cluster dwindles."""
        shares = self._projection.weights / self._projection.weights.sum()
        memberships: Floats = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float64)
        found, previous, least = None, -np.inf, _MOST_SHRINKING * np.bincount(labels)
        for _ in range(_MOST_ROUNDS):
            gaussians = self._maximise(memberships)
            densities = product(log_density_coefficients(*gaussians), self._monomials)
            highest = densities.max(axis=0)
            if ((densities == highest).sum(axis=1) <= (least if found else 0)).any():
                break
            found = float((shares * highest).sum()), gaussians
            memberships = posterior(densities)
            likelihood = found[0] - (shares * np.log(memberships.max(axis=0))).sum()
            if abs(likelihood - previous) < _SETTLED:
                break
            previous = likelihood
            memberships *= memberships > _NEGLIGIBLE
        return found or (-np.inf, self._round(gaussians))

    def _maximise(self, memberships: Floats) -> Gaussians:
        m = len(self._eye)
        sums = product(memberships * self._projection.weights, self._by_row)[:, self._pairs]
        counts = sums[:, :1, :1]
        means = sums[:, :1, 1:] / counts
        scatters = sums[:, 1:, 1:] - sums[:, 1:, :1] * means
        total = counts.sum()
        pooled = scatters.sum(axis=0) / total
        # Each cluster borrows as many pooled rows as there are components, so none is singular.
        own = (scatters + m * pooled) / (counts + m)
        covariances = self._regularised(own + _POOLING * (pooled - own), pooled.trace() / m)
        return Gaussians(np.log(counts.ravel() / total), means[:, 0], np.linalg.inv(covariances))

    def _regularised(self, covariances: Floats, variance: float) -> Floats:
        floor = self._ridge * variance * self._eye + self._projection.rounding
        return (1 - self._ridge) * covariances + floor

    def _round(self, gaussians: Gaussians) -> Gaussians:
        """Equal, round Gaussians, which keep a k-means cut too fine for any other mixture."""
        k, m = gaussians.means.shape
        precision = gaussians.precisions.trace(axis1=1, axis2=2).mean() / m * self._eye
        return Gaussians(np.full(k, -np.log(k)), gaussians.means, np.tile(precision, (k, 1, 1)))
