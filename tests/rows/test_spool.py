import operator
from pathlib import Path

import numpy as np
import pytest

from somlens.errors import InputError
from somlens.rows.local import ArrayRows
from somlens.rows.spool import spooled


def blocks_of(values, weights, cuts):
    edges = zip([0, *cuts], [*cuts, len(values)], strict=True)
    return ((values[a:b], None if weights is None else weights[a:b]) for a, b in edges)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(5, 1), (300_001, 3)])
def test_a_spool_gives_back_the_blocks_of_an_array(tmp_path, shape, weighted):
    rng = np.random.default_rng(0)
    values, weights = rng.random(shape, np.float32), rng.random(shape[0]) if weighted else None
    whole, numbers = ArrayRows(values, weights), np.array([0, 3, shape[0] - 1])

    def look(block):
        return [(block.start, block.values.tobytes(), block.kernel_weights.tobytes())]

    with spooled(blocks_of(values, weights, [0, 2, 2]), tmp_path) as rows:
        assert rows.reduce(look, operator.add) == whole.reduce(look, operator.add)
        np.testing.assert_array_equal(rows.map(lambda block: block.values), values)
        taken = rows.take(numbers)
    np.testing.assert_array_equal(taken.values, values[numbers])
    np.testing.assert_array_equal(taken.weights, whole.take(numbers).weights)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    with (
        pytest.raises(InputError, match=r"Cannot keep the rows in .*missing"),
        spooled([], Path(tmp_path, "missing")),
    ):
        pass
