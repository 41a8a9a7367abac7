"""A column of numbers as a whole: its cells must agree on a unit, a currency or a percent sign."""

import polars as pl

from somlens.tables.cells import CURRENCY, Numbers, parse_numbers

KNOWN_UNIT = (
    r"[%‰]|°.?|\w{1,4}/\w{1,4}|[kcmdµμn]?(?:m[23²³]?|g|l|s|pa|hz|v|w|wh|j|mol|cal|bar)|[kmgt]b"
    r"|h|hrs?|mins?|secs?|days?|years?|yrs?|lbs?|oz|ft|in|mph|ppm|pcs|hp|bpm|rpm|k|bn|岁|歳"
)
"""To be matched whatever the case."""

# Without a space only a known unit will do: "1042A" is a code.
_QUANTITY = (
    r"^\s*(?<number>[-+−]?[0-9.,'’\s]*[0-9])"
    rf"(?:\s*(?<known>(?i:{KNOWN_UNIT}))|\s+(?<other>(?:sq\.? ?|fl )?[\p{{L}}/²³]{{1,12}}))\.?\s*$"
)
_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "％": "%", "￥": "¥"}


def read_numbers(column: pl.Series, decimal: str) -> Numbers:
    """Read a column as numbers. A cell in another unit than most is a misfit.

    >>> values, misfits, _, unit = read_numbers(pl.Series(["3.5 mm", "NA", "12mm"]), ".")
    >>> values.to_list(), misfits.to_list(), unit
    ([3.5, None, 12.0], [], 'mm')
    >>> read_numbers(pl.Series(["$5", "7", "USD 2", "3 €"]), ".").misfits.to_list()
    [3]
    """
    numbers = parse_numbers(column, decimal)
    if len(numbers.dressed):
        return _in_one_sign(column.cast(pl.String), numbers)
    if len(numbers.misfits) and not numbers.values.count() and column.dtype == pl.String:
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
    """Every cell must have the unit: `300` beside `5k` has another."""
    # Most columns that get here hold words, and their first cell tells.
    if not split_units(text.gather(numbers.misfits[0]))[1].count():
        return numbers
    digits, units = split_units(text.gather(numbers.misfits))
    values = parse_numbers(digits, decimal).values
    if values.has_nulls() or units.n_unique() > 1:
        return numbers
    values = numbers.values.scatter(numbers.misfits, values)
    return Numbers(values, numbers.misfits.clear(), numbers.misfits, units[0])


def _in_one_sign(text: pl.Series, numbers: Numbers) -> Numbers:
    """A bare number may stand beside `$5`, and beside `12%` if it is a fraction."""
    signs = text.gather(numbers.dressed).str.extract(rf"({CURRENCY}|[%％])").replace(_SYMBOLS)
    if not signs.count():
        return numbers
    sign = signs.drop_nulls().mode().sort()[0]
    odd = numbers.dressed.filter(signs != sign)
    if sign == "%":
        percents = numbers.dressed.filter(signs == "%")
        large = (numbers.values.abs() > 1).arg_true()
        bare = large.filter(~large.is_in(percents.implode()))
        odd = pl.concat([odd, min(bare, percents, key=len)])
    misfits = pl.concat([numbers.misfits, odd]).unique().sort()
    return Numbers(numbers.values.scatter(odd, None), misfits, numbers.dressed, sign)
