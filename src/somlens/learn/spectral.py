"""Spectral clustering by a Mahalanobis distance, which finds flat clusters lying side by side."""

from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.projection import Projection
from somlens.learn.sampling import sample
from somlens.learn.som.settings import automatic_units
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space
from somlens.rows.threads import one_blas_thread

# A row links its nearest node to this many next nearest.
_TIES = 4
# All nodes are also linked by this share of the mean link, so that an outlier is no cluster.
_BACKGROUND = 0.01
# The eigenvectors cost the cube of the nodes, so there are no more than this.
_MOST_NODES = 256


class Spectrum(NamedTuple):
    """Nodes spread through the rows, and the eigenvectors of the graph that links them."""

    own: Ints
    """Each row's nearest node."""
    mass: Floats
    vectors: Floats
    """(nodes, nodes): those of the normalised Laplacian, the smoothest last."""

    @classmethod
    def of(cls, projection: Projection, covariance: Floats, rng: np.random.Generator) -> "Spectrum":
        """Nearness is the Mahalanobis distance under `covariance`."""
        nodes, whitening = (
            _nodes(projection.rows, rng),
            np.linalg.inv(np.linalg.cholesky(covariance)),
        )
        search = Search(product(whitening, nodes.T).T, Space())
        costs = search.all_costs(product(whitening, projection.points.T).T)
        own, links = _links(costs, projection.weights)
        scale = links.sum(axis=1) ** -0.5
        with one_blas_thread():
            vectors = np.linalg.eigh(links * scale * scale[:, None]).eigenvectors
        return cls(
            own, np.bincount(own, projection.weights, len(nodes)).astype(np.float64), vectors
        )

    def labels(self, k: int, rng: np.random.Generator) -> Ints:
        """Each row's cluster, of `k` at most, by k-means on the nodes (Ng et al., 2001)."""
        k = min(k, len(self.vectors))
        embedded = ArrayRows(Space().directions(self.vectors[:, -k:]), self.mass)
        return fit_kmeans(embedded, Space(), KMeansSettings(k, n_init=3), rng).labels[self.own]


def _nodes(rows: ArrayRows, rng: np.random.Generator) -> Floats:
    """Points spread through the rows, as many as a map of them would have units."""
    drawn = sample(ArrayRows(rows.values), min(automatic_units(rows.n_rows), _MOST_NODES), rng)
    fit = fit_kmeans(rows, Space(), KMeansSettings(drawn.n_rows, drawn.values, max_iter=2), rng)
    nodes: Floats = fit.centres[fit.mass > 0]
    return nodes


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
