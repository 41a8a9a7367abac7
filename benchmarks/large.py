"""Cluster 100,000,000 rows of Parquet, and a tenth of them: peak memory, time and agreement.

It needs 20 GB of temporary disk, and 12 GB of memory for the fit that it compares with.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pyarrow.parquet as pq

import somlens
from benchmarks.suites.jobs import PROGRAM
from benchmarks.tables import machine, markdown
from benchmarks.timing import run_command
from somlens.metrics import adjusted_rand_index

N_COLUMNS = 10
SHARES = np.array([0.3, 0.25, 0.001, 0.2, 0.15, 0.099])  # of the rows, in the file's order
SPREAD = 4  # of the centres, in standard deviations: two are about 18 apart
ROW_GROUP = 1_000_000
HEADER = "rows", "command", "time", "peak memory", "ARI to a fit in memory", "0.1% cluster: F1"


def classes_of(n_rows: int) -> np.ndarray:
    edges = np.round(np.cumsum([0, *SHARES]) * n_rows).astype(int)
    return np.repeat(np.arange(len(SHARES), dtype=np.int8), np.diff(edges))


def row_groups(classes: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, SPREAD, (len(SHARES), N_COLUMNS)).astype(np.float32)
    for start in range(0, len(classes), ROW_GROUP):
        own = centres[classes[start : start + ROW_GROUP]]
        yield own + rng.standard_normal(own.shape, np.float32)


def write_rows(path: Path, classes: np.ndarray, seed: int) -> None:
    schema = pl.DataFrame(np.empty((1, N_COLUMNS), np.float32)).to_arrow().schema
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for rows in row_groups(classes, seed):
            writer.write_table(pl.DataFrame(rows, orient="row").to_arrow())


def labels_in_memory(classes: np.ndarray, seed: int) -> np.ndarray:
    X = np.empty((len(classes), N_COLUMNS), np.float32)
    for number, rows in enumerate(row_groups(classes, seed)):
        X[number * ROW_GROUP :][: len(rows)] = rows
    return somlens.SOMClustering(len(SHARES), random_state=0).fit(X).labels_


def small_cluster_f1(classes: np.ndarray, labels: np.ndarray) -> float:
    """An ARI of 0.99 is possible without it, so it is scored apart."""
    small = classes == SHARES.argmin()
    found = labels == np.bincount(labels[small]).argmax()
    return 2 * np.count_nonzero(small & found) / (small.sum() + found.sum())


def measure(n_rows: int, seed: int) -> Iterator[list[str]]:
    classes = classes_of(n_rows)
    expected = labels_in_memory(classes, seed)
    with TemporaryDirectory() as name:
        file, out, again = (Path(name, leaf) for leaf in ("in.parquet", "out", "again.parquet"))
        write_rows(file, classes, seed)
        cluster = "cluster", file, "-k", len(SHARES), "--format", "parquet", "-o", out
        predict = "predict", out, file, "-o", again
        for words, written in (cluster, out / "clusters.parquet"), (predict, again):
            start = time.perf_counter()
            peak = run_command([PROGRAM, *map(str, words)]).peak_bytes
            cost = f"{time.perf_counter() - start:.0f} s", f"{peak / 1e6:,.0f} MB"
            labels = pl.read_parquet(written, columns=["cluster"]).to_series().to_numpy()
            written.unlink()
            scores = adjusted_rand_index(expected, labels), small_cluster_f1(classes, labels)
            yield [f"{n_rows:,}", words[0], *cost, *(f"{score:.4f}" for score in scores)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.large", description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[10_000_000, 100_000_000])
    parser.add_argument("--seed", type=int, default=0, help="draw other clusters and rows")
    options = parser.parse_args()
    print(machine(["somlens", "numpy", "polars"]), end="\n\n")
    print(markdown(HEADER, [line for n in options.rows for line in measure(n, options.seed)]))
