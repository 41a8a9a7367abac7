"""Whole jobs: starting up, reading and writing a table, clustering it, and the report."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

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
    words = [PROGRAM, "cluster", str(IRIS), "-k", "3", "-o", "out", "--force", "--no-report"]
    with TemporaryDirectory() as empty:
        return run_command(words, NUMBA_CACHE_DIR=empty)


def _at_most(most: float, one: str, other: str) -> Ratio:
    return Ratio(f"{one} / {other}", times(one, other), [Target(worst=most)], lower_is_better=True)


STARTUP = Suite(
    "startup",
    "`somlens cluster examples/iris.csv -k 3 --no-report`, warm and with no kernel compiled yet. "
    "Each is a whole process, and so is its memory.",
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
        _at_most(8, "first run", IMPORT),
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
    [SMALL, LARGE],
    [
        Contender("report", _cluster_table),
        Contender("--no-report", partial(_cluster_table, options=("--no-report",))),
    ],
    [_at_most(2, "report", "--no-report")],
)

SUITES = STARTUP, FILES, CLUSTERING, REPORT
