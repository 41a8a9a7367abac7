"""A number as people type it: with thousands marks, a currency, a unit of measure or a limit."""

import re
import unicodedata
from typing import NamedTuple

CURRENCY = (
    r"(?:(?:US|AU|CA|NZ|HK|[ACRS])?[$¢-¥֏؋৳฿៛₠-⃀﷼＄￠￡￥￦]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD"
    r"|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|KRW|kr\.?|Rs\.?|Rp|RM|zł|Kč|元|円)"
)
SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "％": "%", "￥": "¥"}
UNIT_OF_MEASURE = (
    r"[%‰]|°.?|\w{1,4}/\w{1,4}|[kcmdµμn]?(?:m[23²³]?|g|l|s|pa|hz|v|w|wh|j|mol|cal|bar)|[kmgt]b"
    r"|h|hrs?|mins?|secs?|days?|years?|yrs?|lbs?|oz|ft|in|mph|ppm|pcs|hp|bpm|rpm|k|bn|岁|歳"
)
"""A pattern for the usual units of measure, to be matched whatever the case."""
PLAIN_CHARACTERS = {
    **{chr(ord(zero) + digit): str(digit) for zero in "０٠۰" for digit in range(10)},
    **dict(zip("．٫，％－＋−–", "..,%-+--", strict=True)),
    **dict.fromkeys("\u200b\u200e\u200f\u202a\u202c\ufeff", ""),  # Web pages leave these unseen.
}
MULTIPLIERS = {
    **dict.fromkeys(["k", "thousand", "tsd", "tys"], 1e3),
    **{"万": 1e4, "lakh": 1e5, "cr": 1e7, "crore": 1e7, "亿": 1e8, "億": 1e8},
    **dict.fromkeys(["m", "mn", "mm", "mio", "mln", "million", "millionen"], 1e6),
    **dict.fromkeys(["b", "bn", "md", "mrd", "mld", "billion"], 1e9),
    **dict.fromkeys(["t", "tn", "trillion"], 1e12),
}
SIDES = ("CR", "DR")
"""Credit and debit. Which of them is negative depends on whose books these are."""
_PLAIN = str.maketrans(PLAIN_CHARACTERS)
# A reading past a limit is put this share of the limit beyond it.
_BEYOND = 0.01
# No amount or time has more characters, and the patterns are slow to reject a long text.
LONGEST_CELL = 64


def digits_pattern(decimal: str) -> str:
    """A pattern for a number without a sign, with thousands marks in their proper places."""
    point, mark = (r"\.", r"[,'’\s]") if decimal == "." else (",", r"[.'’\s]")
    grouped = rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+|[1-9]\d?(?:{mark}\d\d)+{mark}\d{{3}}"
    digits = rf"(?:(?:{grouped}|\d+)(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    # \d means the digits of every script, which makes the pattern slow for Polars to build.
    return digits.replace(r"\d", "[0-9]")


_AMOUNT = {
    decimal: re.compile(
        rf"(?P<limit>[<>]=?|[≤≥≦≧~≈=])?\s*(?P<before>[-+(\s]*(?:{CURRENCY}[-(\s]*)?)"
        rf"(?P<digits>{digits_pattern(decimal)})(?:\s*(?:±|\+/-)\s*[0-9.,]+)?"
        rf"(?:(?P<gap>\s*)(?!{CURRENCY}(?!\w))"
        r"(?P<word>°.?|‰|(?:sq\.? ?|fl )?[^\W\d_¹²³⁰-⁹ʰ-˿ᴬ-ᶿ][^\W_]{0,11}(?:/\w{1,4})?)\.?)?"
        rf"\s*(?P<after>{CURRENCY}|%)?\s*(?P<end>[-+=)])?"
        r"\s*(?P<mark>[*†‡§#!¹²³⁰-⁹ʰ-˿ᴬ-ᶿ]{1,3}|(?:\[\w{1,7}( \w+)?\])+|\(\w{1,2}\)"
        r"|(?<=\s)(?:[a-z]+|(?P<interval>[(\[][-–0-9.,;% ]+(?:to[-0-9.,% ]+)?[)\]])))?"
    )
    for decimal in ".,"
}
# Each of these is another way to write what `_AMOUNT` reads.
_RESPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        (r"([0-9])[.,]-+", r"\1"),  # `5,-` has no cents.
        (rf"^(?:({CURRENCY})\s*-|-\s*({CURRENCY}))$", r"\1\g<2>0"),  # Accounts show zero as `$ -`.
        (r"(?i)^(?:less than|fewer than|under|below) (.+?)(?: years?)?$", r"<\1"),
        (r"(?i)^(?:more than|greater than|over|above) (.+?)(?: years?)?$", r">\1"),
        (r"(?i)^(.+) (?:or|and) (?:more|over|older|above|higher)$", r"≥\1"),
        (r"(?i)^(.+) (?:or|and) (?:less|fewer|under|younger|below|lower)$", r"≤\1"),
        (r"^T-?([1-9][0-9]{0,2})$", r"\1="),  # A tied rank.
    ]
]
_FRACTION = re.compile(r"([0-9]*) ?([¼-¾⅐-⅞])|(?<![0-9.,])([0-9]+) ([1-9])[/⁄](1?[0-9])(?![0-9/])")
_FEET = re.compile(r"([0-9]) ?(?:['’′]|ft) ?(1[01]|[0-9])(\.[0-9])? ?(?:[\"”″]|''|in)?")


class Amount(NamedTuple):
    """A number, and what was written around it."""

    value: float
    sign: str = ""
    """Its currency, or the percent sign, which has been applied."""
    word: str = ""
    """The letters after it: a unit of measure, a multiplier or a footnote. The column decides."""
    is_spaced: bool = False
    """Whether a space comes before `word`."""
    limit: str = ""
    """The sign, such as `<` or a final `+`, by which the true value lies at or beyond this one."""
    mark: str = ""
    """A footnote or the like, which does not change the value."""


def amount_in(text: str, decimal: str = ".") -> Amount | None:
    """The amount that a cell holds, if any. `12%` is 0.12, as in a spreadsheet.

    >>> amount_in("(1.234,5 €)", ",")[:2], amount_in("<0.5 mg")[:3]
    ((-1234.5, '€'), (0.495, '', 'mg'))
    """
    # A first apostrophe only keeps a spreadsheet from taking the cell for a formula.
    text = text.translate(_PLAIN).strip().removeprefix("'")
    if len(text) > LONGEST_CELL:
        return None
    if feet := _FEET.fullmatch(text):
        return Amount(12 * int(feet[1]) + float(feet[2] + (feet[3] or "")), word="in")
    text = _FRACTION.sub(lambda found: _in_decimals(found).replace(".", decimal), text)
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    if not (found := _AMOUNT[decimal].fullmatch(text)):
        return None
    part = found.groupdict("")
    before, end, limit, mark = part["before"], part["end"], part["limit"], part["mark"]
    mark = "(…)" if part["interval"] else mark
    n_signs = sum(map(before.count, "-+(")) + (end == "-")
    is_power = part["digits"] == "10" and mark.isdigit()  # The 3 of 10³ is no footnote.
    if n_signs > 1 or ("(" in before) != (end == ")") or is_power:
        return None
    value = float(re.sub(rf"[^-+0-9eE{decimal}]", "", part["digits"]).replace(",", "."))
    sign = re.sub(r"[-+(\s]", "", before) or part["after"]
    if part["after"] == "%":
        value /= 100
    if "-" in before or end in (")", "-"):
        value = -value
    if limit in ("<", ">"):
        value += (_BEYOND if limit == ">" else -_BEYOND) * (abs(value) or 1)
    if limit in ("~", "≈", "=") or end == "=":
        limit, mark = "", limit or end
    word = re.sub(r"^([^\W\d]{3,}|hr|lb|yr)s$", r"\1", part["word"])  # "ms" is no plural of "m".
    if end == "+":
        limit += end
    return Amount(value, SIGNS.get(sign, sign), word, bool(part["gap"]), limit, mark)


def _in_decimals(fraction: re.Match[str]) -> str:
    """`8½` or `8 1/2` as `8.5`. `8 3/2` is no such fraction, and stays."""
    if fraction[2]:
        return str(int(fraction[1] or 0) + unicodedata.numeric(fraction[2]))
    whole, above, below = map(int, fraction.groups()[2:])
    return str(whole + above / below) if above < below else fraction[0]


def is_unit_of_measure(word: str) -> bool:
    return bool(re.fullmatch(UNIT_OF_MEASURE, word, re.IGNORECASE))


def is_footnote(amount: Amount) -> bool:
    """Whether the letters after a number can be a footnote, as in `12.3 p`, `0.5J` or `2nd`."""
    word = amount.word
    if len(word) > 1:
        is_flags = amount.is_spaced and re.fullmatch("[bcdefnprsuz]{2,3}|[A-Z]{2}", word)
        is_measure = is_unit_of_measure(word) or word.lower() in MULTIPLIERS
        has_meaning = is_measure or word.upper() in SIDES
        return bool(is_flags and not has_meaning) or word in ("st", "nd", "rd", "th")
    if amount.is_spaced:
        return word not in "kKM"
    is_code = word.isupper() and amount.value.is_integer()  # Seat 12A is one.
    return not (is_code or amount.sign or word.lower() in (*MULTIPLIERS, "o", "l"))
