"""The meaning of one cell's text: a blank, an amount, a duration, a date, a label or a list.

This module imports only the standard library, so a cell is read the same wherever Python runs.
Whole columns come here as their distinct values, and `cells.py` builds on the same patterns.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from math import isclose, isnan, nan
from typing import Literal, NamedTuple

# Blanks.

BLANK_SPELLINGS = (
    *("", "na", "n/a", "n.a.", "n.a", "nan", "null", "none", "nil", "missing", "<na>", "\\n"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "?", "(blank)", "(null)", "(empty)"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"),
    *("#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#getting_data"),
    *("#nv", "#wert!", "#n/d", "k.a.", "unknown", "not available"),
)
DOUBTFUL = ("none", "nil", "na", "unknown", "not available", "-", "–")
"""Spellings of "missing" that can also be values, as the region NA is."""

# These stand in for a number or for a point of a scale: signs, Excel's errors, and excuses.
_NO_ANSWER = re.compile(
    r"[\W_]+|#\D.*|[(\[]\D\D?[)\]]|err:\d+"
    r"|[(\[]?(?:n\W?[a-np-z]\W?|dk\W?\w{0,3}|ns\W?n[cpr]|dn[fsq]|tb[acd]|qns|b[dq]l|blo?q"
    r"|[<>]? ?(?:[lu]?lo[dqr]|m?dl|rl)"
    r"|(?:no|not|non|nicht|keine?|sin|sem|sans|não|pas|niet|geen) \D+"
    r"|(?:i )?(?:don'?t|do not|can'?t|cannot|did ?n[o']t|does ?n[o']t|prefer|would rather)\b\D*"
    r"|(?:weiß|weiss|weet|(?:je )?ne s[ae]|prefiero|below det)\D+|un(?:sure|det|\w+(?:ed|able))"
    r"|in(?:valid|applicable|d[eé]t\w+)|refus\w+|declined?\b\D*|skipped|suppressed|withheld"
    r"|confidential|error|fehlt|unbekannt|unbestimmt|inconnu|desconocido)[)\]]?"
)
_INITIALS = re.compile(r"\W*[^\W\d]\W*[^\W\d]?\W*")

# Amounts.

CURRENCY = (
    r"(?:(?:US|AU|CA|NZ|HK|[ACRS])?[$¢-¥֏؋৳฿៛₠-⃀﷼＄￠￡￥￦]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD"
    r"|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|KRW|kr\.?|Rs\.?|Rp|RM|zł|Kč|元|円)"
)
SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "％": "%", "￥": "¥"}
KNOWN_UNIT = (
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
_PLAIN = str.maketrans(PLAIN_CHARACTERS)
# A reading past a limit is put this share of the limit beyond it.
_BEYOND = 0.01
# No amount or time has more characters, and the patterns are slow to reject a long text.
_LONGEST = 64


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
_FEET = re.compile(r"([0-9]) ?(?:['’′]|ft) ?(1[01]|[0-9])(\.[0-9])? ?(?:[\"”″]|''|in)?")


class Amount(NamedTuple):
    """A number, and what was written around it."""

    value: float
    sign: str = ""
    """Its currency, or the percent sign, which has been applied."""
    word: str = ""
    """The letters after it: a unit of measure, a multiplier or a footnote. The column decides."""
    is_spaced: bool = False
    limit: str = ""
    mark: str = ""
    """A footnote or the like, which does not change the value."""


def amount_in(text: str, decimal: str = ".") -> Amount | None:
    """The amount that a cell holds, if any. `12%` is 0.12, as in a spreadsheet.

    >>> amount_in("(1.234,5 €)", ",")[:2], amount_in("<0.5 mg")[:3]
    ((-1234.5, '€'), (0.495, '', 'mg'))
    """
    text = text.translate(_PLAIN).strip().removeprefix("'")  # That guards a spreadsheet's cell.
    if len(text) > _LONGEST:
        return None
    if feet := _FEET.fullmatch(text):
        return Amount(12 * int(feet[1]) + float(feet[2] + (feet[3] or "")), word="in")
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    if not (found := _AMOUNT[decimal].fullmatch(text)):
        return None
    part = found.groupdict("")
    before, end, limit, mark = part["before"], part["end"], part["limit"], part["mark"]
    mark = "(…)" if part["interval"] else mark
    n_signs = sum(map(before.count, "-+(")) + (end == "-")
    if (
        n_signs > 1
        or ("(" in before) != (end == ")")
        or (part["digits"] == "10" and mark.isdigit())
    ):
        return None
    value = float(re.sub(rf"[^-+0-9eE{decimal}]", "", part["digits"]).replace(",", "."))
    sign = re.sub(r"[-+(\s]", "", before) or part["after"]
    value /= (100 if part["after"] == "%" else 1) * (
        -1 if "-" in before or end in (")", "-") else 1
    )
    if limit in ("<", ">"):
        value += (_BEYOND if limit == ">" else -_BEYOND) * (abs(value) or 1)
    if limit in ("~", "≈", "=") or end == "=":
        limit, mark = "", limit or end
    word = re.sub(r"^([^\W\d]{3,}|hr|lb|yr)s$", r"\1", part["word"])  # "ms" is no plural of "m".
    limit += end * (end == "+")
    return Amount(value, SIGNS.get(sign, sign), word, bool(part["gap"]), limit, mark)


def is_known_unit(word: str) -> bool:
    return bool(re.fullmatch(KNOWN_UNIT, word, re.IGNORECASE))


def _folded(symbol: str) -> str:
    """A unit of measure in lower case, but for the letters that tell MW from mW and MB from Mb."""
    return "".join(letter if letter in "MB" else letter.lower() for letter in symbol)


def is_footnote(amount: Amount) -> bool:
    """Whether the letters after a number can be a footnote, as in `12.3 p`, `0.5J` or `2nd`."""
    word = amount.word
    if len(word) > 1:
        is_flags = amount.is_spaced and re.fullmatch("[bcdefnprsuz]{2,3}|[A-Z]{2}", word)
        is_measure = is_known_unit(word) or word.lower() in MULTIPLIERS
        return bool(is_flags and not is_measure) or word in ("st", "nd", "rd", "th")
    if amount.is_spaced:
        return word not in "kKM"
    is_code = word.isupper() and amount.value.is_integer()  # as in seat 12A
    return not (is_code or amount.sign or word.lower() in (*MULTIPLIERS, "o", "l"))


def is_no_answer(text: str) -> bool:
    """Whether a cell says that there is no answer, as `:`, `Undetermined` and `Don't know` do."""
    caption = re.sub(r"^-?\d+ ?[-=:.)]? ?(?=[^\W\d]\D{3})", "", lowered(text))  # as in 9 = Refused
    return bool(_NO_ANSWER.fullmatch(caption))


def is_placeholder(text: str) -> bool:
    """Whether a cell among numbers is no answer, or a letter or two such as `(X)` or `N`."""
    return is_no_answer(text) or bool(_INITIALS.fullmatch(text))


# Durations and dates.

_SECONDS = {"y": 31_557_600, "mo": 2_629_800, "w": 604_800, "d": 86_400, "h": 3600, "st": 3600}
_SECONDS |= {"m": 60, "s": 1}
_SPAN = (
    r"([0-9]+(?:[.,][0-9]+)?) ?(ms|y(?:rs?|ears?)?|mo(?:nth)?s?|w(?:ks?|eeks?)?|d(?:ays?)?"
    r"|h(?:rs?|ours?|oras?|eures?)?"
    r"|m(?:n|in(?:ut[eo])?[sn]?)?|s(?:td|tunden?|e[ck](?:onds?)?s?)?)\.?(?:[ ,t]|and)*"
)
_CLOCK = r"([0-9]+):([0-5][0-9])(?::([0-5][0-9]))?([.,][0-9]+)? ?(?:([ap])\.?m\.?)?"
_DURATION = re.compile(
    rf"(?P<minus>-)?(?:pt?)?(?P<spans>(?:{_SPAN})*)(?:(?P<clock>{_CLOCK})|(?P<minutes>[0-5][0-9]))?"
)
# No amount starts like this, and the patterns for amounts are slow to say so.
_TIME = re.compile(r"[0-9]+(?:[-/:]|\.[0-9]{1,2}\.)[0-9]")
_FIGURES = re.compile(r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})")
_MONTHS = (
    "jan|ene|gen|jän", "feb|f[eé]v", "mar|mär|mrt|maa", "apr|abr|avr", "ma[yig]|mei",
    "jun|juin|giu", "jul|juil|lug", "aug|ago|ao[uû]", "se[pt]", "o[ck]t|ott|out", "nov",
    "d[eé][cz]|dic",
)  # fmt: skip
DATE_NUMBERS = ((7000, 60_000), (18000101, 22001231), (1e8, 5e9), (1e11, 5e12))
"""Dates come as a spreadsheet's day numbers, as 20240131, or as seconds or ms since 1970."""
_DAY, _SPREADSHEET_1970 = 86_400, 25_569
NO_DATE_NUMBERS = (0, 2_958_465, 99_991_231, 99_999_999)
"""These mean "none" among `DATE_NUMBERS`. Two of them are the last day of 9999."""
NO_DATES = (
    (-1e9, -354_285),
    (-79_257, -79_256),
    (-25_569, -25_566),
    (47_481, 47_482),
    (375_835, 1e9),
)
"""So do these spans: up to 999, 1753-01-01, 1899-12-30 to 1900-01-01, 2099-12-31, and from 2999."""


def seconds_in(text: str) -> float | None:
    """The length of a duration, or a time of day from midnight. `5:48` is minutes and seconds.

    >>> seconds_in("1h 20m"), seconds_in("2 days, 0:00:05"), seconds_in("5:48"), seconds_in("7")
    (4800.0, 172805.0, 348.0, None)
    """
    found = len(text) <= _LONGEST and _DURATION.fullmatch(text.strip().removeprefix("'").lower())
    if not found or not (found["clock"] or found["spans"]):
        return None
    total = 60.0 * int(found["minutes"] or 0)  # as in 1h20
    for number, word in re.findall(_SPAN, found["spans"]):
        seconds = 0.001 if word == "ms" else _SECONDS.get(word[:2], _SECONDS[word[0]])
        total += float(number.replace(",", ".")) * seconds
    for first, second, third, fraction, half in re.findall(_CLOCK, found["clock"] or ""):
        lead = int(first) % 12 + 12 * (half == "p") if half else int(first)
        total += (60 * lead + int(second)) * (60 if third or half else 1) + int(third or 0)
        total += float(fraction.replace(",", ".") or 0)
    return -total if found["minus"] else total


def days_in(text: str, day_first: bool = False) -> float | None:
    """A date and any time, in days since 1970. Unless the year leads, `day_first` gives the order.

    >>> days_in("1970-01-02T12:00"), days_in("3. Februar 1970"), days_in("01/03/70", True)
    (1.5, 33.0, 59.0)
    """
    if figures := _FIGURES.fullmatch(text):  # The commonest form needs no search for words.
        first, second, year = map(int, figures.groups())
        return _days(year, second, first) if day_first else _days(year, first, second)
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", text):
        return days_of_number(float(text))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return _typed_days(text.lower(), day_first) if len(text) <= _LONGEST else None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _DAY


def days_of_number(number: float) -> float | None:
    """The days since 1970 of a date that is written as one of `DATE_NUMBERS`."""
    form = next((at for at, (low, high) in enumerate(DATE_NUMBERS) if low <= number <= high), None)
    if form == 1:
        return _days(int(number) // 10_000, int(number) // 100 % 100, int(number) % 100)
    forms = {0: number - _SPREADSHEET_1970, 2: number / _DAY, 3: number / 1000 / _DAY}
    return None if form is None else forms[form]


def is_no_date(days: float) -> bool:
    """Whether a day, counted from 1970, is one that databases store where there is no date."""
    return any(start <= days < stop for start, stop in NO_DATES)


def _typed_days(text: str, day_first: bool) -> float | None:
    time = 0.0
    if clock := re.search(_CLOCK, text):
        time = (seconds_in(clock[0]) or 0) * (1 if clock[3] or clock[5] else 60)
        text = text[: clock.start()]
    fields = re.findall("[0-9]+", text)
    words = re.findall(r"[^\W\d]{3,}", text)  # A weekday may come before the month.
    named = [m for word in words for m, name in enumerate(_MONTHS, 1) if re.match(name, word)]
    if len(fields) + bool(named) not in (2, 3) or (words and not named):
        return None
    year_first = len(fields[0]) == 4
    year, rest = (fields[0], fields[1:]) if year_first else (fields[-1], fields[:-1])
    if day_first and not year_first:
        rest.reverse()
    month, day, *_ = (*named[-1:], *map(int, rest), 1)
    century = 0 if len(year) > 2 else 2000 if int(year) < 40 else 1900
    days = _days(century + int(year), month, day)
    return None if days is None else days + time / _DAY


def _days(year: int, month: int, day: int) -> float | None:
    try:
        return datetime(year, month, day, tzinfo=UTC).timestamp() / _DAY
    except (ValueError, OverflowError):
        return None


# Labels and lists.

BLANK, UNSEEN = -1, -2
TRUTHS = {"false": 0, "no": 0, "n": 0, "f": 0, "true": 1, "yes": 1, "y": 1, "t": 1}
_TIDY = str.maketrans({"’": "'", "–": "-", "\0": "", "\u200b": "", "\ufeff": ""})


def tidied(label: str) -> str:
    """The label in one Unicode form, with single spaces and no final full stop or ".0"."""
    label = " ".join(unicodedata.normalize("NFKC", label).translate(_TIDY).split())
    return re.sub(r"^(-?\d+)\.0+$|\.$", r"\1", label)


def lowered(label: str) -> str:
    return tidied(label).lower()


def options_in(text: str, separator: str) -> list[str]:
    """The items of a list. A separator inside brackets is part of its item.

    >>> options_in("Bus, Rail (metro, tram),", ","), options_in("['a', 'b']", ",")
    (['Bus', 'Rail (metro, tram)'], ['a', 'b'])
    """
    inner = re.sub(r"^[\[{](.*)[\]}]$", r"\1", text.strip())
    items = re.findall(rf"(?:\([^()]*\)|[^{re.escape(separator)}])+", inner)
    return [item for item in (item.strip().strip("'\"") for item in items) if item]


@dataclass(frozen=True)
class Vocabulary:
    """The labels that a column may hold, and further labels that mean "missing"."""

    levels: tuple[str, ...]
    missing: tuple[str, ...] = ()

    def code(self, label: str, decimal: str = ".") -> int:
        """The label's position in `levels`, or `BLANK`, or `UNSEEN`.

        One that matches no level as typed takes the level, if there is just one, that it matches
        more loosely: another program may have saved TRUE or 1 for true, and 7 for 007.

        >>> [Vocabulary(("7", "b")).code(label) for label in ("7.0", " B", "NA", "c")]
        [0, 1, -1, -2]
        """
        label = label.strip()
        for key, positions in self._positions:
            if (code := positions.get(key(label))) is not None:
                return code
        if (
            self._numbers
            and (code := self._numbers.get(self._as_number(label, decimal))) is not None
        ):
            return code
        is_declared = self.missing and lowered(label) in map(lowered, self.missing)
        return BLANK if is_declared or label.lower() in BLANK_SPELLINGS else UNSEEN

    def bits(self, text: str, separator: str) -> int:
        """The levels in a list, with bit i for level i, and the next bit for any unseen one."""
        codes = (
            set() if self.code(text) == BLANK else set(map(self.code, options_in(text, separator)))
        )
        return sum(1 << (len(self.levels) if code == UNSEEN else code) for code in codes - {BLANK})

    @cached_property
    def _positions(self) -> list[tuple[Callable[[str], str], dict[object, int]]]:
        keys: tuple[Callable[[str], str], ...] = (str, tidied, lowered) if self.levels else ()
        return [(key, _unambiguous(list(map(key, self.levels)))) for key in keys]

    @cached_property
    def _numbers(self) -> dict[object, int]:
        return _unambiguous([self._as_number(level, ".") for level in self.levels])

    def _as_number(self, label: str, decimal: str) -> float | None:
        if label.lower() in TRUTHS and all(v.lower() in (*TRUTHS, "0", "1") for v in self.levels):
            return TRUTHS[label.lower()]
        amount = amount_in(label, decimal)
        return amount.value if amount and not any(amount[2:]) else None


def _unambiguous(keys: Sequence[object]) -> dict[object, int]:
    """The position of each key that occurs once."""
    uses = Counter(keys)
    return {key: at for at, key in enumerate(keys) if uses[key] == 1 and key is not None}


# A column of numbers, however it is written.

How = Literal["", "blank", "limit", "footnote", "bare", "unread"]
"""What was assumed of a cell. "bare" is a number that lacks its column's sign, or adds one."""
# A code that has been through float32 differs from itself by this share.
CODE_TOLERANCE = 1e-7


class Reading(NamedTuple):
    """A cell's number, which is NaN if it has none; what was assumed; and of which text."""

    value: float
    how: How = ""
    text: str = ""


@dataclass(frozen=True)
class Notation:
    """Every choice that was made in reading one column's cells as numbers."""

    form: Literal["amount", "duration", "date", "scale", "tick"] = "amount"
    decimal: str = ""
    """The decimal mark of amounts that were fitted as text; empty if none was shown or given."""
    symbol: str = ""
    """The unit of measure or sign that the fitted cells carried, such as "mm", "$" or "%"."""
    multipliers: bool = False
    """Whether `k` and `M` after a number mean thousands and millions."""
    day_first: bool | None = False
    """Whether `03/04/2024` starts with the day. None if the fitted dates did not show that."""
    as_of: float = 0.0
    """The day, counted from 1970, that a date is read as the number of days before."""
    labels: tuple[str, ...] = ()
    values: tuple[float, ...] = ()
    """The number that each of `labels` stands for, such as the points of a scale."""
    missing: tuple[str, ...] = ()
    codes: tuple[float, ...] = ()
    """The numbers that mean "missing"."""

    def read(self, text: str, decimal: str = ".") -> Reading:
        """What a cell's text means in this column.

        >>> prices = Notation(symbol="€", multipliers=True, codes=(-9,))
        >>> [prices.read(cell)[:2] for cell in ("€1.5k", "-9", ":", "$3")]
        [(1500.0, ''), (nan, ''), (nan, 'blank'), (nan, 'unread')]
        """
        text, has_labels_only = text.strip(), self.form in ("scale", "tick")
        if (code := self._vocabulary.code(text, decimal)) >= 0:
            return Reading(self.values[code])
        if code == BLANK:
            return Reading(self.of_number(nan))
        if self.form == "tick" and lowered(text) in (*TRUTHS, "0", "1"):
            return Reading(float(TRUTHS.get(lowered(text), lowered(text))))
        if self.form in ("date", "duration") and _TIME.match(text):
            return self._read(text, None) or Reading(nan, "unread", text)
        amount = amount_in(text, decimal) or amount_in(self._without_symbol(text), decimal)
        if amount and self.is_code(amount.value):
            return Reading(self.of_number(nan))
        if found := None if has_labels_only else self._read(text, amount):
            return found
        is_blank = is_no_answer(text) if has_labels_only else is_placeholder(text)
        return Reading(self.of_number(nan), "blank" if is_blank else "unread", text)

    def of_number(self, number: float) -> float:
        """What a cell that is typed as a number means. A blank one is NaN."""
        is_blank = isnan(number) or self.is_code(number)
        if self.form == "tick":
            return float(not is_blank and number != 0)
        if self.form == "date" and not is_blank:
            days = days_of_number(number)
            return nan if days is None or is_no_date(days) else self.as_of - days
        return nan if is_blank else number

    def is_code(self, number: float) -> bool:
        if self.form == "date" and number in NO_DATE_NUMBERS:
            return True
        return any(isclose(number, code, rel_tol=CODE_TOLERANCE) for code in self.codes)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.labels, self.missing)

    def _without_symbol(self, text: str) -> str:
        """The text without a symbol that no pattern knows, as in `4.5 out of 5` or `AED 30`."""
        ending = re.sub(rf"^{CURRENCY}(?=\W)", "", self.symbol)  # as in $9/mo
        return text.removeprefix(self.symbol).removesuffix(ending)

    def _read(self, text: str, amount: Amount | None) -> Reading | None:
        if self.form == "date":
            days = days_in(text, bool(self.day_first))
            if self.day_first is None and (other := days_in(text, True)) is not None:
                days = other if days in (None, other) or text.count(".") > 1 else None
            if text.startswith("0000-00-00") or (days is not None and is_no_date(days)):
                return Reading(nan, "blank", text)
            return None if days is None else Reading(self.as_of - days)
        if self.form == "duration" and (seconds := seconds_in(text)) is not None:
            return Reading(seconds)
        if amount is None or (self.form == "duration" and any(amount[1:])):
            return None
        value, sign, word, _, limit, mark = amount
        if self.multipliers and word.lower() in MULTIPLIERS:
            value *= MULTIPLIERS[word.lower()]
        elif word and _folded(word) != _folded(self.symbol):
            if is_known_unit(self.symbol.strip("%")) or not is_footnote(amount):
                return None
            mark = word
        if sign and self.symbol and not self.symbol.startswith(sign):
            return None
        lacks_percent = self.symbol == "%" and not sign and abs(value) > 1
        if lacks_percent or (sign == "%" != self.symbol) or (self.form == "duration" and value):
            return Reading(value, "bare", text)
        if limit:
            return Reading(value, "limit", text)
        return Reading(value, "footnote", mark) if mark else Reading(value)
