import datetime as dt
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from somlens.files.table import Table
from tests.files.samples import blanks, dates, parse_numbers

WITH_POINT = {
    "2.75": 2.75, " 12 ": 12, "+3": 3, "-.5": -0.5, "1e-3": 0.001, " 1.5E+3": 1500, "007": 7,
    "1,234": 1234, "1,234,567.5": 1234567.5, "12,34,567": 1234567, "1'234.5": 1234.5,
    "1 234": 1234, "1\u00a0234": 1234, "1\u202f234.5": 1234.5, "$1,200": 1200, "-$5": -5,
    "$-5": -5, "($5.50)": -5.5, "$ (5)": -5, "5-": -5, "−4": -4, " 2e−2": 0.02, "12%": 0.12,
    "-1.5 %": -0.015, "EUR 3": 3, "3 SEK": 3, "3 CHF": 3, "kr. 7": 7, "R$ 9": 9, "１２．５": 12.5,
    "431.–": 431, " $-   ": 0, "\u200b7": 7, "\u200e-7": -7, "١٢٫٥": 12.5, "Rs. 500": 500,
}  # fmt: skip
WITH_COMMA = {
    "2,75": 2.75, "3.112": 3112, "1.234,5 €": 1234.5, "1 234,5": 1234.5, "0,123": 0.123,
    "-1,5e3": -1500, "12,5%": 0.125, "7": 7, "-3,--": -3, "1.234.567": 1234567, "431,-": 431,
}  # fmt: skip


@pytest.mark.parametrize(("spellings", "decimal"), [(WITH_POINT, "."), (WITH_COMMA, ",")])
def test_numbers_as_people_write_them(spellings, decimal):
    values, *_ = parse_numbers(pl.Series(list(spellings)), decimal)
    assert dict(zip(spellings, values, strict=True)) == spellings


@pytest.mark.parametrize(
    ("cells", "decimal"),
    [
        (["ca. 5", "5 kg", "<5", "1,5", "0,123", "1.2.3", "1-2", "--5", "(5", "2²", "12 34"], "."),
        (["2.75", "0.123", "1,2,3", "1.2345", "31.01.2024"], ","),
    ],
)
def test_doubtful_cells_are_misfits_never_values(cells, decimal):
    values, invalid, *_ = parse_numbers(pl.Series(["1", *cells]), decimal)
    assert values.to_list() == [1] + [None] * len(cells)
    assert invalid.to_list() == list(range(1, len(cells) + 1))


def test_spellings_of_missing_are_blank_and_not_misfits():
    column = pl.Series(["NA", " n/a", "NaN", "NULL", "-", "?", "#DIV/0!", "", None, "0"])
    values, invalid, *_ = parse_numbers(column)
    assert values.to_list() == [None] * 9 + [0]
    assert invalid.is_empty()
    assert blanks(column).to_list() == [True] * 9 + [False]


def test_native_types():
    assert parse_numbers(pl.Series([1.5, float("nan")])).values.to_list() == [1.5, None]
    assert parse_numbers(pl.Series([True, False])).values.to_list() == [1, 0]
    assert parse_numbers(pl.Series([Decimal("1.25")]), ",").values.to_list() == [1.25]
    assert parse_numbers(pl.Series(["4", "x"], dtype=pl.Categorical)).invalid.to_list() == [1]
    assert parse_numbers(pl.Series([None, dt.date(2024, 1, 2)])).invalid.to_list() == [1]


def test_dates_and_times():
    yes = ["2024-01-31", "31.01.2024", "1/31/24", "31 Jan 2024", "January 5th, 2024", "Jan-24"]
    yes += ["2024-01-31T09:30:00Z", "1/31/2024 9:30 PM", "09:30", "2024年1月31日", "2024-01"]
    no = ["2024", "1.5", "N1A1", "1.234.567", "May", "Market 12", "1-5", None]
    assert dates(pl.Series(yes + no)).to_list() == [True] * len(yes) + [False] * len(no)


@pytest.mark.parametrize("decimal", ".,")
def test_columns_parsed_in_a_stack_are_those_that_need_nothing_more(decimal):
    cells = {
        "point": ["1.5", None, "-2e3"],
        "comma": ["1,5", "7", None],
        "whole": ["1", "NaN", "inf"],
        "money": ["1", "2", "$3"],
        "word": ["1", "n/a", "3"],
    }
    table = Table(pl.DataFrame(cells), decimal=decimal)
    assert set(table.bare_numbers) == {"whole", "point" if decimal == "." else "comma"}
    for name, values in table.bare_numbers.items():
        np.testing.assert_array_equal(values, table.numbers(name).values.to_numpy())
