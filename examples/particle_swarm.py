"""A second stage of your own: k-means on the map's units, improved by a particle swarm.

    python examples/particle_swarm.py

The data are scikit-learn's handwritten digits, collected by Alpaydin and Kaynak.
"""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.datasets import load_digits

from somlens import KMeans, SOMClustering, metrics


class Swarm(ClusterMixin, BaseEstimator):
    """Each particle is a set of centres, and is drawn to its own best and to the swarm's.

    somlens sets `n_clusters` and `random_state`, and gives each unit's rows as its weight.
    """

    def __init__(self, n_clusters=8, n_particles=10, n_moves=30, random_state=None):
        self.n_clusters = n_clusters
        self.n_particles = n_particles
        self.n_moves = n_moves
        self.random_state = random_state

    def fit(self, X, y=None, sample_weight=None):
        rng, k = np.random.default_rng(self.random_state), self.n_clusters
        places = np.array([rng.choice(X, k, replace=False) for _ in range(self.n_particles)])
        speeds, bests, least = 0 * places, places.copy(), np.full(len(places), np.inf)
        for _ in range(self.n_moves):
            for at, place in enumerate(places):
                step = KMeans(k, init=place, max_iter=2).fit(X, sample_weight=sample_weight)
                place[:] = step.cluster_centers_
                if step.inertia_ < least[at]:
                    bests[at], least[at] = place, step.inertia_
            own, shared = rng.uniform(0, 1.49, (2, *places.shape))
            speeds = (
                0.72 * speeds + own * (bests - places) + shared * (bests[least.argmin()] - places)
            )
            places += speeds
        self.labels_ = cdist(X, bests[least.argmin()]).argmin(axis=1)
        return self


if __name__ == "__main__":
    X, digits = load_digits(return_X_y=True)
    for name, clusterer in ("k-means", "kmeans"), ("swarm", Swarm()):
        model = SOMClustering(10, method="two-stage", clusterer=clusterer, random_state=0).fit(X)
        accuracy = metrics.accuracy(digits, model.labels_)
        print(f"{name:8} inertia {-model.score(X):.1f}, accuracy {accuracy:.1%}")
