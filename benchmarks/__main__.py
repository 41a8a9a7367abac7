"""Time somlens beside its peers. Tables go to standard output, progress to standard error."""

import argparse
import os
import re
import sys
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks.cases import Case
from benchmarks.running import open_runner
from benchmarks.suite import OURS
from benchmarks.suites import SUITES
from benchmarks.tables import machine, section

LEGEND = "A cell gives the time after a warm-up, the peak memory beyond the input, and the quality."
# These give the figures in docs/performance.md and the README.
PUBLISHED = (
    "default",
    "many",
    "lloyd",
    "batch",
    "online",
    "calls",
    "startup",
    "clustering",
    "report",
    "parquet",
    "extremes",
    "sparse",
    "stream",
    "sorted",
    "row",
    "export",
)


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="suite", help=f"all, or any of {', '.join(SUITES)}")
    add("--cases", type=re.compile, default="", help="only cases whose name matches this pattern")
    add("--only", type=re.compile, default="", help="only contenders whose name matches this one")
    add("--seed", type=int, default=0, help="draw fresh shapes and data; 0 keeps the listed shapes")
    add("--scale", type=float, default=1, help="use this share of the rows, for a quick look")
    add("--table", type=Path, help="in place of the cases, this CSV file's columns of decimals")
    add("-k", type=int, default=400, help="the number of clusters or units for --table")
    options = parser.parse_args(words)
    options.suites = list(SUITES) if options.suites == ["all"] else options.suites or PUBLISHED
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"no suite is named {unknown[0]!r}; choose from {', '.join(SUITES)}")
    return options


def main(words: list[str] | None = None) -> int:
    options = parse(words)
    suites = [SUITES[name] for name in options.suites]
    # A peer's older OpenBLAS may not know the processor, and would run at a quarter of its rate.
    for pool in threadpool_info():
        if pool["internal_api"] == "openblas":
            os.environ.setdefault("OPENBLAS_CORETYPE", pool["architecture"])
    peers = [contender.library for suite in suites for contender in suite.contenders]
    print(machine(dict.fromkeys([OURS, "numpy", "numba", *peers])))
    print(f"Seed {options.seed}. {LEGEND}")
    with open_runner() as runner:
        for suite in suites:
            cases = [Case.of_table(options.table, options.k)] if options.table else suite.cases
            cases = [case.drawn(options.seed, options.scale) for case in cases]
            cases = [case for case in cases if options.cases.search(str(case))]
            contenders = [entry for entry in suite.contenders if options.only.search(entry.name)]
            if cases and contenders:
                results = {case: runner.run(suite, case, contenders) for case in cases}
                print(f"\n{section(suite, results)}", flush=True)
    return 1 if runner.failures else 0


if __name__ == "__main__":
    sys.exit(main())
