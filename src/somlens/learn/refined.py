"""The refined method: cut the map in several ways, refine each cut, and keep the best."""

from collections.abc import Iterator

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.em import Gaussians, Refiner
from somlens.learn.kmeans import KMeansSettings, fit_kmeans
from somlens.learn.mixture import Mixture
from somlens.learn.seeding import greedy_plus_plus
from somlens.learn.sketch import Sketch, sketch_of
from somlens.learn.som import Map
from somlens.progress import track
from somlens.rows.interface import Rows
from somlens.rows.memory import ArrayRows
from somlens.rows.search import Search
from somlens.rows.space import Space

_SAMPLE = 4096
_ROWS_PER_CLUSTER = 32  # the sample grows to this when there are many clusters
_STARTS = 3  # of each k-means
_LINKS = 3  # units that a row ties to its own, itself included
_BACKGROUND = 0.01  # of the mean link, between all units: an outlier is then no cluster
_MOST_NODES = 256  # of the graph, whose eigenvectors cost their cube
_PLAIN = Space()


def fit_refined(
    rows: Rows, space: Space, som_map: Map, n_clusters: int, rng: np.random.Generator
) -> Mixture:
    """A mixture of `n_clusters`, or of fewer if there are not that many distinct rows."""
    size = max(_SAMPLE, _ROWS_PER_CLUSTER * n_clusters)
    sketch = sketch_of(rows, Search(som_map.codebook, space), size, rng)
    refiner = Refiner(sketch)
    cuts = _distinct(list(_cuts(sketch, refiner, min(n_clusters, sketch.rows.n_rows), rng)))
    fits = [fit for cut in track(cuts, "Refining", len(cuts)) if (fit := refiner.refine(cut))]
    best = max(fits, key=lambda fit: fit.score).gaussians if fits else _round(sketch, cuts[0])
    weights = space.weights(rows.n_columns)
    return Mixture(weights, som_map.codebook, sketch.origin, sketch.axes, *best)


def _cuts(sketch: Sketch, refiner: Refiner, k: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Partitions that suit compact clusters, flat ones side by side, and drawn-out ones."""
    yield _kmeans(sketch.rows, k, rng)
    if k == 1:
        return
    covariance = np.diag(sketch.variances + refiner.ridge * sketch.variances.mean()) + refiner.floor
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    yield _kmeans(ArrayRows(product(whitening, sketch.points.T).T, sketch.weights), k, rng)
    nodes = _nodes(sketch, rng)
    if len(nodes) > max(k, _LINKS):
        yield _spectral_cut(sketch, nodes, k, rng)


def _distinct(cuts: list[Ints]) -> list[Ints]:
    """Each cut with the most clusters, once, with its clusters numbered as they first appear."""
    renumbered = {}
    for cut in cuts:
        _, first, labels = np.unique(cut, return_index=True, return_inverse=True)
        labels = first.argsort().argsort()[labels]
        renumbered[labels.tobytes()] = labels
    most = max(labels.max() for labels in renumbered.values())
    return [labels for labels in renumbered.values() if labels.max() == most]


def _kmeans(rows: ArrayRows, k: int, rng: np.random.Generator) -> Ints:
    return fit_kmeans(rows, _PLAIN, KMeansSettings(n_clusters=k, n_init=_STARTS), rng).labels


def _nodes(sketch: Sketch, rng: np.random.Generator) -> Floats:
    """The means of the occupied units or, on a large map, of well-spread ones."""
    tally = sketch.tally(sketch.units)
    means = tally.means()[tally.mass > 0]
    if len(means) <= _MOST_NODES:
        return means
    return greedy_plus_plus(ArrayRows(means), _PLAIN, _MOST_NODES, rng)


def _spectral_cut(sketch: Sketch, nodes: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Cut the graph in which each row ties its nearest nodes, where the ties are fewest."""
    costs, size = Search(nodes, _PLAIN).all_costs(sketch.points), len(nodes)
    own, numbers = costs.argmin(axis=1), np.arange(len(costs))
    links, other = np.zeros((size, size)), own
    for _ in range(_LINKS - 1):
        costs[numbers, other] = np.inf
        other = costs.argmin(axis=1)
        np.add.at(links, (own, other), sketch.weights)
    links += links.T
    links += _BACKGROUND * links.mean()
    scale = links.sum(axis=1) ** -0.5
    vectors = np.linalg.eigh(links * scale * scale[:, None]).eigenvectors[:, -k:]
    embedded = ArrayRows(_PLAIN.directions(vectors), np.bincount(own, sketch.weights, size))
    return _kmeans(embedded, k, rng)[own]


def _round(sketch: Sketch, labels: Ints) -> Gaussians:
    """Equal, round clusters, which keep a k-means cut that is too fine for any other mixture."""
    means = sketch.tally(labels).means()
    k, m = means.shape
    variance = np.square(sketch.points - means[labels]).mean() + sketch.rounding.trace() / m
    return Gaussians(np.full(k, -np.log(k)), means, np.tile(np.eye(m) / (variance or 1), (k, 1, 1)))
