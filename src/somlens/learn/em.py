"""Gaussians for a labelling of rows: round ones, ones refined by EM, or several to a cluster."""

from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.kernels.gaussians import NO_ODDS, moments, quadratics
from somlens.kernels.lanes import WIDTH
from somlens.learn.mixture import log_density_coefficients
from somlens.learn.projection import Projection

# EM stops after this many rounds, or when the log likelihood of a row changes by less than this.
_MOST_ROUNDS, _SETTLED = 30, 3e-4
# This share of a cluster's covariance comes from all clusters, or less where they have over so many
# rows for each entry of it.
_POOLING, _AMPLE_ROWS = 0.4, 10
# The share of a covariance that is made round: this much, and this times components over rows.
_LEAST_RIDGE, _RIDGE = 0.001, 0.25
# Where clusters overlap, the likelihood gains by giving one of them over to a few odd rows. So EM
# stops before a cluster falls to this share of the rows that it began with.
MOST_SHRINKING = 1 / 3
# Gaussians are added to follow a cut until this share of the rows is misplaced, or there are this
# many more of them than clusters.
_MISPLACED, _MOST_PARTS = 0.002, 64
# A part of fewer rows than this would all but store them in the model.
_LEAST_ROWS = 3
# About this many scores are held at a time, which stay in the caches.
_STRETCH_SCORES = 1 << 17


class Gaussians(NamedTuple):
    """The Gaussians' shares of the rows, their means and their inverse covariances."""

    log_shares: Floats
    means: Floats
    precisions: Floats


class Fitted(NamedTuple):
    """Gaussians, and what they make of the rows that they were fitted to."""

    gaussians: Gaussians
    clusters: Ints
    """Each Gaussian's cluster."""
    labels: Ints
    """The cluster of each row's likeliest Gaussian."""
    likelihood: float
    """The mean log density of a row, up to a constant."""

    @property
    def n_clusters(self) -> int:
        """The clusters that have rows."""
        return len(np.unique(self.labels))


class _Memberships(NamedTuple):
    """The pairs of a Gaussian and a row that count, each with its probability."""

    parts: Ints
    rows: Ints
    probabilities: Floats
    n_parts: int


class Fitter:
    """Fits Gaussians to the rows of one projection."""

    def __init__(self, projection: Projection) -> None:
        self._projection, m = projection, len(projection.variances)
        self._by_component = np.ascontiguousarray(projection.points.T)
        self._eye = np.eye(m)
        self._ridge = min(_LEAST_RIDGE + _RIDGE * m / projection.weights.sum(), 1.0)

    def round(self, labels: Ints, means: Floats | None = None) -> Fitted:
        """Equal round Gaussians at `means` or the clusters' own, so the likeliest is the nearest.

        Their variance is the rows' along the lines between the means, which decides the odds.
        """
        _, own, precisions = self._maximise(_one_hot(labels), pooling=1)
        means = own if means is None else means
        k, between = len(means), product(means.T, means) + self._projection.rounding
        variance = (np.linalg.inv(precisions[0]) * between).sum() / between.trace()
        precisions = np.tile(self._eye / variance, (k, 1, 1))
        return self._expect(Gaussians(np.full(k, -np.log(k)), means, precisions), np.arange(k))[0]

    def refined(self, labels: Ints, most_rounds: int = _MOST_ROUNDS) -> Fitted:
        """A Gaussian for each cluster, by expectation-maximisation (EM) from `labels`."""
        memberships = _one_hot(labels)
        k, least, found = memberships.n_parts, MOST_SHRINKING * np.bincount(memberships.parts), None
        pooling = _POOLING * min(_AMPLE_ROWS * k * self._eye.size / len(labels), 1)
        for _ in range(most_rounds):
            fitted, scores = self._expect(self._maximise(memberships, pooling), np.arange(k))
            if found and (np.bincount(fitted.labels, minlength=k) <= least).any():
                break
            previous, found, memberships = found, fitted, scores
            if previous and abs(fitted.likelihood - previous.likelihood) < _SETTLED:
                break
        assert found is not None
        return found

    def following(self, labels: Ints) -> Fitted:
        """Gaussians that give the rows these `labels`, with several to a cluster if need be.

        Each round halves the parts that lose or steal the most rows, so a ring becomes a chain,
        while a round cluster stays one Gaussian.
        """
        parts, weights, best = labels, self._projection.weights, None
        most = labels.max() + 1 + _MOST_PARTS
        for _ in range(_MOST_ROUNDS):
            _, first, parts = np.unique(parts, return_index=True, return_inverse=True)
            gaussians, clusters = self._maximise(_one_hot(parts), pooling=0), labels[first]
            scores = self._scores(gaussians)
            thieves = scores.argmax(axis=0)
            errors = weights * (clusters[thieves] != labels)
            if best is None or errors.sum() < best[0]:
                best = errors.sum(), gaussians, clusters
            if errors.sum() <= _MISPLACED * weights.sum() or len(first) >= most:
                break
            own = np.where(clusters[:, None] == labels, scores, -np.inf)
            # A part that has dwindled keeps its rows only if its cluster has no other.
            own[np.bincount(own.argmax(axis=0), minlength=len(own)) < _LEAST_ROWS] = -1e300
            parts = np.where(clusters[:, None] == labels, own, -np.inf).argmax(axis=0)
            blame = np.bincount(np.r_[parts, thieves], np.r_[errors, errors], len(first))
            blame *= np.bincount(parts, minlength=len(blame)) >= 2 * _LEAST_ROWS
            worst = np.argsort(-blame)[: min((blame > blame.max() / 3).sum(), most - len(first))]
            parts = self._halved(parts, gaussians, worst)
        assert best is not None
        _, gaussians, clusters = best
        scores = self._scores(gaussians)
        # A cluster of a row or two can lose them all. Its share is raised until it wins one back.
        for part in np.flatnonzero(~np.isin(clusters, clusters[scores.argmax(axis=0)])):
            gaussians.log_shares[part] += (scores.max(axis=0) - scores[part]).min() + _SETTLED
        return self._expect(gaussians, clusters)[0]

    def pooled_covariance(self, labels: Ints) -> Floats:
        """The regularised covariance of the rows about their clusters' means."""
        covariance: Floats = np.linalg.inv(self._maximise(_one_hot(labels), 1).precisions[0])
        return covariance

    def _halved(self, parts: Ints, gaussians: Gaussians, chosen: Ints) -> Ints:
        """`parts`, with the `chosen` ones cut across their longest axes."""
        axes = np.zeros_like(gaussians.means)
        axes[chosen] = np.linalg.eigh(gaussians.precisions[chosen]).eigenvectors[:, :, 0]
        along = ((self._projection.points - gaussians.means[parts]) * axes[parts]).sum(axis=1)
        halves = np.where(along > 0, parts + len(axes), parts)
        sizes = np.bincount(halves, minlength=2 * len(axes)).reshape(2, -1)
        return np.where(sizes.min(axis=0)[parts] < _LEAST_ROWS, parts, halves)

    def _scores(self, gaussians: Gaussians) -> Floats:
        return quadratics(log_density_coefficients(*gaussians), self._by_component)

    def _expect(self, gaussians: Gaussians, clusters: Ints) -> tuple[Fitted, _Memberships]:
        coefficients, weights = log_density_coefficients(*gaussians), self._projection.weights
        step, found = (_STRETCH_SCORES // (len(clusters) * WIDTH) + 1) * WIDTH, []
        for start in range(0, len(weights), step):
            scores = quadratics(coefficients, self._by_component[:, start : start + step])
            found.append(_likely(scores, start))
        densities, likeliest, *pairs = map(np.concatenate, zip(*found, strict=True))
        likelihood = float(np.average(densities, weights=weights))
        memberships = _Memberships._make([*pairs, len(clusters)])
        return Fitted(gaussians, clusters, clusters[likeliest], likelihood), memberships

    def _maximise(self, memberships: _Memberships, pooling: float) -> Gaussians:
        parts, rows, probabilities, k = memberships
        projection, m = self._projection, len(self._eye)
        sums = moments(parts, rows, probabilities * projection.weights[rows], projection.points, k)
        counts = np.maximum(sums[:, :1, :1], np.finfo(float).tiny)
        means = sums[:, :1, 1:] / counts
        scatters = sums[:, 1:, 1:] - sums[:, 1:, :1] * means
        total = counts.sum()
        pooled = scatters.sum(axis=0) / total
        # Each cluster borrows as many pooled rows as there are components, so none is singular.
        own = (scatters + m * pooled) / (counts + m)
        floor = self._ridge * pooled.trace() / m * self._eye + self._projection.rounding
        covariances = (1 - self._ridge) * (own + pooling * (pooled - own)) + floor
        return Gaussians(np.log(counts.ravel() / total), means[:, 0], np.linalg.inv(covariances))


def _likely(scores: Floats, start: int) -> tuple[Floats, Ints, Ints, Ints, Floats]:
    """Each row's log density and likeliest Gaussian, and then the arrays of `_Memberships`.

    The (Gaussians, rows) `scores`, which are overwritten, are those of the rows from `start` on.
    """
    tops = scores.max(axis=0)
    scores -= tops
    # Single precision is ample for odds, and its exponential is several times quicker.
    odds = np.exp(np.maximum(scores.astype(np.float32), NO_ODDS))
    totals = odds.sum(axis=0, dtype=np.float64)
    # The least probabilities move no Gaussian, and leaving them out saves most of the work.
    cells = np.flatnonzero(odds >= np.minimum(_SETTLED * totals, 1).astype(np.float32))
    parts = cells // len(tops)
    rows, likeliest = cells - parts * len(tops), np.full(len(tops), len(scores) - 1)
    best = np.flatnonzero(scores.take(cells) == 0)
    np.minimum.at(likeliest, rows[best], parts[best])
    return tops + np.log(totals), likeliest, parts, rows + start, odds.take(cells) / totals[rows]


def _one_hot(labels: Ints) -> _Memberships:
    """Each row wholly in its cluster, of the clusters that have rows."""
    present, parts = np.unique(labels, return_inverse=True)
    return _Memberships(parts, np.arange(len(labels)), np.ones(len(labels)), len(present))
