"""The survey is an algorithm whose naive twin is one look at the whole table."""

from dataclasses import asdict
from functools import reduce
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

from somlens import InputError
from somlens.columns.baseline import baseline_of
from somlens.columns.detection.planner import planned
from somlens.columns.overrides import Overrides
from somlens.columns.survey import SAMPLE_ROWS, survey_of
from somlens.files.frames import table_of
from tests.columns.planned import columns_of, fit, levels_of

N = 70_000


def surprising(n):
    """A sorted table with a surprise in the last row of most columns."""
    rng, rows = np.random.default_rng(0), np.arange(n)
    last = rows == n - 1
    return pl.DataFrame(
        {
            "n": rows,
            "sorted": np.sort(rng.lognormal(0, 2, n)),
            "far": rng.normal(np.where(rows < n - 70, 0, 500)),
            "late fraction": np.where(last, 0.5, rows % 2),
            "late change": last.astype(int),
            "late start": np.where(rows < n // 3, np.nan, rng.normal(5, 1, n)),
            "late level": np.where(last, "rare", rng.choice(["a", "b"], n)),
            "member": rng.random(n) < 0.3,
            "codes first": np.where(rows < n // 3, "1", rng.choice(["x", "y"], n)),
            "weight": rng.integers(0, 3, n) + last,
        }
    )


@pytest.fixture(scope="module")
def frame():
    assert N > 2 * SAMPLE_ROWS
    return surprising(N)


def plan_from(survey):
    return planned(lambda notations: survey, "robust")[0]


def surveys(frame, cuts, overrides):
    parts = pairwise([0, *cuts, len(frame)])
    return [survey_of(table_of(frame[start:stop], start), overrides) for start, stop in parts]


def flat(record):
    """Every field, to eight digits: sums in another order round differently."""
    if isinstance(record, dict | tuple):
        items = record.values() if isinstance(record, dict) else record
        return [leaf for item in items for leaf in flat(item)]
    return [float(f"{record:.8g}") if isinstance(record, float) else record]


def scales(plan):
    return [getattr(column.kind, "scale", None) for column in plan.columns]


def plan_and_counts(survey):
    plan = plan_from(survey)
    return plan, [(c.name, c.cuts, c.counts.tolist(), c.mean) for c in baseline_of(plan, survey)]


def assert_same_plan(first, second):
    assert flat(asdict(first)) == flat(asdict(second))
    assert scales(first) == scales(second)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("overrides", [Overrides(), Overrides(sample_weight="weight")])
def test_batches_merged_in_any_grouping_give_the_plan_of_the_whole(monkeypatch, overrides, as_text):
    monkeypatch.setattr("somlens.columns.survey.SAMPLE_ROWS", 2048)
    frame = surprising(5000).cast(pl.String) if as_text else surprising(5000)
    whole = survey_of(table_of(frame), overrides, whole=True)
    parts = surveys(frame, [0, 1, 700, 700, 3500, 4999], overrides)
    plan, baseline = plan_and_counts(whole)
    for merged in (
        reduce(lambda merged, part: merged.merge(part), parts),
        reduce(lambda merged, part: part.merge(merged), parts[::-1]),
    ):
        assert len(merged.sample.rows) == 2048
        assert merged.n_read == 5000
        own_plan, own_baseline = plan_and_counts(merged)
        assert_same_plan(own_plan, plan)
        assert own_baseline == baseline


def test_late_surprises_are_seen(frame):
    model = fit(frame)
    columns = columns_of(model)
    assert columns["n"].treatment == "an identifier: it counts the rows"
    assert (columns["late fraction"].role, columns["late change"].role) == ("number", "flag")
    assert columns["late start"].remark == f"{N // 3:,} blanks"
    assert levels_of(model, "late level") == ("a", "b", "rare")
    assert levels_of(model, "codes first") == ("1", "x", "y")
    assert columns["far"].remark == ""
    q10, q90 = np.quantile(frame["sorted"], [0.1, 0.9])
    # Turned over, the column is not logged, and so keeps its fence however many rows pass it.
    model = fit(turned := frame.with_columns(-pl.col("sorted")))
    first_capped = frame["sorted"][int(model.encode(turned)[:, 0].argmin())]
    assert first_capped == pytest.approx(q90 + 3 * (q90 - q10), rel=0.01)
    assert columns_of(model)["sorted"].remark.startswith("about 1,")


def test_threads_change_nothing(frame):
    one, two = (fit(frame, n_jobs=n_jobs, weighting="cv") for n_jobs in (1, 2))
    assert columns_of(one) == columns_of(two)
    np.testing.assert_array_equal(one.encode(frame), two.encode(frame))


def test_drift_is_judged_alike_after_a_fit_in_memory_and_one_in_batches(frame):
    table = frame.select("sorted", "member", "late level", code=pl.col("weight") / 2).to_pandas()
    whole, batched = (fit(data, categorical="code") for data in (table, dd.from_pandas(table, 3)))
    assert whole.drift(table[:500]) == batched.drift(table[:500])
    assert whole.drift(table)["verdict"].startswith("No drift")


def test_moments_are_exact_across_tiles_and_far_from_zero():
    rng = np.random.default_rng(0)
    matrix, weights = rng.normal(1.7e9, 1, (9000, 40)), rng.integers(0, 3, 9000) * 1.0
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    moments = survey_of(table_of(matrix), Overrides(), weights).moments
    repeated = matrix.repeat(weights.astype(int), axis=0) - 1.7e9
    np.testing.assert_allclose(moments.mean - 1.7e9, np.nanmean(repeated, axis=0), atol=1e-6)
    np.testing.assert_allclose(moments.sd, np.nanstd(repeated, axis=0), rtol=1e-7)
    np.testing.assert_array_equal(moments.high - 1.7e9, np.nanmax(repeated, axis=0))


def test_a_batch_of_blanks_has_no_say_in_a_column_type():
    parts = [{"a": [None, None]}, {"a": [True, False, True]}, {"a": [None]}]
    first, second, third = (survey_of(table_of(part), Overrides()) for part in parts)
    column = plan_from(first.merge(second).merge(third))["a"]
    assert (column.kind.levels, column.blanks) == (("false", "true"), 3)


def test_the_first_bad_cell_is_named_by_its_row_in_the_whole():
    frame = pl.DataFrame({"a": ["1", "2", "3", "4", "ex1", "6", "y2k"]})
    with pytest.raises(InputError, match="row 4, column 'a': 'ex1'"):
        fit(dd.from_pandas(frame.to_pandas(), chunksize=3))


def test_batches_must_have_the_same_columns():
    first, second = (survey_of(table_of({name: [1]}), Overrides()) for name in "ab")
    with pytest.raises(InputError, match="different columns"):
        first.merge(second)


def test_rows_of_weight_zero_leave_no_trace():
    kept = {"a": ["1", "2", "4"], "b": [0, 1, 0], "c": ["x", "y", "x"], "d": [5, 5, 5]}
    extra = {"a": "oops", "b": np.inf, "c": "z", "d": 6}
    padded = {name: [extra[name], *cells] for name, cells in kept.items()}

    def plan_and_survey(table, weights=None):
        return planned(lambda own: survey_of(table, Overrides(), weights, notations=own), "robust")

    with_extra = plan_and_survey(table_of(padded), np.array([0.0, 1, 1, 1]))
    without = plan_and_survey(table_of(kept))
    assert_same_plan(with_extra[0], without[0])
    assert plan_and_counts(with_extra[1])[1] == plan_and_counts(without[1])[1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "-2"], "row 3, column 'w' is negative"),
        (["1", None], "row 3, column 'w' is blank"),
        (["1", "1e101"], "row 3, column 'w' is too large"),
        (["1", "lots"], "'lots' is not a number"),
        (["0", "0"], "all weights are zero"),
    ],
)
def test_a_bad_column_of_weights_is_named(cells, message, refused):
    pl.DataFrame({"a": [1, 2], "w": cells}).write_csv("t.csv")
    assert message in refused("inspect t.csv --sample-weight w")


@pytest.mark.parametrize(
    ("given", "message"),
    [([1], r"shape \(1,\)"), ([1, np.nan], "row 1 is nan"), ([1, 1e101], "up to 1e")],
)
def test_bad_sample_weights_are_named(given, message):
    with pytest.raises(InputError, match=message):
        fit({"a": [1, 2]}, given)


def test_weights_are_not_taken_twice():
    with pytest.raises(InputError, match="given twice"):
        survey_of(table_of({"a": [1, 2], "w": [1, 1]}), Overrides(sample_weight="w"), np.ones(2))
