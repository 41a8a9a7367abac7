import json

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.preprocessing import minmax_scale

from somlens import SOMClustering, metrics

X, SPECIES = load_iris(return_X_y=True)
IRIS = pl.DataFrame(X).with_columns(kind=SPECIES)


@pytest.fixture
def compare(somlens):
    def call(frame, options="--runs 1"):
        frame.write_parquet("rows.parquet")
        return json.loads(somlens(f"compare rows.parquet --truth kind --json {options}").out)

    return call


def test_each_line_is_what_the_estimator_and_the_metrics_give(compare):
    comparison = compare(IRIS, "--runs 2 --seed 5")
    assert comparison["columns_used"] == IRIS.columns[:4]
    assert comparison["n_clusters"] == 3
    assert len(comparison["methods"]) == 7
    scorers = {
        "accuracy": lambda labels: metrics.accuracy(SPECIES, labels),
        "ari": lambda labels: metrics.adjusted_rand_index(SPECIES, labels),
        "within": lambda labels: metrics.within_cluster_distance(minmax_scale(X), labels),
        "between": lambda labels: metrics.between_cluster_distance(
            minmax_scale(X), labels, "centroid"
        ),
    }
    for line in comparison["methods"]:
        settings = {"method": line["method"], "weighting": line["weighting"]}
        fits = [SOMClustering(3, **settings, random_state=seed).fit(X) for seed in (5, 6)]
        for name, score in scorers.items():
            found = [score(fit.labels_) for fit in fits]
            assert line[name] == pytest.approx(
                {"mean": np.mean(found), "sd": np.std(found)}, abs=1e-6
            )
        if line["method"] == "kmeans":
            assert line["dead_units"] is None
        else:
            dead = np.mean([fit.som_.hits_ == 0 for fit in fits])
            assert line["dead_units"]["mean"] == pytest.approx(dead)


def test_undefined_cv_weights_cost_only_their_lines(compare):
    for line in compare(IRIS.with_columns(swing=np.arange(150) % 3 * 1.5 - 1.5))["methods"]:
        if line["weighting"] == "cv":
            assert "swing" in line["problem"]
            assert line["accuracy"] is None
        else:
            assert line["problem"] is None


def test_blank_cells_rows_and_classes_are_taken_in_stride(compare):
    values = X[:100].copy()
    values[::7, 1] = values[0] = np.nan
    kinds = [None if row % 10 == 5 else f"class {kind}" for row, kind in enumerate(SPECIES[:100])]
    comparison = compare(pl.DataFrame(values).with_columns(kind=pl.Series(kinds)))
    lines = {(line["method"], line["weighting"]): line for line in comparison["methods"]}
    assert comparison["n_clusters"] == 2
    assert lines["two-stage", "cv"]["accuracy"]["mean"] == pytest.approx(89 / 90)


@pytest.mark.parametrize(
    ("frame", "k", "message"),
    [
        (IRIS.head(50), "", "fewer than two classes"),
        (pl.concat([IRIS, IRIS]).with_columns(kind=np.arange(300)), "", "300 different values"),
        (IRIS, "-k 1", "nothing to compare"),
        (IRIS, "-k 151", "151 clusters of 150 rows"),
    ],
)
def test_a_pointless_comparison_is_refused(refused, frame, k, message):
    frame.write_parquet("rows.parquet")
    assert message in refused(f"compare rows.parquet --truth kind {k}")
