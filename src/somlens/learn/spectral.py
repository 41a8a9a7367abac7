"""Spectral clustering (Ng, Jordan and Weiss, 2002) of the graph of neighbouring rows.

It weighs all the links at once, so it finds even clusters that are bent and touch. Its borders are
rough, and serve as a start for EM.
"""

from dataclasses import dataclass

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.density import Graph
from somlens.learn.kmeans.stages import RANDOM_STARTS, KMeansSettings, fit_kmeans, rough_labels
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space
from somlens.rows.threads import one_blas_thread

# Eigenvectors cost the cube of their length, so near rows are first joined into nodes: three for
# each likely cluster, so that none spans two, but within these bounds.
_NODES = 128, 512
# All nodes are linked by this share of the mean link, so that a few stray rows are no cluster. Much
# more, and it is as cheap to cut across a long thin cluster as along a gap.
_BACKGROUND = 0.005


@dataclass(frozen=True)
class Spectrum:
    """Each row's node, and the rising eigenpairs of the nodes' normalised Laplacian."""

    nodes: Ints
    values: Floats
    vectors: Floats
    mass: Floats

    @classmethod
    def of(cls, graph: Graph, likely_k: int, rng: np.random.Generator) -> "Spectrum":
        count = min(int(np.clip(3 * likely_k, *_NODES)), len(graph.points) // 2)
        found = rough_labels(ArrayRows(graph.points), Space(), count, rng)
        nodes = np.unique(found, return_inverse=True)[1]
        links = graph.between(nodes)
        # Rows that link only to each other outnumber a row's neighbours, so they are no strays.
        links += _BACKGROUND * links.mean() * _connected(links)
        scale = links.sum(axis=1) ** -0.5
        with one_blas_thread():
            values, vectors = np.linalg.eigh(np.eye(len(links)) - links * scale * scale[:, None])
        return cls(nodes, values, vectors, np.bincount(nodes, graph.shares).astype(np.float64))

    def eigengap(self, k: int) -> float:
        """About how much larger a share of its links one more cluster would lose than the k-th."""
        return float(self.values[k] - self.values[k - 1]) if 1 < k < len(self.values) else 0.0

    def labels(self, k: int, rng: np.random.Generator) -> Ints:
        """Each row's cluster, of `k` or of as many as there are nodes."""
        if k >= len(self.mass):
            return self.nodes
        places = ArrayRows(Space().directions(self.vectors[:, :k]), self.mass)
        settings = KMeansSettings(k, n_init=RANDOM_STARTS, has_heats=True)
        return fit_kmeans(places, Space(), settings, rng).labels[self.nodes]


def _connected(links: Floats) -> Flags:
    """For each two nodes, whether a path of links joins them."""
    paths = np.sign(links + np.eye(len(links)))
    for _ in range(len(links).bit_length()):
        paths = np.sign(product(paths, paths))
    return paths > 0
