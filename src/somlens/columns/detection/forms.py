"""How each column is to be read as numbers, where a cast will not do."""

import re
from dataclasses import replace

import polars as pl

from somlens.arrays import Floats
from somlens.columns.detection.amounts import amount_notation
from somlens.columns.detection.answers import Points, declines, in_order, scales_in
from somlens.columns.detection.codes import codes_in, look_like_codes
from somlens.columns.detection.evidence import Evidence
from somlens.columns.detection.identifiers import why_text_identifier
from somlens.columns.detection.lists import options_of
from somlens.columns.detection.times import (
    are_date_numbers,
    are_dates,
    are_durations,
    date_notation,
    duration_notation,
)
from somlens.columns.levels import holds_objects
from somlens.columns.readings import PLAIN, Assumed, read_column
from somlens.columns.survey import Survey
from somlens.errors import InputError
from somlens.files.meaning.notation import Notation
from somlens.files.meaning.quantities import amount_in
from somlens.files.meaning.vocabulary import Vocabulary, is_no_answer
from somlens.files.table import Table

# With fewer blanks than this share, one value is a constant that some rows lack.
LEAST_UNTICKED = 0.05
# Some exports tick an option with its number, which is no larger than this.
MOST_OPTIONS = 50
# A long run of letters and digits is a key, which must not be kept as a tick's word.
_TOKEN = re.compile(r"(?=\S*\d)\S{12}")


def notations_in(survey: Survey) -> tuple[dict[str, Notation], dict[str, InputError]]:
    """The notation of each column that needs one, and the error for each that can have none."""
    columns = [
        Evidence(survey, name) for name, dtype in survey.dtypes.items() if not holds_objects(dtype)
    ]
    columns = [column for column in columns if not column.request.categorical]
    worded = {c.name: c.levels.masses for c in columns if c.name in survey.irregular and c.levels}
    scales = scales_in(worded)
    found, refusals = {}, {}
    for column in columns:
        try:
            if notation := _kept_or_new(column, scales.get(column.name)):
                found[column.name] = _with_request(column, notation)
        except InputError as error:
            refusals[column.name] = error
    coded = look_like_codes(survey.moments.low) | look_like_codes(survey.moments.high)
    samples = {
        column.name: (_sampled(column, own)[0], column.words, own.symbol)
        for column in columns
        if (own := found.get(column.name)) and column.request.finds_codes
        if _may_have_codes(column, own, coded[column.position])
    }
    for name, codes in codes_in(samples).items():
        found[name] = _with_codes(found[name], codes)
    needed = {name: own for name, own in found.items() if not _is_cast(survey, name, own)}
    return needed, refusals


def _is_cast(survey: Survey, name: str, notation: Notation) -> bool:
    """Whether the first survey, which only casts, has already read a column as `notation` would."""
    return (
        name not in survey.irregular
        and replace(notation, decimal="") == PLAIN
        and not (notation.decimal == "," and survey.requests[name].earlier)
        and survey.dtypes[name] not in (pl.Categorical, pl.Enum)
    )


def _kept_or_new(column: Evidence, points: Points | None) -> Notation | None:
    """An earlier fit's notation, if it reads every sampled cell, or else the column's own."""
    earlier = column.request.earlier
    if earlier is None or column.request.scale or column.name in column.survey.orders:
        return _notation(column, points)
    readings = _sampled(column, _with_request(column, earlier))[1].readings
    if not (unread := tuple(own.text for own in readings if own.how == "unread")):
        return earlier
    if (new := _notation(column, points)) is None and earlier.form == "scale":
        return replace(earlier, missing=earlier.missing + unread)
    return new


def _notation(column: Evidence, points: Points | None) -> Notation | None:
    """How a column is read as numbers, or None for labels and for dates that nobody wants."""
    request, dtype, survey = column.request, column.dtype, column.survey
    is_wanted = column.is_insisted_on or request.use == "describe"
    if request.scale:
        return _scale(in_order(request.scale))
    if not request.numeric and (order := survey.orders.get(column.name)):
        return _scale(in_order([a for a in order if not (declines(a) and a[0].isalpha())]))
    if dtype == pl.Duration:
        return Notation("duration")
    if dtype.is_temporal() and dtype != pl.Time:
        return Notation("date", day_first=None) if is_wanted else None
    if tick := _tick(column):
        return tick
    if dtype != pl.Time and column.name not in survey.irregular:
        if column.is_declared_category or (dtype == pl.Boolean and not request.numeric):
            return None
        return date_notation(column) if is_wanted and are_date_numbers(column) else PLAIN
    if not column.is_insisted_on and why_text_identifier(column):
        return None
    if are_durations(column, or_times_of_day=is_wanted):
        return duration_notation(column)
    if are_dates(column):
        return date_notation(column) if is_wanted else None
    if points and column.levels:
        others = [a for a in column.levels.masses if a not in points and not is_no_answer(a)]
        return replace(_scale(points), missing=tuple(others))
    if column.is_declared_category or (not request.numeric and options_of(column)):
        return None
    return amount_notation(column)


def _scale(points: Points) -> Notation:
    return Notation("scale", labels=tuple(points), values=tuple(points.values()))


def _tick(column: Evidence) -> Notation | None:
    """The notation of a column that has one value or nothing, if it is such a one."""
    survey, (low, high) = column.survey, column.ends
    if column.name in survey.irregular or column.dtype == pl.Boolean:
        if not column.levels or len(column.levels.masses) != 1:
            return None
        (label,), n_blank = column.levels.masses, column.levels.blanks
    elif low == high and low in range(1, MOST_OPTIONS) and survey.named:
        label, n_blank = f"{low:g}", survey.n_rows - survey.moments.filled[column.position]
    else:
        return None
    is_usual = n_blank >= LEAST_UNTICKED * survey.n_rows and survey.n_rows - n_blank > 1
    is_usual = is_usual and not (_TOKEN.match(label) or label in (":", "false"))
    if is_usual or (n_blank and column.is_insisted_on):
        return Notation("tick", labels=(label,), values=(1.0,))
    return None


def _with_request(column: Evidence, notation: Notation) -> Notation:
    """The notation with the column's decimal mark, and with what the user calls missing."""
    if notation.form == "amount" and column.name in column.survey.decimals:
        # A file has a mark of its own. Text from Python is read by the earlier one.
        is_kept = notation is column.request.earlier and not column.survey.decimals[column.name]
        notation = replace(notation, decimal=(is_kept and notation.decimal) or column.shown_decimal)
    if notation.form == "date":
        notation = replace(notation, keeps_all_dates=not column.request.finds_codes)
    if not (missing := column.request.missing):
        return notation
    amounts = {text: amount_in(text) for text in missing}
    codes = {text: a.value for text, a in amounts.items() if a and not any(a[1:])}
    words = tuple(text for text in missing if text not in codes)
    declared = Vocabulary(missing)
    kept = [at for at, label in enumerate(notation.labels) if declared.code(label) < 0]
    notation = _with_points(notation, kept)
    return replace(
        notation,
        missing=tuple(dict.fromkeys(notation.missing + words)),
        codes=tuple(dict.fromkeys([*notation.codes, *codes.values()])),
    )


def _with_points(notation: Notation, kept: list[int]) -> Notation:
    """The notation with only those of its labels that are at these positions."""
    labels = tuple(notation.labels[at] for at in kept)
    return replace(notation, labels=labels, values=tuple(notation.values[at] for at in kept))


def _may_have_codes(column: Evidence, notation: Notation, ends_in_one: bool) -> bool:
    if column.name in column.survey.irregular:
        return notation.form in ("amount", "scale") and not column.request.scale
    return notation.form == "amount" and (ends_in_one or bool(notation.codes))


def _sampled(column: Evidence, notation: Notation) -> tuple[Floats, Assumed]:
    """The sampled cells as `notation` reads them."""
    if column.name not in column.survey.irregular:
        return read_column(Table(column.numbers[:, None]), "x0", notation)
    table = Table(column.cells.to_frame(), "sample", notation.decimal or column.decimal)
    return read_column(table, column.name, notation)


def _with_codes(notation: Notation, codes: tuple[float, ...]) -> Notation:
    """The notation with more codes. A scale ends at its last point that is no code."""
    notation = replace(notation, codes=(*notation.codes, *codes))
    if notation.form != "scale":
        return notation
    pairs = zip(notation.labels, notation.values, strict=True)
    worded = [value for label, value in pairs if value not in codes and label != f"{value:g}"]
    low, high = min(worded, default=0), max(worded, default=0)
    return _with_points(notation, [at for at, v in enumerate(notation.values) if low <= v <= high])
