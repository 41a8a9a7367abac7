import numpy as np
import pytest

from somlens.columns.levels import truth_labels
from somlens.files.frames import table_of
from tests.columns.planned import columns_of, fit, levels_of


@pytest.mark.parametrize(
    ("word", "others", "is_value"),
    [
        ("None", ["Basic", "Pro"], True),
        ("None", ["Gold"], True),
        ("Unknown", ["Married", "Single"], True),
        ("NA", ["EU", "APAC"], True),
        ("Na", ["Ca", "K"], True),
        ("None", ["True", "False"], False),
        ("NA", ["YES", "NO"], False),
        ("NA", ["M", "F"], False),
        ("NA", ["MALE", "FEMALE"], False),
        ("N/A", ["EU", "APAC"], False),
    ],
)
def test_a_word_for_missing_may_be_a_value(word, others, is_value):
    table = {"c": [word, *others] * 4}
    model = fit(table)
    assert set(levels_of(model, "c")) == ({word, *others} if is_value else set(others))
    assert columns_of(model)["c"].remark == ("" if is_value else "4 blanks")
    assert model.assign(table)["note"][0] == (None if is_value else "no usable values")
    assert truth_labels(table_of(table), "c")[1] == levels_of(model, "c")


def test_a_word_that_marks_blanks_among_numbers_marks_them_everywhere():
    model = fit({"state": ["NA", "NY", "CA"] * 4, "age": ["3", "NA", "5", "8"] * 3})
    assert levels_of(model, "state") == ("CA", "NY")


def test_mostly_none_is_a_category_unless_the_rest_are_remarks():
    plan, remark = ["Basic", "Pro"] * 20, [f"called {n} times" for n in range(40)]
    columns = columns_of(fit({"plan": ["None"] * 160 + plan, "remark": ["None"] * 160 + remark}))
    assert (columns["plan"].role, columns["remark"].treatment) == ("category", "mostly blank (80%)")


def test_yes_and_no_match_however_they_are_spelled():
    new = {"c": ["Y", "FALSE", "1", "maybe"]}
    np.testing.assert_array_equal(fit({"c": ["No", "Yes"]}).encode(new)[:, 0], [1, 0, 1, np.nan])
    assert fit({"c": ["F", "M"]}).assign(new)["note"].str.contains("unseen").to_list() == [True] * 4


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
    table = {"kind": [stray, usual, usual, "z", "z", "z", "z"]}
    model = fit(table, weighting="cv")
    assert levels_of(model, "kind") == truth_labels(table_of(table), "kind")[1] == (usual, "z")
    assert model.encode(table)[:, 0].tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert model.feature_weights_[0] == pytest.approx(np.sqrt(3 / 4))  # The counts are 3 and 4.


def test_short_codes_that_differ_only_in_case_stay_apart():
    model, new = fit({"gene": ["AA", "Aa", "aa"] * 2}), {"gene": ["aa", "Aa", "aA"]}
    assert model.encode(new)[:2].tolist() == [[0, 0, 1], [0, 1, 0]]
    assert "unseen value 'aA'" in model.assign(new)["note"][2]


def test_known_classes_are_in_natural_order():
    codes, classes = truth_labels(table_of({"class": [10.0, 9.0, np.nan, 10.0]}), "class")
    assert (codes.tolist(), classes) == ([1, 0, -1, 1], ("9", "10"))
