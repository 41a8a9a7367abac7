"""`partial_fit`, beside scikit-learn's `MiniBatchKMeans`."""

from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.cases import Case
from benchmarks.scoring import inertia
from benchmarks.suite import OURS, Contender, Job, Measures, Ratio, Suite, Target, times

BATCH = 1024  # the peer's default
PEER = "scikit-learn"
ESTIMATORS = {OURS: ("somlens", "KMeans"), PEER: ("sklearn.cluster", "MiniBatchKMeans")}


def _stream(library: str, is_sorted: bool, X: np.ndarray, case: Case) -> Job:
    from sklearn.metrics import pairwise_distances_argmin

    module, name = ESTIMATORS[library]
    estimator = getattr(import_module(module), name)
    if is_sorted:
        X = X[pairwise_distances_argmin(X, case.centres(X)).argsort(kind="stable")]
    batches = [X[start : start + BATCH] for start in range(0, case.n_rows, BATCH)]

    def job(seed: int) -> np.ndarray:
        model = estimator(case.k, random_state=seed)
        for batch in batches:
            model.partial_fit(batch)
        return model.cluster_centers_

    return job


def _inertia_ratio(measures: Measures, case: Case) -> float:
    return measures[OURS].quality[0] / measures[PEER].quality[0]


def _suite(name: str, order: str, speed: Target) -> Suite:
    return Suite(
        name,
        f"`partial_fit` on batches of {BATCH:,} rows {order}, beside `MiniBatchKMeans`, averaged "
        "over 3 seeds. Quality: mean squared distance of all rows to the last centres.",
        [
            Case("noise", 300_000, 8, 20),
            Case("blobs", 300_000, 20, 10, "float64"),
            Case("photo", 300_000, 27, 64),
            Case("blobs", 200_000, 100, 16),
            Case("embeddings", 150_000, 128, 256),
            Case("text", 60_000, 30_000, 20, "float64"),
        ],
        [Contender(own, partial(_stream, own, name == "sorted"), own) for own in ESTIMATORS],
        [
            Ratio(f"x {PEER}", times(PEER, OURS), [speed]),
            Ratio(f"inertia / {PEER}", _inertia_ratio, [Target(mean=1)], lower_is_better=True),
        ],
        score=inertia,
        n_seeds=3,
    )


SUITES = (
    _suite("stream", "in random order", Target(mean=3)),
    _suite("sorted", "that arrive region by region", Target()),
)
