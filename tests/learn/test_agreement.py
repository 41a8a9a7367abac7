import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from somlens.learn.agreement import adjusted_rand, crosstab


def test_a_weighted_crosstab_is_indexed_by_its_codes():
    rng = np.random.default_rng(0)
    first, second = rng.integers(-1, 100, 500, np.int8), rng.integers(-1, 3, 500, np.int8)
    weights, expected = rng.random(500), np.zeros((101, 5))
    np.add.at(expected, (first, second), weights)
    np.testing.assert_allclose(crosstab(first, second, (100, 4), weights), expected)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_index_of_weights_is_that_of_very_many_rows(scale):
    first, second, repeats = np.array([[0, 0, 1, 1, 2], [0, 1, 1, 2, 2], [5, 1, 4, 2, 3]])
    expected = adjusted_rand_score(first.repeat(repeats * 10_000), second.repeat(repeats * 10_000))
    table = crosstab(first, second, (3, 3), repeats * float(scale))
    assert adjusted_rand(table) == pytest.approx(expected, abs=1e-4)
