"""Run a case's contenders one after another, each library in a process of its own."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np

from benchmarks.cases import Case
from benchmarks.suite import OURS, Contender, Measure, Measures, Suite
from benchmarks.suites import SUITES
from benchmarks.tables import cell
from benchmarks.timing import measure, settle

ROWS_FILE = "rows.pickle"
WARM_UP_SHARE = 16  # a precompiled peer warms up on one row in this many


class Runner:
    """Keeps the libraries apart, so that none sees another's patches, threads or memory."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.workers: dict[str, ProcessPoolExecutor] = defaultdict(self._start_worker)
        self.failures: list[str] = []

    def run(self, suite: Suite, case: Case, contenders: Sequence[Contender]) -> Measures:
        X = case.rows()
        joblib.dump(X, self.folder / ROWS_FILE)
        measures: dict[str, Measure] = defaultdict(Measure)
        for contender in contenders:
            if contender.enters(case):
                measures[contender.name] = found = self._measure(suite, contender, case, X)
                print(f"{suite.name}: {case}: {contender.name}: {cell(found)}", file=sys.stderr)
        return measures

    def _measure(self, suite: Suite, contender: Contender, case: Case, X: np.ndarray) -> Measure:
        settle()
        try:
            worker = self.workers[contender.library]
            cost, results = worker.submit(_work, suite.name, contender.name, case).result()
        except Exception as error:
            return self._trouble(contender, error)
        if not suite.score:
            return cost
        scores = [suite.score(X, result) for result in results]
        return replace(cost, quality=tuple(np.mean(scores, axis=0)))

    def _trouble(self, contender: Contender, error: Exception) -> Measure:
        if isinstance(error, ImportError) and contender.library != OURS:
            return Measure(trouble="not installed")
        if isinstance(error, BrokenExecutor):
            del self.workers[contender.library]
        print(error.__cause__ or error, file=sys.stderr)
        self.failures.append(contender.name)
        return Measure(trouble=f"failed: {type(error).__name__}")

    def _start_worker(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, get_context("spawn"), _enter, (self.folder,))


@contextmanager
def open_runner() -> Iterator[Runner]:
    with TemporaryDirectory() as folder:
        runner = Runner(Path(folder))
        try:
            yield runner
        finally:
            for worker in runner.workers.values():
                worker.shutdown()


def _enter(folder: Path) -> None:
    os.chdir(folder)
    os.dup2(2, 1)  # some peers print, and standard output is for the tables


def _work(suite_name: str, name: str, case: Case) -> tuple[Measure, list[Any]]:
    suite = SUITES[suite_name]
    [contender] = [entry for entry in suite.contenders if entry.name == name]
    try:
        X = joblib.load(ROWS_FILE)
        few = X[: max(X.shape[0] // WARM_UP_SHARE, 4 * case.k)]
        warm_up = contender.prepare(few, case) if contender.precompiled else None
        return measure(contender.prepare(X, case), suite.n_seeds, warm_up)
    finally:
        settle()
