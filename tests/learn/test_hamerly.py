import numpy as np
import pytest

from somlens.learn.kmeans.hamerly import HamerlyAssigner
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space
from tests import naive
from tests.samples import KINDS


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_labels_are_those_of_brute_force_however_the_centres_move(kind, metric):
    rng = np.random.default_rng(0)
    X, weights = KINDS[kind](rng.normal(size=(1501, 12))), rng.random(12)
    assigner = HamerlyAssigner(ArrayRows(X), Search(X[:9], Space(metric, weights)))
    for step in range(40):
        centres = assigner.next_centres()[0]
        if step % 15 == 14:
            centres[step % 9] = X[step]
        assigner.move_to(centres)
        expected = naive.nearest(X, centres, metric, weights)
        np.testing.assert_array_equal(assigner.finish()[0](), expected)
