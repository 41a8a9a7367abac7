"""What `partial_fit` promises, on KMeans and SOM."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from somlens import SOM, InputError, KMeans, load
from tests.samples import same_partition, streamed, with_blanks

RNG = np.random.default_rng(0)
CLASSES = RNG.integers(8, size=4000)
X = 12 * np.eye(8)[CLASSES] + RNG.normal(size=(4000, 8))
ORDERS = {"shuffled": np.arange(len(X)), "sorted": CLASSES.argsort(kind="stable")}


@pytest.fixture(
    params=[KMeans(8), KMeans(8, metric="cosine"), SOM((4, 5))], ids=["KMeans", "cosine", "SOM"]
)
def model(request):
    return clone(request.param).set_params(random_state=0)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("size", [3, 200])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_kmeans_finds_the_clusters_in_any_order_and_batch_size(order, size, metric):
    fitted = streamed(KMeans(8, metric=metric, random_state=0), X[ORDERS[order]], size)
    assert same_partition(fitted.predict(X), CLASSES)
    assert -fitted.score(X) < 1.02 * KMeans(8, metric=metric, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_sorted_stream_wider_than_its_points_is_fitted_by_the_feature_weights(metric):
    noise = np.random.default_rng(2).normal(0, 30, (len(X), 300))
    rows, weights = np.hstack([X, noise]), np.repeat([1, 1e-6], [8, 300])
    model = KMeans(8, metric=metric, feature_weights=weights, random_state=0)
    assert same_partition(streamed(model, rows[ORDERS["sorted"]], 200).predict(rows), CLASSES)


@pytest.mark.parametrize("seed", range(3))
def test_a_refit_keeps_the_clusters_that_already_fit(seed):
    rng = np.random.default_rng(seed)
    repeated = rng.normal(0, 6, (6, 2))[rng.integers(6, size=1800)]
    assert streamed(KMeans(6, random_state=0), repeated, 150).score(repeated) == pytest.approx(0)
    wild = X[:3000].copy()
    wild[1000:1020] += 1e4
    fitted = streamed(KMeans(9, random_state=0), wild, 1000)
    assert -fitted.score(wild) < 1.02 * KMeans(9, random_state=0).fit(wild).inertia_


def test_early_clusters_outlast_a_long_sorted_stream():
    rng = np.random.default_rng(3)
    rows = rng.normal(0, 6, (30, 4)).repeat(600, axis=0) + rng.normal(size=(18_000, 4))
    fitted = streamed(KMeans(30, random_state=0), rows, 128)
    assert -fitted.score(rows) < 1.05 * KMeans(30, random_state=0).fit(rows).inertia_


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("size", [12, 200])
def test_a_map_is_nearly_as_good_as_from_one_fit(order, size):
    whole, fitted = SOM((6, 6)).fit(X), streamed(SOM((6, 6)), X[ORDERS[order]], size)
    assert fitted.quantization_error(X) < 1.1 * whole.quantization_error(X)
    assert fitted.topographic_error(X) < whole.topographic_error(X) + 0.1
    assert fitted.hits_.sum() == len(X)


def test_one_centre_is_the_weighted_mean_of_the_observed_cells():
    rows, weights = with_blanks(X, 0.2, np.random.default_rng(1)), CLASSES % 3
    rows[:100, 0] = np.nan
    mean = np.nanmean(rows.repeat(weights, axis=0), axis=0)
    # A point has one weight for all its cells, which costs less than half of a standard error.
    assert_allclose(streamed(KMeans(1), rows, 100, weights).cluster_centers_[0], mean, atol=0.05)
    mean = np.average(X, axis=0, weights=weights)
    assert_allclose(streamed(KMeans(1), X, 100, weights).cluster_centers_[0], mean)


def test_labels_and_inertia_are_of_the_last_batch_as_it_was():
    fitted, batch = KMeans(8).fit(X[:500]), X[500:600].copy()
    fitted.partial_fit(batch)
    assert batch[3].tobytes() not in pickle.dumps(fitted)
    fitted.partial_fit(batch)
    batch[:] = 0
    assert_array_equal(fitted.labels_, fitted.predict(X[500:600]))
    assert fitted.inertia_ == pytest.approx(-fitted.score(X[500:600]))


def test_rows_of_an_earlier_fit_still_count_and_a_new_fit_forgets_them():
    fitted = KMeans(2, init=[[0], [10]]).fit([[-1], [0], [1], [9], [10], [11]] * 20)
    assert_allclose(fitted.partial_fit([[0.61]]).cluster_centers_, [[0.01], [10]])
    fitted.fit([[0], [2], [10], [12]] * 20).partial_fit([[1]])
    assert_allclose(fitted.cluster_centers_, [[1], [11]])


def test_a_first_batch_smaller_than_k_moves_only_as_many_centres():
    assert KMeans(3).partial_fit([[1], [5]]).inertia_ == 0
    fitted = KMeans(3, init=[[0], [10], [20]]).partial_fit([[19], [1]])
    assert fitted.cluster_centers_.tolist() == [[1], [10], [19]]
    assert fitted.labels_.tolist() == [2, 0]


@pytest.mark.parametrize("stop", [200, 1400])
def test_a_stream_goes_on_after_saving_as_if_it_had_not_stopped(model, stop, tmp_path):
    rows = with_blanks(X[ORDERS["sorted"]], 0.05, np.random.default_rng(1))
    streamed(model, rows[:stop], 200).save(tmp_path / "model")
    copies = load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    expected = streamed(model, rows[stop:], 200).score(X)
    assert [streamed(copy, rows[stop:], 200).score(X) for copy in copies] == [expected] * 2


def test_sparse_rows_and_frames_give_what_arrays_do(model):
    rows = np.where(X > 1, X, 0)[ORDERS["sorted"]]
    expected = streamed(clone(model), rows, 400).score(rows)
    for kind in sparse.csr_array, lambda rows: pd.DataFrame(rows, columns=list("abcdefgh")):
        fitted = streamed(clone(model), kind(rows), 400)
        assert fitted.score(kind(rows)) == pytest.approx(expected)


def test_a_bad_batch_is_named_and_changes_nothing(model):
    before = streamed(model, X, 1000).score(X)
    for batch, message in (X[:5, :3], "expecting 8"), (X[:5] * np.inf, "infinity in row 0"):
        with pytest.raises(InputError, match=message):
            model.partial_fit(batch)
    if model.metric != "cosine":
        with pytest.raises(InputError, match="far larger"):
            model.partial_fit(X[:5] * 1e200)
    assert model.partial_fit(X[:5] * np.nan).score(X) == before


def test_a_parameter_that_a_stream_cannot_heed_is_refused(model):
    size = {"n_clusters": 9} if isinstance(model, KMeans) else {"shape": (5, 4)}
    other = "euclidean" if model.metric == "cosine" else "cosine"
    for change in size, {"metric": other}, {"feature_weights": np.arange(8)}:
        with pytest.raises(InputError, match=f"`{next(iter(change))}=`.* has changed"):
            clone(model).fit(X[:99]).set_params(**change).partial_fit(X[:99])


def test_a_stream_that_has_no_direction_yet_can_be_saved(tmp_path):
    KMeans(2, metric="cosine").partial_fit([[0, 0]]).save(tmp_path / "model")
    assert load(tmp_path / "model").partial_fit([[0, 2], [3, 0]]).inertia_ == 0


def test_medians_cannot_be_streamed():
    with pytest.raises(InputError, match="needs all rows at once"):
        KMeans(2, metric="manhattan").partial_fit(X)
