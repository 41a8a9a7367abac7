import numpy as np
import pytest

from somlens import SOMClustering
from tests.samples import same_partition, three_blobs, with_blanks

NOISE = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "die": lambda rng, n: rng.integers(1, 7, n),
    "flag in two rows": lambda rng, n: rng.permutation(n) < 2,
    "flag in all but two rows": lambda rng, n: rng.permutation(n) >= 2,
    "coin flip": lambda rng, n: rng.random(n) < 0.5,
}


def kept(X, weights=None):
    """The features to which the automatic weights leave some weight."""
    model = SOMClustering(2, method="kmeans", random_state=0).fit(X, sample_weight=weights)
    return np.flatnonzero(model.feature_weights_).tolist()


@pytest.mark.parametrize("kind", NOISE)
def test_noise_is_left_out_and_the_blobs_are_found(kind):
    X, classes = three_blobs()
    noisy = [np.c_[X, NOISE[kind](np.random.default_rng(seed), len(X))] for seed in range(40)]
    assert sum(kept(table) != [0, 1] for table in noisy) <= 2  # it passes once in fifty by design
    for table in noisy[:5]:
        assert same_partition(SOMClustering(3, random_state=0).fit_predict(table), classes)


@pytest.mark.parametrize("sizes", [(100, 100), (2000, 40), (15, 15)])
def test_a_column_that_alone_carries_the_clusters_counts(sizes):
    X = np.random.default_rng(0).normal(size=(sum(sizes), 4))
    X[: sizes[1], 2] += 30
    assert 2 in kept(X)
    assert sum(sizes) < 100 or kept(X) == [2]


def test_independent_columns_on_a_lattice_count():
    rng = np.random.default_rng(0)
    lattice = np.repeat(np.indices((5, 5)).reshape(2, -1).T * 8, 20, axis=0)
    X = np.c_[rng.normal(lattice), rng.normal(size=500)]
    assert kept(X) == kept(with_blanks(X, 0.1, rng)) == [0, 1]


def test_columns_that_depend_on_each_other_without_correlation_count():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    assert kept(np.c_[x, rng.normal(x**2, 0.5), rng.normal(size=500)]) == [0, 1]


def test_a_flag_that_follows_the_clusters_counts():
    X, classes = three_blobs()
    assert kept(np.c_[X, classes == 1]) == [0, 1, 2]


def test_the_indicators_of_a_category_do_not_vouch_for_each_other():
    X, classes = three_blobs()
    table, kinds = {"x": X[:, 0], "y": X[:, 1]}, np.array(["a", "b", "c"])[classes]
    assert kept(table | {"kind": np.random.default_rng(1).permutation(kinds)}) == [0, 1]
    assert kept(table | {"kind": kinds}) == [0, 1, 2, 3, 4]


def test_where_nothing_stands_out_every_column_stays():
    assert kept(np.random.default_rng(0).normal(size=(300, 4))) == [0, 1, 2, 3]


@pytest.mark.parametrize("by_class", [(2, 1, 5), (1000, 1, 1000)])
def test_sample_weights_hide_no_cluster(by_class):
    X, classes = three_blobs()
    assert kept(X, np.array(by_class, float)[classes]) == [0, 1]


def test_sample_weights_can_make_the_clusters():
    X = np.indices((30, 30)).reshape(2, -1).T.astype(float)
    assert kept(X, np.where(abs(X[:, 0] - 15) > 5, 50.0, 1.0)) == [0]
