import numpy as np
import pytest

from somlens.learn.sampling import covering_sample, sample
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space


def test_a_sample_of_sorted_rows_covers_them_evenly():
    values = sample(ArrayRows(np.arange(1000.0)[:, None]), 100, np.random.default_rng(0)).values
    assert (values[:, 0] // 10).tolist() == list(range(100))


def test_a_weighted_sample_keeps_the_heavy_row_and_no_weightless_one():
    weights = np.tile([1.0, 0.0], 50_000)
    weights[776] = 50_000
    rows = sample(ArrayRows(np.arange(1e5)[:, None], weights), 4000, np.random.default_rng(0))
    assert (rows.values % 2 == 0).all()
    assert rows.weights[rows.values[:, 0] == 776].tolist() == [50_000]
    assert rows.weights.sum() == pytest.approx(weights.sum(), rel=0.03)


def test_a_sample_of_long_tails_keeps_their_share_of_the_variance():
    rows = ArrayRows(np.random.default_rng(0).lognormal(0, 2, (200_000, 1)))
    for seed in range(5):
        few = sample(rows, 2000, np.random.default_rng(seed), tails=Space())
        assert few.summary.variance == pytest.approx(rows.summary.variance, rel=0.15)


def test_a_covering_sample_keeps_a_tiny_far_group_at_its_own_weight():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(50_000, 1)), np.full((5, 1), 1000)])
    rows = covering_sample(ArrayRows(X), 500, Search(np.zeros((1, 1)), Space()), rng)
    assert rows.weights[rows.values[:, 0] == 1000].tolist() == [1] * 5
    assert rows.weights.sum() == pytest.approx(len(X), rel=0.01)
