import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.metrics import davies_bouldin_score, pairwise_distances, silhouette_score

import somlens
from benchmarks.quality import separated_blobs
from somlens import SOMClustering
from somlens.learn.choosing import KChoice, choose_k
from somlens.learn.cohesion import davies_bouldin, silhouette
from somlens.learn.refined import Sketch
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space
from tests.samples import column, same_partition, three_blobs, with_blanks


def fitted(X, weights=None):
    model = SOMClustering(method="kmeans", weighting="equal", random_state=0)
    return model.fit(X, sample_weight=weights)


def verdict(X):
    """The number of clusters, whether they are called clear, and the verdict's words."""
    found = fitted(X).findings(X)
    return found["n_clusters"], "no clear clusters" not in found["verdict"], found["verdict"]


def unscaled_choice(X, metric="euclidean"):
    """The choice on `X` as it is, for tests of a geometry that scaling the columns would change."""
    rng = np.random.default_rng(0)
    return choose_k(Sketch(ArrayRows(X), Space(metric), rng), rng)


@pytest.mark.parametrize("k", range(2, 13))
@pytest.mark.parametrize(("n_columns", "ratio"), [(2, 10), (10, 1)])
def test_separated_blobs_are_counted(k, n_columns, ratio):
    found = unscaled_choice(separated_blobs(k, n_columns, ratio, np.random.default_rng(k)))
    assert found.k == k
    assert max(found.scores, key=lambda score: score.evidence).k == k
    assert k + 1 not in found.runners_up


def test_a_lattice_of_many_blobs_is_not_taken_for_flat_noise():
    lattice = np.repeat(np.indices((5, 5)).reshape(2, -1).T * 8, 40, axis=0)
    assert fitted(np.random.default_rng(0).normal(lattice)).n_clusters_ == 25


@pytest.mark.parametrize("shape", [(100, 2), (500, 1), (500, 10), (5000, 3)])
def test_shapeless_rows_have_no_clear_clusters_and_still_get_a_split(shape):
    rng = np.random.default_rng(0)
    for X in rng.random(shape), rng.normal(size=shape) @ rng.normal(size=(shape[1],) * 2):
        k, clear, _ = verdict(X)
        assert not clear
        assert k >= 2


@pytest.mark.parametrize("spreads", [(1, 1, 4), (4, 1, 1, 1, 1, 1)])
def test_the_widest_of_some_far_blobs_is_not_halved(spreads):
    k = len(spreads)
    centres = 200 * np.c_[np.cos(np.arange(k)), np.sin(np.arange(k))].repeat(200, axis=0)
    X = np.random.default_rng(0).normal(centres, np.repeat(spreads, 200)[:, None])
    found, _, words = verdict(X)
    assert found == k
    assert "Also plausible" not in words


@pytest.mark.parametrize("copies", [6, 30])
def test_copies_of_the_rows_make_no_more_clusters(copies):
    assert fitted(np.tile(three_blobs()[0], (copies, 1))).n_clusters_ == 3


def test_common_patterns_of_flags_are_clear_clusters():
    patterns = np.eye(4).repeat(3, axis=1).repeat(100, axis=0)
    X = np.abs(patterns - (np.random.default_rng(0).random(patterns.shape) < 0.02))
    assert verdict(X)[:2] == (4, True)


@pytest.mark.parametrize("shape", [(12, 150), (30, 1000)])
def test_a_few_wide_rows_are_clear_clusters_only_if_they_are_in_groups(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    assert not verdict(X)[1]
    X = X + 2 * rng.normal(size=(3, shape[1]))[np.arange(len(X)) % 3]
    assert verdict(X)[:2] == (3, True)


def test_a_stray_row_is_no_clear_cluster_but_a_small_group_is():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[0] += 12
    assert not verdict(X)[1]
    X[1:15] += 12
    assert verdict(X)[:2] == (2, True)


def test_rows_of_no_weight_and_blanks_make_no_cluster():
    X, classes = three_blobs()
    assert fitted(X, 1.0 * (classes > 0)).n_clusters_ == 2
    assert fitted(with_blanks(np.tile(X, 3), 0.03, np.random.default_rng(0))).n_clusters_ == 3


def test_under_cosine_directions_are_counted():
    rng = np.random.default_rng(0)
    X = rng.normal(np.eye(3).repeat(60, axis=0), 0.03) * rng.choice([1, 10], (180, 1))
    assert unscaled_choice(X, "cosine").k == 3


def test_the_smallest_tables():
    assert unscaled_choice(column(5, 5, 5)) == KChoice(1, (), ())
    for X in column(0, 1), column(0, 1, 10, 11), column(*[0, 1] * 50):
        model = fitted(X)
        assert model.n_clusters_ == 2
        assert np.isfinite(model.k_scores_.to_numpy()).all()


def test_the_classic_scores_are_scikit_learns():
    X, labels = np.random.default_rng(0).normal(size=(60, 3)), np.r_[np.arange(59) % 3, 3]
    centres, ones = np.array([X[labels == i].mean(axis=0) for i in range(4)]), np.ones(60)
    assert silhouette(pairwise_distances(X), labels, ones) == pytest.approx(
        silhouette_score(X, labels)
    )
    assert davies_bouldin(X, labels, ones, centres) == pytest.approx(
        davies_bouldin_score(X, labels)
    )


def test_there_is_no_ceiling():
    lattice = np.repeat(np.indices((10, 10)).reshape(2, -1).T * 10, 20, axis=0)
    assert fitted(np.random.default_rng(0).normal(lattice)).n_clusters_ == 100


def test_round_groups_that_touch_are_counted_by_their_elbow():
    lattice = np.repeat(np.indices((3, 3)).reshape(2, -1).T * 4, 150, axis=0)
    assert fitted(np.random.default_rng(0).normal(lattice)).n_clusters_ == 9


def test_the_order_of_the_rows_changes_nothing():
    X = load_iris().data
    orders = [np.random.default_rng(seed).permutation(150) for seed in range(3)]
    first, *others = (SOMClustering(random_state=0).fit(X[order]) for order in orders)
    for other in others:
        np.testing.assert_allclose(other.k_scores_, first.k_scores_)
        np.testing.assert_array_equal(other.predict(X), first.predict(X))


@pytest.mark.parametrize(("bounds", "k"), [((2, 6), 3), ((4, 7), 4), ([1, 2], 2), ((25, 25), 25)])
def test_k_is_chosen_within_bounds(bounds, k, tmp_path):
    SOMClustering(bounds, random_state=0).fit(three_blobs()[0]).save(tmp_path / "model")
    model = somlens.load(tmp_path / "model")
    assert (model.n_clusters_, model.n_clusters) == (k, tuple(bounds))
    assert model.k_scores_["k"].to_list() == list(range(bounds[0], bounds[1] + 1))


@pytest.mark.parametrize("bounds", [(7, 3), (0, 3), (2, 3, 4), (2, "9"), (500, 600)])
def test_impossible_bounds_are_refused(bounds):
    with pytest.raises(somlens.InputError, match="clusters"):
        SOMClustering(bounds).fit(three_blobs()[0])


@pytest.mark.parametrize("method", ["refined", "two-stage"])
def test_the_saved_rules_for_the_neighbouring_k_are_those_of_a_recut(method, tmp_path):
    X = three_blobs()[0]
    SOMClustering(method=method, random_state=0).fit(X).save(tmp_path / "model")
    model = somlens.load(tmp_path / "model")
    assert [rule.n_clusters for rule in model.model_.alternatives] == [2, 4]
    for rule in model.model_.alternatives:
        recut = model.recut(X, rule.n_clusters)
        np.testing.assert_array_equal(rule.clusters(model.encode(X)), recut.labels_)


@pytest.mark.parametrize("seed", range(3))
def test_two_groups_that_overlap_in_many_columns_are_not_three(seed):
    X = load_breast_cancer().data
    some = X[np.random.default_rng(seed).random(len(X)) < 0.8]
    assert SOMClustering(random_state=seed).fit(some).n_clusters_ == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_far_cluster_of_one_row_in_a_thousand_is_counted(seed):
    rng = np.random.default_rng(seed)
    classes = np.repeat(np.arange(5), [100, *[25_000] * 4])
    X = rng.normal(7 * np.eye(5).repeat(2, axis=1)[classes])
    assert same_partition(SOMClustering(random_state=seed).fit(X).labels_, classes)


@pytest.mark.parametrize("seed", range(3))
def test_scattered_rows_are_not_cut_into_clusters(seed):
    rng = np.random.default_rng(seed)
    blobs = rng.normal(7 * np.eye(4, 5).repeat(700, axis=0))
    X = np.r_[blobs, rng.uniform(-25, 35, (100, 5))]
    assert SOMClustering(random_state=seed).fit(X).n_clusters_ == 4


@pytest.mark.parametrize("k", [2, 3, 4])
def test_long_clusters_are_not_halved(k):
    rng = np.random.default_rng(k)
    X = rng.normal(np.c_[np.zeros(k), 9 * np.arange(k)].repeat(600, axis=0), [2.5, 1])
    assert unscaled_choice(X).k == k


def test_lone_outliers_make_no_elbow():
    rng = np.random.default_rng(0)
    blobs = rng.normal(np.array([[0, 0], [9, 0], [0, 9]]).repeat(100, axis=0))
    assert unscaled_choice(np.r_[blobs, [[-25, 3], [3, -25], [28, 28]]]).k == 3


@pytest.mark.parametrize("k", [13, 19, 26, 35])
def test_many_groups_of_five_rows_are_counted(k):
    rng = np.random.default_rng(k)
    places = 12 * np.array([divmod(at, 6) for at in range(k)])
    assert unscaled_choice(rng.normal(places.repeat(5, axis=0))).k == k


def test_over_a_hundred_blobs_in_many_columns_are_counted():
    assert unscaled_choice(separated_blobs(120, 50, 1, np.random.default_rng(0))).k == 120
