"""Whole jobs: starting up, reading and writing a table, clustering it, and the report."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import somlens
from benchmarks.cases import IRIS, Case
from benchmarks.scoring import mean_squared_spread
from benchmarks.suite import Contender, Job, Ratio, Suite, Target, times
from benchmarks.timing import Finished, run_command

PROGRAM = str(Path(sys.executable).with_name("somlens"))
SMALL = Case("apart", 150, 4, 3, "float64", fixed=True)
LARGE = Case("blobs", 1_000_000, 20, 8, "float64", fixed=True)
IMPORT = "import sklearn.cluster"


def table_file(X: np.ndarray, case: Case, suffix: str = "csv") -> str:
    """The rows as a file in the working folder, with a `kind` column to score against."""
    import polars as pl

    path = Path(f"{case.kind}-{case.n_rows}x{case.n_columns}.{suffix}")
    if not path.exists():
        frame = pl.DataFrame(X.round(4)).with_columns(kind=pl.Series(X[:, 0] > 0).cast(pl.String))
        getattr(frame, "write_excel" if suffix == "xlsx" else f"write_{suffix}")(path)
    return str(path)


def command(*words: object) -> Job:
    return lambda seed: run_command([PROGRAM, *map(str, words)])


def _cluster(path: object, k: int, *options: str) -> Job:
    return command("cluster", path, "-k", k, "-o", "out", "--force", *options)


def _first_run(seed: int) -> Finished:
    words = [PROGRAM, "cluster", str(IRIS), "-k", "3", "-o", "out", "--force"]
    with TemporaryDirectory() as empty:
        return run_command(words, NUMBA_CACHE_DIR=empty)


def _at_most(most: float, one: str, other: str) -> Ratio:
    return Ratio(f"{one} / {other}", times(one, other), [Target(worst=most)], lower_is_better=True)


def _seconds(name: str, *targets: Target) -> Ratio:
    """Targets that are a share of version 0.1.0's time, on the hardware of docs/performance.md."""
    return Ratio(f"{name}: seconds", lambda measures, case: measures[name].seconds, targets, True)


STARTUP = Suite(
    "startup",
    "`somlens cluster examples/iris.csv -k 3 --no-report`, warm, and with its report and no kernel "
    "compiled yet. Each is a whole process, and so is its memory.",
    [Case("iris", 150, 4, 3, "float64", fixed=True)],
    [
        Contender("warm", lambda X, case: _cluster(IRIS, 3, "--no-report")),
        Contender("first run", lambda X, case: _first_run),
        Contender("--help", lambda X, case: command("--help")),
        Contender(
            IMPORT,
            lambda X, case: lambda seed: run_command([sys.executable, "-c", IMPORT]),
            "scikit-learn",
        ),
    ],
    [
        _at_most(1, "warm", IMPORT),
        _seconds("first run", Target(worst=2.6)),
        _at_most(1 / 3, "--help", IMPORT),
    ],
)


def _through_somlens(X: np.ndarray, case: Case) -> Job:
    import polars as pl

    from somlens.files.batches import Batch, Whole
    from somlens.files.opening import read_table
    from somlens.files.writing.output import write_batches
    from somlens.model.fitting import plan_of
    from somlens.model.recipe import Recipe

    path = Path(table_file(X, case))
    added = pl.DataFrame({"cluster": np.arange(len(X)) % case.k})

    def job(seed: int) -> None:
        table = read_table(path)
        plan_of(Whole(Batch(table)), Recipe())
        write_batches([(table, added)], Path("written.csv"))

    return job


def _through_polars(X: np.ndarray, case: Case) -> Job:
    import polars as pl

    path = table_file(X, case)
    return lambda seed: pl.read_csv(path).write_csv("written.csv")


FILES = Suite(
    "files",
    "Reading a clean CSV, planning its columns and writing it back, beside a bare read and write.",
    [LARGE],
    [Contender("somlens", _through_somlens), Contender("Polars", _through_polars, "polars")],
    [_at_most(2.5, "somlens", "Polars")],
)


def _our_fit(X: np.ndarray, case: Case, automatic: bool) -> Job:
    model = somlens.SOMClustering("auto" if automatic else case.k, random_state=0)
    return lambda seed: model.fit(X).labels_


def _ten_starts(X: np.ndarray, case: Case) -> Job:
    from sklearn.cluster import KMeans

    return lambda seed: KMeans(case.k, n_init=10, random_state=0).fit(X).labels_


CLUSTERING = Suite(
    "clustering",
    "A default `SOMClustering`, beside scikit-learn's `KMeans(k, n_init=10)`. Quality: mean "
    "squared distance to the cluster's mean, which only k-means minimises, and the clusters found.",
    [LARGE],
    [
        Contender("given k", partial(_our_fit, automatic=False)),
        Contender("automatic k", partial(_our_fit, automatic=True)),
        Contender("scikit-learn", _ten_starts, "scikit-learn"),
    ],
    [_at_most(1, "given k", "scikit-learn"), _at_most(2, "automatic k", "given k")],
    score=lambda X, labels: (mean_squared_spread(X, labels), labels.max() + 1),
)


def _cluster_table(X: np.ndarray, case: Case, options: tuple[str, ...] = ()) -> Job:
    return _cluster(table_file(X, case), case.k, "--ignore", "kind", *options)


REPORT = Suite(
    "report",
    "`somlens cluster` on a CSV, with its findings and report and without.",
    [SMALL, Case("blobs", 2500, 24, 5, "float64", fixed=True), LARGE],
    [
        Contender("report", _cluster_table),
        Contender("--no-report", partial(_cluster_table, options=("--no-report",))),
    ],
    [_at_most(1.5, "report", "--no-report")],
)

BARE = "import polars, sys; polars.read_parquet(sys.argv[1]).write_parquet('bare.parquet')"


def _cluster_parquet(X: np.ndarray, case: Case) -> Job:
    return _cluster(table_file(X, case, "parquet"), case.k, "--ignore=kind", "--format=parquet")


def _on_model(X: np.ndarray, case: Case, words: str) -> Job:
    """A command in which `{model}` is a model of the rows, and `{table}` their Parquet file."""
    model, table = Path(f"model-{len(X)}"), table_file(X, case, "parquet")
    if not model.exists():
        _cluster(table, case.k, "--ignore=kind", "--format=parquet", "--no-report")(0)
        Path("out").replace(model)
    return command(*words.format(model=model, table=table).split(), "--force")


def _bare_parquet(X: np.ndarray, case: Case) -> Job:
    words = [sys.executable, "-c", BARE, table_file(X, case, "parquet")]
    return lambda seed: run_command(words)


PARQUET = Suite(
    "parquet",
    "`somlens cluster` with its report, and `somlens predict`, from Parquet to Parquet, beside a "
    "bare read and write. Each is a whole process.",
    [Case("apart", 10_000_000, 10, 6, fixed=True)],
    [
        Contender("cluster", _cluster_parquet),
        Contender("predict", partial(_on_model, words="predict {model} {table} -o new.parquet")),
        Contender("Polars", _bare_parquet, "polars"),
    ],
    [_at_most(6, "cluster", "Polars"), _at_most(3, "predict", "Polars")],
)

EXTREMES = Suite(
    "extremes",
    "`somlens cluster` on a CSV with its report, for very many clusters and very many columns.",
    [
        Case("blobs", 40_000, 8, 1000, "float64", fixed=True),
        Case("apart", 200, 20_000, 4, "float64", fixed=True),
    ],
    [Contender("report", _cluster_table)],
    [
        _seconds(
            "report",
            Target(worst=6, scope="many clusters", covers=lambda case: case.k >= 1000),
            Target(worst=12, scope="many columns", covers=lambda case: case.k < 1000),
        ),
        Ratio("MB", lambda found, _: found["report"].peak_bytes / 1e6, [Target(worst=600)], True),
    ],
)


def _assign(X: np.ndarray, case: Case, blank: float) -> Job:
    model = somlens.SOMClustering(case.k, weighting="equal", random_state=0).fit(X[:5000])
    rows = np.where(np.random.default_rng(0).random(X.shape) < blank, np.nan, X)
    return lambda seed: model.assign(rows)


GAPS = Suite(
    "gaps",
    "`SOMClustering.assign` on rows with a share of their cells blank.",
    [Case("apart", 100_000, 100, 8, fixed=True)],
    [Contender(f"{n}%", partial(_assign, blank=n / 100)) for n in (0, 5, 20, 50)],
    [Ratio("50% / 0%", times("50%", "0%"), lower_is_better=True)],
)


def _on_estimator(X: np.ndarray, case: Case, call: Callable[[Any, np.ndarray], Any]) -> Job:
    model = somlens.SOMClustering(case.k, random_state=0).fit(X)
    return lambda seed: call(model, X)


CALLS: dict[str, Callable[[Any, np.ndarray], Any]] = {
    "fit": lambda model, X: model.fit(X),
    "summary": lambda model, X: model.summary(X),
    "refit": lambda model, X: model.refit(X),
    "split": lambda model, X: model.split(X, 0),
    "export": lambda model, X: model.export("sql"),
    "drift_report": lambda model, X: model.drift_report(X, "drift.html"),
}
COMMANDS = {
    "cluster --like": "cluster {table} --like {model} -o again",
    "edit": "edit {model} {table} --split 0 -o edited",
    "export --to sql": "export {model} --to sql -o model.sql",
    "predict --report": "predict {model} {table} -o new.parquet --report drift.html",
}
FOLLOW_UPS = Suite(
    "follow-ups",
    "What is done with a fitted model, in Python and by the command, beside a fit.",
    [Case("apart", n_rows, 10, 5, "float64", fixed=True) for n_rows in (2000, 500_000)],
    [
        *(Contender(name, partial(_on_estimator, call=call)) for name, call in CALLS.items()),
        Contender("cluster", _cluster_parquet),
        *(Contender(name, partial(_on_model, words=words)) for name, words in COMMANDS.items()),
    ],
    [_at_most(1.5, name, "fit") for name in list(CALLS)[1:]]
    + [_at_most(1.5, name, "cluster") for name in COMMANDS],
)

SUITES = STARTUP, FILES, CLUSTERING, REPORT, PARQUET, EXTREMES, GAPS, FOLLOW_UPS
