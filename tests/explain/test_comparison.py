import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.preprocessing import minmax_scale

from somlens import InputError, SOMClustering, metrics
from somlens.columns.overrides import Overrides
from somlens.explain.comparison import ENTRANTS, Entrant, compare_methods
from somlens.files.frames import table_of
from somlens.model.recipe import Recipe

X, SPECIES = load_iris(return_X_y=True)
IRIS = pl.DataFrame(X).with_columns(kind=SPECIES)


def compare(frame, runs=1, entrants=ENTRANTS, **settings):
    recipe = Recipe(columns=Overrides(truth="kind"), **settings)
    return compare_methods(table_of(frame), recipe, runs, entrants=entrants)


@pytest.mark.parametrize("entrant", ENTRANTS, ids="-".join)
def test_a_line_is_what_the_estimator_and_the_metrics_give(entrant):
    [standing] = compare(IRIS, 2, [entrant], seed=5).methods
    fits = [SOMClustering(3, **entrant._asdict(), random_state=seed).fit(X) for seed in (5, 6)]
    scorers = {
        "accuracy": lambda labels: metrics.accuracy(SPECIES, labels),
        "ari": lambda labels: metrics.adjusted_rand_index(SPECIES, labels),
        "within": lambda labels: metrics.within_cluster_distance(minmax_scale(X), labels),
        "between": lambda labels: metrics.between_cluster_distance(
            minmax_scale(X), labels, "centroid"
        ),
    }
    for name, score in scorers.items():
        expected = [score(fit.labels_) for fit in fits]
        assert getattr(standing, name).mean == pytest.approx(np.mean(expected), abs=1e-6)
        assert getattr(standing, name).sd == pytest.approx(np.std(expected), abs=1e-6)
    if entrant.method == "kmeans":
        assert standing.dead_units is None
    else:
        dead = np.mean([fit.som_.hits_ == 0 for fit in fits])
        assert standing.dead_units.mean == pytest.approx(dead)


def test_the_truth_is_not_fitted_on_and_gives_k():
    comparison = compare(IRIS, entrants=[Entrant("kmeans", "equal")])
    assert comparison.columns_used == tuple(IRIS.columns[:4])
    assert comparison.n_clusters == 3


def test_undefined_cv_weights_cost_only_their_lines():
    methods = compare(IRIS.with_columns(swing=np.arange(150) % 3 * 1.5 - 1.5)).methods
    for standing in methods:
        if standing.weighting == "cv":
            assert "swing" in standing.problem
            assert standing.accuracy is None
        else:
            assert standing.problem is None


def test_blank_cells_rows_and_classes_are_taken_in_stride():
    values = X[:100].copy()
    values[::7, 1] = values[0] = np.nan
    kinds = [None if row % 10 == 5 else f"class {kind}" for row, kind in enumerate(SPECIES[:100])]
    frame = pl.DataFrame(values).with_columns(kind=pl.Series(kinds))
    comparison = compare(frame, entrants=[Entrant("two-stage", "cv")])
    assert comparison.n_clusters == 2
    assert comparison.methods[0].accuracy.mean == pytest.approx(89 / 90)


@pytest.mark.parametrize(
    ("frame", "k", "message"),
    [
        (IRIS.head(50), "auto", "fewer than two classes"),
        (pl.concat([IRIS, IRIS]).with_columns(kind=np.arange(300)), "auto", "300 different values"),
        (IRIS, 1, "nothing to compare"),
        (IRIS, 151, "151 clusters of 150 rows"),
    ],
)
def test_a_pointless_comparison_is_refused(frame, k, message):
    with pytest.raises(InputError, match=message):
        compare(frame, n_clusters=k)
