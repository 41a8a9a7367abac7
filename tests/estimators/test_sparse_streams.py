"""`KMeans.partial_fit` on sparse batches that have more columns than rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans

from somlens import InputError, KMeans, load
from somlens.kernels import hartigan
from tests import naive
from tests.samples import same_partition, streamed

METRICS = ["euclidean", "cosine"]


def documents(share):
    """Rows of length 1 and their six subjects. This `share` of the words is the subject's own."""
    rng = np.random.default_rng(0)
    subjects, words = rng.integers(6, size=3000), rng.integers(600, size=(3000, 30))
    words = np.where(rng.random(words.shape) < share, 30 * subjects[:, None] + words % 30, words)
    counts = np.array([np.bincount(own, minlength=600) for own in words])
    return sparse.csr_array(counts / np.linalg.norm(counts, axis=1, keepdims=True)), subjects


FAINT, DISTINCT = documents(0.2)[0], documents(0.8)
SORTED = DISTINCT[1].argsort(kind="stable")
WEIGHTS = np.random.default_rng(1).integers(4, size=3000)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [3, 13, 41])
def test_a_row_joins_the_cluster_whose_inertia_it_raises_least(metric, k):
    rng = np.random.default_rng(k)
    rows = rng.random((3 * k + 4, 140)) * (rng.random((3 * k + 4, 140)) < 0.3)
    weights, scales = rng.uniform(0.5, 2, len(rows)), rng.uniform(0.5, 2, 140)
    if metric == "cosine":
        rows /= np.sqrt((rows * rows) @ scales)[:, None]
    old, new = slice(-4), slice(-4, None)
    model = KMeans(k, metric=metric, feature_weights=scales, init="random", random_state=0)
    labels = model.fit(rows[old], sample_weight=weights[old]).labels_
    members = [(rows[old][labels == j], weights[old][labels == j]) for j in range(k)]
    labels = np.append(labels, naive.least_rise(rows[new], weights[new], members, metric, scales))
    means = np.array([np.average(rows, 0, weights * (labels == j)) for j in range(k)])
    if metric == "cosine":
        means /= np.sqrt((means * means) @ scales)[:, None]
    model.partial_fit(sparse.csr_array(rows[new]), sample_weight=weights[new])
    assert_allclose(model.cluster_centers_, means, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_centre_is_the_weighted_mean_whether_or_not_it_is_read_on_the_way(dtype):
    rows = FAINT.astype(dtype)
    model = streamed(KMeans(1), rows[:1000], 100, WEIGHTS[:1000])
    assert_allclose(model.cluster_centers_[0], np.average(rows[:1000].toarray(), 0, WEIGHTS[:1000]))
    streamed(model, rows[1000:], 100, WEIGHTS[1000:])
    assert_allclose(model.cluster_centers_[0], np.average(rows.toarray(), 0, WEIGHTS))


@pytest.mark.parametrize("size", [40, 300])
def test_faint_clusters_are_fitted_better_than_by_scikit_learn(size):
    ours, theirs = (
        streamed(own(6, random_state=0), FAINT, size) for own in (KMeans, MiniBatchKMeans)
    )
    assert -ours.score(FAINT) < -theirs.score(FAINT)
    assert -ours.score(FAINT) < 1.01 * KMeans(6, random_state=0).fit(FAINT).inertia_


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_distinct_clusters_are_found_in_any_order(metric, is_sorted, seed):
    rows, subjects = DISTINCT
    given = rows[SORTED] if is_sorted else rows
    fitted = streamed(KMeans(6, metric=metric, random_state=seed), given, 250)
    assert same_partition(fitted.predict(rows), subjects)


def test_a_first_batch_of_distinct_clusters_or_from_a_chosen_start_is_a_fit():
    for rows, start in (DISTINCT[0], "k-means++"), (FAINT, "random"):
        first, whole = (KMeans(6, init=start, random_state=0) for _ in range(2))
        assert first.partial_fit(rows[:300]).inertia_ == whole.fit(rows[:300]).inertia_


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("stop", [200, 1000])
def test_it_goes_on_after_saving_as_if_it_had_not_stopped(metric, stop, tmp_path):
    model = KMeans(6, metric=metric, random_state=0)
    unbroken = streamed(model, FAINT, 200).score(FAINT)
    model = KMeans(6, metric=metric, random_state=0)
    streamed(model, FAINT[:stop], 200).save(tmp_path / "model")
    copies = load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    expected = streamed(model, FAINT[stop:], 200).score(FAINT)
    assert [streamed(copy, FAINT[stop:], 200).score(FAINT) for copy in copies] == [expected] * 2
    assert expected == pytest.approx(unbroken, rel=1e-12)


@pytest.mark.parametrize("stop", [200, 400])
def test_labels_and_inertia_are_of_the_last_batch_as_it_was(stop):
    last, weights = slice(stop - 200, stop), WEIGHTS[stop - 200 : stop]
    fitted = streamed(KMeans(6, random_state=0), FAINT[: last.start], 200)
    fitted.partial_fit(batch := FAINT[last], sample_weight=weights)
    batch.data[:] = 0
    assert_array_equal(fitted.labels_, fitted.predict(FAINT[last]))
    assert fitted.inertia_ == pytest.approx(-fitted.score(FAINT[last], sample_weight=weights))


def test_a_bad_or_interrupted_batch_changes_nothing(monkeypatch):
    fitted, twin = (streamed(KMeans(6, random_state=0), FAINT[:600], 200) for _ in range(2))
    join = hartigan.join

    def interrupted(*arguments):
        monkeypatch.undo()
        join(*arguments)
        raise KeyboardInterrupt

    for factor, message in (np.inf, "infinity in row 0"), (1e200, "far larger"):
        with pytest.raises(InputError, match=message):
            fitted.partial_fit(FAINT[:5] * factor)
    monkeypatch.setattr(hartigan, "join", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fitted.partial_fit(FAINT[600:800])
    assert_allclose(fitted.cluster_centers_, twin.cluster_centers_, atol=1e-15)


def test_centres_that_are_set_or_fitted_anew_replace_those_of_the_stream():
    fitted = streamed(KMeans(1), FAINT[:400], 200)
    fitted.cluster_centers_ = np.zeros((1, 600))
    centre = fitted.partial_fit(FAINT[400:401]).cluster_centers_
    assert_allclose(centre, FAINT[400:401].toarray() / 401)
    fitted.partial_fit(FAINT[:1]).fit(FAINT[:20]).partial_fit(FAINT[20:21])
    assert_allclose(fitted.cluster_centers_[0], FAINT[:21].mean(axis=0))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("size", "weight"), [(1e-99, 1e-99), (1e99, 1e99), (1e200, 1), (1e-200, 1)]
)
def test_the_units_of_rows_and_weights_do_not_matter(size, weight):
    rows, weights = DISTINCT[0] * size, np.full(3000, weight)
    fitted = streamed(KMeans(6, random_state=0), rows[SORTED], 250, weights)
    assert same_partition(fitted.predict(rows), DISTINCT[1])


def test_a_column_far_from_zero_does_not_drown_the_others():
    rows = sparse.hstack([DISTINCT[0], np.full((3000, 1), 1e9)], "csr")
    assert same_partition(streamed(KMeans(6, random_state=0), rows, 250).predict(rows), DISTINCT[1])
