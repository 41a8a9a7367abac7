"""The refined method: k-means, a Gaussian mixture or a cut along density, as the rows choose.

All three are judged on the graph of neighbouring rows. A freer answer can follow chance more
easily, so it must cross fewer links by a margin, and where there are no gaps k-means stays.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.learn.density import Cut, Graph, Hierarchy
from somlens.learn.em import Fitted, Fitter
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.projection import Projection, project
from somlens.learn.spectral import nodes_of, spectral_cut
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space

Kind = Literal["kmeans", "mixture", "density"]

# Clusters are sought on this many rows or, if that is more, the second number for each cluster.
_SAMPLE, _ROWS_PER_CLUSTER = 4096, 32
# K-means is started this many times and, where it is the answer, the second number more. Its
# near-equal optima differ widely there, so only the very best one is steady.
_STARTS, _FINAL_STARTS = 3, 20
# To replace an answer, another mixture must win with its crossings counted this many times, and a
# cut along density the second number.
_MARGIN, _DENSITY_MARGIN = 1.25, 2.0
# A cut runs along no gap if it crosses this share of the links that a random one would.
_NO_GAP = 0.2
# Nor does a mixture fit groups if it adds less than this to a row's log likelihood.
_NO_GAIN = 0.02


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
        size = max(_SAMPLE, _ROWS_PER_CLUSTER * k)
        sampling, self._graph_rng, self._nodes_rng = rng.spawn(3)
        self.projection: Projection = project(rows, space, size, sampling)
        self.is_sampled = rows.n_rows > size

    @staticmethod
    def serves(k: int) -> bool:
        """Whether the usual sample has enough rows for `k` clusters."""
        return _ROWS_PER_CLUSTER * k <= _SAMPLE

    @cached_property
    def graph(self) -> Graph:
        return Graph.of(self.projection, self._graph_rng)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy.of(self.graph)

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.projection)

    @cached_property
    def nodes(self) -> Floats:
        return nodes_of(self.projection, self._nodes_rng)


class _Answer(NamedTuple):
    fitted: Fitted
    cut: Cut

    @property
    def n_clusters(self) -> int:
        return len(np.unique(self.fitted.labels))


def fit_refined(sketch: Sketch, n_clusters: int, rng: np.random.Generator) -> Refined:
    """Gaussians in `n_clusters` clusters, or in fewer if there are not that many distinct rows."""
    rows, fitter = sketch.projection.rows, sketch.fitter
    k = min(n_clusters, rows.n_rows)
    nearest = _kmeans(rows, k, _STARTS, rng)
    if k == 1 or not sketch.serves(k):
        fitted = fitter.refined(nearest)
        if len(np.unique(fitted.labels)) < len(fitted.clusters):
            return Refined(fitter.round(nearest), Basis("kmeans", {}))
        return Refined(fitted, Basis("mixture", {}))
    graph, dense = sketch.graph, sketch.hierarchy.labels(k)
    answers: dict[Kind, _Answer] = {"kmeans": _answer(graph, fitter.round(nearest))}
    answers["mixture"] = mixture = _best_mixture(sketch, nearest, dense, rng)
    kind: Kind = "mixture"
    if mixture.n_clusters < answers["kmeans"].n_clusters or (
        _has_no_gaps(sketch, mixture) and not _beats(graph, mixture, answers["kmeans"], _MARGIN)
    ):
        kind = "kmeans"
    crossings = {kind: answer.cut.crossing for kind, answer in answers.items()}
    crossings["density"] = (cut := graph.cut(dense)).crossing
    if (
        graph.modularity(cut, _DENSITY_MARGIN) > graph.modularity(answers[kind].cut)
        and graph.modularity(cut) > 0
    ):
        answers["density"] = _answer(graph, fitter.following(dense))
        crossings["density"] = answers["density"].cut.crossing
        if _beats(graph, answers["density"], answers[kind], _DENSITY_MARGIN):
            kind = "density"
    if kind == "kmeans":
        return Refined(fitter.round(_kmeans(rows, k, _FINAL_STARTS, rng)), Basis(kind, crossings))
    return Refined(answers[kind].fitted, Basis(kind, crossings))


def _best_mixture(sketch: Sketch, nearest: Ints, dense: Ints, rng: np.random.Generator) -> _Answer:
    """EM from k-means, unless EM from another start beats that by the margin.

    Spectral cuts against the covariance of all rows find flat clusters that lie side by side, and
    against that within the best clusters so far, ones that k-means cut across.
    """
    graph, fitter, projection, k = sketch.graph, sketch.fitter, sketch.projection, nearest.max() + 1
    first = best = _answer(graph, fitter.refined(nearest))

    def offer(start: Ints) -> None:
        nonlocal best
        if len(np.unique(start * k + nearest)) > k:
            other = _answer(graph, fitter.refined(start))
            if (
                other.fitted.likelihood > first.fitted.likelihood
                and _beats(graph, other, first, _MARGIN)
                and _beats(graph, other, best, 1)
            ):
                best = other

    offer(dense)
    if sketch.is_sampled:
        # Unweighted, the far rows that the sample kept can draw a centre to a very small cluster.
        offer(_kmeans(ArrayRows(projection.points), k, _STARTS, rng))
    for within in (False, True):
        if best.cut.crossing > _NO_GAIN * graph.resolution and k < len(sketch.nodes):
            covariance = fitter.pooled_covariance(best.fitted.labels * within)
            offer(spectral_cut(projection, sketch.nodes, covariance, k, rng))
    return best


def _has_no_gaps(sketch: Sketch, mixture: _Answer) -> bool:
    """Whether the borders run through crowds of rows, or one Gaussian would fit them as well."""
    if mixture.cut.crossing > _NO_GAP * mixture.cut.diversity:
        return True
    whole = sketch.fitter.refined(0 * mixture.fitted.labels)
    gain = mixture.fitted.likelihood - whole.likelihood
    return gain < _NO_GAIN and sketch.graph.modularity(mixture.cut) < 0


def _beats(graph: Graph, challenger: _Answer, holder: _Answer, margin: float) -> bool:
    """Whether it has more of the clusters asked for or, with as many, is better by the margin."""
    own = challenger.n_clusters, graph.modularity(challenger.cut, margin)
    return own > (holder.n_clusters, graph.modularity(holder.cut))


def _answer(graph: Graph, fitted: Fitted) -> _Answer:
    return _Answer(fitted, graph.cut(fitted.labels))


def _kmeans(rows: ArrayRows, k: int, starts: int, rng: np.random.Generator) -> Ints:
    settings = KMeansSettings(
        k, subsample=False, n_init=starts, tol=0 if starts > _STARTS else 1e-4
    )
    return fit_kmeans(rows, Space(), settings, rng).labels
