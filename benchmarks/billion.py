"""Estimate a pass over a billion rows on 100 workers, from rates measured on this machine."""

import pickle
from collections.abc import Callable
from functools import partial
from timeit import repeat
from typing import Any

import numpy as np

from benchmarks.cases import Case
from benchmarks.suites.dask import local_cluster, on_workers
from benchmarks.tables import machine, markdown
from somlens.estimators.inputs import rows_of
from somlens.rows import passes
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

ROWS, COLUMNS, WORKERS, PARTITIONS = 1_000_000_000, 10, 100, 400
LINK = 125e6  # bytes a second: 1 Gbit/s, assumed
PROTOTYPES = {"k-means, k=8": 8, "k-means, k=100": 100, "map, 1,024 units": 1024}
MEASURED = "rows a second, one thread", "prototypes", "one result", "scheduling"
ESTIMATED = "estimated traffic", "estimated time"


def best_time(job: Callable[[], Any]) -> float:
    job()
    return min(repeat(job, number=1, repeat=3))


def scheduling_time(X: np.ndarray) -> float:
    """A real pass over as many partitions, with next to nothing in them."""
    rows = rows_of(on_workers(X[: 2 * PARTITIONS], PARTITIONS), None, 1)
    return best_time(partial(passes.tally, rows, Search(X[:8], Space())))


def line(X: np.ndarray, n_prototypes: int, scheduling: float) -> list[str]:
    """Nothing is taken to overlap, and all traffic to pass through a single link."""
    rows, search = ArrayRows(X, n_jobs=1), Search(X[:n_prototypes], Space())
    rate = len(X) / best_time(partial(passes.tally, rows, search))
    out, back = (len(pickle.dumps(sent)) for sent in (search, passes.tally(rows, search)))
    traffic = WORKERS * out + PARTITIONS * 8 / 7 * back  # each merge of 8 is sent on, too
    seconds = ROWS / WORKERS / rate + scheduling + traffic / LINK
    measured = f"{rate / 1e6:.1f} million", f"{out / 1e3:.1f} kB", f"{back / 1e3:.1f} kB"
    return [*measured, f"{scheduling:.2f} s", f"{traffic / 1e6:.1f} MB", f"{seconds:.1f} s"]


if __name__ == "__main__":
    print(machine(["somlens", "numpy", "distributed"]), end="\n\n")
    X = Case("blobs", ROWS // PARTITIONS, COLUMNS, 8).rows()
    with local_cluster():
        scheduling = scheduling_time(X)
    lines = [[name, *line(X, count, scheduling)] for name, count in PROTOTYPES.items()]
    print(markdown(["pass", *MEASURED, *ESTIMATED], lines))
