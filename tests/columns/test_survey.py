from dataclasses import asdict
from functools import reduce
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from somlens.columns.overrides import Overrides
from somlens.columns.planning import plan_columns, plan_from
from somlens.columns.survey import SAMPLE_ROWS, survey
from somlens.columns.weights import checked_weights
from somlens.errors import InputError
from somlens.files.frames import table_of

N = 70_000


@pytest.fixture(scope="module")
def frame():
    """Sorted, larger than the sample, and with a surprise in the last row of most columns."""
    rng, rows = np.random.default_rng(0), np.arange(N)
    last = rows == N - 1
    return pl.DataFrame(
        {
            "n": rows,
            "sorted": np.sort(rng.lognormal(0, 2, N)),
            "far": rng.normal(np.where(rows < N - 70, 0, 500)),
            "late fraction": np.where(last, 0.5, rows % 2),
            "late change": last.astype(int),
            "late start": np.where(rows < N // 3, np.nan, rng.normal(5, 1, N)),
            "late level": np.where(last, "rare", rng.choice(["a", "b"], N)),
            "codes first": np.where(rows < N // 3, "1", rng.choice(["x", "y"], N)),
            "weight": rng.integers(0, 3, N) + last,
        }
    )


def surveys(frame, cuts, overrides):
    parts = pairwise([0, *cuts, len(frame)])
    return [survey(table_of(frame[start:stop], start), overrides) for start, stop in parts]


def flat(record):
    """Every field, to eight digits: sums in another order round differently."""
    if isinstance(record, dict | tuple):
        items = record.values() if isinstance(record, dict) else record
        return [leaf for item in items for leaf in flat(item)]
    return [float(f"{record:.8g}") if isinstance(record, float) else record]


def assert_same_plan(first, second):
    assert flat(asdict(first)) == flat(asdict(second))
    assert [column.scale for column in first.columns] == [column.scale for column in second.columns]


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("overrides", [Overrides(), Overrides(sample_weight="weight")])
def test_batches_merged_in_any_grouping_give_the_plan_of_the_whole(frame, overrides, as_text):
    frame = frame.cast(pl.String) if as_text else frame
    whole = plan_columns(table_of(frame), overrides)
    parts = surveys(frame, [0, 1, 9000, 9000, 50_000, N - 1], overrides)
    for merged in (
        reduce(lambda merged, part: merged.merge(part), parts),
        reduce(lambda merged, part: part.merge(merged), parts[::-1]),
    ):
        assert len(merged.sample.rows) == SAMPLE_ROWS
        assert_same_plan(plan_from(merged), whole)


def test_late_surprises_are_seen(frame):
    plan = plan_columns(table_of(frame))
    assert plan["n"].kind == "identifier"
    assert plan["late fraction"].kind == "number"
    assert plan["late change"].kind == "flag"
    assert plan["late start"].blanks == N // 3
    assert plan["late level"].levels == ("a", "b", "rare")
    assert plan["codes first"].levels == ("1", "x", "y")
    assert plan["far"].scale.high > 500
    q10, q90 = np.quantile(frame["sorted"], [0.1, 0.9])
    assert plan["sorted"].scale.high == pytest.approx(q90 + 3 * (q90 - q10), rel=0.01)
    assert plan["sorted"].remark.startswith("about 1,")


def test_threads_change_nothing(frame):
    one, two = (plan_columns(table_of(frame), n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one == two


def test_moments_are_exact_across_tiles_and_far_from_zero():
    rng = np.random.default_rng(0)
    matrix, weights = rng.normal(1.7e9, 1, (9000, 40)), rng.integers(0, 3, 9000)
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    moments = survey(table_of(matrix), Overrides(), weights).moments
    repeated = matrix.repeat(weights, axis=0) - 1.7e9
    np.testing.assert_allclose(moments.mean - 1.7e9, np.nanmean(repeated, axis=0), atol=1e-6)
    np.testing.assert_allclose(moments.sd, np.nanstd(repeated, axis=0), rtol=1e-7)
    np.testing.assert_array_equal(moments.high - 1.7e9, np.nanmax(repeated, axis=0))


def test_a_batch_of_blanks_has_no_say_in_a_column_type():
    parts = [{"a": [None, None]}, {"a": [True, False, True]}, {"a": [None]}]
    first, second, third = (survey(table_of(part), Overrides()) for part in parts)
    column = plan_from(first.merge(second).merge(third))["a"]
    assert (column.levels, column.blanks) == (("false", "true"), 3)


def test_the_first_bad_cell_is_named_by_its_row_in_the_whole():
    frame = pl.DataFrame({"a": ["1", "2", "3", "4", "x", "6", "y"]})
    first, second, third = surveys(frame, [3, 6], Overrides())
    with pytest.raises(InputError, match="row 4, column 'a': 'x'"):
        plan_from(first.merge(second.merge(third)))


def test_batches_must_have_the_same_columns():
    first, second = (survey(table_of({name: [1]}), Overrides()) for name in "ab")
    with pytest.raises(InputError, match="different columns"):
        first.merge(second)


def test_rows_of_weight_zero_leave_no_trace():
    kept = {"a": ["1", "2", "4"], "b": [0, 1, 0], "c": ["x", "y", "x"], "d": [5, 5, 5]}
    extra = {"a": "oops", "b": np.inf, "c": "z", "d": 6}
    padded = {name: [extra[name], *cells] for name, cells in kept.items()}
    assert_same_plan(
        plan_columns(table_of(padded), weights=[0, 1, 1, 1]), plan_columns(table_of(kept))
    )


@pytest.mark.parametrize(
    ("cells", "given", "message"),
    [
        (["1", "-2"], None, "row 1, column 'w' is negative"),
        (["1", None], None, "row 1, column 'w' is blank"),
        (["1", "lots"], None, "'lots' is not a number"),
        (["0", "0"], None, "all weights are zero"),
        (["1", "1"], [1, 1], "given twice"),
        (None, [1], r"shape \(1,\)"),
        (None, [1, np.nan], "row 1 is nan"),
    ],
)
def test_bad_weights_are_named(cells, given, message):
    table = table_of({"a": [1, 2], "w": cells or [1, 1]})
    overrides = Overrides(sample_weight="w" if cells else None)
    with pytest.raises(InputError, match=message):
        plan_columns(table, overrides, weights=checked_weights(given, 2))
