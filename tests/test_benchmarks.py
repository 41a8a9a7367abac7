"""The benchmark's own logic. Nothing here asserts a speed."""

import sys
from collections import defaultdict
from importlib.util import find_spec

import numpy as np
import pytest

import somlens
from benchmarks.__main__ import main
from benchmarks.cases import IRIS, Case
from benchmarks.scoring import inertia, map_errors
from benchmarks.suite import Measure, Ratio, Target, times
from benchmarks.suites import SUITES
from benchmarks.tables import verdict
from benchmarks.timing import measure


def test_a_run_on_a_table_scores_both_sides_alike_and_names_a_missing_peer(capsys):
    only = "somlens|scikit-learn$|faiss"
    assert main(["lloyd", "--table", str(IRIS), "-k", "3", "--cases", "x 4", "--only", only]) == 0
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| iris")]
    assert line.startswith("| iris.csv 150 x 4, k=3")
    ours, theirs, faiss = line.split(" | ")[1:4]
    assert ours.split(", ")[-1] == theirs.split(", ")[-1]
    assert (faiss == "not installed") == (find_spec("faiss") is None)


def test_the_scorer_on_a_map_worked_by_hand():
    codebook = np.array([[[0.0], [100], [4]]])
    X = np.array([[1.0], [97]])
    assert map_errors(X, codebook) == (2, 0.5)
    assert inertia(X, codebook[0]) == (5,)


@pytest.mark.parametrize(
    ("target", "lower_is_better", "expected"),
    [
        (Target(mean=3.9, worst=2), False, ["4", "2", "yes"]),
        (Target(mean=3.9, worst=3), False, ["4", "2", "**no**"]),
        (Target(mean=4.1), False, ["4", "2", "**no**"]),
        (Target(worst=7), True, ["4", "8", "**no**"]),
        (Target(worst=7, covers=lambda case: case.k == 2), True, ["2", "2", "yes"]),
    ],
)
def test_verdicts_use_the_measured_cases_only(target, lower_is_better, expected):
    results = {
        Case("blobs", 100, 2, k): defaultdict(Measure, ours=Measure(1), peer=peer)
        for k, peer in [(2, Measure(2)), (3, Measure(8)), (4, Measure(trouble="not installed"))]
    }
    ratio = Ratio("x", times("peer", "ours"), [target], lower_is_better)
    _, _, mean, worst, case, _, met = verdict(ratio, target, results)
    assert [mean, worst, met] == expected
    assert f"k={2 if worst == '2' else 3}," in case


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_a_fresh_seed_keeps_each_case_under_its_targets(suite):
    scopes = [target.covers for ratio in suite.ratios for target in ratio.targets]
    for case in suite.cases:
        assert case.drawn(0, 1) == case
        for seed in range(1, 20):
            fresh = case.drawn(seed, 1)
            assert all(covers(fresh) for covers in scopes if covers(case))
            assert fresh.fixed == (str(fresh) == str(case))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_peak_memory_counts_what_a_job_frees_again():
    cost, results = measure(lambda seed: seed * np.ones(10_000_000).sum(), n_seeds=2)
    assert cost.peak_bytes == pytest.approx(80e6, rel=0.2)
    assert results == [0, 10_000_000]


def test_the_wide_suite_names_every_metric_and_plot():
    timed = " ".join(contender.name for contender in SUITES["wide"].contenders)
    for module in ("metrics", "plot"):
        for name in getattr(somlens, module).__all__:
            assert f"{module}.{name}(" in timed
