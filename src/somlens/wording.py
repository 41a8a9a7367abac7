"""Numbers, lists and conditions, written as a person would write them. Every layer may use it."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


def figure(value: float, digits: int = 3) -> str:
    """`value` to so many significant digits. Thousands are marked from 10,000, sparing years.

    >>> figure(73_512), figure(0.012345), figure(1957, digits=4), figure(2.5e-9)
    ('73,500', '0.0123', '1957', '2.5e-09')
    >>> figure(50_123_456), figure(-1.766e9), figure(50_123_456, digits=8)
    ('50.1M', '-1.77B', '50,123,456')
    """
    rounded = float(f"{value:.{digits}g}") + 0.0  # Adding zero turns -0 into 0.
    if not 1e-4 <= abs(rounded) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    if abs(rounded) >= 1e6 and rounded == float(f"{rounded:.4g}"):
        thousands = int(math.log10(abs(rounded))) // 3
        return f"{rounded / 1000**thousands:.4g}{'MBT'[thousands - 2]}"
    return f"{rounded:,.15g}" if abs(rounded) >= 10_000 else f"{rounded:.15g}"


def figure_in_full(value: float) -> str:
    """`value` with every whole digit, as a cell would show it, or four digits if it is small.

    >>> figure_in_full(666_666), figure_in_full(9e6), figure_in_full(0.123456)
    ('666,666', '9,000,000', '0.1235')
    """
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def figure_within(value: float, spread: float) -> str:
    """`value` with enough digits to tell it from others that lie within `spread` of it.

    >>> figure_within(1957.2, spread=30), figure_within(51_381, spread=56_000)
    ('1957', '51,400')
    """
    if not (value and 0 < spread < math.inf):
        return figure(value)
    needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) + 2
    return figure(value, min(max(needed, 3), 15))


def percent(share: float) -> str:
    """A share in whole per cent, where 0% means none and 100% means all.

    >>> percent(0.324), percent(0.002), percent(0.998), percent(1)
    ('32%', '<1%', '>99%', '100%')
    """
    if 1e-9 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{abs(share):.0%}"


def counted(count: int, noun: str) -> str:
    """A count and its noun, which takes an "s" unless there is one.

    >>> counted(1, "row"), counted(2500, "row")
    ('1 row', '2,500 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], most: int = 6, *, quote: bool = False, last: str = ", ") -> str:
    """The first `most` of `items`, joined for a sentence, and a count of the others.

    `quote` writes each as a Python literal. `last` goes before the last of a complete list.

    >>> listed("abcde", most=2), listed("ab", quote=True), listed([1, 2, 3], last=" and ")
    ('a, b and 3 more', "'a', 'b'", '1, 2 and 3')
    """
    texts = [repr(item) if quote else str(item) for item in items]
    if len(texts) > most:
        return f"{', '.join(texts[:most])} and {len(texts) - most:,} more"
    return ", ".join([*texts[:-2], last.join(texts[-2:])])


def shortened(text: str, length: int = 48) -> str:
    """`text`, cut in the middle if it is long: names often differ only at their ends.

    A wide character, as in Chinese, takes the room of two.

    >>> shortened("abcdefghij", 7), shortened("一二三四五六七八九十", 14)
    ('abcd…ij', '一二三四…九十')
    """
    length -= sum(unicodedata.east_asian_width(char) in "WF" for char in text[: length // 2])
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[-tail:]}"


@dataclass(frozen=True)
class Condition:
    """A test of one column, in its own units. A blank cell meets no condition."""

    column: str
    operator: Literal["≤", ">", "≥", "=", "≠"]
    value: float | str
    text: str | None = None
    """The number in its column's own terms, such as a duration or an answer, if it has any."""

    def __str__(self) -> str:
        value = shortened(self.value) if isinstance(self.value, str) else figure(self.value, 15)
        return f"{shortened(self.column)} {self.operator} {shortened(self.text or value)}"


# Control codes drive a terminal, direction marks reorder what is around them, and a lone
# surrogate (from a file name in the wrong encoding) cannot be written at all.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""`text` with each character that would act, rather than show, written as its escape.

    >>> print(printable("red\x1b[31m\n客户"))
    red\x1b[31m\n客户
    """
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)
