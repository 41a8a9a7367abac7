"""Gaussians for a labelling of rows: round ones, ones refined by EM, or several to a cluster."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from somlens.arrays import CACHED_CELLS, Floats, Ints
from somlens.kernels.dense import product
from somlens.kernels.gaussians import quadratics, share_out
from somlens.kernels.lanes import STRIP, WIDTH, zero_padded
from somlens.learn.mixture import log_density_coefficients
from somlens.learn.projection import Projection
from somlens.rows.threads import fold

# EM stops after this many rounds, or when the log likelihood of a row changes by less than this.
_MOST_ROUNDS, _SETTLED = 30, 3e-4
# This share of a cluster's covariance comes from all clusters, or less where they have over so many
# rows for each entry of it.
_POOLING, _AMPLE_ROWS = 0.4, 10
# The share of a covariance that is made round is this times components over rows.
_RIDGE = 0.25
# Where clusters overlap, the likelihood gains by giving one of them over to a few odd rows. So EM
# stops before a cluster falls to this share of the rows that it began with.
_MOST_SHRINKING = 1 / 3
# Gaussians are added to follow a cut until this share of the rows is misplaced, or there are this
# many more of them than clusters.
_MISPLACED, _MOST_PARTS = 0.002, 64
# A part of fewer rows than this would all but store them in the model.
LEAST_ROWS = 3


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


class Fitter:
    """Fits Gaussians to the rows of one projection."""

    def __init__(self, projection: Projection) -> None:
        self._projection, m = projection, len(projection.variances)
        # The kernels take whole tiles of rows, so rows of no weight are added.
        self._by_component, self._weights = map(
            zero_padded, (projection.points.T, projection.weights)
        )
        self._terms = zero_padded(np.c_[np.ones(len(self._weights)), self._by_component.T], STRIP)
        self._eye = np.eye(m)
        self._ridge = min(_RIDGE * m / projection.weights.sum(), 1.0)

    def gaussians(self, labels: Ints, pooling: float = 0) -> Gaussians:
        """A Gaussian for each cluster that has rows, with this share of its covariance pooled."""
        return self._maximise(self._moments(labels), pooling)

    def round(self, labels: Ints, means: Floats | None = None) -> Fitted:
        """Equal round Gaussians at `means` or the clusters' own, so the likeliest is the nearest.

        Their variance is the rows' along the lines between the means, which decides the odds.
        """
        _, own, precisions = self.gaussians(labels, pooling=1)
        means = own if means is None else means
        k, between = len(means), product(means.T, means) + self._projection.rounding
        variance = (np.linalg.inv(precisions[0]) * between).sum() / between.trace()
        precisions = np.tile(self._eye / variance, (k, 1, 1))
        return self._expect(Gaussians(np.full(k, -np.log(k)), means, precisions), np.arange(k))[0]

    def refined(self, labels: Ints, most_rounds: int = _MOST_ROUNDS) -> Fitted:
        """A Gaussian for each cluster, by expectation-maximisation (EM) from `labels`."""
        moments, sizes = self._moments(labels), np.unique(labels, return_counts=True)[1]
        k, least, found = len(sizes), _MOST_SHRINKING * sizes, None
        pooling = _POOLING * min(_AMPLE_ROWS * k * self._eye.size / len(labels), 1)
        for _ in range(most_rounds):
            fitted, moments = self._expect(self._maximise(moments, pooling), np.arange(k))
            if found and (np.bincount(fitted.labels, minlength=k) <= least).any():
                break
            previous, found = found, fitted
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
            gaussians, clusters = self.gaussians(parts), labels[first]
            scores = self._scores(gaussians)
            thieves = scores.argmax(axis=0)
            errors = weights * (clusters[thieves] != labels)
            if best is None or errors.sum() < best[0]:
                best = errors.sum(), gaussians, clusters
            if errors.sum() <= _MISPLACED * weights.sum() or len(first) >= most:
                break
            own = np.where(clusters[:, None] == labels, scores, -np.inf)
            # A part that has dwindled keeps its rows only if its cluster has no other.
            own[np.bincount(own.argmax(axis=0), minlength=len(own)) < LEAST_ROWS] = -1e300
            parts = np.where(clusters[:, None] == labels, own, -np.inf).argmax(axis=0)
            blame = np.bincount(np.r_[parts, thieves], np.r_[errors, errors], len(first))
            blame *= np.bincount(parts, minlength=len(blame)) >= 2 * LEAST_ROWS
            worst = np.argsort(-blame)[: min((blame > blame.max() / 3).sum(), most - len(first))]
            parts = self._halved(parts, gaussians, worst)
        assert best is not None
        _, gaussians, clusters = best
        scores = self._scores(gaussians)
        # A cluster of a row or two can lose them all. Its share is raised until it wins one back.
        for part in np.flatnonzero(~np.isin(clusters, clusters[scores.argmax(axis=0)])):
            gaussians.log_shares[part] += (scores.max(axis=0) - scores[part]).min() + _SETTLED
        return self._expect(gaussians, clusters)[0]

    def _halved(self, parts: Ints, gaussians: Gaussians, chosen: Ints) -> Ints:
        """`parts`, with the `chosen` ones cut across their longest axes."""
        axes = np.zeros_like(gaussians.means)
        axes[chosen] = np.linalg.eigh(gaussians.precisions[chosen]).eigenvectors[:, :, 0]
        along = ((self._projection.points - gaussians.means[parts]) * axes[parts]).sum(axis=1)
        halves = np.where(along > 0, parts + len(axes), parts)
        sizes = np.bincount(halves, minlength=2 * len(axes)).reshape(2, -1)
        return np.where(sizes.min(axis=0)[parts] < LEAST_ROWS, parts, halves)

    def _scores(self, gaussians: Gaussians) -> Floats:
        return quadratics(log_density_coefficients(*gaussians), self._projection.points.T)

    def _moments(self, labels: Ints) -> Floats:
        """The moments of the clusters that have rows, with each row wholly in its own."""
        present = np.unique(labels)[:, None]
        padded = np.resize(labels, len(self._weights))
        return self._shared(lambda at: np.where(padded[at] == present, 0, -np.inf), len(present))[0]

    def _expect(self, gaussians: Gaussians, clusters: Ints) -> tuple[Fitted, Floats]:
        coefficients, points = log_density_coefficients(*gaussians), self._by_component
        moments, (tops, likeliest, odds) = self._shared(
            lambda at: quadratics(coefficients, points[:, at]), len(clusters)
        )
        likelihood = float(np.average(tops + np.log(odds), weights=self._projection.weights))
        return Fitted(gaussians, clusters, clusters[likeliest.astype(int)], likelihood), moments

    def _shared(self, scores_at: Callable[[slice], Floats], k: int) -> tuple[Floats, Floats]:
        """What `share_out` makes of the rows' scores: whole moments, and its lines of findings."""
        n_terms, step = len(self._eye) + 1, (CACHED_CELLS // (k * WIDTH) + 1) * WIDTH
        rows, starts = self._projection.rows, range(0, len(self._weights), step)
        count = min(rows.n_blocks(k), len(starts))

        def run(job: int) -> tuple[Floats, list[Floats]]:
            moments = zero_padded(np.zeros((k, n_terms, n_terms)), STRIP)
            found: list[Floats] = []
            for start in starts[job * len(starts) // count : (job + 1) * len(starts) // count]:
                weights = self._weights[at := slice(start, start + step)]
                found.append(np.empty((3, len(weights))))
                # The least probabilities move no Gaussian, and leaving them out saves most work.
                share_out(scores_at(at), self._terms[at], weights, _SETTLED, found[-1], moments)
            return moments, found

        moments, found = fold(run, lambda a, b: (a[0] + b[0], a[1] + b[1]), count, rows.n_jobs)
        lower = moments[:, :, :n_terms]
        whole = np.where(np.tri(n_terms, dtype=bool), lower, lower.transpose(0, 2, 1))
        return whole, np.hstack(found)[:, : len(self._projection.weights)]

    def _maximise(self, sums: Floats, pooling: float) -> Gaussians:
        m = len(self._eye)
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
