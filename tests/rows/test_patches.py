import numpy as np
import pytest

from somlens.rows.interface import as_values
from somlens.rows.patches import Patches
from somlens.rows.search import Search, Space
from tests import naive
from tests.samples import KINDS, with_blanks

N_PROTOTYPES, N_ROWS = 261, 1001


@pytest.fixture(autouse=True)
def _patches_for_few_rows(monkeypatch):
    monkeypatch.setattr("somlens.rows.search._MANY_TERMS", 0)


def in_clusters(rng, n_columns):
    """Rows, and then prototypes, around ten far centres."""
    centres = rng.normal(0, 10, (10, n_columns))
    return rng.normal(centres[rng.integers(10, size=N_ROWS + N_PROTOTYPES)])


def assert_as_brute_force(X, prototypes, weights=None):
    search = Search(prototypes, Space("euclidean", weights))
    expected = naive.costs(X, prototypes, "euclidean", weights).argmin(axis=1)
    np.testing.assert_array_equal(search.nearest(X), expected)
    assert "_patches" in vars(search)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_columns", [1, 2, 9])
def test_the_labels_are_those_of_brute_force(kind, n_columns):
    rng = np.random.default_rng(n_columns)
    for dtype, blanks in ("f4", 0), ("f8", 0), ("f8", 0.01), ("f4", 0.3):
        points = KINDS[kind](in_clusters(rng, n_columns) / 10)
        X = with_blanks(points[:N_ROWS].astype(dtype), blanks, rng)
        assert_as_brute_force(X, points[N_ROWS:], rng.random(n_columns))


def test_a_tie_with_a_prototype_at_the_rim_of_its_patch_goes_to_the_lower_number():
    # On a line the triangle inequality is exact, and each of these rows is halfway between two.
    rng = np.random.default_rng(0)
    prototypes = rng.permutation(N_PROTOTYPES)[:, None] * 2.0
    assert_as_brute_force(np.arange(1.0, 2 * N_PROTOTYPES, 2).repeat(64)[:, None], prototypes)


def test_prototypes_that_are_all_alike_make_one_patch():
    X = np.random.default_rng(0).normal(size=(N_ROWS, 3))
    assert_as_brute_force(X, np.ones((N_PROTOTYPES, 3)))


def test_wild_rows_change_no_other_label():
    X, prototypes = np.split(in_clusters(np.random.default_rng(0), 3), [N_ROWS])
    expected = naive.costs(X, prototypes, "euclidean").argmin(axis=1)
    X[:5] = np.array([np.inf, -np.inf, np.nan, 1e200, -1e200])[:, None]
    expected[:5] = -1, -1, -1, 0, 0
    np.testing.assert_array_equal(Search(prototypes, Space()).nearest(X), expected)


@pytest.mark.parametrize("is_clustered", [True, False])
def test_patches_pay_on_clusters_and_not_on_noise(is_clustered):
    rng = np.random.default_rng(0)
    points = in_clusters(rng, 12) if is_clustered else rng.normal(size=(N_ROWS + N_PROTOTYPES, 12))
    X = points[:N_ROWS].repeat(8, axis=0)
    patches = Patches(points[N_ROWS:], np.ones(12))
    found = patches.screened(as_values(X), np.arange(len(X), dtype=np.int32))
    assert patches.pays == is_clustered
    assert (found.margins > 0).mean() > 0.95
