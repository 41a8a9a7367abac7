"""The refined method: k-means, a Gaussian mixture or a cut along density, as the rows choose.

All three are judged on the graph of neighbouring rows. A freer answer can follow chance more
easily, so it must cross fewer links by a margin, and where there are no gaps k-means stays.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.learn.density import Cut, Graph, Hierarchy
from somlens.learn.em import MOST_SHRINKING, Fitted, Fitter
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.mixture import coordinates
from somlens.learn.projection import Projection, project
from somlens.learn.sampling import in_order, sample
from somlens.learn.spectral import nodes_of, spectral_cut
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

Kind = Literal["kmeans", "mixture", "density"]

# Clusters are sought on this many rows or, if that is more, the second number for each cluster.
_SAMPLE, _ROWS_PER_CLUSTER = 4096, 32
# K-means is started this many times or, where it is the answer, the second number, and twice
# that on a small table. Its near-equal optima differ widely, so only the very best one is steady.
_STARTS, _FINAL_STARTS = 3, 20
# It then runs on up to this many cells.
_FINAL_CELLS = 200_000
# To replace an answer, a mixture must win with its crossings counted this many times.
_MARGIN = 1.25
# For a cut along density that rises by a quarter for each dimension, from 1 up to this.
_MOST_MARGIN = 2.0
# A cut runs along no gap if it crosses this share of the links that a random one would.
_NO_GAP = 0.2
# Its borders are all but empty if it crosses less than this share of them.
_EMPTY = 0.002
# The widest gap that chance leaves in a thin cloud is crossed by up to this many times fewer links
# than another border there, if one row's links are added to it.
_CHANCE_GAP = 4
# Clusters have shapes of their own if following them adds this much to a row's log likelihood.
_SHAPE_GAIN = 0.2
# A mixture that adds less than this to that of another has found nothing more.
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
        self.rows, self.space = in_order(rows, space), space
        self.projection: Projection = project(self.rows, space, size, sampling)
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
    def fine_hierarchy(self) -> Hierarchy:
        return Hierarchy.of(self.graph.finer())

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.projection)

    @cached_property
    def nodes(self) -> Floats:
        return nodes_of(self.projection, self._nodes_rng)


class _Answer(NamedTuple):
    fitted: Fitted
    cut: Cut


def fit_refined(sketch: Sketch, n_clusters: int, rng: np.random.Generator) -> Refined:
    """Gaussians in `n_clusters` clusters, or in fewer if there are not that many distinct rows."""
    rows, fitter = sketch.projection.rows, sketch.fitter
    k = min(n_clusters, rows.n_rows)
    nearest = _kmeans(rows, k, rng)
    if k == 1 or not sketch.serves(k):
        fitted = fitter.refined(nearest)
        if fitted.n_clusters < len(fitted.clusters):
            return Refined(fitter.round(nearest), Basis("kmeans", {}))
        return Refined(fitted, Basis("mixture", {}))
    graph = sketch.graph
    kmeans = _answer(graph, fitter.round(nearest))
    mixture = _best_mixture(sketch, nearest, rng)
    dense = _along_density(sketch, k, kmeans.fitted, mixture.fitted)
    crossings: dict[Kind, float] = {
        "kmeans": kmeans.cut.crossing,
        "mixture": mixture.cut.crossing,
    }
    if dense:
        crossings["density"] = graph.cut(dense.labels).crossing
        return Refined(dense, Basis("density", crossings))
    if mixture.fitted.n_clusters >= kmeans.fitted.n_clusters and (
        _has_gaps(sketch, mixture) or _beats(graph, mixture, kmeans, _MARGIN)
    ):
        return Refined(mixture.fitted, Basis("mixture", crossings))
    return Refined(_steady_kmeans(sketch, k, rng), Basis("kmeans", crossings))


def _steady_kmeans(sketch: Sketch, k: int, rng: np.random.Generator) -> Fitted:
    """The best of many starts, on more rows than the sketch has, and with their blanks left out."""
    projection, space = sketch.projection, sketch.space
    rows = sample(sketch.rows, max(_SAMPLE, _FINAL_CELLS // sketch.rows.n_columns), rng)
    is_small = _FINAL_STARTS * rows.n_rows * rows.n_columns < 2 * _FINAL_CELLS
    settings = KMeansSettings(k, n_init=_FINAL_STARTS * (1 + is_small), tol=1e-5)
    if not sketch.is_sampled:
        # The sketch has every row, in a form that is quicker to search.
        best = fit_kmeans(projection.rows, Space(), settings, rng).centres
        settings = replace(settings, init=projection.restored(best, space))
    fit = fit_kmeans(rows, space, settings, rng)
    means = coordinates(fit.centres[fit.mass > 0], projection.origin, projection.axes).T
    return sketch.fitter.round(Search(means, Space()).nearest(projection.points), means)


def _best_mixture(sketch: Sketch, nearest: Ints, rng: np.random.Generator) -> _Answer:
    """EM from k-means, unless EM from another start beats that by the margin.

    Spectral cuts against the covariance of all rows find flat clusters that lie side by side, and
    against that within the best clusters so far, ones that k-means cut across.
    """
    graph, fitter, projection, k = sketch.graph, sketch.fitter, sketch.projection, nearest.max() + 1
    first = best = _answer(graph, fitter.refined(nearest))
    tried = [nearest]

    def offer(start: Ints) -> None:
        nonlocal best
        if any(len(np.unique(start * k + earlier)) <= k for earlier in tried):
            return
        tried.append(start)
        other = _answer(graph, fitter.refined(start))
        is_likelier = other.fitted.likelihood > first.fitted.likelihood + _NO_GAIN
        is_better = _beats(graph, other, first, _MARGIN) and _beats(graph, other, best, 1)
        if is_likelier and is_better and not _has_crumbs(graph, other.fitted.labels, nearest):
            best = other

    dense = sketch.hierarchy.labels(k)
    if graph.modularity(graph.cut(dense)) > graph.modularity(graph.cut(nearest)):
        offer(dense)
    if sketch.is_sampled:
        # Unweighted, the far rows that the sample kept can draw a centre to a very small cluster.
        offer(_kmeans(ArrayRows(projection.points), k, rng))
    for within in (False, True):
        # No start can improve on empty borders, or find a gap where rows are twice too crowded.
        crossing, diversity = best.cut
        if _EMPTY * diversity < crossing < 2 * _NO_GAP * diversity and k < len(sketch.nodes):
            covariance = fitter.pooled_covariance(best.fitted.labels * within)
            offer(spectral_cut(projection, sketch.nodes, covariance, k, rng))
    return best


def _along_density(sketch: Sketch, k: int, kmeans: Fitted, mixture: Fitted) -> Fitted | None:
    """The Gaussians of a cut along density, if that beats the other answers by its margin.

    Thin clusters that wind close together part only on the fine graph. Chance thins that graph
    too, so only borders that are all but empty count on it.
    """
    best, rivals, n_components = None, [kmeans, mixture], len(sketch.projection.variances)
    margin = min(1 + n_components / 4, _MOST_MARGIN)
    full, fine = sketch.graph, sketch.fine_hierarchy

    def wins(graph: Graph, labels: Ints, most_crossed: float) -> bool:
        cut, others = graph.cut(labels), [graph.cut(rival.labels) for rival in rivals]
        if cut.diversity < others[0].diversity / 2:
            # Peeling crumbs off one cloud crosses few links too, but its borders are not empty.
            most_crossed /= 10
        return (
            len(np.unique(labels)) >= kmeans.n_clusters
            and cut.crossing < most_crossed * cut.diversity
            and graph.modularity(cut, margin) > max(map(graph.modularity, others))
        )

    def is_no_accident(graph: Graph, labels: Ints, fitted: Fitted) -> bool:
        """Whether it fits the rows far better, or follows a wider gap than chance leaves."""
        if fitted.likelihood > mixture.likelihood + _SHAPE_GAIN or not full.cut(labels).crossing:
            return True
        by_chance = _CHANCE_GAP * (graph.cut(fitted.labels).crossing + 1 / len(labels))
        return (
            n_components > 1  # On a line a border is one point, which chance can all but empty.
            and graph.cut(mixture.labels).crossing > by_chance
            and full.modularity(full.cut(fitted.labels)) > full.modularity(full.cut(mixture.labels))
            and not _has_crumbs(full, fitted.labels, kmeans.labels)
        )

    finely = fine.labels(k)
    for graph, labels, most_crossed in (
        (full, sketch.hierarchy.labels(k), _NO_GAP),
        (full, finely, _NO_GAP),
        (fine.graph, finely, _EMPTY),
    ):
        if wins(graph, labels, most_crossed):
            fitted = sketch.fitter.following(labels)
            if is_no_accident(graph, labels, fitted) and wins(graph, fitted.labels, most_crossed):
                rivals.append(best := fitted)
    return best


def _has_gaps(sketch: Sketch, mixture: _Answer) -> bool:
    """False if the borders run through crowds of rows, or one Gaussian would fit them as well."""
    if mixture.cut.crossing > _NO_GAP * mixture.cut.diversity:
        return False
    whole = sketch.fitter.refined(0 * mixture.fitted.labels)
    gain = mixture.fitted.likelihood - whole.likelihood
    return gain > _NO_GAIN or sketch.graph.modularity(mixture.cut) > 0


def _has_crumbs(graph: Graph, labels: Ints, nearest: Ints) -> bool:
    """Whether a cluster is far smaller than any of k-means, and has no gap along its own border.

    A few odd rows have few links, so a cut that spends a cluster on them saves a whole border and
    seems the better for it, however many of those links it crosses.
    """
    least = np.bincount(nearest, graph.shares).min()
    is_small = np.bincount(labels, graph.shares) < MOST_SHRINKING * least
    return bool((graph.leaks(labels)[is_small] > _NO_GAP).any())


def _beats(graph: Graph, challenger: _Answer, holder: _Answer, margin: float) -> bool:
    """Whether it has more of the clusters asked for or, with as many, is better by the margin."""
    own = challenger.fitted.n_clusters, graph.modularity(challenger.cut, margin)
    return own > (holder.fitted.n_clusters, graph.modularity(holder.cut))


def _answer(graph: Graph, fitted: Fitted) -> _Answer:
    return _Answer(fitted, graph.cut(fitted.labels))


def _kmeans(rows: ArrayRows, k: int, rng: np.random.Generator) -> Ints:
    return fit_kmeans(rows, Space(), KMeansSettings(k, n_init=_STARTS), rng).labels
