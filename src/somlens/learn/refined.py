"""The refined method: cut the rows in three ways, refine each cut, and keep the best."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.em import Refiner
from somlens.learn.kmeans.seeding import greedy_plus_plus
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.mixture import Mixture
from somlens.learn.projection import Projection, project
from somlens.learn.som.map import Map
from somlens.progress import track
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

# The mixture is fitted on this many rows or, if that is more, the second number for each cluster.
_SAMPLE, _ROWS_PER_CLUSTER = 4096, 32
# Each start of k-means also merges and splits, so a few are enough.
_STARTS = 3
# In the spectral cut's graph, a row links its nearest node to this many next nearest.
_TIES = 4
# All nodes are also linked by this share of the mean link, so that an outlier is no cluster.
_BACKGROUND = 0.01
# The graph's eigenvectors cost the cube of its nodes, so it has no more than this.
_MOST_NODES = 256


def fit_refined(
    rows: Rows, space: Space, som_map: Map, n_clusters: int, rng: np.random.Generator
) -> Mixture:
    """A mixture of `n_clusters`, or of fewer if there are not that many distinct rows.

    K-means finds compact clusters. Cutting the map against the table's own covariance finds flat
    ones that lie side by side, and against that within clusters, ones that k-means cut across.
    """
    size = max(_SAMPLE, _ROWS_PER_CLUSTER * n_clusters)
    projection = project(rows, space, som_map.codebook, size, rng)
    k = min(n_clusters, projection.rows.n_rows)
    refiner, nodes = Refiner(projection), nodes_of(projection, rng)
    settings = KMeansSettings(k, n_init=_STARTS)
    refiner.offer(fit_kmeans(projection.rows, Space(), settings, rng).labels)
    if rows.n_rows > size:
        # Unweighted, the far rows that the sample kept can draw a centre to a very small cluster.
        refiner.offer(fit_kmeans(ArrayRows(projection.points), Space(), settings, rng).labels)
    if 1 < k < len(nodes):
        for covariance in track(
            (refiner.total_covariance, refiner.within_covariance), "Refining", 2
        ):
            refiner.offer(spectral_cut(projection, nodes, covariance(), k, rng))
    weights = space.weights(rows.n_columns)
    return Mixture(weights, projection.origin, projection.axes, *refiner.best)


def nodes_of(projection: Projection, rng: np.random.Generator) -> Floats:
    """The graph's nodes: the means of the occupied units, or on a large map some far apart."""
    tally = projection.tally(projection.units)
    means = tally.means()[tally.mass > 0]
    if len(means) <= _MOST_NODES:
        return means
    return greedy_plus_plus(ArrayRows(means), Space(), _MOST_NODES, rng)


def spectral_cut(
    projection: Projection, nodes: Floats, covariance: Floats, k: int, rng: np.random.Generator
) -> Ints:
    """The rows' labels from a spectral clustering of the nodes, of which there are over `k`.

    Nearness is the Mahalanobis distance under `covariance`. The nodes are embedded by the
    normalised Laplacian's eigenvectors, and cut by k-means (Ng, Jordan and Weiss, 2001).
    """
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    search = Search(product(whitening, nodes.T).T, Space())
    own, links = _links(
        search.all_costs(product(whitening, projection.points.T).T), projection.weights
    )
    scale = links.sum(axis=1) ** -0.5
    vectors = np.linalg.eigh(links * scale * scale[:, None]).eigenvectors[:, -k:]
    mass = np.bincount(own, projection.weights, len(nodes)).astype(np.float64)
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
