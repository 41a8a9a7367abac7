"""Telling which kind a column is, from its name and a survey of its cells."""

import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.arrays import Floats
from somlens.columns.kinds import Category, Flag, Kind, Number, NumberFlag, SkipCause, Skipped
from somlens.columns.levels import MAX_LEVELS, Levels, holds_objects, in_natural_order
from somlens.columns.overrides import Request
from somlens.columns.scale import Scaling, plain_scale, robust_scale
from somlens.columns.survey import Survey
from somlens.errors import InputError
from somlens.files.cells import KNOWN_UNIT, blanks, dates, is_text, parse_numbers, split_units
from somlens.wording import figure_in_full

# With less than this share filled in, a column says more about who filled it than about the rows.
LEAST_FILLED = 0.5
# This share counts as all the cells, which leaves room for a few duplicates or typos.
NEARLY_ALL = 0.9
# Values this few floats apart differ by rounding alone.
ROUNDING_STEPS = 2
# Fewer rows than this may count 1, 2, 3 by chance.
COUNTER_ROWS = 20
# Years and ages also count up from a higher start, but not for this many rows.
OFFSET_COUNTER_ROWS = 500
# This few values make a category even where few of them repeat, as in a tiny table.
FEW_LEVELS = 10
# This many cells are enough to tell dates, words and digits apart.
TEXT_ROWS = 1000

# Dates come as a spreadsheet's day numbers, as 20240131, or as seconds or milliseconds since 1970.
_DATE_RANGES = ((7000, 60_000), (18000101, 22001231), (1e8, 5e9), (1e11, 5e12))

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#|[^\W\d_]+")
_ID_WORDS = {"id", "uuid", "guid", "identifier", "zip", "plz", "fips", "ssn", "isbn", "sku"}
# Where a name's words run together, a bare "id" would also match "paid" and "humid".
_ID_ENDING = re.compile(
    r"(?:(?:user|cust|customer|client|member|account|emp|employee|student|patient|order|product|item"
    r"|store|row|record|transaction)id|(?:zip|post|postal|pin)code|nummer|编号|序号|学号|工号)$"
)
_INDEX_NAMES = (["index"], ["idx"], ["unnamed"])
_SERIAL_WORDS = {"no", "nr", "number", "#", "key", "code", "row", "phone", "account", "serial"}
_DATE_WORDS = {"date", "dt", "dob", "timestamp", "datum", "fecha", "birthday", "birthdate"}
_DATE_WORDS |= {"joined", "created", "updated", "modified", "hired", "born"}


class Detected(NamedTuple):
    """What a column turned out to be."""

    kind: Kind
    reason: str = ""
    """Why the column can't be clustered on; empty if it can."""
    blanks: int = 0


def detect(survey: Survey, name: str, scaling: Scaling) -> Detected:
    """The kind of a surveyed column. It is an error if one of numbers has a cell that isn't."""
    column = _Evidence(survey, name)
    dtype, levels = column.dtype, survey.levels.get(name)
    levels = levels and levels.settled(partial(_marks_blanks, survey))
    if holds_objects(dtype):
        return _skip("other", "holds lists, bytes or other objects")
    if column.request.categorical or (dtype == pl.Boolean and levels):
        return _from_levels(column, levels)
    if dtype.is_temporal():
        return _skip("date", "dates or times")
    if name in survey.non_numbers or _is_declared(column, levels):
        return _from_text(column, levels)
    return _from_numbers(column, scaling)


class Hints(NamedTuple):
    """What a name suggests. All but `identifier` count only if the cells agree."""

    identifier: bool
    serial: bool
    code: bool
    date: bool


def hints_in(name: str) -> Hints:
    """What a name suggests, word by word: "PassengerId" and "passenger_id" both end in "id".

    >>> [hints_in(name).identifier for name in ("PassengerId", "id_cliente", "ID card fee")]
    [True, True, False]
    >>> hints_in("order date").date, hints_in("sales to date").date
    (True, False)
    """
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    ends_as_id = words[-1] in _ID_WORDS or bool(_ID_ENDING.search("".join(words[-2:])))
    return Hints(
        identifier=ends_as_id or (words[0] == "id" and len(words) < 3),
        serial=words[-1] in _SERIAL_WORDS or words in _INDEX_NAMES,
        code=words[-1] == "code",
        date=not _DATE_WORDS.isdisjoint(words) and "to" not in words,
    )


@dataclass(frozen=True)
class _Evidence:
    """What a survey found out about one column."""

    survey: Survey
    name: str

    @property
    def request(self) -> Request:
        return self.survey.requests[self.name]

    @property
    def dtype(self) -> pl.DataType:
        return self.survey.dtypes[self.name]

    @property
    def position(self) -> int:
        return self.survey.positions[self.name]

    @property
    def numbers(self) -> Floats:
        return self.survey.sampled_numbers(self.name)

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


def _skip(cause: SkipCause, reason: str) -> Detected:
    return Detected(Skipped(cause), reason)


def _marks_blanks(survey: Survey, word: str) -> bool:
    """Whether a word stands for "missing" in the table's columns of numbers."""
    numeric = (cells for cells in survey.sample.text if cells.name not in survey.non_numbers)
    filled, positions = survey.moments.filled, survey.positions
    return any((cells == word).any() for cells in numeric if filled[positions[cells.name]])


def _is_declared(column: _Evidence, levels: Levels | None) -> bool:
    """Whether the column's type says category, even if its values look like numbers."""
    return levels is not None and column.dtype in (pl.Categorical, pl.Enum)


def _mostly_blank(column: _Evidence, filled: float) -> Detected | None:
    """The verdict on a column with too few cells. One in an array or asked for needs only one."""
    wanted = column.request.named or column.request.use == "describe" or not column.survey.named
    if filled == 0:
        return _skip("blank", "all blank")
    if filled < LEAST_FILLED and not wanted:
        return _skip("blank", f"mostly blank ({min(1 - filled, 0.99):.0%})")
    return None


def _from_numbers(column: _Evidence, scaling: Scaling) -> Detected:
    survey, moments, position = column.survey, column.survey.moments, column.position
    if column.name in survey.infinities:
        raise InputError(survey.infinities[column.name])
    if blank := _mostly_blank(column, moments.mass[position] / survey.mass):
        return blank
    low, high = column.ends
    precision = np.finfo(np.float32 if column.dtype == pl.Float32 else np.float64)
    rounding = ROUNDING_STEPS * float(precision.eps) * max(-low, high)
    if high - low <= max(rounding, float(np.finfo(np.float64).tiny)):
        return Detected(Skipped("constant", low), f"constant ({figure_in_full(low)})")
    is_flag, filled = not moments.between[position], int(moments.filled[position])
    if survey.named and not (is_flag or column.request.named):
        if _are_dates(column):
            return _skip("date", "dates written as numbers")
        if reason := _why_identifier(column):
            return _skip("identifier", reason)
    if is_flag or scaling == "minmax":
        scale = plain_scale(low, high)
    else:
        scale = robust_scale(column.numbers, survey.sample.weights, low, high, filled)
    symbol = survey.symbols[column.name].name if column.name in survey.symbols else ""
    decimal = survey.decimals.get(column.name, "")
    kind = (NumberFlag if is_flag else Number)(scale, symbol, moments.cv(position), decimal)
    return Detected(kind, blanks=survey.n_rows - filled)


def _why_identifier(column: _Evidence) -> str | None:
    """Why these numbers label the rows, if they do. That they all differ is no proof: prices do."""
    low, high = column.ends
    if not (low.is_integer() and high.is_integer() and low >= 0):
        return None
    filled = ~np.isnan(column.numbers)
    values, rows = column.numbers[filled], column.survey.sample.rows[filled]
    if len(values) < 3 or (values != np.rint(values)).any():
        return None
    one_length = len(f"{low:.0f}") == len(f"{high:.0f}") > 3
    if column.hints.identifier or (column.hints.code and one_length):
        return "an identifier, by its name"
    counting = np.mean(np.diff(values) == np.diff(rows))
    if counting == 1 and len(values) >= (COUNTER_ROWS if low <= 1 else OFFSET_COUNTER_ROWS):
        return "an identifier: it counts the rows"
    serial = column.hints.serial
    # Issued numbers have one length or fill their range. A Reynolds number does neither.
    issued = one_length or high - low < 2 * column.survey.n_rows
    labels = (serial and issued) or _are_digit_strings(column)
    if (serial and counting > 0.5) or (labels and _nearly_all_differ(values)):
        return "an identifier: serial numbers"
    return None


def _are_dates(column: _Evidence) -> bool:
    low, high = column.ends
    return column.hints.date and any(first <= low and high <= last for first, last in _DATE_RANGES)


def _are_digit_strings(column: _Evidence) -> bool:
    """Whether the numbers are padded with zeros, or have more digits than any measurement has."""
    if not is_text(column.dtype):
        return column.dtype.is_integer() and column.ends[0] >= 1e14
    cells = column.text()[0]
    return bool(cells.str.contains(r"^(0\d{2,}|\d{15,})$").any()) and (
        cells.str.len_bytes().n_unique() == 1 or column.ends[0] >= 1e14
    )


def _nearly_all_differ(values: Floats) -> bool:
    # Long identifiers lose their last digits as floats, and so can't be told apart.
    return bool(values[0] > 2**53) or len(np.unique(values)) >= NEARLY_ALL * len(values)


def _from_text(column: _Evidence, levels: Levels | None) -> Detected:
    cells, sampled = column.text()
    filled = sum(levels.masses.values()) / column.survey.mass if levels else sampled
    if blank := _mostly_blank(column, filled):
        return blank
    if len(cells) and dates(cells).sum() >= NEARLY_ALL * len(cells):
        return _skip("date", "dates or times")
    few = levels is not None and len(levels.masses) <= FEW_LEVELS
    if not (few or column.request.named) and (column.hints.identifier or _are_codes(column, cells)):
        return _skip("identifier", "an identifier, by its name")
    repeats = levels is not None and _repeats(levels, column.survey.n_rows)
    if not _is_declared(column, levels):
        _refuse_numbers(column, cells, sampled)
        if not (few and repeats):
            _refuse_mixed_symbols(column, cells)
    if column.request.named or repeats:
        return _from_levels(column, levels)
    if cells.str.count_matches(r"\s+").sum() >= 2 * len(cells):
        return _skip("text", "free text")
    if cells.n_unique() > len(cells) / 2:
        return _skip("identifier", "an identifier: most values differ")
    return _skip("text", f"text with over {MAX_LEVELS:,} different values")


def _are_codes(column: _Evidence, cells: pl.Series) -> bool:
    """Whether these are serial numbers of which some have a letter, as cancelled invoices do."""
    return column.hints.serial and cells.str.contains(r"^[A-Z]*-?[0-9]{4,}[A-Za-z]*$").mean() == 1


def _refuse_numbers(column: _Evidence, cells: pl.Series, filled: float) -> None:
    """Refuse a column that is mostly numbers under either decimal mark, naming its odd cell."""
    # Batches from Python may hold as numbers what others hold as text, so both are counted.
    untyped = column.survey.sample.text[column.name].is_null().to_numpy()
    native = np.count_nonzero(untyped & ~np.isnan(column.numbers)) / len(untyped)
    decimal = column.survey.decimals[column.name]
    other = "," if decimal == "." else "."
    hints = {decimal: "", other: f" If {other!r} is the decimal mark, read it with that --decimal."}
    for mark, hint in hints.items():
        wrong = filled * len(parse_numbers(cells, mark).invalid) / max(len(cells), 1)
        if native + filled - wrong > wrong:
            raise InputError(column.survey.non_numbers[column.name] + hint)


def _refuse_mixed_symbols(column: _Evidence, cells: pl.Series) -> None:
    """Refuse quantities in several units of measure, which would otherwise pass for labels."""
    symbols = split_units(cells)[1]
    known = symbols.filter(symbols.str.contains(f"(?i)^(?:{KNOWN_UNIT})$"))
    commonest = max(symbols.drop_nulls().unique_counts(), default=0)
    if 2 * max(len(known), commonest) > len(cells):
        raise InputError(column.survey.non_numbers[column.name])


def _repeats(levels: Levels, n_rows: int) -> bool:
    """Whether the values repeat often enough to be a category."""
    count, filled = len(levels.masses), n_rows - levels.blanks
    return count <= max(2, filled / 2) or count <= min(FEW_LEVELS, filled - 1)


def _from_levels(column: _Evidence, levels: Levels | None) -> Detected:
    if levels is None:
        raise InputError(
            f"Column {column.name!r} has over {MAX_LEVELS:,} different values, too many for a"
            " category. Group them, or name the column in `ignore=`."
        )
    if blank := _mostly_blank(column, sum(levels.masses.values()) / column.survey.mass):
        return blank
    names = in_natural_order(list(levels.masses))
    if len(names) == 1:
        return _skip("constant", f"constant ({names[0][:40]})")
    counts = tuple(float(levels.masses[name]) for name in names)
    return Detected((Flag if len(names) == 2 else Category)(names, counts), blanks=levels.blanks)
