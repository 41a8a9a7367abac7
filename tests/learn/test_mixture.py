from dataclasses import asdict

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from somlens import InputError, SOMClustering
from somlens.kernels.gaussians import share_out
from somlens.kernels.lanes import STRIP, WIDTH, zero_padded
from somlens.learn.mixture import Mixture
from tests import naive
from tests.samples import with_blanks


def random_mixture(k, n_columns=6, m=4, weights=None):
    rng = np.random.default_rng(k)
    roots = rng.normal(size=(k, m, 2 * m))
    weights = rng.uniform(0.2, 3, n_columns) if weights is None else weights
    directions = rng.normal(size=(n_columns, m)) * (np.resize(weights, n_columns) > 0)[:, None]
    return Mixture(
        feature_weights=weights,
        origin=rng.normal(size=n_columns),
        axes=np.linalg.qr(directions).Q.T * np.sqrt(np.resize(weights, n_columns)),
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


@pytest.mark.parametrize(("k", "m"), [(2, 2), (13, 4)])
def test_a_row_alone_gets_the_bits_it_gets_in_a_batch(k, m):
    rng = np.random.default_rng(1)
    X = with_blanks(rng.normal(size=(70, 6)).astype("f4"), 0.25, rng)
    mixture = random_mixture(k, m=m)
    alone = np.concatenate([mixture.probabilities(row[None], own(mixture)) for row in X])
    np.testing.assert_array_equal(alone, mixture.probabilities(X, own(mixture)))


@pytest.mark.parametrize(("n_columns", "m"), [(2, 1), (5, 5), (9, 4), (17, 16), (80, 30)])
def test_blanks_are_left_out_as_the_naive_twin_leaves_them_out(n_columns, m):
    rng, mixture = np.random.default_rng(m), random_mixture(3, n_columns, m)
    X = rng.normal(size=(40, n_columns))
    X[:, 1:][rng.random((40, n_columns - 1)) < np.linspace(0, 1, 40)[:, None]] = np.nan
    arrays = {name: array for name, array in asdict(mixture).items() if array is not None}
    expected = naive.mixture_probabilities(X, **arrays)
    np.testing.assert_allclose(mixture.probabilities(X, own(mixture)), expected, atol=1e-8)


@pytest.mark.parametrize(("n_columns", "n_known"), [(10, 1), (10, 5), (60, 6), (60, 40)])
def test_confidence_is_honest_however_few_cells_a_row_has(n_columns, n_known):
    rng = np.random.default_rng(n_known)
    classes = np.arange(4000) % 3
    X = rng.normal(rng.normal(size=(3, n_columns))[classes] * 4 / np.sqrt(n_columns))
    model = SOMClustering(3, weighting="equal", random_state=0).fit(X[:1500])
    meant = np.array([np.bincount(classes[:1500][model.labels_ == c]).argmax() for c in range(3)])
    rows = np.where(rng.random(X.shape).argsort(axis=1) < n_known, X, np.nan)[1500:]
    placed = model.assign(rows)
    right, confidence = meant[placed["cluster"]] == classes[1500:], placed["confidence"].to_numpy()
    assert right[confidence >= 0.95].mean() >= 0.93
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.04)
    few = f"placed by {n_known} of {n_columns} columns" if 2 * n_known < n_columns else None
    assert set(placed["note"]) == {few}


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


@pytest.mark.parametrize(("k", "n_terms"), [(1, 2), (5, 8), (40, 11)])
def test_a_round_of_em_shares_each_row_by_its_probabilities(k, n_terms):
    rng, least = np.random.default_rng(k), 1e-3
    scores, weights = rng.normal(0, 9, (k, 2 * WIDTH)), rng.random(2 * WIDTH)
    terms, found = rng.normal(size=(2 * WIDTH, n_terms)), np.empty((3, 2 * WIDTH))
    moments = zero_padded(np.zeros((k, n_terms, n_terms)), STRIP)
    share_out(scores.copy(), zero_padded(terms, STRIP), weights, least, found, moments)
    shares = softmax(scores, axis=0)
    expected = np.einsum("kr,ri,rj->kij", shares * (shares > least) * weights, terms, terms)
    np.testing.assert_allclose(np.tril(moments[:, :, :n_terms]), np.tril(expected), atol=1e-7)
    np.testing.assert_allclose(found[0] + np.log(found[2]), logsumexp(scores, axis=0))
    np.testing.assert_array_equal(found[1], scores.argmax(axis=0))
