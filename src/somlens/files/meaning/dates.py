"""A duration as seconds, and a date as days since 1970."""

import re
from datetime import UTC, datetime, timedelta

from somlens.files.meaning.quantities import LONGEST_CELL

_SECONDS = {"y": 31_557_600, "mo": 2_629_800, "w": 604_800, "d": 86_400, "h": 3600, "st": 3600}
_SECONDS |= {"m": 60, "s": 1}
_SPAN = (
    r"([0-9]+(?:[.,][0-9]+)?) ?(ms|y(?:rs?|ears?)?|mo(?:nth)?s?|w(?:ks?|eeks?)?|d(?:ays?)?"
    r"|h(?:rs?|ours?|oras?|eures?)?"
    r"|m(?:n|in(?:ut[eo])?[sn]?)?|s(?:td|tunden?|e[ck](?:onds?)?s?)?)\.?(?:[ ,t]|and)*"
)
_CLOCK = r"([0-9]+):([0-5][0-9])(?::([0-5][0-9]))?([.,][0-9]+)? ?(?:([ap])\.?m\.?)?"
_DURATION = re.compile(
    rf"(?P<minus>-)?(?:pt?)?(?P<spans>(?:{_SPAN})*)"
    rf"(?:\+?(?P<clock>{_CLOCK})|(?P<minutes>[0-5][0-9]))?"
)
_FIGURES = re.compile(r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})")
_MONTHS = (
    "jan|ene|gen|jän", "feb|f[eé]v", "mar|mär|mrt|maa", "apr|abr|avr", "ma[yig]|mei",
    "jun|juin|giu", "jul|juil|lug", "aug|ago|ao[uû]", "se[pt]", "o[ck]t|ott|out", "nov",
    "d[eé][cz]|dic",
)  # fmt: skip
DATE_NUMBERS = ((7000, 60_000), (18000101, 22001231), (1e8, 5e9), (1e11, 5e12))
"""Dates come as a spreadsheet's day numbers, as 20240131, or as seconds or ms since 1970."""
_DAY, _SPREADSHEET_1970 = 86_400, 25_569
FIRST_DAY, LAST_DAY = -719_162, 2_932_896
"""The calendar runs from 0001-01-01 to 9999-12-31. These are in days since 1970."""
LAST_DAY_NUMBERS = (LAST_DAY + _SPREADSHEET_1970, 99_991_231)
NO_DATE_NUMBERS = (0, 99_999_999, *LAST_DAY_NUMBERS)
"""These mean "none" among `DATE_NUMBERS`."""
NO_DATES = (
    (-1e9, -354_285),
    (-79_257, -79_256),
    (-25_569, -25_566),
    (47_481, 47_482),
    (375_835, 1e9),
)
"""So do these spans: up to 999, 1753-01-01, 1899-12-30 to 1900-01-01, 2099-12-31, and from 2999."""


def seconds_in(text: str, hours_first: bool = False, months: bool = False) -> float | None:
    """The length of a duration, or a time of day from midnight.

    `5:48` is minutes and seconds, unless the hours come first. `3m` is minutes, or else `months`.

    >>> seconds_in("1h 20m"), seconds_in("2 days, 0:00:05"), seconds_in("5:48"), seconds_in("7")
    (4800.0, 172805.0, 348.0, None)
    """
    found = len(text) <= LONGEST_CELL and _DURATION.fullmatch(
        text.strip().removeprefix("'").lower()
    )
    if not found or not (found["clock"] or found["spans"]):
        return None
    total = 60.0 * int(found["minutes"] or 0)  # as in 1h20
    for number, word in re.findall(_SPAN, found["spans"]):
        word = "mo" if months and word == "m" else word
        months = months and word[0] not in "wdh"
        seconds = 0.001 if word == "ms" else _SECONDS.get(word[:2], _SECONDS[word[0]])
        total += float(number.replace(",", ".")) * seconds
    # In Python's `-1 day, 23:50:00`, only the days are negative.
    is_offset = found["minus"] and found["clock"] and re.search(r"days?(?:,| \+)", text)
    total = -total if is_offset else total
    for first, second, third, fraction, half in re.findall(_CLOCK, found["clock"] or ""):
        lead = int(first) % 12 + 12 * (half == "p") if half else int(first)
        has_hours = third or half or hours_first
        total += (60 * lead + int(second)) * (60 if has_hours else 1) + int(third or 0)
        total += float(fraction.replace(",", ".") or 0)
    return -total if found["minus"] and not is_offset else total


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
        return _typed_days(text.lower(), day_first) if len(text) <= LONGEST_CELL else None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _DAY


def days_of_number(number: float) -> float | None:
    """The days since 1970 of a date that is written as one of `DATE_NUMBERS`."""
    is_serial, is_digits, is_seconds, is_ms = (low <= number <= high for low, high in DATE_NUMBERS)
    if is_serial:
        return number - _SPREADSHEET_1970
    if is_digits:
        return _days(int(number) // 10_000, int(number) // 100 % 100, int(number) % 100)
    if is_seconds or is_ms:
        return (number if is_seconds else number / 1000) / _DAY
    return LAST_DAY if number in LAST_DAY_NUMBERS else None


def iso_date(days: float) -> str:
    """The date, as in 2024-01-31, of a day that is counted from 1970."""
    return str((datetime(1970, 1, 1) + timedelta(min(max(days, FIRST_DAY), LAST_DAY))).date())


def _typed_days(text: str, day_first: bool) -> float | None:
    time = 0.0
    if clock := re.search(_CLOCK, text):
        time = seconds_in(clock[0], hours_first=True) or 0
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
