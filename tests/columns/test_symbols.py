import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from somlens import InputError, load
from tests.columns.planned import columns_of, fit, values_of
from tests.files.samples import save_workbook

SIZES = [36.5, -4, 12, 7.25, 90, 41, 8, 15, 22, 3, 64, 50]


def sizes(form, *more):
    return {"size": [*(form.format(size) for size in SIZES), *more]}


@pytest.mark.parametrize(
    "form",
    [
        "{} mm",
        "{}mm",
        "{}°C",
        "{} km/h",
        "{} sq ft",
        "{} Stück",
        "{} mL/min/1.73m2",
        "{} x10^9/L",
        "{} mm Hg",
        "{} out of 100",
    ],
)
def test_a_unit_on_every_cell_changes_nothing(form):
    table, bare = sizes(form, "n/a"), sizes("{}", None)
    model = fit(table)
    assert columns_of(model)["size"].treatment.startswith(f"in {form[2:].strip()}, ")
    np.testing.assert_array_equal(model.encode(table), fit(bare).encode(bare))
    np.testing.assert_array_equal(model.encode(table), model.encode(bare))


@pytest.mark.parametrize("form", ["AED {:,.2f}", "${}/mo", "{}x", "{}/100", "{} (1.2-3.4)"])
def test_the_same_text_around_every_number_changes_nothing(form):
    table = {"x": [form.format(abs(size)) for size in SIZES]}
    np.testing.assert_allclose(values_of(fit(table), table, "x"), np.abs(SIZES), rtol=1e-5)


@pytest.mark.parametrize("form", ["Store {}", "T{}", "{0} B{0}", "{0}__{0}"])
def test_numbered_labels_are_no_amounts(form):
    table = {"x": [form.format(number) for number in range(10, 30)] * 3}
    assert columns_of(fit(table))["x"].role == "category"


def test_units_with_decimal_commas_and_plurals(somlens, tmp_path):
    (tmp_path / "t.csv").write_text("size;age\n36,7 mm;1 year\n1.200 mm;12 years\n")
    columns = json.loads(somlens("inspect t.csv --json").out)["columns"]
    treatments = [column["treatment"] for column in columns]
    assert treatments == ["36.7 as 0, 1,200 as 1", "1 as 0, 12 as 1"]


@pytest.mark.parametrize(
    ("form", "odd"),
    [
        ("{} mm", "3 cm"),
        ("{} ms", "3 m"),
        ("{} mW", "3 MW"),
        ("€{}/mo", "£3/mo"),
        ("{}", "3 kg"),
        ("${}", "3 €"),
        ("{}%", "15"),
        ("{}", "15%"),
    ],
)
def test_a_cell_in_another_unit_is_named(form, odd):
    with pytest.raises(InputError, match=f"row 12, column 'size': '{odd}'"):
        fit(sizes(form, odd))


def test_the_case_of_a_unit_may_vary():
    table = sizes("{} mg/L", "5 mg/l")
    np.testing.assert_allclose(values_of(fit(table), table, "size"), [*SIZES, 5], rtol=1e-5)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_signs_that_agree_may_be_mixed_with_bare_numbers():
    table = {"a": ["$5", "7", "USD 2"], "b": ["150%", "0", "0.3"]}
    model = fit(table)
    np.testing.assert_array_equal(model.encode(table), model.encode([[5, 1.5], [7, 0], [2, 0.3]]))
    np.testing.assert_allclose(model.cluster_centers_, [[14 / 3, 0.6]], rtol=1e-6)


def test_batches_must_agree_on_the_unit():
    parts = [pd.DataFrame(sizes(form)) for form in ("{} mm", "{} mm", "{} cm")]
    frame = dd.from_pandas(pd.concat(parts, ignore_index=True), chunksize=len(SIZES))
    assert columns_of(fit(frame.partitions[:2]))["size"].treatment.startswith("in mm, ")
    with pytest.raises(InputError, match=r"'36.5 cm' is not in mm.*one unit"):
        fit(frame)


@pytest.mark.parametrize(("fitted", "new"), [("{} mm", "{} cm"), ("{}", "{}k"), ("${}", "€{}")])
def test_new_rows_in_another_unit_are_refused(fitted, new):
    with pytest.raises(InputError, match=r"row 0, column 'size' is in .* was fitted on"):
        fit(sizes(fitted)).encode(sizes(new))


def test_percentages_are_the_same_in_text_and_in_a_workbook(somlens, tmp_path):
    book = save_workbook(tmp_path, data=[["size"], *([size / 100] for size in SIZES)])
    assert somlens(f"cluster {book} -k 2 --method kmeans -o out").status == 0
    text, bare = sizes("{}%"), {"size": [size / 100 for size in SIZES]}
    from_text, from_book = fit(text), load(tmp_path / "out")
    for model, table in [(from_text, bare), (from_book, text), (from_book, bare)]:
        np.testing.assert_array_equal(model.encode(table), from_text.encode(text))


def test_a_negative_quantity_is_text_to_a_spreadsheet(somlens, tmp_path):
    pl.DataFrame(sizes("{} mm")).write_csv("t.csv")
    fit(sizes("{} mm")).save("m.somlens")
    somlens("predict m.somlens t.csv -o out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[2].startswith("'-4 mm,")
