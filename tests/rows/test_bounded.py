from unittest.mock import patch

import numpy as np
import pytest

from somlens import KMeans
from somlens.rows.assigning.bounded import BoundedAssigner
from somlens.rows.assigning.bundles import Bundles
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space
from tests import naive
from tests.samples import KINDS


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_labels_are_those_of_brute_force_however_the_centres_move(kind, metric):
    rng = np.random.default_rng(0)
    X, weights = KINDS[kind](rng.normal(size=(1501, 12))), rng.random(12)
    assigner = BoundedAssigner(ArrayRows(X), Search(X[:9], Space(metric, weights)))
    for step in range(40):
        centres = assigner.next_step().centres
        if step % 15 == 14:
            centres[step % 9] = X[step]
        assigner.move_to(centres)
        expected = naive.nearest(X, centres, metric, weights)
        np.testing.assert_array_equal(assigner.finish()[0](), expected)


def test_a_long_fit_goes_to_bundles_and_back_and_follows_naive_lloyd():
    X = np.random.default_rng(0).normal(size=(12_000, 2))
    centres, labels = naive.lloyd(X, X[:30], 70)
    with (
        patch("somlens.rows.assigning.bundles._LEAST_WORK", 0),
        patch("somlens.rows.local._LEAST_WORK", 100_000),
        patch.object(Bundles, "changes", autospec=True, side_effect=Bundles.changes) as spy,
    ):
        fitted = KMeans(30, init=X[:30], max_iter=70, tol=0).fit(X)
    assert 5 < spy.call_count < fitted.n_iter_ - 10
    np.testing.assert_array_equal(fitted.labels_, labels)
    np.testing.assert_allclose(fitted.cluster_centers_, centres)


@pytest.mark.parametrize("kind", KINDS)
def test_iterations_in_one_call_end_as_those_one_by_one_do(kind):
    rng = np.random.default_rng(0)
    X, weights = KINDS[kind](rng.normal(size=(2001, 7))), rng.random(2001)
    # Two centres start together, so one cluster is empty at first.
    start = X[[0, 0, 1, 2, 3, 4]]
    for limits in {"max_iter": 9, "tol": 0}, {"tol": 1e-3}:
        options = {"init": start, "feature_weights": rng.random(7), **limits}
        fitted = KMeans(6, **options).fit(X, sample_weight=weights)
        with patch("somlens.rows.assigning.bounded._BOUNDED_WORK", np.inf):
            plain = KMeans(6, **options).fit(X, sample_weight=weights)
        assert fitted.n_iter_ == plain.n_iter_
        np.testing.assert_array_equal(fitted.labels_, plain.labels_)
        np.testing.assert_array_equal(fitted.cluster_centers_, plain.cluster_centers_)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_wide_rows_meet_many_centres_in_bundles_from_the_first_search(metric):
    X = np.random.default_rng(0).normal(size=(7001, 65))
    # A row of zeros has no direction, and the rows of two equal centres are all in a tie.
    X[-1], X[1] = 0, X[0]
    with patch.object(Bundles, "changes", autospec=True, side_effect=Bundles.changes) as spy:
        assigner = BoundedAssigner(ArrayRows(X), Search(X[:130], Space(metric)))
        first = assigner.finish()[0]().copy()
        assigner.move_to(centres := assigner.next_step().centres)
    assert spy.call_count == 2
    np.testing.assert_array_equal(first, naive.nearest(X, X[:130], metric))
    np.testing.assert_array_equal(assigner.finish()[0](), naive.nearest(X, centres, metric))
