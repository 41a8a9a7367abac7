import datetime
import re
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from somlens import InputError, load
from tests.columns.planned import columns_of, fit, levels_of

N = 60
ROWS = np.arange(N)
UNIQUE = np.random.default_rng(0).choice(90_000, N, replace=False) + 300


def cycle(*values):
    return [values[row % len(values)] for row in ROWS]


def fitted(name, cells, **options):
    """A fit on one column, beside another that is always usable."""
    return fit({name: cells, "other": np.arange(len(cells)) / 7}, **options)


def column(name, cells, **options):
    return columns_of(fitted(name, cells, **options))[name]


REASONS = {
    "identifier": "^an identifier",
    "date": "^dates",
    "text": "^free text",
    "constant": "^constant",
    "blank": "^(all|mostly) blank",
}
KINDS = [
    ("income", UNIQUE, "number"),
    ("income", np.sort(UNIQUE), "number"),
    ("amount_paid", UNIQUE, "number"),
    ("Reynolds number", UNIQUE, "number"),
    ("price index", UNIQUE % 9000 + 1000, "number"),
    ("year", ROWS + 1950, "number"),
    ("hour", ROWS % 24, "number"),
    ("month", [f"{row % 12 + 1:02}" for row in ROWS], "number"),
    ("pipe ID", UNIQUE / 7, "number"),
    ("price", cycle("$1,200", "n/a", "3.5", "(7)"), "number"),
    ("n", ROWS + 1, "identifier"),
    ("PassengerId", UNIQUE, "identifier"),
    ("USERID", UNIQUE, "identifier"),
    ("客户编号", UNIQUE, "identifier"),
    ("customer_id", UNIQUE[ROWS // 3], "identifier"),
    ("Unnamed: 0", ROWS[::-1], "identifier"),
    ("Sample Number", ROWS % 25 + 1, "identifier"),
    ("account no", UNIQUE + 100_000, "identifier"),
    ("agent", [f"{value:06}" for value in UNIQUE], "identifier"),
    ("card", UNIQUE + 4 * 10**17, "identifier"),
    ("email", [f"u{value}@example.org" for value in UNIQUE], "identifier"),
    ("invoice id", ["C17", *map(str, UNIQUE[1:])], "identifier"),
    ("joined", cycle("04/09/2012", "21/08/2013", ""), "date"),
    ("joined", cycle(datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)), "date"),
    ("order_date", cycle(20200131, 20211201, 20220505), "date"),
    ("timestamp", UNIQUE + 1_700_000_000, "date"),
    ("Date Egg", 39_000 + UNIQUE / 90, "date"),
    ("joined", UNIQUE % 400 + 44_900, "date"),
    ("member", cycle("yes", "no", "no\0", "\u200byes"), "flag"),
    ("sales to date", 9000 + UNIQUE // 9, "number"),
    ("remark", [f"called back after {value} days" for value in UNIQUE], "text"),
    ("member", cycle(0, 1), "flag"),
    ("plan", cycle(3.5, 7, None), "flag"),
    ("member", cycle("yes", " no", "no ", "NA"), "flag"),
    ("member", cycle(True, False), "flag"),
    ("size", cycle("S", "M", "L"), "category"),
    ("term", cycle("12 months", "36 months", "60 months"), "number"),
    ("size", cycle("1 Small", "2 Medium", "3 Large"), "ordinal"),
    ("ticket", [f"{value}A" for value in UNIQUE], "identifier"),
    ("address", [f"{value} Main Street" for value in UNIQUE], "identifier"),
    ("Postal Code", UNIQUE[ROWS // 6], "identifier"),
    ("zip code", UNIQUE[ROWS // 6], "identifier"),
    ("product_code", UNIQUE[ROWS // 6] + 100_000, "identifier"),
    ("productid", UNIQUE, "identifier"),
    ("Kundennummer", UNIQUE, "identifier"),
    ("InvoiceNo", ["C536379", *map(str, ROWS[1:] // 3 + 536_365)], "identifier"),
    ("GEOID", UNIQUE[ROWS // 2], "identifier"),
    ("county FIPS code", UNIQUE[ROWS // 6], "identifier"),
    ("Customer No", ROWS % 20 * 7 + 103, "identifier"),
    ("mobile", UNIQUE[ROWS // 4] + 7 * 10**9, "identifier"),
    ("contact", [f"(555) 010-{1000 + row // 4}" for row in ROWS], "identifier"),
    ("Last Name", [f"Name{row // 4}" for row in ROWS], "identifier"),
    ("column_1", np.sort(UNIQUE), "identifier"),
    ("mobile", UNIQUE % 300, "number"),
    ("checking account", UNIQUE % 80_000 + 10_000, "number"),
    ("posts created", UNIQUE % 40_000 + 8000, "number"),
    ("ID card fee", UNIQUE, "number"),
    ("member", cycle("Yes", "no", "Y", "N"), "flag"),
    ("seat", [f"{row // 6}{'ABCDEF'[row % 6]}" for row in ROWS], "identifier"),
    ("deck", cycle("A", "B", "1"), "category"),
    ("SEQN", ROWS + 93_703, "identifier"),
    ("county code", UNIQUE + 1000, "identifier"),
    ("orders per id", cycle(1, 4, 2, 3), "number"),
    ("five", cycle(5), "constant"),
    ("nearly", cycle(3000.3, np.nextafter(3000.3, 4000)), "constant"),
    ("region", cycle(*["north"] * 29, None), "constant"),
    ("rare", cycle(1.5, None, None, 2.5, None, None, 3.5, None, None), "blank"),
    ("rare", cycle("a", "", "", "b", "NA"), "blank"),
    ("empty", cycle(None), "blank"),
]


@pytest.mark.parametrize(("name", "cells", "kind"), KINDS)
def test_kinds_are_told_apart_typed_or_as_text(name, cells, kind):
    as_text = [None if cell is None else str(cell) for cell in np.array(cells, object)]
    for found in (column(name, cells), column(name, as_text)):
        assert found.role == ("skipped" if kind in REASONS else kind)
        assert re.search(REASONS.get(kind, "."), found.treatment)


def test_neighbouring_float32_values_are_constant():
    cells = np.array([3000.3, np.nextafter(np.float32(3000.3), np.float32(4000))], np.float32)
    assert column("x", cells).treatment == "constant"
    assert fit(np.column_stack([cells, np.float32([1, 2])])).cluster_centers_[
        0, 0
    ] == pytest.approx(3000.3)


def test_an_array_has_no_identifiers_and_keeps_sparse_columns():
    matrix = np.column_stack([ROWS, np.where(ROWS % 4, np.nan, UNIQUE)])
    assert fit(matrix).columns_["role"].to_list() == ["number"] * 2


def test_a_declared_category_of_numbers_is_a_category():
    frame = pd.DataFrame({"cylinders": pd.Categorical(cycle(4, 10, 6))})
    assert levels_of(fit(frame), "cylinders") == ("4", "6", "10")


def test_lists_and_bytes_are_skipped():
    for frame in (pl.DataFrame, pd.DataFrame):
        model = fit(frame({"a": [[1], [2, 3]], "b": [b"\xff", b"a"], "c": [1, 2]}))
        assert (
            model.columns_["treatment"].to_list()[:2] == ["holds lists, bytes or other objects"] * 2
        )


def test_a_name_overrules_a_guess_but_a_glob_does_not():
    assert column("id", UNIQUE, use="id").role == "number"
    assert column("id", UNIQUE, use="i*,other").role == "skipped"
    assert column("rare", cycle(1, 2, 3, *[None] * 7), use="rare").remark == "42 blanks"
    model = fitted("id", cycle(7.0, 30.0, 100.0), categorical="id")
    assert levels_of(model, "id") == ("7", "30", "100")


@pytest.mark.parametrize("row", [0, 1100, 39_999])
def test_text_among_numbers_is_named_unless_the_user_decides(row, refused):
    cells = pl.Series("age", np.arange(40_000) % 50).cast(pl.String).scatter(row, "ten")
    frame = pl.DataFrame({"age": cells, "kg": np.arange(40_000) / 7})
    with pytest.raises(InputError, match=f"row {row}, column 'age': 'ten'.*`ignore=`"):
        fit(frame)
    frame.write_csv("pets.csv")
    message = refused("inspect pets.csv")
    assert re.search(f"pets.csv, row {row + 2}, column 'age': 'ten'.*--ignore", message)
    assert columns_of(fit(frame, ignore="age"))["age"].role == "skipped"
    assert columns_of(fit(frame, categorical="age"))["age"].treatment.endswith("of 51 values")


def test_decimal_commas_in_a_frame_are_read_unless_a_cell_has_a_point():
    cells = [f"{value},5" for value in UNIQUE]
    assert fitted("kg", cells).cluster_centers_[0, 0] == pytest.approx(UNIQUE.mean() + 0.5)
    with pytest.raises(InputError, match=r"row 0, column 'kg'.*with one mark\. Otherwise"):
        column("kg", [*cells, "2.5"])


def test_infinity_is_named():
    matrix = np.ones((5, 2))
    matrix[3, 1] = -np.inf
    with pytest.raises(InputError, match="row 3, column 'x1' holds infinity"):
        fit(matrix)


def test_too_many_levels_are_skipped_or_refused():
    towns = [f"town{row // 3}" for row in range(3003)]
    assert column("town", towns[:3000]).role == "category"
    assert column("town", towns).role == "skipped"
    with pytest.raises(InputError, match="'town' has over 1,000 different values"):
        column("town", towns, categorical="town")


def test_an_identifier_that_repeats_is_told(somlens):
    pl.DataFrame({"customer_id": UNIQUE[ROWS // 4], "total": UNIQUE / 7}).write_csv("t.csv")
    assert "An identifier repeats: customer_id" in somlens("cluster t.csv -k 2 --no-report").err
    assert "repeats" not in column("customer_id", UNIQUE).treatment


def test_the_results_of_earlier_runs_are_skipped(somlens):
    pl.DataFrame({"confidence": UNIQUE / 7, "size": UNIQUE % 97}).write_csv("t.csv")
    for source, folder in ("t.csv", "a"), ("a/clusters.csv", "b"), ("b/clusters.csv", "c"):
        somlens(f"cluster {source} -k 3 -o {folder} --no-report")
    fitted = load("c").columns_.filter(pl.col("role") != "skipped")
    assert fitted["column"].to_list() == ["confidence", "size"]
    assert column("cluster", ROWS % 3).role == "number"


def test_no_cell_of_a_skipped_column_is_in_the_model_or_the_report(somlens):
    secrets = {"token": "hunter-two", "vault": 73914682, "key": "sk4f9a77c1e0b2d6"}
    frame = pl.DataFrame({"size": UNIQUE / 7, **secrets})
    frame.with_columns(key=pl.when(pl.col("size") > 3000).then("key")).write_csv("t.csv")
    said = somlens("cluster t.csv -k 2").err
    kept = said + "".join(path.read_text("utf-8") for path in Path("t.somlens").glob("[rf]*"))
    kept += ZipFile("t.somlens/model.somlens").read("model.json").decode()
    assert not any(str(secret) in kept.replace(",", "") for secret in secrets.values())


def test_a_constant_column_has_its_place_in_every_result():
    matrix = np.column_stack([ROWS / 7, np.full(N, 3), UNIQUE])
    model = fit(matrix, method="two-stage")
    features = model.encode(matrix)
    assert features.shape[1] == len(model.feature_weights_) == model.som_.codebook_.shape[-1] == 3
    np.testing.assert_array_equal(model.som_.transform(features), model.transform(matrix))
