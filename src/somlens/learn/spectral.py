"""Cutting a map where few rows tie its units together."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.kmeans import KMeansSettings, fit_kmeans
from somlens.learn.seeding import greedy_plus_plus
from somlens.learn.sketch import Sketch
from somlens.rows.memory import ArrayRows
from somlens.rows.search import Search
from somlens.rows.space import Space

_TIES = 4  # from a row's nearest node to the next nearest
_BACKGROUND = 0.01  # of the mean link, between all nodes: an outlier is then no cluster
_MOST_NODES = 256  # the graph's eigenvectors cost their cube
_STARTS = 3  # of k-means on the eigenvectors


def nodes_of(sketch: Sketch, rng: np.random.Generator) -> Floats:
    """The means of the occupied units or, on a large map, of well-spread ones."""
    tally = sketch.tally(sketch.units)
    means = tally.means()[tally.mass > 0]
    if len(means) <= _MOST_NODES:
        return means
    return greedy_plus_plus(ArrayRows(means), Space(), _MOST_NODES, rng)


def spectral_cut(
    sketch: Sketch, nodes: Floats, covariance: Floats, k: int, rng: np.random.Generator
) -> Ints:
    """The sketch's labels, with nearness measured by `covariance`. There are over `k` nodes."""
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    search = Search(product(whitening, nodes.T).T, Space())
    own, links = _links(search.all_costs(product(whitening, sketch.points.T).T), sketch.weights)
    scale = links.sum(axis=1) ** -0.5
    vectors = np.linalg.eigh(links * scale * scale[:, None]).eigenvectors[:, -k:]
    mass = np.bincount(own, sketch.weights, len(nodes)).astype(np.float64)
    embedded = ArrayRows(Space().directions(vectors), mass)
    return fit_kmeans(embedded, Space(), KMeansSettings(k, n_init=_STARTS), rng).labels[own]


def _links(costs: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Each row's nearest node, and the weight of the rows that tie each pair of nodes."""
    n_rows, n_nodes = costs.shape
    own = other = costs.argmin(axis=1)
    links = np.zeros((n_nodes, n_nodes))
    for _ in range(min(_TIES, n_nodes - 1)):
        costs[np.arange(n_rows), other] = np.inf
        other = costs.argmin(axis=1)
        np.add.at(links, (own, other), weights)
    return own, links + links.T + 2 * _BACKGROUND * links.mean()
