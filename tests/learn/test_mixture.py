import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from somlens.errors import InputError
from somlens.learn.mixture import Mixture
from tests.samples import with_blanks


def random_mixture(k, n_columns=6, m=4, weights=None):
    rng = np.random.default_rng(k)
    roots = rng.normal(size=(k, m, 2 * m))
    return Mixture(
        feature_weights=np.ones(n_columns) if weights is None else weights,
        codebook=rng.normal(size=(20, n_columns)),
        origin=rng.normal(size=n_columns),
        axes=rng.normal(size=(m, n_columns)) / 3,
        log_shares=np.log(rng.dirichlet(np.ones(k))),
        means=rng.normal(size=(k, m)),
        precisions=roots @ roots.transpose(0, 2, 1) / m,
    )


def own(mixture):
    """The table that gives each Gaussian a cluster of its own."""
    return np.arange(mixture.n_parts)


def test_probabilities_are_those_of_the_gaussians():
    mixture, X = random_mixture(5), np.random.default_rng(0).normal(size=(10_000, 6))
    points = (X - mixture.origin) @ mixture.axes.T
    densities = [
        multivariate_normal(mean, np.linalg.inv(precision)).logpdf(points)
        for mean, precision in zip(mixture.means, mixture.precisions, strict=True)
    ]
    expected = softmax(np.transpose(densities) + mixture.log_shares, axis=1)
    np.testing.assert_allclose(mixture.probabilities(X, own(mixture)), expected, atol=1e-10)
    found, order = mixture.classify(X, own(mixture)), np.argsort(-expected, axis=1)
    np.testing.assert_array_equal(mixture.nearest(X), order[:, 0])
    np.testing.assert_array_equal(np.c_[found[0], found[1]], order[:, :2])
    np.testing.assert_allclose(found[2], expected.max(axis=1))


@pytest.mark.parametrize("k", [2, 13])
def test_a_row_alone_gets_the_bits_it_gets_in_a_batch(k):
    rng = np.random.default_rng(1)
    mixture, X = random_mixture(k), with_blanks(rng.normal(size=(70, 6)).astype("f4"), 0.1, rng)
    alone = np.concatenate([mixture.probabilities(row[None], own(mixture)) for row in X])
    np.testing.assert_array_equal(alone, mixture.probabilities(X, own(mixture)))


def test_a_blank_takes_the_value_of_the_rows_unit():
    mixture = random_mixture(3)
    X = np.where(np.arange(6) == 2, np.nan, mixture.codebook)
    np.testing.assert_array_equal(
        mixture.probabilities(X, own(mixture)),
        mixture.probabilities(mixture.codebook, own(mixture)),
    )


def test_a_row_with_nothing_usable_has_no_cluster():
    mixture = random_mixture(3, weights=np.array([0.0, 1, 1, 1, 1, 1]))
    X = np.array([[np.nan] * 6, [1] + [np.nan] * 5, [1] * 6])
    found = mixture.classify(X, own(mixture))
    assert found[0][:2].tolist() == found[1][:2].tolist() == [-1, -1]
    assert np.isnan(found[2]).tolist() == [True, True, False]
    assert np.isnan(mixture.probabilities(X, own(mixture))).all(axis=1).tolist() == [
        True,
        True,
        False,
    ]


def test_one_cluster_has_no_runner_up():
    found = random_mixture(1).classify(np.zeros((1, 6)), np.arange(1))
    assert [part.tolist() for part in found] == [[0], [-1], [1.0]]


def test_a_cluster_of_several_gaussians_is_as_likely_as_its_best():
    mixture, X = random_mixture(4), np.random.default_rng(2).normal(size=(500, 6))
    table, by_part = np.array([1, 0, 2, 1]), mixture.probabilities(X, own(mixture))
    best = np.c_[by_part[:, 1], by_part[:, [0, 3]].max(axis=1), by_part[:, 2]]
    expected = best / best.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(mixture.probabilities(X, table), expected, atol=1e-12)
    clusters, runner_up, _ = mixture.classify(X, table)
    np.testing.assert_array_equal(clusters, table[mixture.nearest(X)])
    np.testing.assert_array_equal(runner_up, np.argsort(-expected, axis=1)[:, 1])


def test_arrays_that_do_not_match_are_refused():
    with pytest.raises(InputError, match="do not match"):
        random_mixture(3, weights=np.ones(5))
