import numpy as np
import pytest

from somlens import SOM, SOMClustering
from somlens.model.numbering import numbered
from somlens.model.rule import Rule
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space
from tests.samples import column, three_blobs

B, CLASSES = three_blobs()


def census(values, centres, table):
    rule = Rule(Space(), None, Search(centres, Space()), np.array(table))
    return numbered(rule, ArrayRows(values), confidence=False)


def test_a_tied_row_stays_where_it_was_counted():
    values = column(0, 1, 2, 2, 2)  # 1 is as near to 0 as to 2.
    found = census(values, column(0, 2), [0, 1])
    assert found.sizes.tolist() == [3, 2]
    assert found.centres.tolist() == [[2], [0]]
    assert found.rule.clusters(values).tolist() == [1, 1, 0, 0, 0]


def test_a_cluster_of_many_parts_is_counted_as_one():
    found = census(column(0, 5, 5, 10, 11), column(0, 5, 10, 99), [1, 0, 1, 2])
    assert found.placement.cluster.tolist() == [0, 1, 1, 0, 0]
    assert found.rule.part_clusters.tolist() == [0, 1, 0]
    assert found.centres.tolist() == [[7], [5]]


def test_a_gaussian_that_wins_no_row_is_dropped():
    model = SOMClustering(3, random_state=0).fit(B)
    found = numbered(model.model_.rule, ArrayRows(model.encode(B[50:])), confidence=True)
    assert found.sizes.tolist() == [40, 30]
    assert found.placement.runner_up.tolist() == [0] * 30 + [1] * 40
    assert set(found.unit_clusters) == {0, 1}


@pytest.mark.parametrize("method", ["refined", "two-stage"])
def test_the_hits_of_a_long_table_count_every_row_wherever_it_is(method, tmp_path, monkeypatch):
    monkeypatch.setattr("somlens.estimators.inputs.BATCH_CELLS", 5000)
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(9000, 2)), rng.integers(3, size=9000)
    X[:3000] += 9
    np.save(tmp_path / "rows.npy", X)
    for rows in X, np.load(tmp_path / "rows.npy", mmap_mode="r"):
        model = SOMClustering(2, method=method, som=SOM((3, 3)), random_state=0)
        model.fit(rows, sample_weight=weights)
        units = model.som_.predict(model.encode(X))
        assert model.som_.hits_.ravel().tolist() == np.bincount(units, weights, 9).tolist()
        assert np.array_equal(model.labels_, model.predict(X))
