"""The SQL that turns a column of any type into features.

A cell becomes text, the text is tidied, and that is read. SQL cannot follow every spelling that
`Notation` and `Vocabulary` know, so it lists some likely ones, with the meanings that they give.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from math import ceil, exp, floor, isfinite, log
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from somlens.files.meaning.dates import NO_DATES
from somlens.files.meaning.notation import CODE_TOLERANCE, Notation
from somlens.files.meaning.quantities import MULTIPLIERS, SIGNS, amount_in
from somlens.files.meaning.vocabulary import BLANK_SPELLINGS, TRUTHS, Vocabulary
from somlens.model.export.dialects import grouped, literal, quoted
from somlens.model.export.scorer import CategoryInput, Input, NumberInput, OptionsInput

UNREAD = "1e308"
"""The value of a cell that has digits, but is not written in a way that is listed."""

_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_OTHER_SHAPES = ["{}-", "{}+", "{}*", "<={}", ">={}", "≤{}", "≥{}"]
_AROUND_OPTIONS = "[]{}'\" "
# Beyond this distance on the logarithmic scale, a term of `_logarithm` is 0 or 1 to seven digits.
_LOGISTIC_REACH = 16


class Steps(NamedTuple):
    """A column's expressions. Each but the first uses the name that was given to the one before."""

    text: str
    tidy: str
    value: str
    features: list[str]


def steps_of(own: Input, cell: str, names: Sequence[str], has_logarithm: bool) -> Steps:
    """The steps from the expression `cell`. `names` are those of the text, tidy text and value."""
    text, tidy, value = names
    typed = f"TRIM(CAST({cell} AS TEXT))"
    if isinstance(own, OptionsInput):
        return _options(own, typed, text, tidy, value)
    if isinstance(own, CategoryInput):
        slots = {at: str(slot) for slot, at in enumerate(own.indicated)}
        levels, cases = own.vocabulary, _cases(own.vocabulary, text, lambda at: slots.get(at, "-1"))
        features = [
            f"CASE WHEN {value} = {at} THEN 1 WHEN {value} <> {at} THEN 0 END"
            for at in slots.values()
        ]
        return Steps(_key(typed, levels), f"CASE {cases} END", tidy, features)
    notation = own.notation
    levels = Vocabulary(notation.labels, notation.missing)
    labels = _cases(levels, text, lambda at: quoted(literal(notation.values[at])))
    features = [_scaled(own, value, has_logarithm)]
    if notation.form == "scale":
        return Steps(_key(typed, levels), f"CASE {labels} END", f"AS_NUMBER({tidy})", features)
    if notation.form == "tick":
        ticks = quoted(*(word for word, is_true in TRUTHS.items() if is_true))
        number = f"AS_NUMBER({text})"
        labels += " " + _code_cases(number, notation, "'0'")
        cases = f"{labels} WHEN LOWER({text}) IN ({ticks}) OR {number} <> 0 THEN '1' ELSE '0'"
        return Steps(_key(typed, levels), f"CASE {cases} END", f"AS_NUMBER({tidy})", features)
    if notation.decimal == ",":
        respelled = f"REPLACE({_ungrouped(typed, '.')}, ',', '.')"
        typed = f"CASE WHEN IS_TEXT({cell}) THEN {respelled} ELSE {typed} END"
    tidied, read = _FORMS[notation.form](notation, text, tidy)
    # A cell with no digit is blank whatever it says.
    blanks = [word for word in (*notation.missing, *BLANK_SPELLINGS) if any(map(str.isdigit, word))]
    return Steps(
        f"LOWER({typed})",
        f"CASE {labels} WHEN {text} IN ('true', 'false') THEN IF({text} = 'true', '1', '0')"
        f" WHEN {text} IN ({quoted(*_lowered(blanks))}) THEN NULL"
        f" WHEN MATCHES({text}, '[0-9]') THEN {tidied} END",
        f"CASE WHEN {tidy} IS NOT NULL THEN COALESCE({read}, {UNREAD}) END",
        features,
    )


# Labels.


def _lowered(texts: Iterable[str]) -> list[str]:
    """What LOWER may make of the texts. SQLite's changes only the letters of ASCII."""
    forms = ((text.lower(), text.translate(_ASCII_LOWER)) for text in texts)
    return list(dict.fromkeys(form for own in forms for form in own))


def _ignores_case(vocabulary: Vocabulary) -> bool:
    return len({level.lower() for level in vocabulary.levels}) == len(vocabulary.levels)


def _key(text: str, vocabulary: Vocabulary) -> str:
    return f"LOWER({text})" if _ignores_case(vocabulary) else text


def _cases(vocabulary: Vocabulary, key: str, result: Callable[[int], str]) -> str:
    """The WHEN clauses that give the `result` of the level that a `_key` stands for."""
    words, numbers = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for label in dict.fromkeys([*vocabulary.levels, *TRUTHS, "0", "1"]):
        if (code := vocabulary.code(label)) >= 0:
            words[result(code)] += _lowered([label]) if _ignores_case(vocabulary) else [label]
            amount = amount_in(label)
            if amount and isfinite(amount.value) and vocabulary.code(repr(amount.value)) == code:
                numbers[result(code)].append(literal(amount.value))
    cases = [f"{key} IN ({quoted(*dict.fromkeys(own))}) THEN {out}" for out, own in words.items()]
    cases += [f"AS_NUMBER({key}) IN ({', '.join(own)}) THEN {out}" for out, own in numbers.items()]
    return " ".join(f"WHEN {case}" for case in cases)


def _options(own: OptionsInput, typed: str, text: str, tidy: str, value: str) -> Steps:
    """Each option is looked for between two separators, once spaces and brackets are gone."""
    mark = own.separator.strip() or own.separator
    unwanted = _AROUND_OPTIONS.replace(mark, "")
    features = []
    for level in own.vocabulary.levels:
        wanted = f"{mark}{level.translate(dict.fromkeys(map(ord, unwanted)))}{mark}"
        forms = _lowered([wanted]) if _ignores_case(own.vocabulary) else [wanted]
        found = " OR ".join(f"STRPOS({value}, {quoted(form)}) > 0" for form in forms)
        features.append(f"CASE WHEN {found} THEN 1 ELSE 0 END")
    between = f"{quoted(mark)} || {tidy} || {quoted(mark)}"
    return Steps(_key(typed, own.vocabulary), _without(text, unwanted), between, features)


def _without(text: str, unwanted: Iterable[str]) -> str:
    for piece in unwanted:
        text = f"REPLACE({text}, {quoted(piece)}, '')"
    return text


# Numbers. Each form gives the expressions that tidy its text, and that read the tidy text.


def _amount(notation: Notation, text: str, tidy: str) -> tuple[str, str]:
    """The digits are multiplied by a factor, which depends on what stands around them."""
    spellings = [notation.symbol, *(own for own, sign in SIGNS.items() if sign == notation.symbol)]
    symbols = [] if notation.symbol in ("", "%") else _lowered([f"{notation.symbol}s", *spellings])
    unwanted = [*sorted(symbols, key=len, reverse=True), *"'’ \xa0\u202f"]
    endings = ["", *"%" * (notation.symbol == "%"), *(MULTIPLIERS if notation.multipliers else ())]
    shapes = [f"{start}{{}}{end}" for start in ("-", "", "<", ">") for end in endings]
    shapes += [f"({{}}{end})" for end in endings] + _OTHER_SHAPES
    factors = {}
    for shape in shapes:
        if (reading := notation.read(shape.format("0.125"))).how != "unread":
            factors[shape.format(0)] = reading.value / 0.125
    digits = f"TRIM({tidy}, {quoted(''.join(sorted(set(''.join(factors)) - {'0'})))})"
    cases = " ".join(f"WHEN {quoted(s)} THEN {literal(f, 12)}" for s, f in factors.items())
    read = f"AS_NUMBER({digits}) * CASE REPLACE({tidy}, {digits}, '0') {cases} END"
    return _without(_ungrouped(text, ","), unwanted), f"COALESCE(AS_NUMBER({tidy}), {read})"


def _ungrouped(text: str, mark: str) -> str:
    """The text without thousands marks. A mark that is out of place leaves it unreadable."""
    return f"REPLACE({text}, '{mark}', IF(MATCHES({text}, '[{mark}][0-9][0-9][0-9]'), '', '?'))"


def _duration(notation: Notation, text: str, tidy: str) -> tuple[str, str]:
    """A number of seconds, or a clock as h:mm:ss, h:mm or m:ss, which may follow some days."""
    colon, days = f"STRPOS({tidy}, ':')", f"STRPOS({tidy}, 'd')"
    whole = f"IF({days} > 0, 86400 * AS_NUMBER(SUBSTRING({tidy}, 1, {days} - 1)), 0)"
    lead = f"AS_NUMBER(SUBSTRING({tidy}, {days} + 1, {colon} - {days} - 1))"
    second, third = (f"AS_NUMBER(SUBSTRING({tidy}, {colon} + {at}))" for at in ("1", "4"))
    minutes = f"AS_NUMBER(SUBSTRING({tidy}, {colon} + 1, 2))"
    read = (
        f"CASE WHEN {tidy} LIKE '%d' THEN {whole}"
        f" WHEN {tidy} LIKE '-%' OR {colon} <= {days} THEN AS_NUMBER({tidy})"
        f" WHEN {tidy} LIKE '%:__:__%' THEN {whole} + 3600 * {lead} + 60 * {minutes} + {third}"
        f" ELSE {60 if notation.hours_first else 1} * (60 * {lead} + {second}) END"
    )
    return _without(text, ["ays", "ay", ",", " "]), read


def _date(notation: Notation, text: str, tidy: str) -> tuple[str, str]:
    """ISO 8601 text, into which the day, month and year in figures are rearranged."""
    cases = []
    for first, second in product((1, 2), repeat=2):
        like = f"{'_' * first}/{'_' * second}/____"
        fields = (1, first), (first + 2, second)
        padded = [f"'-{'0' * (2 - n)}' || SUBSTRING({text}, {at}, {n})" for at, n in fields]
        month_and_day = " || ".join(padded if notation.day_first is False else reversed(padded))
        marks = f"REPLACE(REPLACE({text}, '.', '/'), '-', '/')"
        if notation.day_first is None:  # Then only points show that the day comes first.
            marks, like = text, like.replace("/", ".")
        cases.append(
            f"WHEN {marks} LIKE '{like}'"
            f" THEN SUBSTRING({text}, {first + second + 3}, 4) || {month_and_day}"
        )
    days = f"{literal(notation.as_of)} - AS_DAYS(UPPER({tidy}))"
    tidied = f"CASE {' '.join(cases)} ELSE REPLACE({text}, '/', '-') END"
    return tidied, f"CASE WHEN {tidy} LIKE '____-__-__%' THEN {days} END"


_FORMS = {"amount": _amount, "duration": _duration, "date": _date}


def _code_cases(value: str, notation: Notation, result: str) -> str:
    """The WHEN clauses that give `result` for each number that means "missing"."""
    tests = [
        f"ABS({value} - {literal(code)}) <= {CODE_TOLERANCE * abs(code):.3g}"
        for code in notation.codes
    ]
    if notation.form == "date":  # Its value is a count of days, which no code is.
        blank = () if notation.keeps_all_dates else NO_DATES
        spans = [[literal(notation.as_of - day) for day in span] for span in blank]
        tests = [f"{value} <= {most} AND {value} > {least}" for most, least in spans]
    return " ".join(f"WHEN {test} THEN {result}" for test in tests)


def _scaled(own: NumberInput, value: str, has_logarithm: bool) -> str:
    """The feature of a value. CASE keeps a blank, which LEAST and GREATEST may not."""
    half, (low, high) = f"{value} * 0.5", (own.floor, own.ceiling)
    if own.log_shift is not None:
        shifted = f"({half} + {literal(own.log_shift / 2)})"
        ends = (end / 2 + own.log_shift / 2 for end in (low, high))
        half = f"LN{shifted}" if has_logarithm else _logarithm(shifted, *ends)
    # These are the features of the two limits, which are numbers whatever the column's notation.
    least, greatest = (replace(own, notation=Notation()).features(end)[0] for end in (low, high))
    return (
        f"CASE {_code_cases(value, own.notation, 'NULL')}"
        f" WHEN {value} < {literal(low)} THEN {literal(least)}"
        f" WHEN {value} > {literal(high)} THEN {literal(greatest)}"
        f" ELSE ({half} - {literal(own.origin)}) / {literal(own.width)} END"
    )


def _logarithm(x: str, least: float, greatest: float) -> str:
    """ln(x) to seven digits by arithmetic alone, since SQLite may be built without LN.

    x / (x + e^t) falls from 1 to 0 as t passes ln(x), so its sum over whole t measures where.
    """
    steps = range(floor(log(least)) - _LOGISTIC_REACH, ceil(log(greatest)) + _LOGISTIC_REACH)
    terms = grouped(f"{x} / ({x} + {literal(exp(min(t, 709)), 9)})" for t in steps)
    return f"{terms} + {literal(steps[0] - 0.5)}"
