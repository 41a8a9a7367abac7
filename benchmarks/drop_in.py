"""Run the installed scikit-learn's own tests of its KMeans against `somlens.KMeans`.

Only the cases that fit a KMeans count. The command fails if one of them fails for a reason that is
not listed here, and in docs/coming-from.md. Further arguments go to pytest.
"""

import sys
from collections import defaultdict
from collections.abc import Generator
from importlib.resources import files

import pytest
import sklearn.cluster

import somlens

PRIVATE = "reads a private attribute"
DIFFERENCES = {
    "test_float_precision": "centres are float64 for float32 rows",
    "test_kmeans_relocated_clusters": "refilling an empty cluster can take one iteration more",
    "test_kmeans_verbose": "`verbose` shows a progress bar, and prints no lines",
    "test_warning_elkan_1_cluster": "`algorithm` has no effect, so it causes no warning",
    "test_kmeans_init_auto_with_initial_centroids": PRIVATE,
    "test_n_init_auto": PRIVATE,
    "test_sample_weight_init": PRIVATE,
    "test_sample_weight_zero": PRIVATE,
}


class Outcomes:
    """A pytest plugin that sorts the cases which made a `KMeans` by how they ended."""

    def __init__(self) -> None:
        self.cases: dict[str, list[str]] = defaultdict(list)
        self.made = False

    def pytest_sessionstart(self) -> None:
        outcomes = self

        class KMeans(somlens.KMeans):
            def __new__(cls, *args: object, **options: object) -> "KMeans":
                outcomes.made = True
                return super().__new__(cls)

        sklearn.cluster.KMeans = KMeans

    def pytest_runtest_setup(self) -> None:
        self.made = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Function) -> Generator:
        report = yield
        if report.when == "call" and self.made:
            known = DIFFERENCES.get(item.originalname)
            outcome = report.outcome if not report.failed else known or "FAILED"
            self.cases[outcome].append(item.name)
            if report.failed and known:
                report.outcome, report.wasxfail = "skipped", known
        return report


def main(words: list[str]) -> int:
    outcomes, path = Outcomes(), files("sklearn.cluster.tests") / "test_k_means.py"
    options = ["-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider"]
    pytest.main([str(path), *options, *words], [outcomes])
    print(f"\nscikit-learn {sklearn.__version__}, cases that make a KMeans:")
    for outcome, names in sorted(outcomes.cases.items(), key=lambda entry: -len(entry[1])):
        print(f"{len(names):5}  {outcome}")
    return int("FAILED" in outcomes.cases or "passed" not in outcomes.cases)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
