"""A fitted Gaussian mixture, and how it scores rows."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from somlens.arrays import CACHED_CELLS, ROUNDING, Floats, Ints
from somlens.errors import InputError
from somlens.kernels.dense import product
from somlens.kernels.gaussians import decide, quadratics
from somlens.kernels.lanes import WIDTH
from somlens.kernels.marginals import marginal_costs


@dataclass(frozen=True, eq=False)
class Mixture:
    """Gaussians on a few principal axes.

    Off the axes, all parts share one round Gaussian, as in probabilistic PCA. That changes nothing
    for a complete row, and it gives a row with blanks an exact likelihood of the cells that it has.

    Each sum runs in a fixed order, so a row gets the same bits alone as in any batch. A row with
    no observed feature of positive weight has the label -1 and NaN probabilities.
    """

    feature_weights: Floats
    origin: Floats
    axes: Floats
    """(components, features): orthonormal rows, times the roots of the feature weights."""
    log_shares: Floats
    means: Floats
    precisions: Floats
    """(parts, components, components) inverse covariances."""
    sharpness: Floats | None = None
    """(families, parts): what multiplies the log odds within a family, and 0 for other parts.

    The pieces of a split Gaussian lie closer together than their rows do. This restores the odds
    between them, and moves no border.
    """

    def __post_init__(self) -> None:
        k, m, d = self.log_shares.size, len(np.atleast_1d(self.axes)), self.origin.size
        arrays = self.feature_weights, self.origin, self.axes, self.log_shares, self.means
        shapes = [*(a.shape for a in arrays), self.precisions.shape]
        if shapes != [(d,), (d,), (m, d), (k,), (k, m), (k, m, m)] or not k * m * d:
            raise InputError("The mixture's arrays do not match each other.")
        if not self.feature_weights.any():
            raise InputError("The mixture has no feature of positive weight.")
        for field in fields(self):  # NumPy's rounding follows the layout, which saving would change
            if (array := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, np.ascontiguousarray(array))

    @property
    def n_parts(self) -> int:
        return len(self.means)

    @property
    def effort(self) -> float:
        """The `effort` of a pass that scores rows."""
        return 1 + (self._coefficients.size + self.axes.size) / self.origin.size

    def nearest(self, values: Floats) -> Ints:
        """Each row's likeliest Gaussian."""
        return self._decided(values, np.arange(self.n_parts), 0)[0]

    def probabilities(self, values: Floats, clusters: Ints) -> Floats:
        """The (rows, clusters) probabilities, where `clusters` gives each Gaussian's cluster."""
        out = np.empty((len(values), clusters.max() + 1))
        for span, scores, blank in self._scored(values):
            out[span] = posterior(_by_cluster(scores, clusters)).T
            out[span][blank] = np.nan
        return out

    def classify(self, values: Floats, clusters: Ints) -> tuple[Ints, Ints, Floats]:
        """Each row's cluster, the next likeliest (-1 if there is none), and its probability."""
        return self._decided(values, clusters, clusters.max() + 1)

    def features_at(self, points: Floats) -> Floats:
        """The (points, features) that lie at these coordinates on the axes."""
        weights = np.where(self.feature_weights > 0, self.feature_weights, 1)
        return np.asarray(self.origin + points @ self.axes / weights)

    def subset(self, parts: Ints) -> "Mixture":
        """The mixture of these Gaussians alone."""
        shares, means = self.log_shares[parts], self.means[parts]
        sharpness = None if self.sharpness is None else self.sharpness[:, parts]
        precisions = self.precisions[parts]
        return replace(
            self, log_shares=shares, means=means, precisions=precisions, sharpness=sharpness
        )

    def scores(self, values: Floats) -> Floats:
        """The `log_densities`, with the odds within each family sharpened."""
        scores = self.log_densities(values)
        for factors in () if self.sharpness is None else self.sharpness:
            if len(family := np.flatnonzero(factors)):
                best = scores[family].max(axis=0)
                scores[family] = best + factors[family, None] * (scores[family] - best)
        return scores

    def log_densities(self, values: Floats) -> Floats:
        """(parts, rows) log(share x density) of the known cells, up to a term for each row."""
        blank = np.isnan(values)
        if not blank.any():
            return quadratics(self._coefficients, coordinates(values, self.origin, self.axes))
        points = coordinates(np.where(blank, self.origin, values), self.origin, self.axes)
        blank &= self.feature_weights > 0
        partial, scores = blank.any(axis=1), np.empty((self.n_parts, len(values)))
        scores[:, ~partial] = quadratics(self._coefficients, points[:, ~partial])
        spread, loadings, forms = self.quadratic_forms
        standardised = points.compress(partial, axis=1) / spread
        scores[:, partial] = marginal_costs(standardised, blank[partial], loadings, forms) / -2
        return scores

    def _decided(self, values: Floats, clusters: Ints, n_ranked: int) -> tuple[Ints, Ints, Floats]:
        """`classify`'s results. With 0 for the number of clusters, only the first is filled in."""
        labels, runner_up = np.empty(len(values), np.int32), np.empty(len(values), np.int32)
        confidence = np.empty(len(values))
        for span, scores, blank in self._scored(values):
            found = decide(scores, clusters, n_ranked)
            if len(blank):
                found[:2, blank], found[2, blank] = -1, np.nan
            labels[span], runner_up[span] = found[:2]
            if n_ranked:
                confidence[span] = 1 / found[2]
        return labels, runner_up, confidence

    def _scored(self, values: Floats) -> Iterator[tuple[slice, Floats, Ints]]:
        """For each stretch of rows: its place, (parts, rows) log densities, and its blank rows."""
        step = max(CACHED_CELLS // (self.n_parts + self.origin.size) // WIDTH, 4) * WIDTH
        used = np.flatnonzero(self.feature_weights)
        for start in range(0, len(values), step):
            rows = values[start : start + step]
            if len(blank := np.isnan(rows[:, used[0]]).nonzero()[0]):
                blank = blank[np.isnan(rows[blank][:, used]).all(axis=1)]
            yield slice(start, start + step), self.scores(rows), blank

    @cached_property
    def _coefficients(self) -> Floats:
        return log_density_coefficients(self.log_shares, self.means, self.precisions)

    @cached_property
    def quadratic_forms(self) -> tuple[float, Floats, Floats]:
        """The standard deviation off the axes and, in multiples of it, `marginal_costs`' terms."""
        # The axes come in order of variance, so the last is the best guide to those left out.
        variances = np.linalg.inv(self.precisions).diagonal(axis1=1, axis2=2).mean(axis=0)
        # Distances off the axes are differences of squares, whose rounding must not swamp it.
        spread = float(np.sqrt(max(variances[-1], ROUNDING**0.5 * variances.sum())))
        m = len(variances)
        forms = np.empty((self.n_parts, m + 1, m + 1))
        # A row's squared distance from the axes is its squared length less that of its point.
        forms[:, :m, :m] = self.precisions * spread**2 - np.eye(m)
        forms[:, m, :m] = forms[:, :m, m] = -spread * self._coefficients[:, 1 : m + 1]
        forms[:, m, m] = -2 * self._coefficients[:, 0]
        scales = np.sqrt(np.where(self.feature_weights > 0, self.feature_weights, 1))
        return spread, (self.axes / scales).T, forms


def _by_cluster(scores: Floats, clusters: Ints) -> Floats:
    """Each cluster's best score among its parts, from (parts, rows) scores.

    Adding the parts' densities could favour another cluster than that of the likeliest part.
    """
    firsts = np.unique(clusters, return_index=True)[1]
    best = scores[firsts]
    if len(firsts) < len(clusters):
        for part, cluster in enumerate(clusters):
            np.maximum(best[cluster], scores[part], out=best[cluster])
    return best


def coordinates(values: Floats, origin: Floats, axes: Floats) -> Floats:
    """Rows on the axes, as (components, rows)."""
    return product(axes, np.subtract(values.T, origin[:, None], order="C"))


def log_density_coefficients(log_shares: Floats, means: Floats, precisions: Floats) -> Floats:
    """The coefficients by which `quadratics` gives log(share x density), up to a constant."""
    m = means.shape[1]
    linear = np.einsum("kij,kj->ki", precisions, means)
    constant = log_shares + (np.linalg.slogdet(precisions)[1] - (linear * means).sum(axis=1)) / 2
    upper = np.arange(m)[:, None] <= np.arange(m)
    quadratic = (precisions * (np.eye(m) / 2 - 1))[:, upper]
    return np.concatenate([constant[:, None], linear, quadratic], axis=1)


def posterior(scores: Floats) -> Floats:
    """(clusters, rows) log densities as probabilities."""
    # Beyond this floor the exponential underflows, slowly.
    odds: Floats = np.exp(np.maximum(scores - scores.max(axis=0), -700))
    # NumPy would add the clusters of a lone row in another order than those of a batch.
    odds /= product(np.ones((1, len(odds))), odds)
    return odds
