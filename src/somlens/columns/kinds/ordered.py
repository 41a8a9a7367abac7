"""The kinds of column that are read as one number a cell: amounts, scales, ticks and times."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.kinds.base import Cuts, Feature, Kind, OddCells, Target, Values
from somlens.columns.numbers import NumberColumns, infinity_error, round_cuts
from somlens.columns.readings import PLAIN, Assumed, decimal_for, read_column
from somlens.columns.scale import Scale
from somlens.columns.survey import Survey
from somlens.errors import InputError
from somlens.files.meaning.dates import days_in, iso_date
from somlens.files.meaning.notation import How, Notation
from somlens.files.meaning.quantities import amount_in
from somlens.files.table import SHORT_ROWS, Table
from somlens.wording import figure, figure_in_full, listed, shortened

# For each assumption: the words for some cells of the fitted table, and the note on a new row.
_ASSUMPTIONS: dict[How, tuple[str, str]] = {
    "blank": ("{} read as blank", "'{}' read as blank"),
    "limit": ("{} read as a number at or just beyond that limit", "limit '{}' read as a number"),
    "footnote": ("the mark {} beside a number is ignored", "mark ignored on '{}'"),
}
_MOST_SHOWN = 4
# Numbers up to this may be shares or rates of growth, which a sheet shows in per cent.
_MOST_SHARE = 3
# Without cuts this far into each tail, the rows in an end bin could move any distance unseen.
_TAILS = 0.01, 0.04


@dataclass(frozen=True)
class Number(Kind):
    """Amounts, which become one feature on a scale from 0 to 1."""

    scale: Scale
    cv: float | None = None
    notation: Notation = PLAIN
    assumed: tuple[tuple[How, str], ...] = ()
    """What was assumed of some fitted cells, with examples. New rows get a note for any more."""

    name = "number"
    is_amount = True
    levels = ()
    # A new value gets a note if it is outside the fitted range by this multiple of that range.
    _tolerance = 1.0

    def __post_init__(self) -> None:
        notation = self.notation
        if not 0 <= (self.cv or 0) < inf:
            raise ValueError("a coefficient of variation must be finite and not negative")
        if len(notation.labels) != len(notation.values):
            raise ValueError("a notation must have a value for each label")
        if not all(map(isfinite, (notation.as_of, *notation.values, *notation.codes))):
            raise ValueError("a notation's numbers must be finite")

    def features(self, column: str) -> tuple[Feature, ...]:
        return (Feature(column, column, None, self.cv),)

    def parse(self, table: Table, column: str) -> Values:
        return read_column(table, column, self.notation)[0]

    def parse_sample(self, survey: Survey, column: str) -> Values:
        return survey.sampled_numbers(column)

    @staticmethod
    def encode(
        targets: Sequence[Target["Number"]], table: Table, out: Floats, n_jobs: int | None
    ) -> list[OddCells]:
        kinds, names, firsts = zip(*targets, strict=True)
        columns = NumberColumns(table, names, [kind.notation for kind in kinds], n_jobs)
        assumed = [(kinds[j], names[j], own) for j, own in columns.assumed.items() if len(own.rows)]
        refusals = [kind._refusal(table, name, own) for kind, name, own in assumed]
        refusals += [
            kind.refusal_of_days(table, names[j], columns.assumed.get(j))
            for j, kind in enumerate(kinds)
            if isinstance(kind, Duration)
        ]
        if any(refusals):
            raise InputError(" ".join(filter(None, refusals)))
        far = columns.scale_into(out, firsts, [k.scale for k in kinds], lambda j: kinds[j]._usual())
        for j, (rows, cells) in far.items():
            if np.isinf(cells).any():
                raise infinity_error(table, int(rows[np.isinf(cells).argmax()]), names[j])
        odd = [kinds[j]._far_cells(table, names[j], *found) for j, found in far.items()]
        return odd + [
            OddCells(name, rows, table.cells_at(name, rows), note)
            for kind, name, own in assumed
            for how, note in kind._notes().items()
            if len(rows := own.rows_where(how))
        ]

    def decode(self, features: Floats) -> Floats:
        return self.scale.backward(features)

    def describe(self) -> str:
        return ", ".join(self.terms() + self.scale.steps())

    def remarks(self) -> list[str]:
        return [self.scale.capping()] if self.scale.capped else []

    def guesses(self) -> list[str]:
        notation, found = self.notation, []
        if notation.codes:
            found.append(f"{listed(f'{code:.15g}' for code in notation.codes)} read as blank")
        for how, (words, _) in _ASSUMPTIONS.items():
            if texts := [text for own, text in self.assumed if own == how]:
                found.append(words.format(listed(texts[:_MOST_SHOWN], quote=True)))
        if notation.form == "amount":
            pairs = zip(notation.labels, notation.values, strict=True)
            found += [f"{label!r} read as {value:.15g}" for label, value in pairs]
        if notation.multipliers:
            found.append("k, M and the like read as thousands and millions")
        return found

    def cuts(self, values: Values, n_bins: int) -> Cuts:
        return tuple(round_cuts(values, n_bins, tails=_TAILS))

    def count(self, values: Values, cuts: Cuts) -> tuple[Ints, float | None]:
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(values.sum()) / max(len(values), 1)
        known = values
        if not isfinite(mean):
            known = values[np.isfinite(values)]
            mean = float((known / len(known)).sum())  # Dividing first keeps the sum finite.
        if len(known) <= SHORT_ROWS:
            below = np.sort(known).searchsorted(cuts or (), "right").tolist()
        else:
            below = [np.count_nonzero(known <= cut) for cut in cuts or ()]
        ends = np.array([0, *below, len(known), len(values)])
        return ends[1:] - ends[:-1], mean if len(known) else None

    def terms(self) -> list[str]:
        """What the numbers are, in words; nothing if they are plain."""
        symbol = self.notation.symbol
        return {"": [], "%": ["100% as 1"]}.get(symbol, [f"in {symbol}"])

    @property
    def refuses_percent(self) -> bool:
        """Whether the fitted numbers were no shares, so that `42%` may mean 42 and not 0.42."""
        lacks_sign = self.notation.form == "amount" and self.notation.symbol != "%"
        return lacks_sign and bool(max(-self.scale.low, self.scale.high) > _MOST_SHARE)

    def _notes(self) -> dict[How, str]:
        """The note for each assumption that the fitted cells did not need."""
        known = {how for how, _ in self.assumed}
        new = {how: note for how, (_, note) in _ASSUMPTIONS.items() if how not in known}
        return new | {"unread": "unseen value '{}'"}

    def _refusal(self, table: Table, column: str, assumed: Assumed) -> str:
        """The message on the first cell that is not written as the fitted ones were, if any."""
        rows = assumed.rows_where("unread")
        if not len(rows) and self.refuses_percent:
            rows = assumed.rows_where("bare")
        if self.notation.form in ("scale", "tick") or not len(rows):
            return ""
        cell, place = str(table.cells_at(column, rows[:1])[0]), table.place(int(rows[0]), column)
        decimal = decimal_for(table, column, self.notation)
        amount = amount_in(cell, decimal)
        if amount and self.notation.form == "amount":
            return (
                f"{place} is in {amount.word or amount.sign}, but the model was fitted on"
                f" {self.notation.symbol or 'bare numbers'}. Write it as it was written then."
            )
        if self.notation.form == "amount" and amount_in(cell, "," if decimal == "." else "."):
            return (
                f"{place}: {cell!r} is not a number with the decimal mark {decimal!r}."
                " Write it with that mark."
            )
        if self.notation.form == "date" and days_in(cell) is not None:
            return f"{place}: {cell!r} may start with the day or the month. Write the year first."
        noun = "number" if self.notation.form == "amount" else self.name
        return f"{place}: {shortened(cell)!r} is not a {noun}. Correct it or leave it blank."

    def _usual(self) -> tuple[float, float]:
        """The range of the values that need no note. It is finite, so infinity is outside it."""
        low, high, largest = self.scale.low, self.scale.high, sys.float_info.max
        margin = (high - low) * self._tolerance
        return max(low - margin, -largest), min(high + margin, largest)

    def _far_cells(self, table: Table, column: str, rows: Ints, values: Floats) -> OddCells:
        is_amount = self.notation.form == "amount"
        cells = values if is_amount else table.cells_at(column, rows)
        return OddCells(column, rows, cells, "far out of range: {}")


@dataclass(frozen=True)
class NumberFlag(Number):
    """Just two numbers. The lower becomes 0 and the higher 1."""

    name = "flag"
    is_amount = False
    _tolerance = 0.25

    def features(self, column: str) -> tuple[Feature, ...]:
        return (Feature(column, column, self.text(self.scale.high) or self.scale.high, self.cv),)

    def describe(self) -> str:
        low, high = self.scale.low, self.scale.high
        if (low, high) == (0, 1):
            return "0 or 1, as it is"
        return f"{figure_in_full(low)} as 0, {figure_in_full(high)} as 1"


@dataclass(frozen=True)
class Tick(NumberFlag):
    """One value or nothing, as a ticked box is exported. A blank becomes 0."""

    def describe(self) -> str:
        return f"blank as 0, {listed(self.notation.labels)} as 1"

    def guesses(self) -> list[str]:
        return [*super().guesses(), "one value or nothing, read as a tick"]

    def text(self, value: float) -> str:
        return "ticked" if value >= 1 else "not ticked"


@dataclass(frozen=True)
class Ordinal(Number):
    """The answers on an ordered scale, each of which is read as the number of its point."""

    is_pair: bool = False
    """Whether the fitted rows gave just two answers, so that it is weighted as a flag is."""

    name = "ordinal"
    is_amount = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.notation.labels:
            raise ValueError("an ordered scale must have answers")

    def features(self, column: str) -> tuple[Feature, ...]:
        level = self.text(self.scale.high) if self.is_pair else None
        return (Feature(column, column, level, self.cv),)

    @property
    def points(self) -> list[float]:
        """The numbers of the scale's points, rising."""
        return sorted(set(self.notation.values))

    def guesses(self) -> list[str]:
        order = " < ".join(shortened(self.text(point), 28) for point in self.points)
        others = [f"{label!r} read as blank" for label in self.notation.missing]
        return [f"read as the scale {order}", *others, *super().guesses()]

    def text(self, value: float) -> str:
        """The answer at `value`, or the one just below it."""
        point = max((point for point in self.points if point <= value), default=self.points[0])
        return self.notation.labels[self.notation.values.index(point)]

    def terms(self) -> list[str]:
        first, last = self.points[0], self.points[-1]
        return [f"{shortened(self.text(point))} as {point:g}" for point in (first, last)]


@dataclass(frozen=True)
class Duration(Number):
    """Lengths of time, in seconds."""

    name = "duration"
    comparatives = ("longer", "shorter")
    legend = "seconds"

    def guesses(self) -> list[str]:
        return ["read as durations", *super().guesses()]

    def text(self, value: float) -> str:
        """`value` as h:mm:ss, as m:ss under an hour, and in days from 100 hours."""
        if abs(value) >= 360_000:
            return f"{figure(value / 86_400)} days"
        minutes, seconds = divmod(round(abs(value), 2 if abs(value) < 60 else 0), 60)
        lead = f"{minutes // 60:.0f}:{minutes % 60:02.0f}" if minutes >= 60 else f"{minutes:.0f}"
        return f"{'-' * (value < 0)}{lead}:{'0' * (seconds < 10)}{seconds:g}"

    def terms(self) -> list[str]:
        return ["in seconds"]

    def refusal_of_days(self, table: Table, column: str, assumed: Assumed | None) -> str:
        """The message on bare numbers that fit only as days, which is how a sheet holds time."""
        if assumed is not None and not len(assumed.rows_where("bare")):
            return ""
        values = abs(self.parse(table, column))
        fractions = np.flatnonzero((values > 0) & (values < 1))
        if not len(fractions) or np.nanmax(values) * 86_400 > max(map(abs, self._usual())):
            return ""
        return (
            f"{table.place(int(fractions[0]), column)} is a bare number, far too small for seconds."
            " If it counts days, format the column as a time, or write it as in 1:20:05."
        )


@dataclass(frozen=True)
class Date(Number):
    """Dates, as the number of days before `notation.as_of`."""

    name = "date"
    comparatives = ("earlier", "later")
    legend = "days before"

    def guesses(self) -> list[str]:
        order = ", with the day first" if self.notation.day_first else ""
        return [f"read as {self.terms()[0]}{order}", *super().guesses()]

    def text(self, value: float) -> str:
        days = figure(round(value), 15) if abs(value) >= 10 else figure(value, 2)
        return f"{days} day{'s' * (days != '1')} before"

    def terms(self) -> list[str]:
        return [f"days before {iso_date(self.notation.as_of)}"]
