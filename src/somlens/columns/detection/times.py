"""Dates, durations and times of day: telling them apart, and from amounts."""

import re
from statistics import median

import numpy as np
import polars as pl

from somlens.columns.detection.evidence import NEARLY_ALL, Evidence
from somlens.errors import InputError
from somlens.files.cells import dates
from somlens.files.meaning.dates import (
    DATE_NUMBERS,
    NO_DATE_NUMBERS,
    days_in,
    days_of_number,
    seconds_in,
)
from somlens.files.meaning.notation import Notation
from somlens.files.meaning.quantities import amount_in
from somlens.files.meaning.vocabulary import is_placeholder

# Few things happen mostly before this hour, so clock readings under it are lengths of time.
EARLY_HOUR = 6

_DATE_WORDS = {"date", "dt", "dob", "timestamp", "datum", "fecha", "birthday", "birthdate"}
# These name counts too, as in "jobs created", so their values must be dates of recent decades.
_EVENT_WORDS = {"joined", "created", "updated", "modified", "hired", "born", "submitted"}
_EVENT_WORDS |= {"registered", "started", "collected", "ordered"}
_RECENT_DAYS = 7305, 23_741  # 1990 to 2035
_SPAN_WORDS = {"duration", "elapsed", "length", "spent", "pace", "lap", "split", "wait", "runtime"}
_SPAN_WORDS |= {"avg", "average", "total", "hours", "sleep", "talk", "dauer", "durée", "duración"}
_CLOCK_WORDS = {"start", "end", "at", "arrival", "departure", "clock", "hour", "uhrzeit", "hora"}
_HOUR_WORDS = {"hours", "hrs", "stunden", "heures", "horas"}


def are_date_numbers(column: Evidence) -> bool:
    """Whether the name speaks of a date, and the numbers are those that dates are written as."""
    words = set(column.words)
    if "to" in words or words.isdisjoint(_DATE_WORDS | _EVENT_WORDS):
        return False
    numbers = column.numbers[~np.isnan(column.numbers) & ~np.isin(column.numbers, NO_DATE_NUMBERS)]
    low, high = numbers.min(initial=np.inf), numbers.max(initial=-np.inf)
    if low > high or not any(first <= low and high <= last for first, last in DATE_NUMBERS):
        return False
    days = map(days_of_number, (low, high, *numbers[:100]))
    first, last = _RECENT_DAYS if words.isdisjoint(_DATE_WORDS) else (-np.inf, np.inf)
    return all(day is not None and first <= day <= last for day in days)


def are_dates(column: Evidence) -> bool:
    """Whether a column of text holds dates or times of day."""
    cells = column.some
    others = cells.filter(~dates(cells))
    if cells.is_empty() or 2 * len(others) > len(cells):
        return False
    return sum(not is_placeholder(cell) for cell in others) <= (1 - NEARLY_ALL) * len(cells)


def are_durations(column: Evidence, or_times_of_day: bool) -> bool:
    """Whether a column's text is lengths of time. Those in one unit of measure are amounts."""
    if column.share_like(r"(?i)\d:\d|\d ?[ywdhms]") < 0.25:
        return False
    cells = [cell for cell in column.some if cell != "0" and not is_placeholder(cell)]
    spans = [cell for cell in cells if seconds_in(cell) is not None]
    if not spans or len(spans) < (1 if column.is_few else NEARLY_ALL) * len(cells):
        return False
    words = {amount.word.lower() if (amount := amount_in(cell)) else ":" for cell in spans}
    if len({word[:1] for word in words}) == 1 and all(map(str.isalpha, words)):
        return False
    clocks = [re.fullmatch(r"(?i)(\d\d?):[\d:.,]+ ?([ap]\.?m\.?)?", cell) for cell in spans]
    if or_times_of_day or not all(clocks):
        return True
    leads = [int(clock[1]) for clock in clocks if clock and not clock[2]]
    if len(leads) < len(clocks):
        return False
    is_early = median(leads) < EARLY_HOUR and _CLOCK_WORDS.isdisjoint(column.words)
    return max(leads) > 24 or is_early or not _SPAN_WORDS.isdisjoint(column.words)


def duration_notation(column: Evidence) -> Notation:
    """How durations or times of day are read, where `5:48` and `3m` have two meanings each."""
    like = column.share_like
    is_clock = not _CLOCK_WORDS.isdisjoint(column.words) or like(r"(?i)^0\d:|m\.?$") > 0
    has_hours = (
        not _HOUR_WORDS.isdisjoint((column.words[0], column.words[-1]))
        or set(column.words) - {"total", "time", "duration"} == {"sleep"}
        or (is_clock and not are_durations(column, or_times_of_day=False))
        # A later export may leave out the seconds of hours and whole minutes.
        or like(r":\d\d:00$") == like(":") > 2 * like("^0+:")
    )
    return Notation(
        "duration",
        hours_first=has_hours and not like(r"^\d+:\d\d[.,]"),
        months=like(r"(?i)\d ?y") > like(r"(?i)\d ?[hs:]|d.*\d ?m"),
    )


def date_notation(column: Evidence) -> Notation:
    """How a column's dates are read. It is an error if day and month can't be told apart."""
    if column.name not in column.survey.irregular:
        return Notation("date", day_first=None)
    pattern = r"^\D*(?<first>\d\d?)(?<mark>[-/.]) ?(?<second>\d\d?)[-/.] ?\d\d"
    parts = column.filled.str.extract_groups(pattern).struct.unnest().drop_nulls()
    first, second = (parts[name].cast(pl.Int8, strict=False) for name in ("first", "second"))
    if not (first != second).any():
        return Notation("date", day_first=None)
    if (first > 12).any() or (second > 12).any():
        return Notation("date", day_first=(first > 12).sum() > (second > 12).sum())
    if (parts["mark"] == ".").all():  # Nobody puts the month first between points.
        return Notation("date", day_first=True)
    cell = next(c for c in column.filled if days_in(c, True) != days_in(c, False))
    raise InputError(
        f"Column {column.name!r}: no date shows whether {cell!r} starts with the day or the month."
        " Write the dates year first, as in 2024-01-31."
    )
