"""Chen's experiment: does weighting a map by the coefficient of variation find better clusters?

    python examples/paper_experiment.py

The data are Fisher's irises, as measured by Anderson.
"""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.preprocessing import minmax_scale

from somlens import SOMClustering, metrics

RUNS = 10
DISTANCES = {"Euclidean": "equal", "standardised": "standard", "CV": "cv"}

X, species = load_iris(return_X_y=True)
common = minmax_scale(X)  # distances under different weights could not be compared


def scores(method, weighting, seed):
    labels = SOMClustering(3, method=method, weighting=weighting, random_state=seed).fit_predict(X)
    return (
        metrics.accuracy(species, labels),
        metrics.within_cluster_distance(common, labels),
        metrics.between_cluster_distance(common, labels, "centroid"),
    )


print(f"{'method':10} {'distance':12} accuracy within between")
for method in ("chen2017", "two-stage"):
    for distance, weighting in DISTANCES.items():
        accuracy, within, between = np.mean([scores(method, weighting, s) for s in range(RUNS)], 0)
        print(f"{method:10} {distance:12} {accuracy:8.1%} {within:6.3f} {between:7.3f}")
