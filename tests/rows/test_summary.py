import numpy as np
import pytest

from somlens.rows.local import ArrayRows
from tests.samples import with_blanks


@pytest.mark.parametrize("n_rows", [7, 200_000])
def test_the_summary_is_weighted_skips_blanks_and_does_not_cancel(n_rows):
    rng = np.random.default_rng(0)
    X = with_blanks(rng.normal(size=(n_rows, 11)) + 1.7e9, 0.1, rng)
    weights = rng.integers(3, size=n_rows)
    summary, repeated = ArrayRows(X, weights).summary, X.repeat(weights, axis=0)
    np.testing.assert_allclose(
        summary.mean, np.nanmean(repeated - 1.7e9, axis=0) + 1.7e9, rtol=1e-14
    )
    np.testing.assert_allclose(summary.variance, np.nanvar(repeated - 1.7e9, axis=0), rtol=1e-6)
    np.testing.assert_array_equal(summary.mass, np.isfinite(repeated).sum(axis=0))
    np.testing.assert_array_equal(summary.low, np.nanmin(repeated, axis=0))
    np.testing.assert_array_equal(summary.high, np.nanmax(repeated, axis=0))
    assert summary.has_blanks
