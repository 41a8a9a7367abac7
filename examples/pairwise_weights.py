"""Weights from a person's judgements of pairs of columns, by the analytic hierarchy process.

    python examples/pairwise_weights.py

The data are Fisher's irises, as measured by Anderson. The judgements are made up.
"""

import numpy as np
from sklearn.datasets import load_iris

from somlens import SOMClustering, metrics

COLUMNS = ["sepal length", "sepal width", "petal length", "petal width"]
# How many times more the row's column matters than each other one, on Saaty's scale of 1 to 9.
IMPORTANCE = np.array(
    [
        [1, 2, 1 / 5, 1 / 7],
        [1 / 2, 1, 1 / 6, 1 / 8],
        [5, 6, 1, 1 / 2],
        [7, 8, 2, 1],
    ]
)
RANDOM_INDEX = 0.9  # Four columns judged at random are this inconsistent.

values, vectors = np.linalg.eig(IMPORTANCE)
largest, principal = values.real.max(), vectors[:, values.real.argmax()].real
weights = dict(zip(COLUMNS, principal / principal.sum(), strict=True))
inconsistency = (largest - len(COLUMNS)) / (len(COLUMNS) - 1) / RANDOM_INDEX
print(", ".join(f"{name} {weight:.3f}" for name, weight in weights.items()))
print(f"consistency ratio {inconsistency:.3f}; above 0.1, think again")

X, species = load_iris(return_X_y=True)
table = dict(zip(COLUMNS, X.T, strict=True))
for name, weighting in ("equal", "equal"), ("judged", weights):
    model = SOMClustering(3, method="two-stage", weighting=weighting, random_state=0).fit(table)
    print(f"{name} weights: accuracy {metrics.accuracy(species, model.labels_):.1%}")
