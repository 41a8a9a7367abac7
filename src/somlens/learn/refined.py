"""The refined method: k-means, a Gaussian mixture or a cut along density, as the rows choose.

All three are judged on the graph of neighbouring rows. A freer answer can follow chance more
easily, so it must lead by a standard error despite a handicap. Without gaps, k-means stays.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.density import Contest, Cut, Graph, Hierarchy
from somlens.learn.em import Fitted, Fitter
from somlens.learn.kmeans.stages import KMeansFit, KMeansSettings, fit_kmeans
from somlens.learn.mixture import coordinates
from somlens.learn.projection import Projection, project
from somlens.learn.sampling import ROWS_TO_SETTLE, in_order, sample
from somlens.learn.spectral import Spectrum
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

Kind = Literal["kmeans", "mixture", "density"]

# Clusters are sought on this many rows, unless there are too many clusters for that.
_SAMPLE = 4096
# K-means is started this many times. Its near-equal optima differ widely, so only the very best
# one is steady.
_STARTS = 20
# Where it is the answer, it runs on up to this many cells.
_FINAL_CELLS = 200_000
# A cut runs along no gap if it crosses this share of the links that a random one would.
_NO_GAP = 0.2
# A search for thin borders finds some by chance, so the crossings of what it finds count this many
# times. Chance thins the fine graph far more, and there they count the second number of times.
_HANDICAP, _FINE_HANDICAP = 1.5, 20
# Those of a cut along density count double again, unless following its shapes adds this much to
# a row's log likelihood for each component.
_SHAPE_GAIN = 0.1
# A mixture that loses more of it than this has merged clusters that touch, to save their border.
_MOST_LOSS = 0.02


@dataclass(frozen=True)
class Basis:
    """Which kind of answer the rows chose, and the share of their links that each kind crosses."""

    kind: Kind
    crossings: dict[Kind, float]


class Refined(NamedTuple):
    fitted: Fitted
    basis: Basis


class Sketch:
    """A sample of the rows, and all that is learned from it before k is known."""

    def __init__(self, rows: Rows, space: Space, rng: np.random.Generator, k: int = 1) -> None:
        size = max(_SAMPLE, ROWS_TO_SETTLE * k)
        sampling, self._graph_rng, self._spectrum_rng = rng.spawn(3)
        self.rows, self.space = in_order(rows, space), space
        self.projection: Projection = project(self.rows, space, size, sampling)
        self.is_sampled = rows.n_rows > size

    @staticmethod
    def serves(k: int) -> bool:
        """Whether the usual sample has enough rows for `k` clusters."""
        return ROWS_TO_SETTLE * k <= _SAMPLE

    @cached_property
    def graph(self) -> Graph:
        return Graph.of(self.projection, self._graph_rng)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy.of(self.graph)

    @cached_property
    def fine_hierarchy(self) -> Hierarchy:
        return Hierarchy.of(self.graph.finer())

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.graph, self.hierarchy.best_k, self._spectrum_rng)

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.projection)

    @cached_property
    def whitened(self) -> ArrayRows:
        """The rows with the same variance in every direction, or less where it is only rounding."""
        points, weights = self.projection.points, self.projection.weights
        whole = np.linalg.inv(
            self.fitter.gaussians(np.zeros(len(points), np.intp), 1).precisions[0]
        )
        return ArrayRows(product(np.linalg.inv(np.linalg.cholesky(whole)), points.T).T, weights)


def fit_refined(sketch: Sketch, n_clusters: int, rng: np.random.Generator) -> Refined:
    """Gaussians in `n_clusters` clusters, or in fewer if there are not that many distinct rows."""
    rows, fitter = sketch.projection.rows, sketch.fitter
    k = min(n_clusters, rows.n_rows)
    if k == 1 or not sketch.serves(k):
        # With hundreds of centres, starts hardly differ.
        nearest = fit_kmeans(rows, Space(), KMeansSettings(k, n_init=1), rng).labels
        fitted = fitter.refined(nearest)
        if fitted.n_clusters < len(fitted.clusters):
            return Refined(fitter.round(nearest), Basis("kmeans", {}))
        return Refined(fitted, Basis("mixture", {}))
    plain = _kmeans(rows, k, rng)
    nearest = plain.labels
    mixture = _best_mixture(sketch, nearest, rng)
    round_cut, cut = sketch.graph.cut(nearest), sketch.graph.cut(mixture.labels)
    crossings: dict[Kind, float] = {"kmeans": round_cut.crossing, "mixture": cut.crossing}
    if dense := _along_density(sketch, k, nearest, mixture):
        crossings["density"] = sketch.graph.cut(dense.labels).crossing
        return Refined(dense, Basis("density", crossings))
    if mixture.n_clusters >= len(np.unique(nearest)) and _has_gaps(sketch, mixture, cut):
        return Refined(mixture, Basis("mixture", crossings))
    return Refined(_steady_kmeans(sketch, plain.centres, rng), Basis("kmeans", crossings))


def _steady_kmeans(sketch: Sketch, best: Floats, rng: np.random.Generator) -> Fitted:
    """The best of many starts, on more rows than the sketch has, and with their blanks left out."""
    projection, space = sketch.projection, sketch.space
    rows = sample(sketch.rows, max(_SAMPLE, _FINAL_CELLS // sketch.rows.n_columns), rng)
    settings = KMeansSettings(len(best), n_init=_STARTS, tol=1e-5, has_heats=True)
    if not sketch.is_sampled:  # The `best` centres of the sketch have seen every row.
        settings = replace(settings, init=projection.restored(best, space))
    fit = fit_kmeans(rows, space, settings, rng)
    means = coordinates(fit.centres[fit.mass > 0], projection.origin, projection.axes).T
    return sketch.fitter.round(Search(means, Space()).nearest(projection.points), means)


def _best_mixture(sketch: Sketch, nearest: Ints, rng: np.random.Generator) -> Fitted:
    """EM from k-means, unless EM from another start fits about as well and leads it."""
    k, first = nearest.max() + 1, sketch.fitter.refined(nearest)
    contest, found = Contest(sketch.graph, first.labels, nearest), [first]

    def offer(start: Ints, most_loss: float) -> None:
        if len(np.unique(start * k + nearest)) > k:
            fitted = sketch.fitter.refined(start)
            if fitted.likelihood > first.likelihood - most_loss:
                found.append(fitted)

    # K-means misses a small far cluster, and density draws rough borders between ones that touch.
    dense = sketch.hierarchy.labels(k)
    has_small = 2 * np.bincount(dense).min() < np.bincount(nearest).min()
    if has_small and contest.lead(dense) > contest.lead(nearest):
        offer(dense, most_loss=0)
    # No start can improve on empty borders, or find a gap where rows are twice too crowded. On a
    # line a border is one point, which chance can all but empty.
    n_components = len(sketch.projection.variances)
    if n_components > 1 and 0 < _crowding(sketch, contest.cut) < 2 * _NO_GAP:
        # Whitened, flat clusters that lie side by side are no longer cheaper to cut across.
        for start in _kmeans(sketch.whitened, k, rng).labels, sketch.spectrum.labels(k, rng):
            offer(start, _MOST_LOSS * n_components)
    return max(found, key=lambda f: (f.n_clusters, contest.lead(f.labels, errors=1)))


def _along_density(sketch: Sketch, k: int, nearest: Ints, mixture: Fitted) -> Fitted | None:
    """The Gaussians of a cut along density, if that beats the other answers despite its handicap.

    Thin clusters that wind close together part only on the fine graph.
    """
    n_components = len(sketch.projection.variances)
    graphs = sketch.graph, sketch.fine_hierarchy.graph
    full, fine = (Contest(graph, mixture.labels, nearest) for graph in graphs)
    finely = sketch.fine_hierarchy.labels(k)
    cuts = sorted([sketch.hierarchy.labels(k), finely], key=full.lead)

    def wins(contest: Contest, labels: Ints, handicap: float) -> bool:
        if n_components == 1 and sketch.graph.cut(labels).crossing:
            return False  # On a line a border is one point, which chance can all but empty.
        is_ahead = contest.lead(labels, handicap, errors=1) > max(contest.lead(nearest), 0)
        return is_ahead and len(np.unique(labels)) >= len(np.unique(nearest))

    for contest, labels, handicap in (full, cuts[-1], _HANDICAP), (fine, finely, _FINE_HANDICAP):
        if wins(contest, labels, handicap):
            fitted = sketch.fitter.following(labels)
            has_shapes = fitted.likelihood > mixture.likelihood + _SHAPE_GAIN * n_components
            if wins(contest, fitted.labels, handicap * (1 if has_shapes else 2)):
                return fitted
    return None


def _crowding(sketch: Sketch, cut: Cut) -> float:
    """The links that a mixture's borders cross, as a share of those that random ones would.

    A mixture can always thin its borders by following the levels of a flag, so the coarser the
    rows are, the more each crossing counts.
    """
    coarseness = sketch.projection.rounding.trace() / sketch.projection.variances.sum()
    return float(cut.crossing * (1 + coarseness / _NO_GAP) / (cut.diversity or 1))


def _has_gaps(sketch: Sketch, mixture: Fitted, cut: Cut) -> bool:
    """False if the borders run through crowds of rows, or one Gaussian would fit them as well."""
    if _crowding(sketch, cut) > _NO_GAP:
        return False
    if sketch.graph.modularity(cut) > 0:
        return True
    # By Akaike's criterion, each further parameter must add 1 to the log likelihood of all rows.
    k, m = mixture.gaussians.means.shape
    gain = mixture.likelihood - sketch.fitter.refined(0 * mixture.labels).likelihood
    return bool(gain * sketch.projection.weights.sum() > (k - 1) * (m + 1) * (m + 2) / 2)


def _kmeans(rows: ArrayRows, k: int, rng: np.random.Generator) -> KMeansFit:
    return fit_kmeans(rows, Space(), KMeansSettings(k, n_init=_STARTS, has_heats=True), rng)
