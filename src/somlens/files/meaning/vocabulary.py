"""Cells that are words: the spellings of "missing", the levels of a category, and lists."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from somlens.files.meaning.quantities import amount_in

BLANK_SPELLINGS = (
    *("", "na", "n/a", "n.a.", "n.a", "nan", "null", "none", "nil", "missing", "<na>", "\\n"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "?", "(blank)", "(null)", "(empty)"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"),
    *("#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#getting_data"),
    *("#nv", "#wert!", "#n/d", "k.a.", "unknown", "not available"),
)
DOUBTFUL = ("none", "nil", "na", "unknown", "not available", "-", "–")
"""Spellings of "missing" that can also be values, as the region NA is."""

# These stand in for a number or for a point of a scale: signs, Excel's errors, and excuses.
_NO_ANSWER = re.compile(
    r"[\W_]+|#\D.*|[(\[]\D\D?[)\]]|err:\d+"
    r"|[(\[]?(?:n\W?[a-np-z]\W?|dk\W?\w{0,3}|ns\W?n[cpr]|dn[fsq]|tb[acd]|qns|b[dq]l|blo?q"
    r"|[<>]? ?(?:[lu]?lo[dqr]|m?dl|rl)"
    r"|(?:no|not|non|nicht|keine?|sin|sem|sans|não|pas|niet|geen) \D+"
    r"|(?:i )?(?:don'?t|do not|can'?t|cannot|did ?n[o']t|does ?n[o']t|prefer|would rather)\b\D*"
    r"|(?:weiß|weiss|weet|(?:je )?ne s[ae]|prefiero|below det)\D+|un(?:sure|det|\w+(?:ed|able))"
    r"|in(?:valid|applicable|d[eé]t\w+)|refus\w+|declined?\b\D*|skipped|suppressed|withheld"
    r"|confidential|error|fehlt|unbekannt|unbestimmt|inconnu|desconocido)[)\]]?"
)
_INITIALS = re.compile(r"\W*[^\W\d]\W*[^\W\d]?\W*")

BLANK, UNSEEN = -1, -2
TRUTHS = {"false": 0, "no": 0, "n": 0, "f": 0, "true": 1, "yes": 1, "y": 1, "t": 1}
_TIDY = str.maketrans({"’": "'", "–": "-", "\0": "", "\u200b": "", "\ufeff": ""})


def tidied(label: str) -> str:
    """The label in one Unicode form, with single spaces and no final full stop or ".0"."""
    label = " ".join(unicodedata.normalize("NFKC", label).translate(_TIDY).split())
    return re.sub(r"^(-?\d+)\.0+$|\.$", r"\1", label)


def lowered(label: str) -> str:
    return tidied(label).lower()


def is_no_answer(text: str) -> bool:
    """Whether a cell says that there is no answer, as `:`, `Undetermined` and `Don't know` do."""
    caption = re.sub(r"^-?\d+ ?[-=:.)]? ?(?=[^\W\d]\D{3})", "", lowered(text))  # as in 9 = Refused
    return bool(_NO_ANSWER.fullmatch(caption))


def is_placeholder(text: str) -> bool:
    """Whether a cell among numbers is no answer, or a letter or two such as `(X)` or `N`."""
    return is_no_answer(text) or bool(_INITIALS.fullmatch(text))


def options_in(text: str, separator: str) -> list[str]:
    """The items of a list. A separator inside brackets is part of its item.

    >>> options_in("Bus, Rail (metro, tram),", ","), options_in("['a', 'b']", ",")
    (['Bus', 'Rail (metro, tram)'], ['a', 'b'])
    """
    inner = re.sub(r"^[\[{](.*)[\]}]$", r"\1", text.strip())
    items = re.findall(rf"(?:\([^()]*\)|[^{re.escape(separator)}])+", inner)
    return [item for item in (item.strip().strip("'\"") for item in items) if item]


@dataclass(frozen=True)
class Vocabulary:
    """The labels that a column may hold, and further labels that mean "missing"."""

    levels: tuple[str, ...]
    missing: tuple[str, ...] = ()

    def code(self, label: str, decimal: str = ".") -> int:
        """The label's position in `levels`, or `BLANK`, or `UNSEEN`.

        One that matches no level as typed takes the level, if there is just one, that it matches
        more loosely: another program may have saved TRUE or 1 for true, and 7 for 007.

        >>> [Vocabulary(("7", "b")).code(label) for label in ("7.0", " B", "NA", "c")]
        [0, 1, -1, -2]
        """
        label = label.strip()
        for key, positions in self._positions:
            if (code := positions.get(key(label))) is not None:
                return code
        if self._numbers and (number := self._as_number(label, decimal)) in self._numbers:
            return self._numbers[number]
        is_declared = self.missing and lowered(label) in map(lowered, self.missing)
        return BLANK if is_declared or label.lower() in BLANK_SPELLINGS else UNSEEN

    def bits(self, text: str, separator: str) -> int:
        """The levels in a list, with bit i for level i, and the next bit for any unseen one."""
        if self.code(text) == BLANK:
            return 0
        codes = set(map(self.code, options_in(text, separator))) - {BLANK}
        return sum(1 << (len(self.levels) if code == UNSEEN else code) for code in codes)

    @cached_property
    def _positions(self) -> list[tuple[Callable[[str], str], dict[object, int]]]:
        keys: tuple[Callable[[str], str], ...] = (str, tidied, lowered) if self.levels else ()
        return [(key, _unambiguous(list(map(key, self.levels)))) for key in keys]

    @cached_property
    def _numbers(self) -> dict[object, int]:
        return _unambiguous([self._as_number(level, ".") for level in self.levels])

    def _as_number(self, label: str, decimal: str) -> float | None:
        if label.lower() in TRUTHS and all(v.lower() in (*TRUTHS, "0", "1") for v in self.levels):
            return TRUTHS[label.lower()]
        amount = amount_in(label, decimal)
        return amount.value if amount and not any(amount[2:]) else None


def _unambiguous(keys: Sequence[object]) -> dict[object, int]:
    """The position of each key that occurs once."""
    uses = Counter(keys)
    return {key: at for at, key in enumerate(keys) if uses[key] == 1 and key is not None}
