"""The nearest-prototype search and k-means."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from math import isnan, nan
from typing import Any

import numpy as np

import somlens
from benchmarks.cases import Case
from benchmarks.peers import (
    ITERATIONS,
    LLOYD_PEERS,
    MANY_PEERS,
    default_job,
    lloyd_job,
    precompiled,
)
from benchmarks.scoring import inertia
from benchmarks.suite import OURS, Contender, Job, Measures, Ratio, Suite, Target, times

BLAS_SIDE = 1024  # a square product of this size runs at the library's full rate
BLANK_SHARE = 0.05


def _search(X: np.ndarray, case: Case) -> Job:
    from somlens.rows.search import Search, Space

    search = Search(case.centres(X), Space())
    return lambda seed: 2 * len(search.nearest(X)) * case.k * case.n_columns


def _blas(X: np.ndarray, case: Case) -> Job:
    from threadpoolctl import ThreadpoolController

    left, right, product = np.random.default_rng(0).random((3, BLAS_SIDE, BLAS_SIDE), np.float32)
    pools = ThreadpoolController()

    def job(seed: int) -> int:
        with pools.limit(limits=1):
            np.matmul(left, right, out=product)
        return 2 * BLAS_SIDE**3

    return job


def _rate(measures: Measures, name: str) -> float:
    """Work per second, in suites whose quality figure counts the work done."""
    return measures[name].quality[0] / measures[name].seconds


SEARCH = Suite(
    "search",
    "The nearest-prototype search on one thread, beside a square float32 matrix product. "
    "The last figure is the work, in billions of operations.",
    [
        Case("noise", 200_000, 16, 400, fixed=True),
        Case("noise", 200_000, 16, 400, "float64", fixed=True),
        Case("noise", 50_000, 128, 400),
        Case("noise", 1_000_000, 4, 16),
    ],
    [Contender(OURS, _search), Contender("BLAS", _blas, "numpy")],
    [
        Ratio(
            "share of the BLAS rate",
            lambda measures, case: _rate(measures, OURS) / _rate(measures, "BLAS"),
            [Target(worst=0.7, scope="16 columns, k=400", covers=lambda c: c.n_columns == 16)],
        )
    ],
    score=lambda X, operations: (operations / 1e9,),
)


def _against_fastest(measures: Measures, case: Case) -> float:
    seconds = [measures[peer.name].seconds for peer in LLOYD_PEERS]
    return min((s for s in seconds if not isnan(s)), default=nan) / measures[OURS].seconds


LLOYD = Suite(
    "lloyd",
    f"`KMeans` for {ITERATIONS} iterations on every row from one start, ending with each row's "
    "label. The two SuperKMeans draw their own start. Quality: mean squared distance.",
    [
        Case("blobs", 2_000, 8, 10, "float64"),
        Case("blobs", 5_000_000, 2, 3),
        Case("photo", 500_000, 3, 64),
        Case("noise", 1_000_000, 4, 8, "float64"),
        Case("blobs", 100_000, 8, 1024),
        Case("noise", 200_000, 16, 100),
        Case("noise", 160_000, 17, 8),
        Case("blobs", 500_000, 20, 10, "float64"),
        Case("photo", 100_000, 27, 256),
        Case("blobs", 100_000, 64, 32, "float64"),
        Case("noise", 50_000, 128, 100),
        Case("embeddings", 40_000, 128, 512),
        Case("photo", 40_000, 192, 256),
        Case("blobs", 20_000, 784, 50),
    ],
    [Contender(OURS, lambda X, case: lloyd_job(somlens.KMeans, X, case)), *LLOYD_PEERS],
    [
        Ratio("x fastest peer", _against_fastest, [Target(mean=4, worst=2)]),
        Ratio("x scikit-learn", times("scikit-learn", OURS)),
    ],
    score=inertia,
)


def _predict(module: str, n_rows: int | None, X: np.ndarray, case: Case) -> Job:
    model = import_module(module).KMeans(case.k, init=case.centres(X), max_iter=1).fit(X[:10_000])
    return lambda seed: model.predict(X[:n_rows])


def _both(job: str, prepare: Callable[..., Job], *args: object, **options: Any) -> list[Contender]:
    """The same call on our KMeans and on scikit-learn's."""
    return [
        Contender(f"{library} {job}", partial(prepare, module, *args), library, **options)
        for library, module in [(OURS, "somlens"), ("scikit-learn", "sklearn.cluster")]
    ]


def _inertia_over(peer: str, target: Target) -> Ratio:
    return Ratio(
        f"inertia / {peer}",
        lambda measures, case: measures[OURS].quality[0] / measures[peer].quality[0],
        [target],
        lower_is_better=True,
    )


DEFAULT = Suite(
    "default",
    "`KMeans(k).fit(X)` with every default, averaged over 5 seeds. Quality: mean squared distance.",
    [
        Case("blobs", 1_000_000, 4, 8),
        Case("photo", 270_000, 3, 64),
        Case("blobs", 300_000, 20, 10, "float64"),
        Case("noise", 100_000, 8, 20),
        Case("photo", 100_000, 27, 32),
        Case("blobs", 100_000, 100, 16),
    ],
    [
        Contender(OURS, partial(default_job, "somlens")),
        precompiled("scikit-learn", partial(default_job, "sklearn.cluster"), "scikit-learn"),
        precompiled("fastkmeanspp", partial(default_job, "fastkmeanspp"), "fastkmeanspp"),
    ],
    [
        Ratio("x scikit-learn", times("scikit-learn", OURS), [Target(mean=20)]),
        _inertia_over("scikit-learn", Target(mean=1, worst=1.01)),
        Ratio("x fastkmeanspp", times("fastkmeanspp", OURS)),
        _inertia_over("fastkmeanspp", Target()),
    ],
    score=inertia,
    n_seeds=5,
)

MANY = Suite(
    "many",
    "Many clusters on wide rows, each library with every default, ending with each row's label. "
    "Quality: mean squared distance.",
    [
        Case("embeddings", 50_000, 128, 1024),
        Case("embeddings", 120_000, 192, 640),
        Case("embeddings", 20_000, 768, 640),
        Case("embeddings", 70_000, 128, 4096),
    ],
    [Contender(OURS, partial(default_job, "somlens")), *MANY_PEERS],
    [
        ratio
        for peer, speed, quality in [
            ("faiss", Target(mean=3), Target(worst=1)),
            ("faiss SuperKMeans", Target(), Target()),
            ("SuperKMeans", Target(), Target()),
        ]
        for ratio in (Ratio(f"x {peer}", times(peer, OURS), [speed]), _inertia_over(peer, quality))
    ],
    score=inertia,
)

CALLS = Suite(
    "calls",
    "Short calls, where overheads count: a default fit on 150 rows, and `predict`.",
    [
        Case("blobs", 150, 4, 3, "float64", fixed=True),
        Case("blobs", 1_000_000, 8, 10, "float64"),
        Case("blobs", 1_000_000, 32, 100),
    ],
    [
        *_both("fit", default_job, enters=lambda case: case.fixed),
        *_both("predict one", _predict, 1),
        *_both("predict all", _predict, None, enters=lambda case: not case.fixed),
    ],
    [
        Ratio(f"x {job}", times(f"scikit-learn {job}", f"{OURS} {job}"), [Target(worst=2)])
        for job in ("fit", "predict one", "predict all")
    ],
)


def _unpruned(X: np.ndarray, case: Case) -> Job:
    from somlens.rows import passes
    from somlens.rows.local import ArrayRows
    from somlens.rows.search import Search, Space

    rows, centres = ArrayRows(X), case.centres(X)

    def job(seed: int) -> int:
        passes.tally(rows, Search(centres, Space())).means()
        return 1

    return job


def _variant(name: str, X: np.ndarray, case: Case) -> Job:
    rng = np.random.default_rng(case.seed)
    metric = name if name in ("cosine", "manhattan") else "euclidean"
    model = somlens.KMeans(case.k, metric=metric, init=case.centres(X), max_iter=ITERATIONS, tol=0)
    weights = rng.uniform(0.5, 2, len(X)) if name == "weights" else None
    if name == "blanks":
        X[rng.random(X.shape) < BLANK_SHARE] = np.nan
    return lambda seed: model.fit(X, sample_weight=weights).n_iter_


def _per_iteration(name: str, measures: Measures, case: Case) -> float:
    return _rate(measures, "unpruned") / _rate(measures, name)


SLOWDOWNS = {"cosine": 3, "blanks": 3, "weights": 3, "manhattan": 8}
VARIANTS = Suite(
    "variants",
    f"`KMeans` with other metrics, {BLANK_SHARE:.0%} blanks or sample weights. A ratio is the time "
    "of an iteration over that of one unpruned Euclidean pass. The last figure counts iterations.",
    [
        Case("blobs", 1_000_000, 8, 10),
        Case("noise", 200_000, 16, 100, "float64"),
        Case("blobs", 100_000, 64, 32),
    ],
    [Contender("unpruned", _unpruned), *(Contender(n, partial(_variant, n)) for n in SLOWDOWNS)],
    [
        Ratio(f"{name} / unpruned", partial(_per_iteration, name), [Target(worst=most)], True)
        for name, most in SLOWDOWNS.items()
    ],
    score=lambda X, n_iterations: (n_iterations,),
)

SUITES = SEARCH, LLOYD, DEFAULT, MANY, CALLS, VARIANTS
