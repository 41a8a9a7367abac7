import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from somlens import InputError, KMeans, load
from tests import naive
from tests.samples import METRICS, column, near_and_far, same_partition, three_blobs, with_blanks

B, CLASSES = three_blobs()


def test_the_worked_example():
    fitted = KMeans(2, random_state=0).fit([[1, 2], [1.5, 1.8], [5, 8], [8, 8], [1, 0.6], [9, 11]])
    assert same_partition(fitted.labels_, [0, 0, 1, 1, 0, 1])
    centres = sorted(fitted.cluster_centers_.tolist())
    np.testing.assert_allclose(centres, [[1.16666667, 1.46666667], [7.33333333, 9]])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("n_rows", "n_cases", "n_iter"), [(200, 20, 12), (2501, 3, 12), (90_001, 2, 4)]
)  # Larger tables have bounds, in one block and then in several.
def test_from_one_start_the_labels_are_those_of_naive_lloyd(metric, n_rows, n_cases, n_iter):
    rng, compared = np.random.default_rng(0), 0
    for case in range(n_cases):
        n_columns, k = rng.integers(2, 11), rng.integers(2, 9)
        X = rng.normal(size=(n_rows, n_columns)).astype(["f4", "f8"][case % 2])
        start, weights = X[:k].copy(), rng.random(n_columns) if case % 3 else None
        X = with_blanks(X, 0.1, rng) if case % 3 == 2 and metric != "cosine" else X
        if expected := naive.lloyd(X, start, n_iter, metric, weights):
            options = {"init": start, "max_iter": n_iter, "tol": 0, "feature_weights": weights}
            fitted = KMeans(k, metric=metric, **options).fit(X)
            np.testing.assert_array_equal(fitted.labels_, expected[1])
            np.testing.assert_allclose(fitted.cluster_centers_, expected[0], atol=1e-12)
            np.testing.assert_array_equal(fitted.predict(X), fitted.labels_)
            assert fitted.score(X) == pytest.approx(-fitted.inertia_)
            compared += 1
    assert compared >= 0.9 * n_cases


@pytest.mark.parametrize("n_rows", [500, 50_000])
def test_exact_ties_go_as_in_brute_force(n_rows):
    X = np.random.default_rng(0).integers(10, size=(n_rows, 2)) * 0.1
    fitted = KMeans(7, random_state=0).fit(X)
    np.testing.assert_array_equal(fitted.labels_, naive.nearest(X, fitted.cluster_centers_))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_rows", [100, 50_000])
def test_a_weight_is_a_repeated_row(metric, n_rows):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(n_rows, 3)), rng.integers(4, size=n_rows)
    options = {"init": X[:4], "metric": metric, "max_iter": 15}
    weighted = KMeans(4, **options).fit(X, sample_weight=weights)
    repeated = KMeans(4, **options).fit(X.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-12)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


@pytest.mark.parametrize(
    ("metric", "inertia", "distances"),
    [("euclidean", 14, [2, 1, 3]), ("manhattan", 5, [1, 0, 4]), ("cosine", 0, [0, 0, 0])],
)
def test_inertia_and_transform_by_hand(metric, inertia, distances):
    X = column(1, 2, 6)
    fitted = KMeans(1, metric=metric).fit(X)
    assert fitted.inertia_ == pytest.approx(inertia)
    np.testing.assert_allclose(fitted.transform(X)[:, 0], distances)


@pytest.mark.parametrize(
    "X", [column(0, 1, 10, 11, dtype="f4") + 1e5, column(0, 1, 10, 11) + 1.7e9]
)
def test_a_large_offset_loses_nothing(X):
    fitted = KMeans(2, random_state=0).fit(X)
    assert same_partition(fitted.labels_, [0, 0, 1, 1])
    np.testing.assert_array_equal(fitted.predict(X), fitted.labels_)


def test_close_pairs_beside_a_far_one():
    X = column(0, 1, 1e6, 1e6 + 1, 1e6 + 10, 1e6 + 11, dtype="f4")
    assert {KMeans(3, random_state=seed).fit(X).inertia_ for seed in range(10)} == {1.5}


def test_float32_rows_are_summed_in_float64():
    X = column(1000.1, 3000.3, dtype="f4").repeat(100_000, axis=0)
    fitted = KMeans(2, random_state=0).fit(X)
    assert sorted(fitted.cluster_centers_[:, 0]) == X[[0, -1], 0].tolist()
    assert fitted.inertia_ == 0


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("dtype", "factor"), [("f8", 1e200), ("f8", 1e-200), ("f4", 1e20)])
def test_extreme_magnitudes_change_nothing(dtype, factor, metric):
    X, plain = (B * factor).astype(dtype), KMeans(3, metric=metric, random_state=0).fit(B)
    fitted = KMeans(3, metric=metric, random_state=0).fit(X)
    np.testing.assert_array_equal(fitted.labels_, plain.labels_)
    np.testing.assert_array_equal(fitted.predict(X), plain.labels_)
    centres = plain.cluster_centers_ * (1 if metric == "cosine" else factor)
    np.testing.assert_allclose(fitted.cluster_centers_, centres, rtol=1e-5)


@pytest.mark.parametrize("repeats", [1, 20_000])
def test_running_sums_do_not_cancel(repeats):
    fitted = KMeans(2, init=column(0, -1)).fit(column(1e17, *[1, 2, 3] * repeats))
    assert sorted(fitted.cluster_centers_[:, 0]) == [2, 1e17]


def test_an_empty_cluster_is_repaired():
    X = column(2, 4, 7, 2)
    fitted = KMeans(3, init=column(0, 5, -1), tol=0).fit(X)
    assert fitted.inertia_ == 0
    np.testing.assert_array_equal(fitted.cluster_centers_[fitted.labels_], X)


def test_centres_that_start_together_part():
    fitted = KMeans(2, init=column(1, 1)).fit(column(1, 1, 1, 9))
    assert fitted.cluster_centers_[:, 0].tolist() == [1, 9]


@pytest.mark.parametrize("values", [(1, 2), (0.1, 0.7)])
def test_too_few_distinct_rows_stop_with_a_warning(values):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        fitted = KMeans(3, random_state=0).fit(column(*values).repeat(3, axis=0))
    assert fitted.n_iter_ < 10


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_duplicated_rows_each_get_a_cluster(init):
    X = column(*range(0, 100, 10)).repeat(2, axis=0)
    assert {KMeans(10, init=init, random_state=seed).fit(X).inertia_ for seed in range(10)} == {0}


@pytest.mark.parametrize("far", [1e9, 1e200])
def test_a_far_row_of_weight_zero_changes_nothing(far):
    plain = KMeans(5, random_state=0).fit(B)
    fitted = KMeans(5, random_state=0).fit(np.vstack([[far, 0], B]), sample_weight=[0] + [1] * 120)
    np.testing.assert_array_equal(fitted.cluster_centers_, plain.cluster_centers_)
    np.testing.assert_array_equal(fitted.labels_[1:], plain.labels_)


def test_inertia_is_weighted():
    assert KMeans(1).fit(column(0, 2), sample_weight=[3, 3]).inertia_ == 6


@pytest.mark.parametrize("subsample", ["auto", False])
def test_sampling_does_not_lose_small_far_clusters(subsample):
    X = column(*np.random.default_rng(0).normal(size=20_000), *[1000] * 5)
    for seed in range(10):
        assert (
            KMeans(2, subsample=subsample, random_state=seed).fit(X).cluster_centers_.max() == 1000
        )
        fitted = KMeans(3, subsample=subsample, random_state=seed).fit(np.vstack([X, -X[-3:]]))
        assert {-1000, 1000} < set(fitted.cluster_centers_[:, 0])


@pytest.mark.parametrize("size", [30, 1000])
def test_every_blob_of_a_lattice_is_found(size):
    blobs = 8.0 * np.array(list(np.ndindex(5, 5)))
    X = blobs.repeat(size, axis=0) + np.random.default_rng(0).normal(size=(25 * size, 2))
    for seed in range(20):
        centres = KMeans(25, random_state=seed).fit(X).cluster_centers_
        assert naive.costs(blobs, centres).min(axis=1).max() < 1


def test_a_lone_outlier_does_not_hide_a_small_far_cluster():
    X = column(*np.random.default_rng(0).normal(size=100_000), *[100] * 30, -110)
    assert {KMeans(2, random_state=s).fit(X).cluster_centers_.max() for s in range(8)} == {100}


def test_one_heavy_row_does_not_take_over_the_samples():
    blobs = 8.0 * np.array(list(np.ndindex(5, 5)))
    X = blobs.repeat(1000, axis=0) + np.random.default_rng(0).normal(size=(25_000, 2))
    for seed in range(5):
        fitted = KMeans(25, random_state=seed).fit(X, sample_weight=[1e7] + [1] * 24_999)
        assert naive.costs(blobs, fitted.cluster_centers_).min(axis=1).max() < 1


@pytest.mark.parametrize("factor", [1e45, 1e-120])
def test_bounds_hold_from_centres_that_start_together(factor):
    X = np.random.default_rng(0).random((50_000, 2)) * factor
    fitted = KMeans(5, init=np.zeros((5, 2))).fit(X)
    np.testing.assert_array_equal(fitted.labels_, fitted.predict(X))


def test_under_cosine_the_lengths_of_rows_change_nothing():
    rng = np.random.default_rng(0)
    angles = rng.random(5000) / 20
    X, lengths = np.c_[np.cos(angles), np.sin(angles)], rng.lognormal(size=(5000, 1))
    plain, long = (KMeans(8, metric="cosine", init=X[:8]).fit(rows) for rows in (X, X * lengths))
    assert plain.n_iter_ == long.n_iter_ > 5
    for factor in 1e200, 1e-200:
        np.testing.assert_array_equal(plain.predict(X * factor), plain.labels_)
        assert plain.score(X * factor) == pytest.approx(-plain.inertia_)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("share", [0.05, 0.2])
def test_blanks_leave_no_centre_stranded_between_far_clusters(metric, share):
    for seed in range(10):
        X, classes = near_and_far(1000, share, np.random.default_rng(seed))
        labels = KMeans(3, metric=metric, random_state=seed).fit_predict(X)
        assert adjusted_rand_score(classes, labels) > 0.99


def test_under_cosine_blanks_do_not_bend_a_direction():
    rng, directions = np.random.default_rng(0), np.array([[1, 2, 14, 2], [-14, 2, 2, 1]]) / 205**0.5
    X = with_blanks(directions.repeat(200, axis=0) * rng.lognormal(size=(400, 1)), 0.1, rng)
    fitted = KMeans(2, metric="cosine", init=directions + 0.1, tol=0).fit(X)
    np.testing.assert_allclose(fitted.cluster_centers_, directions, atol=1e-6)


def test_under_cosine_rows_of_zeros_take_no_centre():
    X = np.vstack([np.zeros((100_000, 2)), np.eye(2)])
    centres = KMeans(2, metric="cosine", random_state=0).fit(X).cluster_centers_
    assert sorted(centres.tolist()) == [[0, 1], [1, 0]]


def test_tiny_differences_beside_a_constant_column():
    fitted = KMeans(3, random_state=0).fit(np.c_[B * 1e-200, np.ones(120)])
    assert same_partition(fitted.labels_, CLASSES)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("n_rows", "options", "n_seeds"),
    [(100, {}, 15), (100, {"n_init": 3}, 5), (9000, {}, 2), (9000, {"subsample": False}, 2)],
)
def test_more_iterations_never_end_worse(n_rows, options, n_seeds, metric):
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    for seed in range(n_seeds):
        kmeans = KMeans(8, metric=metric, random_state=seed, **options)
        inertias = [
            kmeans.set_params(max_iter=n).fit(X).inertia_ for n in (1, 2, 3, 5, 10, 20, 300)
        ]
        assert (np.diff(inertias) <= 1e-12 * inertias[0]).all()
        assert inertias[-1] < inertias[0]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_with_momentum_a_fit_still_ends_where_lloyd_would_stay(metric):
    X = np.random.default_rng(0).normal(size=(10_000, 3))
    fitted = KMeans(12, metric=metric, tol=0, random_state=0).fit(X)
    centres, labels = naive.lloyd(X, fitted.cluster_centers_, 1, metric)
    np.testing.assert_allclose(fitted.cluster_centers_, centres, atol=1e-12)
    np.testing.assert_array_equal(fitted.labels_, labels)


@pytest.mark.parametrize("n_columns", [2, 30])
def test_hundreds_of_uneven_blobs_each_get_a_centre(n_columns):
    rng = np.random.default_rng(0)
    blobs = 20.0 * (
        np.array(list(np.ndindex(15, 15))) if n_columns == 2 else rng.normal(size=(225, 30))
    )
    X = blobs.repeat(rng.integers(5, 40, 225), axis=0)
    X += rng.normal(size=X.shape)
    for seed in range(3):
        centres = KMeans(225, random_state=seed).fit(X).cluster_centers_
        assert naive.costs(blobs, centres).min(axis=1).max() < n_columns


def test_a_function_as_init_gives_the_best_of_its_starts_and_is_not_saved(tmp_path):
    X, starts = np.random.default_rng(0).random((200, 2)), []

    def init(rows, n_clusters, random_state):
        starts.append(rows[random_state.choice(len(rows), n_clusters, replace=False)])
        return starts[-1]

    fitted = KMeans(9, init=init, random_state=0).fit(X)
    inertias = [KMeans(9, init=start).fit(X).inertia_ for start in starts]
    assert len(set(inertias)) == 10
    assert fitted.inertia_ == min(inertias)
    fitted.save(tmp_path / "model")
    assert load(tmp_path / "model").score(X) == fitted.score(X)


def test_scikit_learns_other_arguments_are_taken_and_weights_go_by_position():
    weights = np.arange(len(B)) % 4
    plain = KMeans(5, random_state=0).fit(B, sample_weight=weights)
    other = KMeans(5, random_state=0, algorithm="elkan", copy_x=False, verbose=0)
    np.testing.assert_array_equal(other.fit_predict(B, None, weights), plain.labels_)
    np.testing.assert_array_equal(other.fit_transform(B, None, weights), plain.transform(B))
    with pytest.warns(RuntimeWarning, match="only one init"):
        KMeans(2, init=B[:2], n_init=5).fit(B)


def test_many_clusters_on_few_distinct_rows():
    X = column(*range(150)).repeat([2000] + [2] * 149, axis=0)
    assert KMeans(150, random_state=0).fit(X).inertia_ == 0


def test_more_starts_find_lower_inertia():
    X = np.random.default_rng(0).random((300, 5))
    one, many = (KMeans(12, n_init=n, random_state=0).fit(X).inertia_ for n in (1, 20))
    assert many < one


@pytest.mark.parametrize("metric", METRICS)
def test_a_blank_row_gets_no_cluster_and_a_partly_blank_one_does(metric):
    fitted = KMeans(3, metric=metric, random_state=0).fit([*B, [np.nan, np.nan], [20, np.nan]])
    assert fitted.labels_[-2] == -1
    assert fitted.labels_[-1] >= 0
    assert np.isfinite([*fitted.cluster_centers_.ravel(), fitted.inertia_]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 10**9}, "more clusters than rows"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"n_clusters": 0}, "1 or more"),
        ({"metric": "euclid"}, "'euclidean', 'manhattan', 'cosine'"),
        ({"init": [[1, 2]]}, r"\(1, 2\) in `init=` does not match the number of clusters, 8"),
        ({"init": lambda X, k, random_state: X[:k, :1]}, "number of features of the data, 2"),
        ({"algorithm": "full"}, "'lloyd', 'elkan'"),
        ({"copy_x": "no"}, "True or False"),
        ({"init": np.full((8, 2), np.nan)}, "NaN"),
        ({"init": np.full((8, 2), 1e200)}, "far larger"),
        ({"tol": -1}, "from 0"),
        ({"subsample": 0.1}, "'auto' or False"),
        ({"feature_weights": [1]}, "one number for each column"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "seed"}, "random_state"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(InputError, match=message):
        KMeans(**options).fit(B)
