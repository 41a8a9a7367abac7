"""Ordered scales whose answers are bands of an amount, such as `Under 18`, `18-24` and `25+`."""

import re
from collections.abc import Iterable
from itertools import pairwise
from math import inf
from typing import NamedTuple

from somlens.files.meaning.quantities import MULTIPLIERS, Amount, amount_in
from somlens.files.meaning.vocabulary import is_no_answer, tidied

# The second form is how pandas and R write the bands that they cut.
_RANGE = re.compile(r"(.*?\d\D*?) ?(?:-|to |bis |à |a ) ?(.*\d.*)|[(\[](.+?), ?(.+)[)\]]")
# "mm" is left out because, beside "m", it is a length.
_MULTIPLES = MULTIPLIERS.keys() - {"mm"}


class _Band(NamedTuple):
    low: float
    high: float
    words: frozenset[str]
    """The units of measure or multipliers after its numbers."""


def bands_in(labels: Iterable[str]) -> list[str] | None:
    """The labels in rising order, if each is a band of one amount and no two overlap.

    >>> bands_in(["$50k+", "Under $9,000", "Refused", "$9-50k"])
    ['Under $9,000', '$9-50k', '$50k+']
    """
    bands = {}
    for label in labels:
        if band := _band(label):
            bands[label] = band
        elif not is_no_answer(label):
            return None
    words = {word for band in bands.values() for word in band.words}
    has_range = any(-inf < band.low < band.high < inf for band in bands.values())
    if not has_range or not (len(words) <= 1 or words <= _MULTIPLES):
        return None
    rising = sorted(bands, key=lambda label: bands[label][:2])
    gaps = [inf, *(bands[b].low - bands[a].high for a, b in pairwise(rising)), inf]
    # A lone number is a band only as a count next to another. Any other may be a code, as 99 is.
    are_counts = all(
        min(gaps[at : at + 2]) <= 1
        for at, label in enumerate(rising)
        if bands[label].low == bands[label].high
    )
    return rising if are_counts and min(gaps) >= 0 else None


def _band(label: str) -> _Band | None:
    """The band that a label names: a range, all beyond a limit, or one number."""
    text = tidied(label).replace("%", "")
    text = re.sub("(?i)^up to ", "≤", re.sub("(?i)^(?:none|never)$", "0", text))
    if found := _RANGE.fullmatch(text):
        first, last = map(_amount, filter(None, found.groups()))
        if first and last:
            return _range(first, last)
    if (amount := _amount(text)) is None:
        return None
    value = _size(amount)
    low = -inf if amount.limit.startswith(("<", "≤")) else value
    high = inf if amount.limit.startswith((">", "≥", "+")) else value
    return _Band(low, high, _words(amount))


def _range(first: Amount, last: Amount) -> _Band | None:
    # The k of `25-50k` goes for both numbers, but that of `500-1k` does not.
    if not first.word and first.value < last.value:
        first = first._replace(word=last.word)
    low, high = _size(first), _size(last)
    return _Band(low, high, _words(first, last)) if low < high else None


def _amount(text: str) -> Amount | None:
    """The amount by whichever decimal mark makes it larger, since bands end at round numbers."""
    amounts = filter(None, (amount_in(text, decimal) for decimal in ".,"))
    return max(amounts, key=lambda amount: abs(amount.value), default=None)


def _size(amount: Amount) -> float:
    return amount.value * MULTIPLIERS.get(amount.word.lower(), 1)


def _words(*amounts: Amount) -> frozenset[str]:
    return frozenset(amount.word.lower() for amount in amounts if amount.word)
