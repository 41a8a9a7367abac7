"""Amounts that are more than bare numbers: telling them from labels, and how they are written."""

import re
from collections import Counter
from typing import NamedTuple

import polars as pl

from somlens.columns.detection.evidence import FEW_LEVELS, Evidence
from somlens.files.cells import parse_numbers
from somlens.files.meaning.notation import Notation
from somlens.files.meaning.quantities import (
    CURRENCY,
    MULTIPLIERS,
    SIDES,
    Amount,
    amount_in,
    is_footnote,
    is_unit_of_measure,
)
from somlens.files.meaning.vocabulary import is_no_answer, is_placeholder

# The commonest forms are enough to judge by, and bound the cost of a column of names.
MOST_FORMS = 300
# Among a few whole numbers, a word in under this share of the rows is a slip and not a level.
STRAY_SHARE = 0.02

_AROUND = re.compile(
    rf"[<>≤≥]?-?({CURRENCY})?[0-9][0-9.,]*((?: [^\W\d]|x|/[^\W\d]|/10+$|/5$)[^@]{{0,16}})"
    r"|([^\W\d]{1,3}) [0-9]+[.,][0-9.,]+"
)


class _Form(NamedTuple):
    """The sampled cells that differ only in their digits."""

    example: str
    rows: int
    n_distinct: int
    amount: Amount | None


def amount_notation(column: Evidence) -> Notation | None:
    """How a column of text is read as amounts, or None if it holds labels."""
    forms = _forms(column)
    amounts = [(form.amount, form.rows) for form in forms if form.amount]
    symbol = _odd_symbol(column, forms)
    notation = Notation(symbol=symbol) if symbol else _with_symbols(column, amounts)
    if column.request.numeric or _are_amounts(column, forms, notation):
        return _with_floor(column, notation)
    return None


def _forms(column: Evidence) -> list[_Form]:
    cell = pl.col("cell")
    groups = (
        pl.DataFrame({"cell": column.filled})
        .group_by(cell.str.replace_all("[0-9]", "1").alias("form"))
        .agg(cell.max(), pl.len(), cell.n_unique().alias("distinct"))
        .sort("len", "form", descending=True)
    )
    rows = groups.head(MOST_FORMS).drop("form").rows()
    forms = [
        _Form(text, n, distinct, amount_in(text, column.decimal)) for text, n, distinct in rows
    ]
    if len(rest := groups[MOST_FORMS:]):
        forms.append(_Form("others", int(rest["len"].sum()), len(rest), None))
    return forms


def _odd_symbol(column: Evidence, forms: list[_Form]) -> str:
    """The text that most cells have after a number, or before a fraction, where no pattern fits.

    Whole numbers after a word, as in `Store 12`, are labels.
    """
    for form in forms[:FEW_LEVELS]:
        amount = amount_in(form.example, ".") or amount_in(form.example, ",")
        if (not amount or amount.word == "x") and (found := _AROUND.fullmatch(form.example)):
            sign, after, before = found.groups("")
            text = column.filled.str
            if 2 * (text.ends_with(after) & text.starts_with(before)).sum() > len(column.filled):
                return (sign + after + before).strip()
    return ""


def _with_symbols(column: Evidence, amounts: list[tuple[Amount, int]]) -> Notation:
    """The notation with the column's sign or unit of measure, or with k and M as multipliers."""
    signs, words, total = Counter[str](), Counter[str](), sum(rows for _, rows in amounts)
    for amount, rows in amounts:
        signs[amount.sign] += rows
        words[amount.word] += rows
    del signs[""], words[""]
    sign = max(sorted(signs), key=signs.__getitem__, default="")
    if sign == "%":
        cells = column.filled
        bare = parse_numbers(cells.filter(~cells.str.contains("[%％]")), column.decimal).values
        # If most cells are bare numbers too large to be shares, the percentages are the slips.
        if (bare.abs() > 1).sum() >= signs[sign]:
            sign = ""
    # `Cr` is a crore among rupees, or on every cell. In a ledger, cells with it are left unread.
    sides = set(map(str.upper, words)) & set(SIDES)
    if "DR" in sides or (sides and words.total() < total and not sign.startswith(("₹", "Rs"))):
        return Notation(symbol=sign)
    worded = [(amount, rows) for amount, rows in amounts if amount.word]
    units = Counter[str]()
    for amount, rows in worded:
        is_sole = words[amount.word] == total and amount.is_spaced
        # With letters on every reading, as in `33.9 N` and `7.5 S`, they are no footnotes.
        is_sole |= len(words) > 1 and words.total() == total and not amount.value.is_integer()
        is_unit = is_unit_of_measure(amount.word) or (amount.is_spaced and not is_footnote(amount))
        # One example stands for cells with other digits, so `B12` need not be on any other.
        has_digits = re.search("[0-9]", amount.word) and not is_unit_of_measure(amount.word)
        is_shared = not has_digits or column.share_like(re.escape(amount.word)) > 0.5
        units[amount.word] += rows if is_shared and (is_sole or is_unit) else 0
    multiples = {word.lower() for word in words} <= set(MULTIPLIERS) and bool(words)
    # With one word on all, `5 m` and `300K` are measurements. A lone `12.3 b` has a footnote.
    is_measured = len(words) == 1 and not sign and 2 * units.total() > total
    if words.total() < total:  # Bare hundreds beside `1.2M` are the amounts too small for it.
        is_measured &= all(amount.word or abs(amount.value) < 100 for amount, _ in amounts)
        is_measured &= {"k", "bn"}.isdisjoint(map(str.lower, words))
    are_footnotes = not sign and all(is_footnote(amount) for amount, _ in worded)
    if multiples and not (is_measured or are_footnotes or "mm" in words):
        return Notation(symbol=sign, multipliers=True)
    if not sign and 2 * units.total() > total:
        return Notation(symbol=max(sorted(units), key=units.__getitem__))
    return Notation(symbol=sign)


def _are_amounts(column: Evidence, forms: list[_Form], notation: Notation) -> bool:
    """Whether the column holds amounts, so that any other cell in it is a blank or an error."""
    hows = {form: notation.read(form.example, column.decimal).how for form in forms}
    clean = [form for form in forms if not hows[form]]
    other = "," if column.decimal == "." else "."

    def is_quantity(form: _Form) -> bool:
        amount = form.amount or amount_in(form.example, other)
        if amount is None:
            return bool(notation.symbol) and hows[form] in ("", "limit")
        if not amount.word:  # T12 is a tied rank only among other ranks.
            return bool(clean) or not form.example.startswith("T")
        is_read = hows[form] != "unread" and (bool(clean) or hows[form] != "footnote")
        return is_read or is_unit_of_measure(amount.word) or amount.word.upper() in SIDES

    numbers = [form for form in forms if is_quantity(form)]
    words = [form for form in forms if form not in numbers and not is_no_answer(form.example)]
    n_rows, n_distinct = sum(form.rows for form in numbers), sum(f.n_distinct for f in numbers)
    is_long = n_distinct > FEW_LEVELS or not column.repeats
    if is_long or (len(words) == 1 and n_distinct > 2):
        words = [form for form in words if not is_placeholder(form.example)]
    is_most = n_rows > sum(form.rows for form in words)
    if is_long:
        return is_most or n_distinct > max(FEW_LEVELS, 2 * sum(f.n_distinct for f in words))
    # A few values that repeat are labels, as sizes and bands are, unless they all read as numbers.
    wrong = words + [form for form in numbers if hows[form] in ("unread", "bare")]
    are_stray = all(form.rows <= max(1, STRAY_SHARE * n_rows) for form in wrong)
    has_fractions = any(form.amount and form.amount.value % 1 for form in clean)
    if not wrong:
        return bool(clean) or (n_distinct > 2 and {hows[form] for form in numbers} == {"limit"})
    return bool(clean) and is_most and (are_stray or has_fractions)


def _with_floor(column: Evidence, notation: Notation) -> Notation:
    """The notation, with a label for a lowest cell such as `1939-`, whose dash means "or less"."""
    dashed = column.filled.str.contains("[0-9]-$")
    cells = column.filled.filter(dashed)
    others = parse_numbers(column.filled.filter(~dashed), column.decimal).values.drop_nulls()
    if cells.n_unique() != 1 or others.is_empty():
        return notation
    amount, (low, high) = amount_in(cells[0], column.decimal), others.sort()[[0, -1]]
    if amount is None or not 0 < (floor := -amount.value) <= low:
        return notation
    if len(cells) == 1 and low + floor <= high - low:
        return notation
    return Notation(symbol=notation.symbol, labels=(cells[0],), values=(floor,))
