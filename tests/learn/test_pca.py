import numpy as np
import pytest

from somlens.learn.pca import principal_components
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space


@pytest.mark.parametrize("n_columns", [5, 200])
def test_components_are_the_leading_eigenvectors_of_the_weighted_covariance(n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)) * [9, 5] @ rng.normal(size=(2, n_columns))
    X, weights = X + rng.normal(size=X.shape), rng.random(n_columns)
    values, vectors = np.linalg.eigh(np.cov((X * np.sqrt(weights)).T, bias=True))
    variances, axes = principal_components(ArrayRows(X), Space("euclidean", weights), 2)
    np.testing.assert_allclose(variances, values[:-3:-1])
    np.testing.assert_allclose(np.abs(axes @ vectors[:, :-3:-1]), np.eye(2), atol=1e-6)


@pytest.mark.parametrize("factor", [1e-120, 1e120])
def test_few_wide_rows_have_the_same_axes_at_any_magnitude(factor):
    X = np.random.default_rng(0).normal(size=(60, 400))
    plain, scaled = (principal_components(ArrayRows(X * f), Space(), 2)[1] for f in (1, factor))
    np.testing.assert_allclose(scaled, plain, atol=1e-9)


@pytest.mark.parametrize("shape", [(300, 20), (300, 30), (40, 300)])
def test_the_order_of_the_rows_changes_no_axis(shape):
    X = np.random.default_rng(0).normal(size=shape)
    one, other = (principal_components(ArrayRows(rows), Space(), 2) for rows in (X, X[::-1].copy()))
    np.testing.assert_allclose(other[1], one[1], atol=1e-9)
