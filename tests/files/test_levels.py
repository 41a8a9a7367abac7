import pytest

from somlens.columns.levels import BLANK, UNSEEN, codes_in
from somlens.columns.planning import plan_columns
from somlens.columns.typed import truth_labels
from somlens.files.frames import table_of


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
    table = table_of({"c": [word, *others] * 4})
    column = plan_columns(table)["c"]
    assert set(column.levels) == ({word, *others} if is_value else set(others))
    assert column.blanks == (0 if is_value else 4)
    assert (codes_in(table, "c", column.levels)[0] == BLANK) != is_value
    assert truth_labels(table, "c")[1] == column.levels


def test_a_word_that_marks_blanks_among_numbers_marks_them_everywhere():
    table = table_of({"state": ["NA", "NY", "CA"] * 4, "age": ["3", "NA", "5", "8"] * 3})
    assert plan_columns(table)["state"].levels == ("CA", "NY")


def test_mostly_none_is_a_category_unless_the_rest_are_remarks():
    table = table_of(
        {
            "plan": ["None"] * 160 + ["Basic", "Pro"] * 20,
            "remark": ["None"] * 160 + [f"called {n} times" for n in range(40)],
        }
    )
    assert [column.kind for column in plan_columns(table).columns] == ["category", "blank"]


def test_yes_and_no_match_however_they_are_spelled():
    table = table_of({"c": ["Y", "FALSE", "1", "maybe"]})
    assert codes_in(table, "c", ("No", "Yes")).tolist() == [1, 0, 1, UNSEEN]
    assert codes_in(table, "c", ("F", "M")).tolist() == [UNSEEN] * 4
