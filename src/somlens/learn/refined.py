"""The refined method: cut the rows in three ways, refine each cut, and keep the best."""

import numpy as np

from somlens.learn.em import Refiner
from somlens.learn.kmeans import KMeansSettings, fit_kmeans
from somlens.learn.mixture import Mixture
from somlens.learn.sketch import sketch_of
from somlens.learn.som import Map
from somlens.learn.spectral import nodes_of, spectral_cut
from somlens.progress import track
from somlens.rows.interface import Rows
from somlens.rows.memory import ArrayRows
from somlens.rows.space import Space

_SAMPLE = 4096  # rows: this bounds the cost of a fit beyond its passes
_ROWS_PER_CLUSTER = 32  # the sample grows to this when there are many clusters
_STARTS = 3  # of k-means; each also merges and splits, so few are enough


def fit_refined(
    rows: Rows, space: Space, som_map: Map, n_clusters: int, rng: np.random.Generator
) -> Mixture:
    """A mixture of `n_clusters`, or of fewer if there are not that many distinct rows.

    K-means finds compact clusters. Cutting the map against the table's own covariance finds flat
    ones that lie side by side, and against that within clusters, ones that k-means cut across.
    """
    size = max(_SAMPLE, _ROWS_PER_CLUSTER * n_clusters)
    sketch = sketch_of(rows, space, som_map.codebook, size, rng)
    k = min(n_clusters, sketch.rows.n_rows)
    refiner, nodes = Refiner(sketch), nodes_of(sketch, rng)
    settings = KMeansSettings(k, n_init=_STARTS)
    refiner.offer(fit_kmeans(sketch.rows, Space(), settings, rng).labels)
    if rows.n_rows > size:
        # Unweighted, the far rows that the sample kept can draw a centre to a very small cluster.
        refiner.offer(fit_kmeans(ArrayRows(sketch.points), Space(), settings, rng).labels)
    if 1 < k < len(nodes):
        for covariance in track(
            (refiner.total_covariance, refiner.within_covariance), "Refining", 2
        ):
            refiner.offer(spectral_cut(sketch, nodes, covariance(), k, rng))
    weights = space.weights(rows.n_columns)
    return Mixture(weights, som_map.codebook, sketch.origin, sketch.axes, *refiner.best)
