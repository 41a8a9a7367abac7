"""A rule as plain data, which scores one record on the standard library alone.

An exported module embeds this file and what it imports. The SQL is written from the same records.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import isfinite, isinf, isnan, log, nan
from typing import Any, Self

from somlens.files.meaning.notation import Notation
from somlens.files.meaning.objects import code_of, reading_of, text_of
from somlens.files.meaning.quantities import CURRENCY, is_unit_of_measure
from somlens.files.meaning.vocabulary import Vocabulary
from somlens.model.export.parts import Prototypes, QuadraticForms, Vector
from somlens.model.export.shortlist import STEPS

# The features of this many different cells of each column are remembered.
_REMEMBERED = 4096


@dataclass(frozen=True)
class NumberInput:
    """A column whose number is clipped, halved, perhaps logged, and then scaled to one feature."""

    name: str
    notation: Notation
    floor: float
    ceiling: float
    log_shift: float | None
    origin: float
    width: float
    refuses_percent: bool = False

    def features(self, cell: Any) -> Vector:
        if type(cell) in self._bare and isfinite(cell):
            value = cell
        elif type(cell) is str and (usual := self._usual(cell)):
            minus, digits = usual.groups()
            if self.notation.decimal == ",":
                digits = digits.replace(".", "").replace(",", ".")
            value = float(digits.replace(",", "")) / (100 if cell[-1] == "%" else 1)
            value = -value if minus else value
            value = self.notation.of_number(value) if self.notation.codes else value
        else:
            value, how, _ = reading_of(cell, self.notation, self.notation.decimal or ".")
            is_unread = how == "unread" or (how == "bare" and self.refuses_percent)
            if isinf(value) or (is_unread and self.notation.form not in ("scale", "tick")):
                raise ValueError(f"Column {self.name!r}: cannot read {cell!r}.")
        if not self.floor <= value <= self.ceiling:
            value = (
                self.floor if value < self.floor else self.ceiling if value > self.floor else nan
            )
        half = value / 2 if self.log_shift is None else log(value / 2 + self.log_shift / 2)
        return ((half - self.origin) / self.width,)

    @cached_property
    def _bare(self) -> tuple[type, ...]:
        """The types of cell that are their own value."""
        return (float, int) if self.notation.form == "amount" and not self.notation.codes else ()

    @cached_property
    def _usual(self) -> Callable[[str], re.Match[str] | None]:
        """What matches an amount with nothing odd about it, which needs no general reading."""
        own, symbol = self.notation, re.escape(self.notation.symbol)
        if own.form != "amount" or own.labels or own.missing:
            return lambda text: None
        is_money = re.fullmatch(CURRENCY, own.symbol)
        is_unit = is_unit_of_measure(own.symbol) and not own.multipliers
        mark, point = (r"\.", ",") if own.decimal == "," else (",", r"\.")
        digits = rf"(?:[1-9]\d{{0,2}}(?:{mark}\d{{3}}){{1,6}}|\d{{1,20}})(?:{point}\d{{1,20}})?"
        before = rf"(?:{symbol} ?(?=.*\d$))?" if is_money else ""
        after = f"(?: ?{symbol})?" if is_money or is_unit else ""
        return re.compile(f"(-)?{before}({digits}){after}", re.ASCII).fullmatch


@dataclass(frozen=True)
class CategoryInput:
    """A column of labels, with a 0/1 feature for each `indicated` one. An unseen one is blank."""

    name: str
    vocabulary: Vocabulary
    indicated: Sequence[int]

    def features(self, cell: Any) -> Vector:
        code = code_of(cell, self.vocabulary)
        return [nan if code < 0 else float(code == at) for at in self.indicated]


@dataclass(frozen=True)
class OptionsInput:
    """A column of lists, with a 0/1 feature for each option."""

    name: str
    vocabulary: Vocabulary
    separator: str

    def features(self, cell: Any) -> Vector:
        bits = self.vocabulary.bits(text_of(cell), self.separator)
        return [float(bits >> at & 1) for at in range(len(self.vocabulary.levels))]


Input = NumberInput | CategoryInput | OptionsInput


@dataclass(frozen=True)
class Scorer:
    """The columns that count, and the parts to which rows go, each of which has a cluster."""

    inputs: Sequence[Input]
    parts: Prototypes | QuadraticForms

    def predict(self, record: Mapping[Any, object]) -> int:
        """The record's cluster, or -1 if it has nothing usable."""
        features: list[float] = []
        for name, read, remembered in self._readers:
            cell = record[name] if name in record else _find(name, record)
            features += remembered(cell) if type(cell) is str else read(cell)
        if all(map(isnan, features)):
            return -1
        rivals, costs_of = self.parts.contest(features)
        clusters = [self.parts.clusters[at] for at in rivals]
        if clusters.count(clusters[0]) == len(clusters):
            return clusters[0]
        costs = costs_of(rivals)
        return clusters[costs.index(min(costs))]

    def warmed(self) -> Self:
        """Itself, once it has seen each number's range, so that no record waits for a table."""
        widths = [0 if type(own) is NumberInput else len(own.features("")) for own in self.inputs]
        for step in range(STEPS + 1):
            self.parts.contest([x for width in widths for x in [0.0] * width or [step / STEPS]])
        return self

    @cached_property
    def _readers(self) -> list[tuple[str, Callable[[Any], Vector], Callable[[Any], Vector]]]:
        return [
            (own.name, own.features, lru_cache(_REMEMBERED)(own.features)) for own in self.inputs
        ]


def _find(name: str, record: Mapping[Any, object]) -> object:
    """The cell whose key is `name` as text without spaces around it."""
    for key, cell in record.items():
        if str(key).strip() == name:
            return cell
    raise ValueError(f"The record lacks the column {name!r}. Add it, if only as None.")
