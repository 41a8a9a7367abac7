"""Telling what a column holds: numbers, a flag, categories, or something not to cluster on."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.arrays import Floats
from somlens.columns.column import Kind, spell
from somlens.columns.hints import Hints, hints_in
from somlens.columns.levels import MAX_LEVELS, Levels, holds_objects
from somlens.columns.overrides import Wish
from somlens.columns.survey import Survey
from somlens.errors import InputError
from somlens.files.cells import KNOWN_UNIT, blanks, dates, is_text, parse_numbers, split_units

# With less than this share filled in, a column says more about who filled it than about the rows.
LEAST_FILLED = 0.5
# "Nearly all" cells, leaving room for a few duplicates or slips.
NEARLY_ALL = 0.9
# Values this few floats apart differ by rounding alone.
ROUNDING_STEPS = 2
# Fewer rows than this may count 1, 2, 3 by chance.
COUNTER_ROWS = 20
# Years and ages also count up, from a higher start, but not for this long.
OFFSET_COUNTER_ROWS = 500
# So few values make a category even where few of them repeat, as in a tiny table.
FEW_LEVELS = 10
# Cells enough to tell dates, words and digits apart.
TEXT_ROWS = 1000

# A spreadsheet's day numbers, 20240131, and seconds or milliseconds since 1970.
_DATE_RANGES = ((7000, 60_000), (18000101, 22001231), (1e8, 5e9), (1e11, 5e12))


class Role(NamedTuple):
    kind: Kind
    reason: str = ""
    """Why the column can't be clustered on; empty if it can."""
    levels: Levels | None = None
    """Set if the column is read as levels rather than numbers."""
    constant: float | None = None


@dataclass(frozen=True)
class Evidence:
    """What a survey found out about the surveyed column at `position`."""

    survey: Survey
    name: str
    position: int

    @property
    def wish(self) -> Wish:
        return self.survey.wishes[self.name]

    @property
    def dtype(self) -> pl.DataType:
        return self.survey.dtypes[self.name]

    @property
    def numbers(self) -> Floats:
        """The sampled cells as numbers, with NaN for the rest."""
        return np.asarray(self.survey.sample.numbers[self.position])

    @property
    def ends(self) -> tuple[float, float]:
        moments = self.survey.moments
        return float(moments.low[self.position]), float(moments.high[self.position])

    @property
    def hints(self) -> Hints:
        return hints_in(self.name)

    def text(self) -> tuple[pl.Series, float]:
        """Some filled cells from all over the sample, and the share of it that is filled."""
        cells = self.survey.sample.text[self.name]
        cells = cells.gather_every(max(1, len(cells) // TEXT_ROWS))
        filled = cells.filter(~blanks(cells))
        return filled, len(filled) / len(cells)


def role_of(column: Evidence) -> Role:
    """Decide what a column holds. Raises where a column of numbers has a cell that isn't one."""
    dtype, levels = column.dtype, column.survey.levels.get(column.name)
    levels = levels and levels.settled(partial(_marks_blanks, column.survey))
    if holds_objects(dtype):
        return Role("other", "holds lists, bytes or other objects")
    if column.wish.categorical or (dtype == pl.Boolean and levels):
        return _levels_role(column, levels)
    if dtype.is_temporal():
        return Role("date", "dates or times")
    if column.name in column.survey.misfits or _is_declared(column, levels):
        return _text_role(column, levels)
    return _number_role(column)


def _marks_blanks(survey: Survey, word: str) -> bool:
    """Whether a word stands for "missing" in the table's columns of numbers."""
    text, positions = survey.sample.text, {name: at for at, name in enumerate(survey.dtypes)}
    numeric = (cells for cells in text if cells.name not in survey.misfits)
    return any(
        (cells == word).any() for cells in numeric if survey.moments.filled[positions[cells.name]]
    )


def _is_declared(column: Evidence, levels: Levels | None) -> bool:
    """Whether the column's type says category, even if its values look like numbers."""
    return levels is not None and column.dtype in (pl.Categorical, pl.Enum)


def _mostly_blank(column: Evidence, filled: float) -> Role | None:
    """An array has no stray columns, and a column that is asked for is wanted, blanks and all."""
    wanted = column.wish.named or column.wish.use == "describe" or not column.survey.named
    if filled == 0:
        return Role("blank", "all blank")
    if filled < LEAST_FILLED and not wanted:
        return Role("blank", f"mostly blank ({min(1 - filled, 0.99):.0%})")
    return None


def _number_role(column: Evidence) -> Role:
    survey = column.survey
    if column.name in survey.infinities:
        raise InputError(survey.infinities[column.name])
    if blank := _mostly_blank(column, survey.moments.mass[column.position] / survey.mass):
        return blank
    low, high = column.ends
    precision = np.finfo(np.float32 if column.dtype == pl.Float32 else np.float64)
    rounding = ROUNDING_STEPS * float(precision.eps) * max(-low, high)
    if high - low <= max(rounding, float(np.finfo(np.float64).tiny)):
        return Role("constant", f"constant ({spell(low)})", constant=low)
    if not survey.moments.between[column.position]:
        return Role("flag")
    guessing = survey.named and not column.wish.named
    if guessing and _are_dates(column):
        return Role("date", "dates written as numbers")
    if guessing and low.is_integer() and high.is_integer() and low >= 0:
        return _label_role(column) or Role("number")
    return Role("number")


def _label_role(column: Evidence) -> Role | None:
    """Whole numbers that label rows. Being all different is never enough: so are most prices."""
    filled = ~np.isnan(column.numbers)
    values, rows = column.numbers[filled], column.survey.sample.rows[filled]
    if len(values) < 3 or (values != np.rint(values)).any():
        return None
    low, high = column.ends
    one_length = len(f"{low:.0f}") == len(f"{high:.0f}") > 3
    if column.hints.identifier or (column.hints.code and one_length):
        return Role("identifier", "an identifier, by its name")
    counting = np.mean(np.diff(values) == np.diff(rows))
    if counting == 1 and len(values) >= (COUNTER_ROWS if low <= 1 else OFFSET_COUNTER_ROWS):
        return Role("identifier", "an identifier: it counts the rows")
    serial = column.hints.serial
    # Issued numbers have one length or fill their range. A Reynolds number does neither.
    issued = one_length or high - low < 2 * column.survey.n_rows
    labels = (serial and issued) or _are_digit_strings(column)
    if (serial and counting > 0.5) or (labels and _unique(values)):
        return Role("identifier", "an identifier: serial numbers")
    return None


def _are_dates(column: Evidence) -> bool:
    low, high = column.ends
    return column.hints.date and any(first <= low and high <= last for first, last in _DATE_RANGES)


def _are_digit_strings(column: Evidence) -> bool:
    """Padded with zeros, or with more digits than any measurement has."""
    if not is_text(column.dtype):
        return column.dtype.is_integer() and column.ends[0] >= 1e14
    cells = column.text()[0]
    return bool(cells.str.contains(r"^(0\d{2,}|\d{15,})$").any()) and (
        cells.str.len_bytes().n_unique() == 1 or column.ends[0] >= 1e14
    )


def _unique(values: Floats) -> bool:
    # Long identifiers lose their last digits as floats, and so can't be told apart.
    return bool(values[0] > 2**53) or len(np.unique(values)) >= NEARLY_ALL * len(values)


def _text_role(column: Evidence, levels: Levels | None) -> Role:
    cells, sampled = column.text()
    filled = sum(levels.masses.values()) / column.survey.mass if levels else sampled
    if blank := _mostly_blank(column, filled):
        return blank
    if len(cells) and dates(cells).sum() >= NEARLY_ALL * len(cells):
        return Role("date", "dates or times")
    few = levels is not None and len(levels.masses) <= FEW_LEVELS
    if not (few or column.wish.named) and (column.hints.identifier or _are_codes(column, cells)):
        return Role("identifier", "an identifier, by its name")
    repeats = levels is not None and _repeats(levels, column.survey.n_rows)
    if not _is_declared(column, levels):
        _refuse_numbers(column, cells, sampled)
        if not (few and repeats):
            _refuse_mixed_units(column, cells)
    if column.wish.named or repeats:
        return _levels_role(column, levels)
    if cells.str.count_matches(r"\s+").sum() >= 2 * len(cells):
        return Role("text", "free text")
    if cells.n_unique() > len(cells) / 2:
        return Role("identifier", "an identifier: most values differ")
    return Role("text", f"text with over {MAX_LEVELS:,} different values")


def _are_codes(column: Evidence, cells: pl.Series) -> bool:
    """Serial numbers of which some have a letter, as cancelled invoices do."""
    return column.hints.serial and cells.str.contains(r"^[A-Z]*-?[0-9]{4,}[A-Za-z]*$").mean() == 1


def _refuse_numbers(column: Evidence, cells: pl.Series, filled: float) -> None:
    """Name the odd cell of a column that is mostly numbers, under either decimal mark."""
    # Batches from Python may hold as numbers what others hold as text, so both are counted.
    untyped = column.survey.sample.text[column.name].is_null().to_numpy()
    native = np.count_nonzero(untyped & ~np.isnan(column.numbers)) / len(untyped)
    decimal = column.survey.decimals[column.name]
    other = "," if decimal == "." else "."
    hints = {decimal: "", other: f" If {other!r} is the decimal mark, read it with that --decimal."}
    for mark, hint in hints.items():
        wrong = filled * len(parse_numbers(cells, mark).invalid) / max(len(cells), 1)
        if native + filled - wrong > wrong:
            raise InputError(column.survey.misfits[column.name] + hint)


def _refuse_mixed_units(column: Evidence, cells: pl.Series) -> None:
    """Quantities that differ in unit would otherwise pass for labels."""
    units = split_units(cells)[1]
    known = units.filter(units.str.contains(f"(?i)^(?:{KNOWN_UNIT})$"))
    commonest = max(units.drop_nulls().unique_counts(), default=0)
    if 2 * max(len(known), commonest) > len(cells):
        raise InputError(column.survey.misfits[column.name])


def _repeats(levels: Levels, n_rows: int) -> bool:
    count, filled = len(levels.masses), n_rows - levels.blanks
    return count <= max(2, filled / 2) or count <= min(FEW_LEVELS, filled - 1)


def _levels_role(column: Evidence, levels: Levels | None) -> Role:
    if levels is None:
        raise InputError(
            f"Column {column.name!r} has over {MAX_LEVELS:,} different values, too many for a"
            " category. Group them, or leave the column out."
        )
    if blank := _mostly_blank(column, sum(levels.masses.values()) / column.survey.mass):
        return blank
    if len(levels.masses) == 1:
        return Role("constant", f"constant ({next(iter(levels.masses))[:40]})")
    return Role("flag" if len(levels.masses) == 2 else "category", levels=levels)
