"""Scoring one row at a time, as a web server does."""

from functools import partial
from typing import Any

import numpy as np

import somlens
from benchmarks.cases import Case
from benchmarks.suite import Contender, Job, Measures, Ratio, Suite, Target, times

CASES = [Case("apart", 3000, 20, k, "float64", fixed=True) for k in (4, 8)]
RECORDS = 20


def _table(X: np.ndarray, n_categories: int) -> Any:
    """The rows as a pandas frame whose first columns are cut into six levels each."""
    import pandas as pd

    table = pd.DataFrame(X).add_prefix("x")
    for name in table.columns[:n_categories]:
        table[name] = pd.qcut(table[name], 6, labels=list("uvwxyz")).astype(str)
    return table


def _predict(n_categories: int, X: np.ndarray, case: Case, as_record: bool = False) -> Job:
    table = _table(X, n_categories)
    model = somlens.SOMClustering(case.k, random_state=0).fit(table)
    row = table.iloc[0].to_dict() if as_record else table[:1]
    return lambda seed: model.predict(row)


def _scikit_learn(X: np.ndarray, case: Case, as_array: bool = False) -> Job:
    from sklearn.cluster import KMeans

    table = X if as_array else _table(X, 0)
    model, row = KMeans(case.k, random_state=0).fit(table), table[:1]
    return lambda seed: model.predict(row)


ROW = Suite(
    "row",
    "`SOMClustering.predict` on one row of a pandas frame with categories, and on a record, "
    "against scikit-learn's `KMeans.predict` on one row of numbers.",
    CASES,
    [
        *(Contender(f"{n} categories", partial(_predict, n)) for n in (3, 10)),
        Contender("record", partial(_predict, 3, as_record=True)),
        Contender("scikit-learn", _scikit_learn, "scikit-learn"),
        Contender(
            "scikit-learn on an array", partial(_scikit_learn, as_array=True), "scikit-learn"
        ),
    ],
    [
        Ratio(f"{name} / scikit-learn", times(name, "scikit-learn"), [Target(worst=1)], True)
        for name in ("3 categories", "10 categories", "record")
    ],
)


def _exported(n_categories: int, method: str, X: np.ndarray, case: Case) -> Job:
    table = _table(X, n_categories)
    model = somlens.SOMClustering(case.k, method=method, random_state=0).fit(table)
    module: dict[str, Any] = {}
    exec(model.export("python"), module)
    records = table[:RECORDS].to_dict("records")
    return lambda seed: list(map(module["predict"], records))


def _microseconds(name: str, measures: Measures, case: Case) -> float:
    return measures[name].seconds * 1e6 / min(RECORDS, case.n_rows)


EXPORTS = [
    Contender(f"{method}, {n} categories", partial(_exported, n, method))
    for method in ("refined", "kmeans", "two-stage")
    for n in (0, 5)
]
EXPORT = Suite(
    "export",
    f"The exported Python module on {RECORDS} complete records of 20 columns, one at a time.",
    CASES,
    EXPORTS,
    [
        Ratio(
            f"{own.name}: µs a record", partial(_microseconds, own.name), [Target(worst=100)], True
        )
        for own in EXPORTS
    ],
)

SUITES = ROW, EXPORT
