import numpy as np
import pytest
from sklearn.datasets import load_wine, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as ari

import somlens
from somlens import SOM, SOMClustering
from tests.samples import column, near_and_far, same_partition, three_blobs, with_blanks


def clusters(X, k, seed=0, sample_weight=None, **options):
    return (
        SOMClustering(k, random_state=seed, **options).fit(X, sample_weight=sample_weight).labels_
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_slip_or_a_few_blanks_hardly_change_the_clusters(seed):
    rng, classes = np.random.default_rng(seed), np.arange(300) % 3
    X = 20 + rng.normal(4 * np.eye(3).repeat(2, axis=1)[classes]) @ (np.eye(6) + 0.3)
    clean = clusters(X, 3, seed)
    assert ari(classes, clean) > 0.95
    assert ari(clean, clusters(with_blanks(X, 0.05, rng), 3, seed)) > 0.95
    X[rng.integers(len(X)), seed] *= 100
    assert ari(clean, clusters(X, 3, seed)) > 0.95


@pytest.mark.parametrize("k", [3, "auto"])
@pytest.mark.parametrize(("far", "share"), [(100, 0.4), (1000, 0.2)])
def test_blanks_do_not_merge_the_near_clusters_beside_a_far_one(k, far, share):
    for seed in range(4):
        X, classes = near_and_far(far, share, np.random.default_rng(seed))
        assert ari(classes, clusters(X, k, seed)) > 0.98


def test_a_columns_scale_changes_nothing():
    X = load_wine().data
    np.testing.assert_array_equal(clusters(X * np.geomspace(1e-3, 1e4, 13), 3), clusters(X, 3))


def test_long_clusters_side_by_side_are_not_cut_across():
    rng, classes = np.random.default_rng(0), np.arange(600) % 2
    size = rng.normal(0, 10, 600)
    X = np.c_[size + rng.normal(4 * classes, 0.3), size + rng.normal(0, 0.3, 600)]
    assert same_partition(clusters(X, 2), classes)
    assert ari(classes, clusters(X, 2, method="kmeans")) < 0.1


def test_a_cluster_of_one_row_in_a_thousand_survives_the_sampling():
    classes = np.repeat(range(4), [50_000, 30_000, 19_900, 100])
    centres = np.repeat([[0, 0], [4, 4], [-5.5, 0], [0, -6]], 5, axis=1)
    labels = clusters(np.random.default_rng(0).normal(centres[classes]), 4)
    assert same_partition(labels, classes)


def test_a_table_with_more_columns_than_rows_is_clustered():
    rng, classes = np.random.default_rng(0), np.arange(120) % 4
    assert same_partition(clusters(rng.normal(rng.normal(size=(4, 300))[classes]), 4), classes)


def test_a_coin_flip_that_is_given_weight_does_not_win_by_having_no_spread():
    rng, classes = np.random.default_rng(0), np.arange(400) % 2
    X = np.c_[rng.normal(4 * classes[:, None], 1, (400, 2)), rng.random(400) < 0.5]
    assert ari(classes, clusters(X, 2, weighting={"x2": 0.15})) > 0.9


def test_sample_weights_decide_which_groups_merge():
    groups = np.repeat([0, 1, 2], 50)
    X = np.random.default_rng(0).normal(10.0 * groups)[:, None]
    for weights, merged in ([100, 100, 1], groups > 0), ([1, 100, 100], groups > 1):
        assert same_partition(clusters(X, 2, sample_weight=np.array(weights)[groups]), merged)


@pytest.mark.parametrize("shape", [(1, 2), (2, 2), (30, 30)])
def test_any_size_of_map_will_do(shape):
    X, classes = three_blobs()
    assert same_partition(clusters(X, 3, som=SOM(shape)), classes)


def test_every_distinct_row_can_be_a_cluster():
    X = column(*[0, 1, 2, 3, 50, 51, 53, 90] * 2)
    assert same_partition(clusters(X, 8), X.ravel())


def test_no_cluster_is_given_over_to_a_few_odd_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(rng.uniform(-10, 10, (1000, 1)), 1, (1000, 8))
    X[:12] = rng.uniform(-10, 10, (12, 8))
    assert np.bincount(clusters(X, 4)).min() > 50


@pytest.mark.parametrize("seed", [4, 5])
def test_a_few_odd_rows_among_skewed_amounts_with_no_gaps_are_no_cluster(seed):
    rng = np.random.default_rng(seed)
    X = np.exp(3 + rng.uniform(-2, 2, (800, 1)) + rng.normal(0, 0.6, (800, 6)))
    X[:12] = np.exp(rng.uniform(0, 6, (12, 6)))
    assert np.bincount(clusters(X, 5, seed)).min() > 50


def test_moons_are_kept_as_chains_of_gaussians_that_place_new_rows(tmp_path):
    (X, _), (new, classes) = (make_moons(700, noise=0.06, random_state=seed) for seed in (0, 1))
    SOMClustering(random_state=0).fit(X).save(tmp_path / "model")
    model = somlens.load(tmp_path / "model")
    assert ari(classes, model.predict(new)) > 0.98
    assert np.median(model.predict_proba(new).max(axis=1)) > 0.99
    found = model.findings(X)
    assert (found["basis"]["kind"], found["separation"]) == ("density", "separate")
    assert found["reason"].startswith("The rows chose a cut along density")


@pytest.mark.parametrize("k", [2, "auto"])
def test_one_ring_inside_another_is_found(k):
    for noise in 0.05, 0.07:
        X, classes = make_circles(600, noise=noise, factor=0.5, random_state=0)
        assert ari(classes, clusters(X, k)) > 0.98


def test_thin_arms_that_wind_close_together_are_parted():
    turn, classes = np.linspace(2, 8, 300), np.arange(300) % 3
    arms = turn * np.exp(1j * (turn + 2 * np.pi * classes / 3))
    assert same_partition(clusters(np.c_[arms.real, arms.imag], 3, weighting="equal"), classes)


def test_one_cloud_gets_k_means_and_the_same_answer_from_every_seed():
    X = np.random.default_rng(0).normal(size=(900, 2)) @ np.eye(2).repeat((8, 4), axis=1)
    X = np.round(X + np.random.default_rng(1).normal(size=X.shape))
    models = [SOMClustering(4, random_state=seed).fit(X) for seed in range(3)]
    assert models[0].findings(X)["basis"]["kind"] == "kmeans"
    assert min(ari(models[0].labels_, other.labels_) for other in models) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_twenty_far_rows_among_thousands_are_a_cluster(seed):
    classes = np.repeat(range(3), [2000, 1980, 20])
    centres = np.repeat([[0, 0], [4, 4], [4, -2.4]], 3, axis=1)
    labels = clusters(np.random.default_rng(seed).normal(centres[classes]), 3, seed)
    assert same_partition(labels == labels[-1], classes == 2)


def test_a_small_far_group_beside_groups_that_touch_is_a_cluster():
    classes = np.repeat(range(4), [1300, 1300, 1300, 30])
    centres = np.repeat([[0, 0, 0], [2.3, 0, 0], [0, 2.3, 0], [0, 0, 7]], 3, axis=1)
    labels = clusters(np.random.default_rng(1).normal(centres[classes]), 4)
    assert same_partition(labels == labels[-1], classes == 3)


def test_one_gaussian_in_a_plane_gets_k_means():
    X = np.random.default_rng(0).normal(size=(1000, 2)) @ [[1, 0.7], [0, 0.7]]
    assert SOMClustering(4, random_state=0).fit(X).model_.rule.basis.kind == "kmeans"


def test_a_group_that_lacks_a_block_of_columns_is_one_cluster():
    rng, classes = np.random.default_rng(0), np.arange(600) % 3
    X = rng.normal(8 * np.array([[0, 0, 0, 0], [0, 0, 1, 1], [1, 1, 0, 0]])[classes])
    X[classes == 2, 2:] = np.nan
    assert same_partition(clusters(X, "auto"), classes)


def test_sure_rows_are_right_though_most_fitted_cells_were_blank():
    rng, classes = np.random.default_rng(0), np.arange(1500) % 2
    X = with_blanks(rng.normal(2 * classes[:, None], size=(1500, 6)), 0.6, rng)
    model = SOMClustering(2, random_state=0).fit(X)
    sure = model.predict_proba(X).max(axis=1) >= 0.95
    agree = np.mean(model.labels_[sure] == classes[sure])
    assert sure.mean() > 0.3
    assert max(agree, 1 - agree) > 0.95


@pytest.mark.parametrize("n_rows", [300, 1000])
def test_a_chance_gap_in_one_column_is_no_border(n_rows):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        classes = rng.integers(2, size=n_rows)
        x = rng.normal(3 * classes)
        assert ari(x > 1.5, clusters(x[:, None], 2, seed)) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_mixture_does_not_win_by_following_flags(seed):
    rng = np.random.default_rng(seed)
    trait = rng.normal(2.2 * (np.arange(1000) % 2))[:, None]
    X = np.c_[rng.normal(trait, 0.6, (1000, 3)), rng.normal(trait, 2, (1000, 2)) > [3.5, 1]]
    model = SOMClustering(2, random_state=seed).fit(X)
    assert model.findings(X)["basis"]["kind"] == "kmeans"
