from dataclasses import replace

import numpy as np

from somlens.files.frames import table_of
from somlens.model.fitting import fit_model, fit_rows
from somlens.model.numbering import Draft
from somlens.model.recipe import Recipe
from somlens.model.rule import ByCentre, Rule
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space
from tests.samples import column, three_blobs

B, CLASSES = three_blobs()


def test_a_tied_row_stays_where_it_was_counted():
    values = column(0, 1, 2, 2, 2)  # 1 is as near to 0 as to 2
    rule = Rule(Space(), None, ByCentre(column(0, 2)), np.arange(2))
    model, _ = Draft(Recipe(2), None, rule, None).numbered(ArrayRows(values))
    assert model.sizes.tolist() == [3, 2]
    assert model.centres.tolist() == [[2], [0]]
    assert model.place(values).cluster.tolist() == [1, 1, 0, 0, 0]


def test_a_part_of_a_mixture_that_wins_no_row_is_dropped():
    fitted = fit_model(table_of(B), Recipe(3))
    rule = replace(fitted.model.rule, numbers=np.arange(3))
    values = fitted.encoded.values[50:]
    model, _ = Draft(Recipe(3), fitted.model.plan, rule, None).numbered(ArrayRows(values))
    assert model.sizes.tolist() == [40, 30]
    assert model.place(values).runner_up.tolist() == [0] * 30 + [1] * 40
    assert set(model.unit_clusters) == {0, 1}
    assert "only 2 distinct clusters" in model.shortfall


def test_counting_block_by_block_equals_counting_placed_rows():
    X = np.random.default_rng(0).normal(np.tile(B, (200, 1)))
    whole = fit_model(table_of(X), Recipe(3))
    rows = ArrayRows(whole.encoded.values)
    assert rows.n_blocks(whole.model.rule.effort) > 1
    model = fit_rows(rows, whole.model.plan, Recipe(3))
    np.testing.assert_array_equal(model.sizes, whole.model.sizes)
    np.testing.assert_array_equal(model.unit_clusters, whole.model.unit_clusters)
    np.testing.assert_allclose(model.centres, whole.model.centres)
