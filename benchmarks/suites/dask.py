"""K-means on a local Dask cluster."""

from functools import cache, partial
from logging import CRITICAL
from multiprocessing.util import Finalize
from typing import Any

import numpy as np

import somlens
from benchmarks.cases import Case
from benchmarks.peers import ITERATIONS
from benchmarks.scoring import inertia
from benchmarks.suite import Contender, Job, Measures, Ratio, Suite, Target, times

PEER = "dask-ml"
CHUNKS = 8
CASES = [
    Case("blobs", 4_000_000, 10, 8, "float64"),
    Case("apart", 1_000_000, 32, 50),
    Case("noise", 1_000_000, 16, 100, "float64"),
]


@cache
def local_cluster() -> Any:
    """A client of two worker processes with a thread each, which end with this process."""
    from distributed import Client

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    client = Client(n_workers=2, threads_per_worker=1, silence_logs=CRITICAL, **loopback)
    Finalize(client, client.close, exitpriority=0)  # a pool's process skips `atexit`
    return client


def on_workers(X: np.ndarray, n_chunks: int) -> Any:
    """`X` as a Dask array whose chunks the workers hold in equal shares."""
    import dask.array as da

    parts = np.array_split(X, n_chunks)
    held = local_cluster().scatter(parts, hash=False)
    arrays = (
        da.from_delayed(at, part.shape, X.dtype) for at, part in zip(held, parts, strict=True)
    )
    return da.concatenate(list(arrays)).persist()


def _fit(X: np.ndarray, case: Case, ours: bool, given_start: bool) -> Job:
    if ours:
        estimator = somlens.KMeans
    else:
        from dask_ml.cluster import KMeans as estimator
    rows = on_workers(X, CHUNKS)
    options = {"init": case.centres(X), "max_iter": ITERATIONS, "tol": 0} if given_start else {}
    return lambda seed: estimator(case.k, random_state=seed, **options).fit(rows).cluster_centers_


def _inertia_ratio(measures: Measures, case: Case) -> float:
    return measures["somlens"].quality[0] / measures[PEER].quality[0]


def _suite(name: str, about: str, given_start: bool) -> Suite:
    return Suite(
        name,
        f"{about} One cluster of two one-thread workers holds {CHUNKS} chunks. The memory is the "
        "client's. Quality: inertia.",
        CASES if given_start else CASES[:1],  # dask-ml's own start takes minutes
        [  # one library's name, so one process and one cluster
            Contender(who, partial(_fit, ours=who != PEER, given_start=given_start), PEER)
            for who in ("somlens", PEER)
        ],
        [
            Ratio(f"{PEER} / somlens", times(PEER, "somlens"), [Target(worst=5)]),
            Ratio("inertia / theirs", _inertia_ratio, [Target(worst=1.001)], lower_is_better=True),
        ],
        score=inertia,
    )


SUITES = (
    _suite("dask-lloyd", f"{ITERATIONS} iterations from one start.", given_start=True),
    _suite("dask-default", "Each library's default fit.", given_start=False),
)
