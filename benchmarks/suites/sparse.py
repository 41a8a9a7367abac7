"""K-means on sparse rows."""

from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.cases import Case
from benchmarks.peers import ITERATIONS, lloyd_job
from benchmarks.scoring import inertia
from benchmarks.suite import OURS, Contender, Job, Ratio, Suite, Target, times


def _lloyd(module: str, X: np.ndarray, case: Case) -> Job:
    return lloyd_job(import_module(module).KMeans, X, case)


SPARSE = Suite(
    "sparse",
    f"`KMeans` on TF-IDF for {ITERATIONS} iterations from one start. A text has about 130 "
    "different words, and a title 6. Quality: mean squared distance.",
    [
        Case("text", 40_000, 30_000, 8, "float64", fixed=True),
        Case("text", 40_000, 30_000, 20, "float64", fixed=True),
        Case("text", 40_000, 30_000, 50, fixed=True),
        Case("titles", 200_000, 30_000, 20, "float64"),
    ],
    [
        Contender(OURS, partial(_lloyd, "somlens")),
        Contender("scikit-learn", partial(_lloyd, "sklearn.cluster"), "scikit-learn"),
    ],
    [
        Ratio(
            "x scikit-learn",
            times("scikit-learn", OURS),
            [Target(worst=3, scope="texts", covers=lambda case: case.kind == "text"), Target()],
        )
    ],
    score=inertia,
)

SUITES = (SPARSE,)
