import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from somlens.errors import InputError
from somlens.learn.agreement import best_matching, confusion


def test_matching_is_as_good_as_scipys():
    rng = np.random.default_rng(0)
    for _ in range(300):
        gains = rng.integers(rng.choice([2, 5, 1000]), size=rng.integers(1, 14, size=2))
        rows, columns = best_matching(gains)
        assert len(set(rows)) == len(set(columns)) == min(gains.shape)
        assert gains[rows, columns].sum() == gains[linear_sum_assignment(-gains)].sum()


def test_matching_is_not_greedy():
    table = confusion(np.repeat([0, 0, 1], [5, 4, 4]), np.repeat([0, 1, 0], [5, 4, 4]))
    assert table.accuracy == 8 / 13


@pytest.mark.parametrize("n_rows", [1, 2, 5, 60, 300_000])
@pytest.mark.parametrize("n_classes", [1, 2, 7])
def test_ari_is_scikit_learns(n_rows, n_classes):
    rng = np.random.default_rng(n_rows)
    truth = rng.integers(n_classes, size=n_rows)
    labels = np.where(rng.random(n_rows) < 0.7, truth, rng.integers(3, size=n_rows))
    assert confusion(truth, labels).ari == pytest.approx(adjusted_rand_score(truth, labels))


def test_rows_in_no_cluster_never_stand_for_a_class():
    truth = np.array([0, 0, 1, 1, 1])
    table = confusion(truth, np.array([0, 0, -1, -1, -1]))
    assert table.unplaced.tolist() == [0, 3]
    assert table.accuracy == 2 / 5
    assert table.ari == pytest.approx(adjusted_rand_score(truth, [0, 0, 1, 2, 3]))


def test_no_row_in_a_cluster_scores_nothing():
    assert confusion(np.array([0, 1]), np.array([-1, -1])).accuracy == 0


def test_minus_one_is_a_class_like_any_other():
    assert confusion(np.array([-1, -1, 1]), np.array([0, 0, 1])).accuracy == 1


def test_numbers_sort_as_numbers_and_before_text():
    truth = np.array(["b", 10, "a", 9], object)
    assert confusion(truth, np.zeros(4)).classes == (9, 10, "a", "b")


def test_identifiers_on_both_sides_are_refused():
    with pytest.raises(InputError, match="identifier"):
        confusion(np.arange(10_000), np.arange(10_000))
