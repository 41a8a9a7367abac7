from functools import reduce

import numpy as np
import pytest

from somlens.columns.overrides import Overrides
from somlens.columns.plan import plan_from
from somlens.columns.survey import Survey, survey_of
from somlens.errors import InputError
from somlens.files.frames import table_of
from somlens.files.opening import read_table
from somlens.files.writing.output import write_table
from tests.files.samples import read, save_workbook, values

SIZES = [36.5, -4, 12, 7.25, 90, 41, 8, 15, 22, 3, 64, 50]


def plan_columns(table):
    return plan_from(survey_of(table, Overrides(), whole=True))


def sizes(form, *more):
    return table_of({"size": [*(form.format(size) for size in SIZES), *more]})


@pytest.mark.parametrize("form", ["{} mm", "{}mm", "{}°C", "{} km/h", "{} sq ft", "{} Stück"])
def test_a_unit_on_every_cell_changes_nothing(form):
    table, bare = sizes(form, "n/a"), sizes("{}", None)
    plan = plan_columns(table)
    assert plan["size"].treatment.startswith(f"in {form[2:].strip()}, ")
    np.testing.assert_array_equal(plan.encode(table).values, plan_columns(bare).encode(bare).values)
    np.testing.assert_array_equal(plan.encode(table).values, plan.encode(bare).values)


def test_units_with_decimal_commas_and_plurals(tmp_path):
    table = read(tmp_path, "size;age\n36,7 mm;1 year\n1.200 mm;12 years\n")
    assert (values(table, "size"), values(table, "age")) == ([36.7, 1200], [1, 12])


@pytest.mark.parametrize(
    ("form", "odd"),
    [
        ("{} mm", "3 cm"),
        ("{} ms", "3 m"),
        ("{}k", "300"),
        ("{}", "3 kg"),
        ("${}", "3 €"),
        ("{}%", "15"),
        ("{}", "15%"),
    ],
)
def test_a_cell_in_another_unit_is_named(form, odd):
    with pytest.raises(InputError, match=f"row 12, column 'size': '{odd}'"):
        plan_columns(sizes(form, odd))


def test_signs_that_agree_may_be_mixed_with_bare_numbers():
    assert values(table_of({"a": ["$5", "7", "USD 2"]}), "a") == [5, 7, 2]
    assert values(table_of({"a": ["150%", "0", "0.3"]}), "a") == [1.5, 0, 0.3]


def test_batches_must_agree_on_the_unit():
    surveys = [survey_of(sizes(form), Overrides()) for form in ("{} mm", "{} mm", "{} cm")]
    assert plan_from(reduce(Survey.merge, surveys[:2]))["size"].kind.symbol == "mm"
    with pytest.raises(InputError, match="one unit"):
        plan_from(reduce(Survey.merge, surveys))


@pytest.mark.parametrize(("fitted", "new"), [("{} mm", "{} cm"), ("{}", "{}k"), ("${}", "€{}")])
def test_new_rows_in_another_unit_are_refused(fitted, new):
    with pytest.raises(InputError, match=r"row 0, column 'size' is in .* was fitted on"):
        plan_columns(sizes(fitted)).encode(sizes(new))


def test_percentages_are_the_same_in_text_and_in_a_workbook(tmp_path):
    text = sizes("{}%")
    book = read_table(save_workbook(tmp_path, data=[["size"], *([size / 100] for size in SIZES)]))
    for plan in map(plan_columns, (text, book)):
        np.testing.assert_array_equal(plan.encode(text).values, plan.encode(book).values)


def test_a_negative_quantity_is_text_to_a_spreadsheet(tmp_path):
    table = sizes("{} mm")
    plan_columns(table)
    write_table(table, table.cells.rename({"size": "copy"}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[2] == "'-4 mm,'-4 mm"
