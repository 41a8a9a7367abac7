from unittest.mock import patch

import numpy as np
import pytest

from somlens import SOM
from somlens.rows.assigning.bundles import Bundles
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space
from tests import naive
from tests.samples import KINDS


def follow(rows, space, path):
    """The bundles after searching each set of prototypes in turn, as brute force would."""
    labels = Search(path[0], space).nearest(rows.values)
    bundles = Bundles(rows, Search(path[0], space), labels)
    for prototypes in path:
        moved, winners = bundles.changes(Search(prototypes, space))
        assert (labels[moved] != winners).all()
        labels[moved] = winners
        expected = naive.nearest(rows.values, prototypes, space.metric, space.feature_weights)
        np.testing.assert_array_equal(labels, expected)
    return bundles


def wandering(prototypes, X, n_steps, rng):
    """Prototypes that each step towards a row: most by little, and a few not at all or onto it."""
    path = [prototypes]
    for _ in range(n_steps):
        shares = rng.choice(
            [0, 1e-6, 0.01, 0.1, 1], (len(prototypes), 1), p=[0.3, 0.3, 0.3, 0.08, 0.02]
        )
        path.append(path[-1] + shares * (rng.choice(X, len(prototypes)) - path[-1]))
    return path


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_labels_are_those_of_brute_force_however_the_prototypes_move(kind, metric):
    rng = np.random.default_rng(0)
    for _ in range(12):
        n_columns, k = rng.choice([1, 2, 3, 7, 16, 41]), rng.choice([1, 2, 5, 33, 70])
        X = KINDS[kind](rng.normal(size=(rng.integers(70, 700), n_columns)))
        start = X.mean(axis=0) + (X[:k] - X.mean(axis=0)) * rng.choice([0.01, 1, 1, 100])
        space = Space(metric, rng.random(n_columns) if rng.random() < 0.5 else None)
        follow(ArrayRows(X), space, wandering(start, X, 8, rng))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_and_prototypes_beyond_float32_are_left_to_the_plain_search(metric):
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[-1], X[-2], X[-3] = X[-1] * 1e60, X[-2] * 1e-60, 0
    path = [X[:9], X[:9] * ([[1e40]] + [[1]] * 8), X[:9] * ([[0]] + [[1]] * 8), X[1:10]]
    follow(ArrayRows(X, np.arange(300.0) < 299), Space(metric), path)


def test_most_prototypes_are_skipped_even_beside_a_far_one_and_under_a_cap_on_the_gaps():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 2))
    path = [np.vstack([X[:300] + 0.001 * step, [1e4, 0]]) for step in range(3)]
    assert follow(ArrayRows(X), Space(), path).cost < 0.25
    with patch("somlens.rows.assigning.bundles._MOST_BYTES", 100_000):
        bundles = follow(ArrayRows(X), Space(), path)
    assert bundles._copy.gaps.nbytes <= 100_000
    assert bundles.cost < 0.5


@pytest.mark.parametrize(
    "n_columns", [2, 9]
)  # Bundles last on the first, and give up on the other.
def test_a_map_has_the_same_bits_with_bundles_as_without(n_columns):
    X = np.random.default_rng(0).random((4000, n_columns))
    plain = SOM((12, 12), subsample=False, random_state=0).fit(X).codebook_
    with (
        patch("somlens.rows.assigning.bundles._LEAST_WORK", 0),
        patch("somlens.rows.assigning.matcher._LEAST_WORK", 0),
        patch("somlens.rows.assigning.matcher._COLUMNS_FOR_16_BITS", 0),
        patch.object(Bundles, "changes", autospec=True, side_effect=Bundles.changes) as spy,
    ):
        bundled = SOM((12, 12), subsample=False, random_state=0).fit(X).codebook_
    assert spy.called
    assert (spy.call_count == 20) == (n_columns == 2)
    np.testing.assert_array_equal(bundled, plain)


def test_a_stray_prototype_does_not_blunt_the_search_among_the_others():
    X = np.random.default_rng(0).normal(size=(600, 500))
    near = X.reshape(12, 50, -1).mean(axis=1) / 8
    costs = [
        follow(ArrayRows(X), Space(), [np.vstack([near, far])]).cost for far in (near[0] * 2, X[0])
    ]
    assert costs[1] < 1.5 * costs[0]
