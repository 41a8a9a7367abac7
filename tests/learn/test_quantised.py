from unittest.mock import patch

import numpy as np
import pytest

from somlens import KMeans
from somlens.kernels.lanes import HAS_PAIR_PRODUCTS
from somlens.learn.kmeans.quantised import QuantisedRows
from somlens.rows.local import ArrayRows
from tests import naive
from tests.samples import KINDS

pytestmark = pytest.mark.skipif(not HAS_PAIR_PRODUCTS, reason="only x86 with AVX2 uses 16 bits")


@pytest.mark.parametrize("kind", KINDS)
def test_a_sure_label_is_right_and_its_margin_never_overstates(kind):
    rng = np.random.default_rng(0)
    for _ in range(20):
        n_columns, k = rng.choice([1, 2, 7, 16, 101]), rng.choice([2, 3, 5, 70])
        X = KINDS[kind](rng.normal(size=(300, n_columns)))
        scales = rng.random(n_columns) / np.ptp(X)
        prototypes = X.mean(axis=0) + (X[:k] - X.mean(axis=0)) * rng.choice([0.01, 1, 100])
        span = slice(*np.sort(rng.integers(301, size=2)))
        labels, margins = QuantisedRows(ArrayRows(X), scales).search(prototypes)(span)
        distances = np.sqrt(naive.costs(X[span], prototypes, feature_weights=scales**2))
        sure, two = labels >= 0, np.sort(distances)
        np.testing.assert_array_equal(labels[sure], distances.argmin(axis=1)[sure])
        assert (margins <= two[:, 1] - two[:, 0])[sure].all()


def test_16_bits_decide_nearly_every_row_across_blocks():
    X = np.random.default_rng(0).normal(size=(30_011, 64))
    labels = QuantisedRows(ArrayRows(X), np.ones(64)).search(X[:9] / 4)(slice(0, len(X)))[0]
    sure = labels >= 0
    assert sure.mean() > 0.98
    np.testing.assert_array_equal(labels[sure], naive.nearest(X, X[:9] / 4)[sure])


def test_kmeans_on_wide_noise_searches_in_16_bits_and_follows_naive_lloyd():
    X = np.random.default_rng(0).random((6000, 41))
    centres, labels = naive.lloyd(X, X[20:50], 12)
    with patch.object(
        QuantisedRows, "search", autospec=True, side_effect=QuantisedRows.search
    ) as spy:
        fitted = KMeans(30, init=X[20:50], max_iter=12, tol=0).fit(X)
    assert spy.call_count >= 5
    np.testing.assert_array_equal(fitted.labels_, labels)
    np.testing.assert_allclose(fitted.cluster_centers_, centres)
