import numpy as np
import pytest

from somlens.rows.assigning.medians import narrow_medians, select_medians
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

MANHATTAN = Space("manhattan")


def awkward_columns(rng, n):
    """Smooth, tied, heavy-tailed, constant, offset, sparse and all-blank columns."""
    normal = rng.normal(size=n)
    sparse = np.where(rng.random(n) < 0.9, np.nan, normal)
    tied, heavy = rng.integers(0, 3, n), np.exp(12 * rng.normal(size=n))
    return np.column_stack(
        [normal, tied, heavy, np.full(n, 7), normal + 1e9, sparse, sparse * np.nan]
    )


@pytest.mark.parametrize("seed", range(12))
def test_passes_find_the_very_medians_that_selection_does(seed):
    rng = np.random.default_rng(seed)
    n = [1, 2, 50, 200_000][seed % 4]
    values = awkward_columns(rng, n)
    weights = [None, rng.integers(0, 4, n) + (np.arange(n) == 0), rng.random(n)][seed % 3]
    rows = ArrayRows(values, weights)
    centres = np.nan_to_num(np.vstack([values[rng.integers(n, size=3)], np.full(7, -1e12)]))
    search = Search(centres, Space("manhattan", np.array([1, 1, 0, 1, 1, 1, 1])))
    labels = search.nearest(values)
    medians, filled = narrow_medians(rows, search)
    np.testing.assert_array_equal(medians, select_medians(rows, labels, centres))
    np.testing.assert_array_equal(filled, np.bincount(labels, rows.weights, 4) > 0)


def test_at_exactly_half_the_median_is_the_midpoint():
    rows = ArrayRows(np.array([[1.0], [2], [1e6], [9e9]]), np.array([1.0, 2, 2, 1]))
    assert narrow_medians(rows, Search(np.zeros((1, 1)), MANHATTAN))[0].item() == 500_001
