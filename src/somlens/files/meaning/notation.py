"""The choices by which one column's cells are read as numbers, however they are written."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import isclose, isnan, nan
from typing import Literal, NamedTuple

from somlens.files.meaning.dates import (
    LAST_DAY_NUMBERS,
    NO_DATE_NUMBERS,
    NO_DATES,
    days_in,
    days_of_number,
    seconds_in,
)
from somlens.files.meaning.quantities import (
    CURRENCY,
    MULTIPLIERS,
    Amount,
    amount_in,
    is_footnote,
    is_unit_of_measure,
)
from somlens.files.meaning.vocabulary import (
    BLANK,
    TRUTHS,
    Vocabulary,
    is_no_answer,
    is_placeholder,
    lowered,
)

How = Literal["", "blank", "limit", "footnote", "bare", "unread"]
"""What was assumed of a cell. "bare" is a number that lacks its column's sign, or adds one."""
# A code that has been through float32 differs from itself by this share.
CODE_TOLERANCE = 1e-7
# No amount starts like this, and the patterns for amounts are slow to say so.
_TIME = re.compile(r"[0-9]+(?:[-/:]|\.[0-9]{1,2}\.)[0-9]")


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
    hours_first: bool = False
    """Whether `5:48` is hours and minutes, and not minutes and seconds."""
    months: bool = False
    """Whether `3m` is months, and not minutes."""
    day_first: bool | None = False
    """Whether `03/04/2024` starts with the day. None if the fitted dates did not show that."""
    as_of: float = 0.0
    """The day, counted from 1970, that a date is read as the number of days before."""
    keeps_all_dates: bool = False
    """Whether even the dates that databases store for "none", such as 9999-12-31, are real."""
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
        if not has_labels_only and (found := self._read(text, amount)):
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
            return nan if days is None or self.is_blank_day(days) else self.as_of - days
        return nan if is_blank else number

    def is_code(self, number: float) -> bool:
        """Whether a number means "missing"."""
        if any(isclose(number, code, rel_tol=CODE_TOLERANCE) for code in self.codes):
            return True
        is_kept = self.keeps_all_dates and number in LAST_DAY_NUMBERS
        return self.form == "date" and number in NO_DATE_NUMBERS and not is_kept

    def is_blank_day(self, days: float) -> bool:
        """Whether a day, counted from 1970, stands for "no date"."""
        return not self.keeps_all_dates and any(start <= days < stop for start, stop in NO_DATES)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.labels, self.missing)

    def _without_symbol(self, text: str) -> str:
        """The text without a symbol that no pattern knows, as in `4.5 out of 5` or `AED 30`."""
        ending = re.sub(rf"^{CURRENCY}(?=\W)", "", self.symbol)  # as in $9/mo
        return text.removeprefix(self.symbol).removesuffix(ending)

    def _read(self, text: str, amount: Amount | None) -> Reading | None:
        """The reading of a cell that is no label, blank or code; None if it does not fit."""
        if self.form == "date":
            return self._read_date(text)
        if self.form == "duration":
            seconds = seconds_in(text, self.hours_first, self.months)
            if seconds is not None:
                return Reading(seconds)
        if amount is None or (self.form == "duration" and any(amount[1:])):
            return None
        return self._read_amount(text, amount)

    def _read_date(self, text: str) -> Reading | None:
        days = days_in(text, bool(self.day_first))
        # If the order is unknown, a date must allow one order only, or have points between.
        if self.day_first is None and (other := days_in(text, True)) is not None:
            days = other if days in (None, other) or text.count(".") > 1 else None
        if text.startswith("0000-00-00") or (days is not None and self.is_blank_day(days)):
            return Reading(nan, "blank", text)
        return None if days is None else Reading(self.as_of - days)

    def _read_amount(self, text: str, amount: Amount) -> Reading | None:
        value, sign, word, _, limit, mark = amount
        if self.multipliers and word.lower() in MULTIPLIERS:
            value *= MULTIPLIERS[word.lower()]
        elif word and _folded(word) != _folded(self.symbol):
            # Where the others have a word, as in `33.9 N`, another word changes the meaning.
            has_word = self.symbol.isalpha() and not sign
            if has_word or is_unit_of_measure(self.symbol.strip("%")) or not is_footnote(amount):
                return None
            mark = word
        if sign and self.symbol and not self.symbol.startswith(sign):
            return None
        lacks_percent = self.symbol == "%" and not sign and abs(value) > 1
        adds_percent = sign == "%" and self.symbol != "%"
        if lacks_percent or adds_percent or (self.form == "duration" and value):
            return Reading(value, "bare", text)
        if limit:
            return Reading(value, "limit", text)
        return Reading(value, "footnote", mark) if mark else Reading(value)


def _folded(symbol: str) -> str:
    """A unit of measure in lower case, but for the letters that tell MW from mW and MB from Mb."""
    return "".join(letter if letter in "MB" else letter.lower() for letter in symbol)
