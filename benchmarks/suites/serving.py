"""Scoring one row at a time, as a web server does."""

from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

import somlens
from benchmarks.cases import Case
from benchmarks.suite import Contender, Job, Measures, Ratio, Suite, Target, times

CASES = [Case("apart", 3000, 20, k, "float64", fixed=True) for k in (4, 8)]
RECORDS = 500
FORMS = "${:,.2f}", "{:.2f} kg", "{:.2f}%", "{:,.1f} €", "{:.3f}"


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


def _as_text(X: np.ndarray) -> Any:
    """The rows as a spreadsheet shows them: money, units of measure, a date and a duration."""
    import pandas as pd

    table = _table(X - X.min() + 1, 4)
    for name, form in zip(table.columns[4:-2], cycle(FORMS), strict=False):
        table[name] = (table[name] * (1000 if "," in form else 1)).map(form.format)
    *_, day, lap = table.columns
    table[day] = pd.to_datetime(18_000 + 99 * table[day], unit="D").dt.strftime("%d/%m/%Y")
    table[lap] = pd.to_datetime(999 * table[lap], unit="s").dt.strftime("%H:%M:%S")
    return table


def _as_rings(X: np.ndarray, k: int) -> Any:
    """As many rows on `k` rings about one centre, in a plane that lies across all the columns."""
    rng, turns = np.random.default_rng(0), np.linspace(0, 2 * np.pi, len(X))
    plane = np.c_[np.cos(turns), np.sin(turns)] * rng.integers(1, k + 1, (len(X), 1))
    plane += rng.normal(0, 0.06, plane.shape)
    return _table(plane @ rng.normal(size=(2, X.shape[1])) + rng.normal(0, 0.03, X.shape), 0)


def _exported(cells: str, options: dict[str, Any], X: np.ndarray, case: Case) -> Job:
    if cells == "text":
        table = _as_text(X)
        options = options | {"numeric": list(table.columns[-2:])}
    else:
        table = _as_rings(X, case.k) if cells == "rings" else _table(X, 5 * (cells != "numbers"))
    model = somlens.SOMClustering(case.k, weighting="equal", random_state=0, **options).fit(table)
    module: dict[str, Any] = {}
    exec(model.export("python"), module)
    # The module remembers 4,096 cells of a column, so by each row's next turn it has forgotten.
    records = cycle(table.to_dict("records"))
    return lambda seed: list(map(module["predict"], islice(records, RECORDS)))


def _microseconds(name: str, measures: Measures, case: Case) -> float:
    return measures[name].seconds * 1e6 / RECORDS


EXPORTS = [
    Contender(f"{', '.join(options.values())}: {cells}", partial(_exported, cells, options))
    for options, tables in [
        ({"method": "refined"}, ["numbers", "5 categories", "text", "rings"]),
        ({"method": "kmeans"}, ["numbers", "5 categories"]),
        ({"method": "two-stage"}, ["numbers", "5 categories", "text"]),
        ({"method": "two-stage", "metric": "manhattan"}, ["5 categories"]),
        ({"method": "two-stage", "metric": "cosine"}, ["5 categories"]),
        ({"method": "chen2017"}, ["5 categories"]),
    ]
    for cells in tables
]
EXPORT = Suite(
    "export",
    f"The exported Python module on {RECORDS} complete records of 20 columns, one at a time. "
    "The larger table has no groups, and gets the largest automatic map, of 1,024 units.",
    [
        Case("apart", 5000, 20, 4, "float64", fixed=True),
        Case("noise", 45_000, 20, 8, "float64", fixed=True),
    ],
    EXPORTS,
    [
        Ratio(f"{own.name}, µs", partial(_microseconds, own.name), [Target(worst=100)], True)
        for own in EXPORTS
    ],
)

SUITES = ROW, EXPORT
