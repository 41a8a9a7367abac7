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


def test_probabilities_are_those_of_the_gaussians():
    mixture, X = random_mixture(5), np.random.default_rng(0).normal(size=(10_000, 6))
    points = (X - mixture.origin) @ mixture.axes.T
    densities = [
        multivariate_normal(mean, np.linalg.inv(precision)).logpdf(points)
        for mean, precision in zip(mixture.means, mixture.precisions, strict=True)
    ]
    expected = softmax(np.transpose(densities) + mixture.log_shares, axis=1)
    np.testing.assert_allclose(mixture.probabilities(X), expected, atol=1e-10)
    found, order = mixture.assign(X), np.argsort(-expected, axis=1)
    np.testing.assert_array_equal(mixture.nearest(X), order[:, 0])
    np.testing.assert_array_equal(np.c_[found.labels, found.runner_up], order[:, :2])
    np.testing.assert_allclose(found.confidence, expected.max(axis=1))


@pytest.mark.parametrize("k", [2, 13])
def test_a_row_alone_gets_the_bits_it_gets_in_a_batch(k):
    rng = np.random.default_rng(1)
    mixture, X = random_mixture(k), with_blanks(rng.normal(size=(70, 6)).astype("f4"), 0.1, rng)
    alone = np.concatenate([mixture.probabilities(row[None]) for row in X])
    np.testing.assert_array_equal(alone, mixture.probabilities(X))


def test_a_blank_takes_the_value_of_the_rows_unit():
    mixture = random_mixture(3)
    X = np.where(np.arange(6) == 2, np.nan, mixture.codebook)
    np.testing.assert_array_equal(mixture.probabilities(X), mixture.probabilities(mixture.codebook))


def test_a_row_with_nothing_usable_has_no_cluster():
    mixture = random_mixture(3, weights=np.array([0.0, 1, 1, 1, 1, 1]))
    X = np.array([[np.nan] * 6, [1] + [np.nan] * 5, [1] * 6])
    found = mixture.assign(X)
    assert found.labels[:2].tolist() == found.runner_up[:2].tolist() == [-1, -1]
    assert np.isnan(found.confidence).tolist() == [True, True, False]
    assert np.isnan(mixture.probabilities(X)).all(axis=1).tolist() == [True, True, False]


def test_one_cluster_has_no_runner_up():
    found = random_mixture(1).assign(np.zeros((1, 6)))
    assert [part.tolist() for part in found] == [[0], [-1], [1.0]]


def test_reordering_renames_the_clusters():
    mixture, X = random_mixture(3), np.random.default_rng(2).normal(size=(50, 6))
    order = np.array([2, 0, 1])
    np.testing.assert_array_equal(order[mixture.reordered(order).nearest(X)], mixture.nearest(X))


def test_arrays_that_do_not_match_are_refused():
    with pytest.raises(InputError, match="do not match"):
        random_mixture(3, weights=np.ones(5))
