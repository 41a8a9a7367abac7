import pickle

import numpy as np
import pytest

from somlens.rows.interface import as_values
from somlens.rows.screening import NONE_EXCLUDED
from somlens.rows.search import Search, Space
from tests import naive
from tests.samples import KINDS, METRICS, with_blanks


@pytest.fixture(autouse=True, params=["screened", "as it comes"])
def _with_and_without_the_shortcut_for_few_rows(request, monkeypatch):
    if request.param == "screened":
        monkeypatch.setattr("somlens.rows.search._FEW_TERMS", 0)
        monkeypatch.setattr("somlens.rows.search._FEW_BLANK_TERMS", 0)


def random_case(rng, kind, metric):
    n_columns, n_prototypes = rng.choice([1, 2, 7, 8, 9, 40]), rng.choice([2, 3, 5, 33, 70])
    points = KINDS[kind](rng.normal(size=(rng.integers(1, 400) + n_prototypes, n_columns)))
    X = with_blanks(
        points[n_prototypes:].astype(rng.choice(["f4", "f8"])), rng.choice([0, 0.01, 0.2]), rng
    )
    return (
        X,
        points[:n_prototypes],
        Space(metric, rng.random(n_columns) if rng.random() < 0.5 else None),
    )


def margins_of(X, search):
    """The screen's margins, in the units of X. One that is NaN or negative claims nothing."""
    picked, blanks = np.arange(len(X), dtype=np.int32), bool(np.isnan(X).any())
    found = search._screened(as_values(X), picked, NONE_EXCLUDED, blanks)
    assert found.verdict >= 0
    return found.margins.astype(np.float64) / search.prepared.zoom


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_best_and_second_best_are_those_of_brute_force(kind, metric):
    rng = np.random.default_rng(0)
    for _ in range(25):
        X, prototypes, space = random_case(rng, kind, metric)
        order = naive.costs(X, prototypes, metric, space.feature_weights).argsort(kind="stable")
        search = Search(prototypes, space)
        labels = search.nearest(X)
        np.testing.assert_array_equal(labels, order[:, 0])
        np.testing.assert_array_equal(search.runner_up(X, labels), order[:, 1])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_margin_never_overstates(kind, metric):
    rng = np.random.default_rng(1)
    for _ in range(25):
        X, prototypes, space = random_case(rng, kind, metric)
        two = np.sort(space.distances(naive.costs(X, prototypes, metric, space.feature_weights)))
        assert not (margins_of(X, Search(prototypes, space)) > two[:, 1] - two[:, 0]).any()


@pytest.mark.parametrize("metric", METRICS)
def test_float32_decides_nearly_every_row_even_beside_a_far_prototype(metric):
    X = np.random.default_rng(2).normal(size=(2000, 16))
    prototypes = np.vstack([X[:20] / 2, np.full(16, 1e6)])
    assert (margins_of(X, Search(prototypes, Space(metric))) > 0).mean() > 0.99


@pytest.mark.parametrize("metric", METRICS)
def test_costs_make_up_for_blanks(metric):
    rng = np.random.default_rng(3)
    X, prototypes = with_blanks(rng.normal(size=(90, 11)), 0.2, rng), rng.normal(size=(35, 11))
    expected = naive.costs(X, prototypes, metric)
    if metric != "cosine":
        expected *= 11 / np.isfinite(X).sum(axis=1, keepdims=True)
    search, labels = Search(prototypes, Space(metric)), rng.integers(35, size=90)
    np.testing.assert_allclose(search.all_costs(X), expected)
    np.testing.assert_allclose(search.costs(X, labels), expected[np.arange(90), labels])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_prototypes", [1, 3])
def test_a_row_with_nothing_usable_has_no_prototype(metric, n_prototypes):
    search = Search(np.ones((n_prototypes, 2)), Space(metric, np.array([1.0, 0.0])))
    X = np.array([[np.nan, np.nan], [np.nan, 5], [5, np.nan]])
    assert search.nearest(X).tolist() == [-1, -1, 0]


def test_a_row_whose_every_cost_overflows_gets_the_first_prototype_unless_it_is_infinite():
    X = np.array([[1e200, 0], [1e200, np.nan], [np.inf, 0], [0, 1]])
    assert Search(np.eye(2), Space()).nearest(X).tolist() == [0, 0, -1, 1]


def test_one_prototype_has_no_runner_up():
    search = Search(np.ones((1, 2)), Space())
    assert search.runner_up(np.zeros((1, 2)), np.zeros(1)).tolist() == [-1]


def test_a_search_pickles():
    search = pickle.loads(pickle.dumps(Search(np.eye(3), Space("manhattan"))))
    assert search.nearest(np.eye(3)[::-1]).tolist() == [2, 1, 0]
