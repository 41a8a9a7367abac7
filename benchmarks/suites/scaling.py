"""How time and memory follow the threads and the rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

import somlens
from benchmarks.cases import Case
from benchmarks.peers import EPOCHS, lloyd_job
from benchmarks.suite import Contender, Job, Measures, Ratio, Suite, Target, times
from benchmarks.suites.som import map_job

FITS = {
    "KMeans": lambda X, case, **options: lloyd_job(somlens.KMeans, X, case, **options),
    "SOM": partial(map_job, n_epochs=EPOCHS, subsample=False),
}
CASES = [
    Case("blobs", 5_000_000, 4, 16),
    Case("noise", 1_000_000, 16, 100, "float64"),
    Case("blobs", 200_000, 128, 100),
]


def _on_a_tenth(fit: Callable[..., Job], X: np.ndarray, case: Case) -> Job:
    return fit(X[: len(X) // 10], case)


def _share_of_allowance(name: str, measures: Measures, case: Case) -> float:
    return measures[name].peak_bytes / (case.n_rows * (4 * case.n_columns + 64))


THREADS = Suite(
    "threads",
    "The fits of `lloyd` and `batch`, on one thread and on two.",
    CASES,
    [
        Contender(f"{name} on {n_jobs}", partial(fit, n_jobs=n_jobs))
        for name, fit in FITS.items()
        for n_jobs in (1, 2)
    ],
    [
        Ratio(f"{name}: gain", times(f"{name} on 1", f"{name} on 2"), [Target(worst=1.8)])
        for name in FITS
    ],
)

GROWTH = Suite(
    "growth",
    "The fits of `lloyd` and `batch`, on all rows and on a tenth of them. "
    "The memory allowance is one float32 copy of the input and 64 bytes a row.",
    CASES,
    [Contender(name, fit) for name, fit in FITS.items()]
    + [Contender(f"{name} on a tenth", partial(_on_a_tenth, fit)) for name, fit in FITS.items()],
    [
        Ratio(f"{name}: {about}", of, [Target(worst=most)], lower_is_better=True)
        for name in FITS
        for about, of, most in [
            ("time / a tenth's", times(name, f"{name} on a tenth"), 12),
            ("memory / allowance", partial(_share_of_allowance, name), 1),
        ]
    ],
)

SUITES = THREADS, GROWTH
