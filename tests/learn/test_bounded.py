from unittest.mock import patch

import numpy as np
import pytest

from somlens import KMeans
from somlens.learn.kmeans.bounded import BoundedAssigner
from somlens.rows.bundles import Bundles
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
        patch("somlens.rows.bundles._LEAST_WORK", 0),
        patch("somlens.rows.local._LEAST_WORK", 100_000),
        patch.object(Bundles, "changes", autospec=True, side_effect=Bundles.changes) as spy,
    ):
        fitted = KMeans(30, init=X[:30], max_iter=70, tol=0).fit(X)
    assert 5 < spy.call_count < fitted.n_iter_ - 10
    np.testing.assert_array_equal(fitted.labels_, labels)
    np.testing.assert_allclose(fitted.cluster_centers_, centres)
