import numpy as np
import polars as pl
import pytest

from somlens.columns.overrides import Overrides
from somlens.columns.planning import MAX_INDICATORS, plan_columns
from somlens.columns.typed import row_weights, truth_labels, typed_values
from somlens.errors import InputError
from somlens.files.frames import table_of

PETS = {
    "kg": [2, 4, 6, 10],
    "kind": ["cat", "dog", "fox", "cat"],
    "tame": [True, True, False, True],
    "chips": [0, 1, 1, 0],
}
PLAN = plan_columns(table_of(PETS))
NAN = np.nan


def encode(rename=None, **changes):
    columns = {name: cells for name, cells in (PETS | changes).items() if cells is not None}
    return PLAN.encode(table_of(columns), rename)


def test_worked_by_hand():
    assert [feature.name for feature in PLAN.features] == [
        "kg", "kind=cat", "kind=dog", "kind=fox", "tame", "chips",
    ]  # fmt: skip
    expected = [[0, 1, 0, 0, 1, 0], [0.25, 0, 1, 0, 1, 1], [0.5, 0, 0, 1, 0, 1], [1, 1, 0, 0, 1, 0]]
    assert encode().values.tolist() == expected
    assert encode().notes.to_list() == [None] * 4


def test_columns_match_by_name_and_others_are_left_alone():
    shuffled = {"extra": ["?", "inf", "x", "y"], **dict(reversed(PETS.items()))}
    np.testing.assert_array_equal(PLAN.encode(table_of(shuffled)).values, encode().values)


def test_a_row_encodes_alone_as_it_does_in_a_large_table():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.lognormal(size=(9000, 40)))
    frame.insert_column(5, pl.Series("kind", rng.choice(list("abc"), 9000)))
    plan = plan_columns(table_of(frame))
    whole = plan.encode(table_of(frame))
    for row in (0, 4096, 8999, whole.notes.is_not_null().arg_true()[-1]):
        alone = plan.encode(table_of(frame[row]))
        np.testing.assert_array_equal(alone.values[0], whole.values[row])
        assert alone.notes[0] == whole.notes[row]
    assert plan.encode(table_of(frame[:0])).values.shape == (0, 43)


@pytest.mark.parametrize("tame", [["TRUE", "True ", "false", "true"], [1, 1, 0, 1], [1.0, 1, 0, 1]])
def test_another_spelling_of_a_level_is_that_level(tame):
    other = encode(tame=tame, kind=["Cat", " dog", "FOX", "cat"], kg=["2", "4.0", "$6", "10"])
    np.testing.assert_array_equal(other.values, encode().values)


@pytest.mark.parametrize(
    ("usual", "stray"),
    [
        ("male", "MALE"),
        ("male", "male."),
        ("male", "ｍａｌｅ"),
        ("m", "M"),
        ("café", "cafe\u0301"),
        ("o'clock tea", "o’clock\u00a0 tea"),
        ("1", "1.0"),
    ],
)
def test_a_stray_spelling_in_the_fitted_rows_makes_no_new_level(usual, stray):
    table = table_of({"kind": [stray, usual, usual, "z", "z", "z", "z"]})
    plan = plan_columns(table)
    assert (plan["kind"].levels, plan["kind"].counts) == ((usual, "z"), (3, 4))
    assert plan.encode(table).values[:, 0].tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert truth_labels(table, "kind")[1] == (usual, "z")


def test_short_codes_that_differ_only_in_case_stay_apart():
    plan = plan_columns(table_of({"gene": ["AA", "Aa", "aa"] * 2}))
    codes = typed_values(plan, table_of({"gene": ["aa", "Aa", "aA"]}))["gene"]
    assert codes.tolist() == [2, 1, -2]


def test_a_missing_column_is_named_with_the_closest_and_can_be_renamed():
    with pytest.raises(InputError, match=r"lacks the column 'kg'.*is 'Kgs'.*rename it"):
        encode(kg=None, Kgs=PETS["kg"], owner=list("abcd"))
    with pytest.raises(InputError, match=r"lacks the columns 'kg', 'tame'. Add what is missing"):
        encode(kg=None, tame=None, owner=list("abcd"))
    with pytest.raises(InputError, match="Did you mean 'Kgs'"):
        encode({"Kgss": "kg"}, kg=None, Kgs=PETS["kg"])
    swapped = encode({"kg": "chips", "chips": "kg"}, kg=PETS["chips"], chips=PETS["kg"])
    np.testing.assert_array_equal(swapped.values, encode().values)


def test_arrays_match_by_position():
    rows = list(zip(*PETS.values(), strict=True))
    np.testing.assert_array_equal(PLAN.encode(table_of(rows)).values, encode().values)
    from_rows = plan_columns(table_of(rows))
    np.testing.assert_array_equal(from_rows.encode(table_of(PETS)).values, encode().values)
    with pytest.raises(InputError, match="3 columns, but the model was fitted on 4"):
        PLAN.encode(table_of(np.ones((2, 3))))


def test_odd_rows_are_noted_and_still_placed():
    encoded = encode(
        kg=[1e300, 17, None, None],
        kind=["owl", "cat", "owl", None],
        tame=[True, True, None, None],
        chips=[0, 2, None, None],
    )
    assert encoded.notes.to_list() == [
        "far out of range: 1e+300 in kg; unseen value 'owl' in kind",
        "far out of range: 2 in chips",
        "no usable values; unseen value 'owl' in kind",
        "no usable values",
    ]
    np.testing.assert_array_equal(encoded.values[0], [4, NAN, NAN, NAN, 1, 0])
    assert np.isnan(encoded.values[2:]).all()


def test_a_note_stays_short():
    plan = plan_columns(table_of(np.arange(24).reshape(3, 8)))
    assert plan.encode(table_of(np.full((1, 8), 999))).notes[0].endswith("in x4; and 3 more")


def test_a_logged_column_takes_zero_and_less():
    plan = plan_columns(table_of(np.random.default_rng(0).lognormal(size=(200, 1))))
    assert "log" in plan["x0"].treatment
    assert (plan.encode(table_of([[0], [-5]])).values > -1).all()


@pytest.mark.parametrize(
    ("cell", "message"), [("ten", "column 'kg': 'ten' is not"), (np.inf, "column 'kg' holds inf")]
)
def test_a_bad_cell_in_new_rows_is_named(cell, message):
    with pytest.raises(InputError, match=f"row 2, {message}"):
        encode(kg=[1, 2, cell, 4])


def test_rare_levels_are_known_but_have_no_indicator():
    towns = [f"t{town}" for town in range(40) for _ in range(town + 2)]
    plan = plan_columns(table_of({"town": towns}))
    encoded = plan.encode(table_of({"town": ["t0", "t39"]}))
    assert encoded.values.shape == (2, MAX_INDICATORS)
    assert encoded.values.sum(axis=1).tolist() == [0, 1]
    assert encoded.notes.null_count() == 2
    assert plan["town"].treatment == "indicators for the commonest 30 of 40 values"


def test_typed_values_are_unfenced_and_described_columns_are_optional():
    plan = plan_columns(table_of(PETS), Overrides(describe="kind,tame", sample_weight="chips"))
    new = table_of({"kg": ["1e9", "NA"], "kind": ["fox", None], "chips": [3, 0]})
    typed = typed_values(plan, new)
    assert list(typed) == ["kg", "kind"]
    np.testing.assert_array_equal(typed["kg"], [1e9, NAN])
    assert typed["kind"].tolist() == [1, -1]
    assert row_weights(plan, new).tolist() == [3, 0]


def test_truth_labels():
    codes, classes = truth_labels(table_of({"class": [10.0, 9.0, NAN, 10.0]}), "class")
    assert (codes.tolist(), classes) == ([1, 0, -1, 1], ("9", "10"))
