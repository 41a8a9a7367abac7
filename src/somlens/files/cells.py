"""What the cells of one column mean: blanks, numbers and dates, however people spell them."""

from typing import NamedTuple

import polars as pl

BLANK_SPELLINGS = (
    *("", "na", "n/a", "n.a.", "n.a", "nan", "null", "none", "nil", "missing", "<na>", "\\n"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "?", "(blank)", "(null)", "(empty)"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
    *("#spill!", "#calc!", "#nv", "#wert!", "#n/d", "k.a.", "unknown", "not available"),
)

DOUBTFUL = ("none", "nil", "na", "unknown", "not available")
"""Spellings of "missing" that can also be values, as the region NA is."""
CURRENCY = (
    r"(?:(?:US|AU|CA|NZ|HK|[ACRS])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|BRL|MXN"
    r"|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|KRW|kr\.?|Rs\.?|Rp|RM|zł|Kč|元|円)"
)
_DIGIT = "0-9０-９٠-٩۰-۹"
# This quick pattern matches every formatted number, and few words.
_MAYBE_NUMBER = (
    rf"^[^{_DIGIT}]{{0,7}}[{_DIGIT}][{_DIGIT}.,'’\s，．٫]*(?:[eE].?[0-9]+)?[^{_DIGIT}]{{0,6}}$"
    r"|^\p{Sc}\s*-$|^-\s*\p{Sc}$"
)
_PLAIN_CHARACTERS = {
    **{chr(ord(zero) + digit): str(digit) for zero in "０٠۰" for digit in range(10)},
    **dict(zip("．٫，％－＋−–", "..,%-+--", strict=True)),
    **dict.fromkeys("\u200b\u200e\u200f\u202a\u202c\ufeff", ""),  # Web pages leave these unseen.
}
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = "|".join(
    [
        r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
        r"\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d{2})",
        r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])",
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
    """The unit of measure, currency or percent sign of a column that is read as a whole."""


def parse_numbers(column: pl.Series, decimal: str = ".") -> Numbers:
    """Read cells of any type as numbers, each on its own. `12%` is 0.12, as in a spreadsheet.

    >>> numbers = parse_numbers(pl.Series(["1.234,5 €", "n/a", "ten", "(7%)"]), ",")
    >>> numbers.values.to_list(), numbers.invalid.to_list()
    ([1234.5, None, None, -0.07], [2])
    """
    no_rows = formatted = pl.Series(dtype=pl.UInt32)
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return Numbers(column.cast(pl.Float64).fill_nan(None), no_rows, no_rows)
    if not is_text(column.dtype):
        nothing = pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
        return Numbers(nothing.alias(column.name), column.is_not_null().arg_true(), no_rows)
    text = column.cast(pl.String)
    values = _plain_numbers(text, decimal)
    if values.null_count() == text.null_count():
        return Numbers(values.fill_nan(None), no_rows, no_rows)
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
    return Numbers(values.fill_nan(None), rows, formatted)


def blanks(column: pl.Series) -> pl.Series:
    """Which cells are null, NaN, or a spelling of "missing"."""
    if column.dtype.is_float():
        return column.is_nan().fill_null(True)
    if not is_text(column.dtype):
        return column.is_null()
    spelling = column.cast(pl.String).str.strip_chars().str.to_lowercase()
    return spelling.is_in(BLANK_SPELLINGS).fill_null(True)


def dates(column: pl.Series) -> pl.Series:
    """Which cells hold a date or a time of day. Their values are never needed, nor guessed."""
    if is_text(column.dtype):
        text = column.cast(pl.String).str.strip_chars()
        return text.str.contains(_DATE_OR_TIME).fill_null(False)
    return column.is_not_null() & column.dtype.is_temporal()


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def _plain_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """The values of cells with only digits, a sign and a decimal mark. This is the fast path."""
    if decimal == ",":
        text = text.str.replace_many([".", ","], ["_", "."])
    return text.cast(pl.Float64, strict=False)


def _formatted_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """The values of cells with thousands marks, currency, percent or an accountant's minus."""
    point, mark = (r"\.", r"[,'’\s]") if decimal == "." else (",", r"[.'’\s]")
    grouped = rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+|[1-9]\d?(?:{mark}\d\d)+{mark}\d{{3}}"
    digits = rf"(?:(?:{grouped}|\d+)(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    # Polars' \d means the digits of every script, which makes the pattern slow to build.
    digits = digits.replace(r"\d", "[0-9]")
    amount = rf"(?:{CURRENCY}\s*)?{digits}\s*(?:{CURRENCY}|%)?"
    signed = rf"[-+]?\s*{amount}|{amount}-|{CURRENCY}\s*-\s*{digits}"
    # `5,-` is five and no cents, and `$ -` is how accounts show zero.
    text = text.str.replace_many(_PLAIN_CHARACTERS).str.replace(r"([0-9])[.,]-+", "$1")
    text = text.str.replace(rf"^(?:{CURRENCY}\s*-|-\s*{CURRENCY})$", "0")
    fits = text.str.contains(rf"^(?:{signed}|(?:{CURRENCY}\s*)?\(\s*{amount}\s*\))$")
    negative = text.str.contains(r"^[^0-9]*[-(]|-$")
    bare = text.str.replace_all(rf"(?:kr|Rs)\.|[eE][A-Z]|[^-+0-9eE{decimal}]", "").str.strip_chars(
        "-+"
    )
    sizes = bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    percent = text.str.contains("%", literal=True)
    divisors = pl.when(percent).then(100).otherwise(1) * pl.when(negative).then(-1).otherwise(1)
    return pl.select(pl.when(fits).then(sizes / divisors)).to_series()


KNOWN_UNIT = (
    r"[%‰]|°.?|\w{1,4}/\w{1,4}|[kcmdµμn]?(?:m[23²³]?|g|l|s|pa|hz|v|w|wh|j|mol|cal|bar)|[kmgt]b"
    r"|h|hrs?|mins?|secs?|days?|years?|yrs?|lbs?|oz|ft|in|mph|ppm|pcs|hp|bpm|rpm|k|bn|岁|歳"
)
"""A pattern for the usual units of measure, to be matched whatever the case."""

# Without a space only a known unit will do: "1042A" is a code.
_QUANTITY = (
    r"^\s*(?<number>[-+−]?[0-9.,'’\s]*[0-9])"
    rf"(?:\s*(?<known>(?i:{KNOWN_UNIT}))|\s+(?<other>(?:sq\.? ?|fl )?[\p{{L}}/²³]{{1,12}}))\.?\s*$"
)
_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "％": "%", "￥": "¥"}


def read_numbers(column: pl.Series, decimal: str) -> Numbers:
    """Read a column as numbers. A cell in another unit of measure than most is invalid.

    >>> values, invalid, _, unit = read_numbers(pl.Series(["3.5 mm", "NA", "12mm"]), ".")
    >>> values.to_list(), invalid.to_list(), unit
    ([3.5, None, 12.0], [], 'mm')
    >>> read_numbers(pl.Series(["$5", "7", "USD 2", "3 €"]), ".").invalid.to_list()
    [3]
    """
    numbers = parse_numbers(column, decimal)
    if len(numbers.formatted):
        return _in_one_sign(column.cast(pl.String), numbers)
    if len(numbers.invalid) and not numbers.values.count() and column.dtype == pl.String:
        return _in_one_unit(column, numbers, decimal)
    return numbers


def is_sign(unit: str) -> bool:
    """Whether this is a currency or percent sign, which a spreadsheet adds to bare numbers."""
    return bool(pl.Series([unit]).str.contains(rf"^(?:{CURRENCY}|%)$").item())


def split_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The number and the unit of cells such as `36.7 mm`. Both are null for any other cell."""
    parts = text.str.extract_groups(_QUANTITY).struct.unnest()
    # A plural is the same unit, but "ms" is not "m".
    unit = pl.coalesce("known", "other").str.replace(r"^(\p{L}{3,}|hr|lb|yr)s$", "$1")
    return parts["number"], parts.select(unit).to_series()


def _in_one_unit(text: pl.Series, numbers: Numbers, decimal: str) -> Numbers:
    """The column read as quantities, if every cell has one unit. `300` beside `5k` has not."""
    # Most columns that get here hold words, and their first cell tells.
    if not split_units(text.gather(numbers.invalid[0]))[1].count():
        return numbers
    digits, units = split_units(text.gather(numbers.invalid))
    values = parse_numbers(digits, decimal).values
    if values.has_nulls() or units.n_unique() > 1:
        return numbers
    values = numbers.values.scatter(numbers.invalid, values)
    return Numbers(values, numbers.invalid.clear(), numbers.invalid, units[0])


def _in_one_sign(text: pl.Series, numbers: Numbers) -> Numbers:
    """The numbers with their commonest currency or percent sign. Cells with another are invalid.

    A bare number may stand beside `$5`, and beside `12%` if it is a fraction.
    """
    signs = text.gather(numbers.formatted).str.extract(rf"({CURRENCY}|[%％])").replace(_SYMBOLS)
    if not signs.count():
        return numbers
    sign = signs.drop_nulls().mode().sort()[0]
    odd = numbers.formatted.filter(signs != sign)
    if sign == "%":
        percents = numbers.formatted.filter(signs == "%")
        large = (numbers.values.abs() > 1).arg_true()
        bare = large.filter(~large.is_in(percents.implode()))
        odd = pl.concat([odd, min(bare, percents, key=len)])
    invalid = pl.concat([numbers.invalid, odd]).unique().sort()
    return Numbers(numbers.values.scatter(odd, None), invalid, numbers.formatted, sign)


def labels_of(cells: pl.Series) -> pl.Series:
    """Each cell as the name of a level, or null if surely blank. 7 and 7.0 are both "7"."""
    if cells.dtype.is_float():
        labels = cells.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    else:
        labels = cells.cast(pl.String).str.strip_chars()
    return labels.set(blanks(cells) & ~is_doubtful(labels), None)


def is_doubtful(labels: pl.Series) -> pl.Series:
    """Which labels may mean "missing", and may be values."""
    return labels.str.to_lowercase().is_in(DOUBTFUL).fill_null(False)
