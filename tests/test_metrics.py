from itertools import combinations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from somlens import InputError, metrics

LINKAGES = ["average", "within-groups", "centroid", "ward"]


def distance(one, other):
    return np.sqrt(np.nanmean((one - other) ** 2) * len(one))


def mean_distance(pairs):
    return np.mean([distance(*pair) for pair in pairs])


def naive_link(one, other, linkage):
    centres = distance(np.nanmean(one, axis=0), np.nanmean(other, axis=0))
    return {
        "average": mean_distance(product(one, other)),
        "within-groups": mean_distance(combinations([*one, *other], 2)),
        "centroid": centres,
        "ward": centres**2 * len(one) * len(other) / (len(one) + len(other)),
    }[linkage]


def blobs(n_rows, blanks=0.0):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, n_rows, p=[0.6, 0.3, 0.1])
    X = rng.normal(size=(n_rows, 4)) * (1 + labels[:, None]) + 3 * labels[:, None]
    X[:, 1:][rng.random((n_rows, 3)) < blanks] = np.nan
    return X, labels


@pytest.mark.parametrize("blanks", [0, 0.2])
def test_distances_are_the_naive_ones(blanks):
    X, labels = blobs(40, blanks)
    X[1], labels[1] = X[0], labels[0]
    groups = [X[labels == cluster] for cluster in range(3)]
    within = np.mean([mean_distance(combinations(group, 2)) for group in groups])
    assert metrics.within_cluster_distance(X, labels) == pytest.approx(within, rel=1e-12)
    for linkage in LINKAGES:
        between = np.mean([naive_link(*pair, linkage) for pair in combinations(groups, 2)])
        found = metrics.between_cluster_distance(X, labels, linkage)
        assert found == pytest.approx(between, rel=1e-12)


def test_ward_is_the_growth_of_the_sum_of_squares():
    X = np.array([[0.0], [2], [10], [11], [15]])
    growth = 5 * X.var() - 2 * X[:2].var() - 3 * X[2:].var()
    assert metrics.between_cluster_distance(X, list("aabbb"), "ward") == pytest.approx(growth)


def test_a_sample_is_seeded_and_close():
    X, labels = blobs(2000)
    for score, *args in [
        (metrics.within_cluster_distance,),
        (metrics.between_cluster_distance, "average"),
        (metrics.between_cluster_distance, "within-groups"),
    ]:
        exact = score(X, labels, *args)
        first, again, other = (
            score(X, labels, *args, sample_size=900, random_state=seed) for seed in (0, 0, 1)
        )
        assert first == again != other
        assert first == pytest.approx(exact, rel=0.03)


def test_a_sample_keeps_a_tiny_cluster():
    X, labels = np.zeros((50_000, 1)), np.zeros(50_000, int)
    X[:2, 0], labels[:2] = [100, 104], 1
    assert metrics.within_cluster_distance(X, labels, sample_size=100) == 2


@pytest.mark.parametrize(("scale", "shift"), [(1e200, 0), (1e-200, 0), (1, 1.7e12)])
def test_size_and_offset_cost_no_precision(scale, shift):
    X, labels = np.array([[0], [1], [1e9], [1e9 + 3]]) * scale + shift, [0, 0, 1, 1]
    assert metrics.within_cluster_distance(X, labels) / scale == pytest.approx(2)
    assert metrics.between_cluster_distance(X, labels) / scale == pytest.approx(1e9 + 1, rel=1e-12)


def test_lone_unplaced_and_incomparable_rows_are_left_out():
    X = [[0, np.nan], [np.nan, 7], [3, np.nan], [50, 50], [-90, 0], [90, 0]]
    labels = [0, 0, 0, 1, -1, -1]
    assert metrics.within_cluster_distance(X, labels) == pytest.approx(3 * np.sqrt(2))


def test_masked_cells_are_blanks():
    X = np.ma.masked_equal([[0, 999], [3, 1]], 999)
    assert metrics.within_cluster_distance(X, [0, 0]) == pytest.approx(3 * np.sqrt(2))


def test_accuracy_is_that_of_scipys_matching():
    rng = np.random.default_rng(0)
    for _ in range(100):
        counts = rng.integers(1, rng.choice([3, 20]), size=rng.integers(1, 16, size=2))
        truth, labels = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
        right = counts[linear_sum_assignment(-counts)].sum()
        assert metrics.accuracy(truth, labels) == right / counts.sum()


def test_matching_is_not_greedy():
    table = metrics.confusion_table(
        np.repeat([0, 0, 1], [5, 4, 4]), np.repeat([0, 1, 0], [5, 4, 4])
    )
    assert table.accuracy == 8 / 13


@pytest.mark.parametrize("n_rows", [1, 2, 5, 60, 300_000])
@pytest.mark.parametrize("n_classes", [1, 2, 7])
def test_ari_is_scikit_learns(n_rows, n_classes):
    rng = np.random.default_rng(n_rows)
    truth = rng.integers(n_classes, size=n_rows)
    labels = np.where(rng.random(n_rows) < 0.7, truth, rng.integers(3, size=n_rows))
    assert metrics.confusion_table(truth, labels).ari == pytest.approx(
        adjusted_rand_score(truth, labels)
    )


def test_rows_in_no_cluster_never_stand_for_a_class():
    truth = np.array([0, 0, 1, 1, 1])
    table = metrics.confusion_table(truth, np.array([0, 0, -1, -1, -1]))
    assert table.unplaced.tolist() == [0, 3]
    assert table.accuracy == 2 / 5
    assert table.ari == pytest.approx(adjusted_rand_score(truth, [0, 0, 1, 2, 3]))


def test_no_row_in_a_cluster_scores_nothing():
    assert metrics.confusion_table(np.array([0, 1]), np.array([-1, -1])).accuracy == 0


def test_minus_one_is_a_class_like_any_other():
    assert metrics.confusion_table(np.array([-1, -1, 1]), np.array([0, 0, 1])).accuracy == 1


def test_numbers_sort_as_numbers_and_before_text():
    truth = np.array(["b", 10, "a", 9], object)
    assert metrics.confusion_table(truth, np.zeros(4)).classes == (9, 10, "a", "b")


def test_identifiers_on_both_sides_are_refused():
    with pytest.raises(InputError, match="identifier"):
        metrics.confusion_table(np.arange(10_000), np.arange(10_000))


@pytest.mark.parametrize(
    "truth",
    [
        ["a", "a", "b", None, None],
        ["a", "a", "b", np.nan, float("nan")],
        np.array([1, 1, 2, np.nan, np.nan]),
        np.ma.masked_equal([1, 1, 2, 9, 9], 9),
        pd.Series(["a", "a", "b", None, None], dtype="string"),
        pd.Series(["a", "a", "b", None, None], dtype="category"),
        pd.DataFrame({"kind": ["a", "a", "b", None, None]}),
        pl.Series(["a", "a", "b", None, None]),
    ],
)
def test_rows_of_unknown_class_are_left_out(truth):
    assert metrics.accuracy(truth, [1, 1, 0, 0, 1]) == 1
    assert metrics.adjusted_rand_index(truth, [1, 1, 0, 0, 1]) == 1


@pytest.mark.parametrize(
    ("score", "args", "message"),
    [
        (metrics.accuracy, ([0, 1], [0]), "1 values for 2 rows"),
        (metrics.accuracy, ([], []), "No row has a known class"),
        (metrics.accuracy, (np.eye(2), [0, 1]), "truth must hold one value"),
        (metrics.within_cluster_distance, ([1, 2], [0, 0]), "rows and columns"),
        (metrics.within_cluster_distance, ([["a"]], [0]), "table of numbers"),
        (metrics.within_cluster_distance, ([[1], [np.inf]], [0, 0]), "row 1, column 0"),
        (metrics.within_cluster_distance, ([[1]], [-1]), "No row is in a cluster"),
        (metrics.between_cluster_distance, ([[1], [2]], [0, 0]), "needs two"),
        (metrics.between_cluster_distance, ([[1], [2]], [0, 1], "single"), "one of"),
    ],
)
def test_bad_input_names_its_cause(score, args, message):
    with pytest.raises(InputError, match=message):
        score(*args)
