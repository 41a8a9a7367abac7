"""Each column's kind, or the reason why it is skipped."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.columns.detection.evidence import FEW_LEVELS, Evidence
from somlens.columns.detection.identifiers import why_identifier, why_text_identifier
from somlens.columns.detection.lists import options_of
from somlens.columns.detection.times import are_date_numbers, are_dates
from somlens.columns.kinds import (
    Category,
    Date,
    Duration,
    Flag,
    Kind,
    Number,
    NumberFlag,
    Ordinal,
    Skipped,
    Tick,
)
from somlens.columns.kinds.base import SkipCause
from somlens.columns.levels import MAX_LEVELS, holds_objects, in_natural_order
from somlens.columns.scale import Scaling, plain_scale, robust_scale
from somlens.errors import InputError
from somlens.files.meaning.notation import Notation
from somlens.files.meaning.quantities import SIDES, amount_in
from somlens.wording import figure_in_full, listed, shortened

# With less than this share filled in, a column says more about who filled it than about the rows.
LEAST_FILLED = 0.5
# Values this few floats apart differ by rounding alone.
ROUNDING_STEPS = 2
# A constant of up to this many characters is no secret, and is kept for the clusters' centres.
SHORT_CONSTANT = 4

_TO_USE = "; name it in `numeric=` to use it"
_KINDS = {"duration": Duration, "date": Date, "tick": Tick}


class Detected(NamedTuple):
    """What a column turned out to be."""

    kind: Kind
    reason: str = ""
    """Why the column can't be clustered on; empty if it can."""
    blanks: int = 0


class Refusal(InputError):
    """A column that cannot be read, and the cells that would have to be called missing."""

    def __init__(self, message: str, words: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.words = words


def detect(column: Evidence, scaling: Scaling) -> Detected:
    """The kind of a surveyed column. It is an error if one of numbers has a cell that isn't."""
    dtype, survey = column.dtype, column.survey
    if holds_objects(dtype):
        return _skip("other", "holds lists, bytes or other objects")
    if column.name in survey.notations:
        return _from_numbers(column, survey.notations[column.name], scaling)
    if column.request.categorical or (dtype == pl.Boolean and not column.request.numeric):
        return _from_levels(column)
    if dtype.is_temporal():
        return _skip("date", f"dates or times{_TO_USE}")
    if column.name in survey.irregular or column.is_declared_category:
        return _from_text(column)
    return _from_numbers(column, Notation(decimal=column.shown_decimal), scaling)


def _skip(cause: SkipCause, reason: str) -> Detected:
    return Detected(Skipped(cause), reason)


def _mostly_blank(column: Evidence, filled: float) -> Detected | None:
    """The verdict on a column with too few cells. One in an array or asked for needs only one."""
    wanted = column.is_insisted_on or column.request.use == "describe" or not column.survey.named
    if filled == 0:
        return _skip("blank", "all blank")
    if filled < LEAST_FILLED and not wanted:
        return _skip("blank", f"mostly blank ({min(1 - filled, 0.99):.0%})")
    return None


def _from_numbers(column: Evidence, notation: Notation, scaling: Scaling) -> Detected:
    survey, moments, position = column.survey, column.survey.moments, column.position
    assumed = survey.assumed.get(column.name, {})
    _refuse_unread(column, notation)
    if column.name in survey.infinities:
        raise InputError(survey.infinities[column.name])
    # A code or a placeholder such as ":" is a statement, and no sign of a column passed over.
    is_marked = any(how == "blank" for how, _ in assumed) or column.request.guessed(notation.codes)
    is_kept = is_marked and moments.filled[position] > FEW_LEVELS
    if blank := _mostly_blank(column, 1 if is_kept else moments.mass[position] / survey.mass):
        return blank
    low, high = column.ends
    precision = np.finfo(np.float32 if column.dtype == pl.Float32 else np.float64)
    rounding = ROUNDING_STEPS * float(precision.eps) * max(-low, high)
    if high - low <= max(rounding, float(np.finfo(np.float64).tiny)):
        if (len(f"{low:.15g}") > SHORT_CONSTANT and survey.named) or notation.form != "amount":
            return _skip("constant", "constant")
        return Detected(Skipped("constant", low), f"constant ({figure_in_full(low)})")
    is_pair, filled = not moments.between[position], int(moments.filled[position])
    if notation.form == "amount" and survey.named and not (is_pair or column.is_insisted_on):
        if are_date_numbers(column):
            return _skip("date", f"dates written as numbers{_TO_USE}")
        if reason := why_identifier(column):
            return _skip("identifier", reason)
    if is_pair or scaling == "minmax":
        scale = plain_scale(low, high)
    else:
        scale = robust_scale(column.numbers, survey.sample.weights, low, high, filled)
    fields = scale, moments.cv(position), notation, tuple(assumed)
    if notation.form == "scale":
        return Detected(Ordinal(*fields, is_pair), blanks=survey.n_rows - filled)
    kind = _KINDS.get(notation.form, NumberFlag if is_pair else Number)
    return Detected(kind(*fields), blanks=survey.n_rows - filled)


def _refuse_unread(column: Evidence, notation: Notation) -> None:
    """Refuse a column by its first cell that the notation does not cover."""
    assumed = column.survey.assumed.get(column.name, {})
    wrong = {text: place for (how, text), place in assumed.items() if how in ("unread", "bare")}
    if column.request.numeric and not column.survey.moments.filled[column.position]:
        wrong = {text: place for (_, text), place in assumed.items()}
    if not wrong:
        return
    text, place = next(iter(wrong.items()))
    decimal = notation.decimal or "."
    other = "," if decimal == "." else "."
    start = f"{place}: {shortened(text, 60)!r}"
    if notation.form == "scale":
        scale = listed(notation.labels, 12, quote=True)
        raise Refusal(f"{start} is not on the scale {scale}.", tuple(wrong))
    if notation.form != "amount":
        raise Refusal(f"{start} is not a {notation.form}.", tuple(wrong))
    amount = amount_in(text, decimal)
    if amount and amount.word.upper() in SIDES:
        raise Refusal(f"{start} is a credit or a debit. Write one of the two with a minus sign.")
    if amount and (amount.word or amount.sign or notation.symbol):
        symbol = notation.symbol
        like = f"not in {symbol}, as others are" if symbol else "unlike the bare numbers"
        raise Refusal(f"{start} is {like}. Give the whole column one unit.")
    if amount_in(text, other):
        is_from_file = bool(column.survey.decimals.get(column.name))
        option = f", or if that is {other!r}, give it as --decimal" if is_from_file else ""
        fix = f"Write the column with one mark{option}."
        raise Refusal(f"{start} is not a number with the decimal mark {decimal!r}. {fix}")
    raise Refusal(f"{start} is not a number.", tuple(wrong))


def _from_text(column: Evidence) -> Detected:
    levels, cells = column.levels, column.some
    is_dates = are_dates(column)
    if not (is_dates or column.is_declared_category) and (options := options_of(column)):
        return Detected(options)
    sampled = len(column.filled) / len(column.cells)
    if blank := _mostly_blank(column, levels.mass / column.survey.mass if levels else sampled):
        return blank
    if is_dates:
        return _skip("date", f"dates or times{_TO_USE}")
    if not column.is_insisted_on and (reason := why_text_identifier(column)):
        return _skip("identifier", reason)
    if column.request.named or column.repeats:
        found = _from_levels(column)
        is_guess = not column.is_declared_category and column.share_like(r"^-?\d+$") > 0.5
        if is_guess and isinstance(found.kind, Category) and len(found.kind.levels) > 2:
            return found._replace(kind=replace(found.kind, has_numbers=True))
        return found
    if cells.str.count_matches(r"\s+").sum() >= 2 * len(cells):
        return _skip("text", "free text")
    if cells.n_unique() > len(cells) / 2:
        return _skip("identifier", "an identifier: most values differ")
    return _skip("text", f"text with over {MAX_LEVELS:,} different values")


def _from_levels(column: Evidence) -> Detected:
    if (levels := column.levels) is None:
        raise InputError(
            f"Column {column.name!r} has over {MAX_LEVELS:,} different values, too many for a"
            " category. Group them, or name the column in `ignore=`."
        )
    if blank := _mostly_blank(column, levels.mass / column.survey.mass):
        return blank
    names = in_natural_order(list(levels.masses))
    if len(names) == 1:
        return _skip("constant", "constant")
    counts = tuple(float(levels.masses[name]) for name in names)
    kind = (Flag if len(names) == 2 else Category)(names, counts, missing=column.request.missing)
    return Detected(kind, blanks=levels.blanks)
