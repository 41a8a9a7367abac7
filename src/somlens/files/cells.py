"""Whole columns of cells as blanks, numbers and dates, at the speed of Polars.

What is left over here is read one distinct value at a time, in `meaning/`.
"""

import math
from typing import NamedTuple

import polars as pl

from somlens.files.meaning.quantities import (
    CURRENCY,
    PLAIN_CHARACTERS,
    UNIT_OF_MEASURE,
    digits_pattern,
)
from somlens.files.meaning.vocabulary import BLANK_SPELLINGS, DOUBTFUL

_DIGIT = "0-9０-９٠-٩۰-۹"
# This quick pattern matches every formatted number, and few words.
_MAYBE_NUMBER = (
    rf"^[^{_DIGIT}]{{0,7}}[{_DIGIT}][{_DIGIT}.,'’\s，．٫]*(?:[eE].?[0-9]+)?[^{_DIGIT}]{{0,6}}$"
    r"|^\p{Sc}\s*-$|^-\s*\p{Sc}$"
)
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
# Only a day and a whole year around it show that a foreign word is a month.
_FOREIGN = (
    r"\d{1,2}(?:\.|er| de)? ?(?:j[aäu]|f[eé]|m[aäe]|a[bgopuv]|se|o[cktu]|no|d[eéi]|en|g[ei]|lu)"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = "|".join(
    [
        r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
        r"\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d{2})",
        r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])",
        rf"{_FOREIGN}[a-zéû]{{1,8}}\.? (?:de )?\d{{4}}",
        r"\d{4}年\d{1,2}月(?:\d{1,2}日)?",
        rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}\.?[- /]?)?{_MONTH}[- /]?(?:{_DAY},? )?(?:\d{{4}}|\d\d)",
    ]
)
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
_DATE_OR_TIME = rf"(?i)^(?:(?:{_DATE})(?:(?:t|,? +){_TIME})?|{_TIME})$"


class Numbers(NamedTuple):
    """A column read as numbers."""

    values: pl.Series
    """Float64, with null for blank and invalid cells. Infinity is kept, and NaN never occurs."""
    invalid: pl.Series
    """The rows, in order, whose cells are neither numbers nor blanks."""
    formatted: pl.Series
    """The rows whose cells hold more than a number, such as thousands marks or a currency."""
    symbol: str = ""
    """The unit of measure that every cell has, in a column that is read as a whole."""


def parse_numbers(column: pl.Series, decimal: str = ".") -> Numbers:
    """Read cells of any type as numbers, each on its own. `12%` is 0.12, as in a spreadsheet.

    >>> numbers = parse_numbers(pl.Series(["1.234,5 €", "n/a", "ten", "(7%)"]), ",")
    >>> numbers.values.to_list(), numbers.invalid.to_list()
    ([1234.5, None, None, -0.07], [2])
    """
    no_rows = formatted = pl.Series(dtype=pl.UInt32)
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return Numbers(_without_nan(column.cast(pl.Float64)), no_rows, no_rows)
    if not is_text(column.dtype):
        nothing = pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
        return Numbers(nothing.alias(column.name), column.is_not_null().arg_true(), no_rows)
    text = column.cast(pl.String)
    values = plain_values(text, decimal)
    if values.null_count() == text.null_count():
        return Numbers(_without_nan(values), no_rows, no_rows)
    rows = (values.is_null() & text.is_not_null()).arg_true()
    rest = text.gather(rows).str.strip_chars()
    rows, rest = rows.filter(filled := ~blanks(rest)), rest.filter(filled)
    # The full pattern is slow to build and to run, so words never reach it.
    candidates = rest.str.contains(_MAYBE_NUMBER)
    if candidates.any():
        found = _formatted_numbers(rest.filter(candidates), decimal)
        values = values.scatter(rows.filter(candidates), found)
        fits = values.gather(rows).is_not_null()
        rows, formatted = rows.filter(~fits), rows.filter(fits)
    return Numbers(_without_nan(values), rows, formatted)


def _without_nan(values: pl.Series) -> pl.Series:
    # `fill_nan` runs a query, which on a short column takes ten times as long as the parsing.
    return values.fill_nan(None) if math.isnan(values.sum()) else values


def blanks(column: pl.Series) -> pl.Series:
    """Which cells are null, NaN, or a spelling of "missing"."""
    if column.dtype.is_float():
        return column.is_nan().fill_null(True)
    if not is_text(column.dtype):
        return column.is_null()
    spelling = column.cast(pl.String).str.strip_chars().str.to_lowercase()
    return spelling.is_in(BLANK_SPELLINGS).fill_null(True)


def dates(column: pl.Series) -> pl.Series:
    """Which cells hold a date or a time of day."""
    if is_text(column.dtype):
        text = column.cast(pl.String).str.strip_chars()
        return text.str.contains(_DATE_OR_TIME).fill_null(False)
    return column.is_not_null() & column.dtype.is_temporal()


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def plain_values(text: pl.Series, decimal: str) -> pl.Series:
    """The values of cells with only digits, a sign and a decimal mark. This is the fast path."""
    if decimal == ",":
        text = text.str.replace_many([".", ","], ["_", "."])
    return text.cast(pl.Float64, strict=False)


def _formatted_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """The values of cells with thousands marks, currency, percent or an accountant's minus."""
    digits = digits_pattern(decimal)
    amount = rf"(?:{CURRENCY}\s*)?{digits}\s*(?:{CURRENCY}|%)?"
    signed = rf"[-+]?\s*{amount}|{amount}-|{CURRENCY}\s*-\s*{digits}"
    # `5,-` is five and no cents, and `$ -` is how accounts show zero.
    text = text.str.replace_many(PLAIN_CHARACTERS).str.replace(r"([0-9])[.,]-+", "$1")
    text = text.str.replace(rf"^(?:{CURRENCY}\s*-|-\s*{CURRENCY})$", "0")
    fits = text.str.contains(rf"^(?:{signed}|(?:{CURRENCY}\s*)?\(\s*{amount}\s*\))$")
    negative = text.str.contains(r"^[^0-9]*[-(]|-$")
    # The point of "kr." and the E of "EUR" are no part of the number.
    decoration = rf"(?:kr|Rs)\.|[eE][A-Z]|[^-+0-9eE{decimal}]"
    bare = text.str.replace_all(decoration, "").str.strip_chars("-+")
    sizes = bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    percent = text.str.contains("%", literal=True)
    divisors = pl.when(percent).then(100).otherwise(1) * pl.when(negative).then(-1).otherwise(1)
    return pl.select(pl.when(fits).then(sizes / divisors)).to_series()


# Without a space only a known unit will do: "1042A" is a code.
_QUANTITY = (
    r"^\s*(?<number>[-+−]?[0-9.,'’\s]*[0-9])"
    rf"(?:\s*(?<known>(?i:{UNIT_OF_MEASURE}))"
    r"|\s+(?<other>(?:sq\.? ?|fl )?[\p{L}/²³]{1,12}))\.?\s*$"
)


def read_numbers(column: pl.Series, decimal: str) -> Numbers:
    """Read a column as numbers, which may all have one unit of measure.

    >>> values, invalid, _, unit = read_numbers(pl.Series(["3.5 mm", "NA", "12mm"]), ".")
    >>> values.to_list(), invalid.to_list(), unit
    ([3.5, None, 12.0], [], 'mm')
    """
    numbers = parse_numbers(column, decimal)
    if len(numbers.invalid) and not numbers.values.count() and column.dtype == pl.String:
        return _with_one_symbol(column, numbers, decimal)
    return numbers


def undecorated(text: pl.Series) -> pl.Series:
    """The cells without any limit before their number, or unit, suffix or footnote after it.

    >>> undecorated(pl.Series(["<0,5", "1,2 Mio. €", "12.3 p", "3,5*", "v1.2"])).to_list()
    ['0,5', '1,2', '12.3', '3,5', 'v1.2']
    """
    ending = r"([0-9])\s*(?:[\p{L}*†‡‰°/²³+]{1,12}\.?\s*){1,2}\p{Sc}?$"
    return text.str.strip_chars_start("'<>=≤≥~ ").str.replace(ending, "$1")


def count_hundreds(text: pl.Series) -> int:
    """How many different cells are a whole number of three digits, such as `635`."""
    return text.filter(text.str.contains(r"^[^0-9.,]*[1-9][0-9][0-9][^0-9.,]*$")).n_unique()


def mark_beside_thousands(text: pl.Series, doubtful: pl.Series) -> str | None:
    """The decimal mark, if a column shows that the mark in its `doubtful` cells is for thousands.

    Whoever writes `1,250` for one and a quarter would also write `635,000`, and not `635`.
    """
    padded = doubtful.filter(doubtful.str.contains("[.,][0-9][0-9]0"))
    # In a long column, one or two such cells may be a limit or a code.
    if padded.is_empty() or count_hundreds(text) <= min(len(text) // 10, 2):
        return None
    return "," if "." in padded[0] else "."


def split_symbols(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The number and the unit of cells such as `36.7 mm`. Both are null for any other cell."""
    parts = text.str.extract_groups(_QUANTITY).struct.unnest()
    # A plural is the same unit, but "ms" is not "m".
    unit = pl.coalesce("known", "other").str.replace(r"^(\p{L}{3,}|hr|lb|yr)s$", "$1")
    return parts["number"], parts.select(unit).to_series()


def _with_one_symbol(text: pl.Series, numbers: Numbers, decimal: str) -> Numbers:
    """The column read as quantities, if every cell has one unit. `300` beside `5k` has not."""
    # Most columns that get here hold words, and their first cell tells.
    if not split_symbols(text.gather(numbers.invalid[0]))[1].count():
        return numbers
    digits, units = split_symbols(text.gather(numbers.invalid))
    values = parse_numbers(digits, decimal).values
    if values.has_nulls() or units.n_unique() > 1:
        return numbers
    values = numbers.values.scatter(numbers.invalid, values)
    return Numbers(values, numbers.invalid.clear(), numbers.invalid, units[0])


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any plain type as text. 7 and 7.0 are both "7", and NaN is null."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    return cells.dt.to_string("polars") if cells.dtype == pl.Duration else cells.cast(pl.String)


def labels_of(cells: pl.Series) -> pl.Series:
    """Each cell as the name of a level, or null if it is surely blank."""
    labels = as_text(cells).str.strip_chars()
    is_doubtful = labels.str.to_lowercase().is_in(DOUBTFUL).fill_null(False)
    return labels.set(blanks(cells) & ~is_doubtful, None)
