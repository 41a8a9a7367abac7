import numpy as np

from somlens.rows.quantiles import quantiles
from tests.samples import with_blanks

SHARES = [0, 0.25, 0.5, 0.75, 1]


def test_a_weight_is_a_repeated_value_whatever_its_scale():
    rng = np.random.default_rng(0)
    for size in rng.integers(1, 12, 50):
        values, weights = (
            with_blanks(rng.normal(size=(3, size)), 0.2, rng),
            rng.integers(1, 4, size),
        )
        repeated = values.repeat(weights, axis=1)
        expected = np.nanquantile(repeated, SHARES, axis=1, method="averaged_inverted_cdf").T
        np.testing.assert_allclose(quantiles(values, weights * 0.1, SHARES), expected)
        np.testing.assert_allclose(quantiles(repeated, None, SHARES), expected)


def test_no_values_have_no_quantile():
    for values in np.empty(0), np.full(2, np.nan):
        assert np.isnan(quantiles(values, None, SHARES)).all()
        assert np.isnan(quantiles(values, np.ones(len(values)), SHARES)).all()
