"""The registry of peers: how each is asked for the same work as somlens.

A peer that needs float32, or float64, converts the rows inside its time, as its user must.
"""

from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.cases import Case
from benchmarks.suite import Contender, Job

ITERATIONS = 20
EPOCHS = 20
LEARNING_RATE = 0.5, 0.01


def lloyd_job(estimator: type, X: np.ndarray, case: Case, **options: object) -> Job:
    """A fixed number of iterations from the common start, by a scikit-learn-like KMeans."""
    model = estimator(case.k, init=case.centres(X), n_init=1, max_iter=ITERATIONS, tol=0, **options)
    return lambda seed: model.fit(X).cluster_centers_


def _scikit_learn(X: np.ndarray, case: Case, algorithm: str) -> Job:
    from sklearn.cluster import KMeans

    return lloyd_job(KMeans, X, case, algorithm=algorithm)


def _intelex(X: np.ndarray, case: Case) -> Job:
    from sklearnex.cluster import KMeans

    return lloyd_job(KMeans, X, case)


def _faiss(X: np.ndarray, case: Case) -> Job:
    import faiss

    start = case.centres(X).astype(np.float32)
    every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": len(X)}

    def job(seed: int) -> np.ndarray:
        rows = np.asarray(X, np.float32)
        model = faiss.Kmeans(case.n_columns, case.k, niter=ITERATIONS, **every_row)
        model.train(rows, init_centroids=start)
        model.assign(rows)
        return model.centroids

    return job


def _superkmeans(X: np.ndarray, case: Case) -> Job:
    """It takes no start, and draws random rows of its own."""
    from superkmeans import SuperKMeans

    every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
    plain = {"hierarchical": False, "iters": ITERATIONS, "early_termination": False}

    def job(seed: int) -> np.ndarray:
        rows = np.asarray(X, np.float32)
        model = SuperKMeans(case.k, case.n_columns, **plain, **every_row)
        centres = model.train(rows)
        model.assign_training_points(rows, centres)
        return centres

    return job


def _faiss_super(X: np.ndarray, case: Case) -> Job:
    """It takes no start either."""
    every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": len(X)}
    return _faiss_default("SuperKmeans", X, case, niter=ITERATIONS, **every_row)


def _faiss_default(name: str, X: np.ndarray, case: Case, **options: object) -> Job:
    import faiss

    def job(seed: int) -> np.ndarray:
        rows = np.asarray(X, np.float32)
        model = getattr(faiss, name)(case.n_columns, case.k, seed=seed, **options)
        model.train(rows)
        model.assign(rows)
        return model.centroids

    return job


def _superkmeans_default(X: np.ndarray, case: Case) -> Job:
    from superkmeans import SuperKMeans

    def job(seed: int) -> np.ndarray:
        model = SuperKMeans(case.k, case.n_columns, seed=seed)
        centres = model.train(X)
        model.assign_training_points(X, centres)
        return centres

    return job


def default_job(module: str, X: np.ndarray, case: Case) -> Job:
    """A fit with every default, by a scikit-learn-like KMeans."""
    estimator = import_module(module).KMeans
    return lambda seed: estimator(case.k, random_state=seed).fit(X).cluster_centers_


def _sigma_past_the_end(case: Case) -> tuple[float, float]:
    """For peers whose sigma reaches its final value one epoch after the last."""
    first, last = case.sigma
    return first, first * (last / first) ** (EPOCHS / (EPOCHS - 1))


def _fastersom(X: np.ndarray, case: Case) -> Job:
    from fastersom import SOM

    model = SOM(*case.grid, EPOCHS, *_sigma_past_the_end(case), case.codebook(X), device="cpu")
    return lambda seed: model.fit(X).weights_.reshape(*case.grid, -1)


def _xpysom(X: np.ndarray, case: Case) -> Job:
    from xpysom import XPySom

    start = case.codebook(X)
    model = XPySom(*case.grid, case.n_columns, *_sigma_past_the_end(case), std_coeff=1, xp=np)

    def job(seed: int) -> np.ndarray:
        model._weights = start.copy()
        model.train(X, EPOCHS)
        return model._weights

    return job


def _somoclu(X: np.ndarray, case: Case) -> Job:
    # The package imports even where its compiled part failed to build.
    import somoclu.somoclu_wrap

    start = case.codebook(X).reshape(-1, case.n_columns)
    gaussian = {"compactsupport": False, "std_coeff": 1}

    def job(seed: int) -> np.ndarray:
        model = somoclu.Somoclu(*case.grid[::-1], start.astype(np.float32), **gaussian)
        model.train(np.asarray(X, np.float32), EPOCHS, *_sigma_past_the_end(case), "exponential")
        return model.codebook

    return job


def _pyflowsom(X: np.ndarray, case: Case) -> Job:
    """Its only neighbourhood is a square bubble, which shrinks linearly."""
    from pyFlowSOM import som

    start = case.codebook(X).reshape(-1, case.n_columns)

    def job(seed: int) -> np.ndarray:
        rows, units = np.asfortranarray(X, np.float64), np.array(start, np.float64, order="F")
        units = som(rows, *case.grid[::-1], 1, LEARNING_RATE, case.sigma, nodes=units, seed=seed)
        return units.reshape(*case.grid, -1)

    return job


def _minisom(X: np.ndarray, case: Case) -> Job:
    """Its sigma cannot be made to end below 1."""
    from minisom import MiniSom

    start = case.codebook(X)
    decay = {
        "decay_function": "linear_decay_to_zero",
        "sigma_decay_function": "linear_decay_to_one",
    }

    def job(seed: int) -> np.ndarray:
        settings = case.n_columns, case.sigma[0], LEARNING_RATE[0]
        model = MiniSom(*case.grid, *settings, random_seed=seed, **decay)
        model._weights = start.astype(np.float64)
        model.train(X, len(X), random_order=True)
        return model.get_weights()

    return job


def _within(most: float, case: Case) -> bool:
    """Keeps a slow peer to the cases that it finishes in seconds."""
    return case.n_rows * case.k * (case.n_columns + 16) <= most


precompiled = partial(Contender, precompiled=True)

LLOYD_PEERS = (
    precompiled("scikit-learn", partial(_scikit_learn, algorithm="lloyd"), "scikit-learn"),
    precompiled("scikit-learn Elkan", partial(_scikit_learn, algorithm="elkan"), "scikit-learn"),
    precompiled("intelex", _intelex, "scikit-learn-intelex"),
    precompiled("faiss", _faiss, "faiss-cpu"),
    precompiled("SuperKMeans", _superkmeans, "superkmeans", lambda case: case.n_columns >= 96),
    precompiled("faiss SuperKMeans", _faiss_super, "faiss-cpu", lambda case: case.n_columns >= 96),
)
MANY_PEERS = (
    precompiled("faiss", partial(_faiss_default, "Kmeans"), "faiss-cpu"),
    precompiled("faiss SuperKMeans", partial(_faiss_default, "SuperKmeans"), "faiss-cpu"),
    precompiled("SuperKMeans", _superkmeans_default, "superkmeans"),
)
BATCH_PEERS = (
    Contender("fastersom", _fastersom, "fastersom"),
    Contender("XPySom", _xpysom, "xpysom", partial(_within, 1e9)),
    Contender("somoclu", _somoclu, "somoclu", partial(_within, 2e8)),
)
ONLINE_PEERS = (
    Contender("pyFlowSOM", _pyflowsom, "pyflowsom"),
    Contender("MiniSom", _minisom, "minisom"),
)
