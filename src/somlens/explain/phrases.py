"""Plain words made from the names of columns, and the short label that they give a cluster."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from somlens.wording import listed, shortened

# A label takes a second phrase if it then fits in this many characters.
LABEL_LENGTH = 44
# A name of more words is a question or a statement, and is quoted.
MOST_WORDS = 3

_IDENTIFIER_BREAK = re.compile(r"[_.]+|(?<=[a-z]{2})(?=[A-Z])")
_COUNT = re.compile(r"(?:n|nb|nbr|num|(?:no\.?|number|count) of) (?=\w{3})", re.IGNORECASE)
_AMOUNT = re.compile(r"(?:amt|mnt|amount(?: of)?) (?=\w{3})", re.IGNORECASE)
_LEAD = re.compile(r"(?:fairly )?(?:high|low|many|few|middling|extreme|with) (?:on (?=“))?")
_SYMBOL = re.compile(r" (?:\([^()]*\)|\[[^][]*\]|mm|cm|km|g|kg|mg|ml|usd|eur|gbp|pct)$")


class Noun(NamedTuple):
    """What a sentence calls a column."""

    words: str
    is_count: bool = False

    @property
    def is_state(self) -> bool:
        """Whether it can stand alone, as "on insulin" and "has car" do."""
        return self.words.split()[:1] in (["on"], ["in"], ["is"], ["has"])

    def extent(self, is_high: bool) -> str:
        """The noun with a word for being high or low, as in "few visits"."""
        if self.words.startswith("“"):
            return f"{'high' if is_high else 'low'} on {self.words}"
        high, low = ("many", "few") if self.is_count else ("high", "low")
        return f"{high if is_high else low} {self.words}"


def nouns_for(names: Iterable[str]) -> dict[str, Noun]:
    """A noun for each column. Names that would become alike stay as they were typed.

    >>> [noun.extent(True) for noun in nouns_for(["NumWebVisits", "body_mass_g", "pH"]).values()]
    ['many web visits', 'high body mass', 'high pH']
    """
    nouns = {name: _noun(name) for name in names}
    uses = Counter(noun.words for noun in nouns.values())
    return {n: noun if uses[noun.words] == 1 else Noun(shortened(n)) for n, noun in nouns.items()}


def _noun(name: str) -> Noun:
    words = name.split()
    if len(without_symbol(name).split()) > MOST_WORDS and not _COUNT.match(name):
        return Noun(f"“{shortened(name, 64)}”")
    # A name such as x_3 or V1.2 is a code, which has no words to set free.
    if len(words) == 1 and not re.search(r"[_.]\d", name):
        words = [word for word in _IDENTIFIER_BREAK.split(name) if word] or words
    text = " ".join(
        word.lower() if re.fullmatch("[A-Z][a-z]{2,}", word) else word for word in words
    )
    text = without_symbol(text)
    prefix = _COUNT.match(text) or _AMOUNT.match(text)
    return Noun(shortened(text[prefix.end() :] if prefix else text), bool(_COUNT.match(text)))


def without_symbol(text: str) -> str:
    """`text` without a unit of measure or a gloss in brackets at its end."""
    return _SYMBOL.sub("", text)


def capitalised(text: str) -> str:
    """`text` with a capital, unless it begins with a code such as pH or x3."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]{2,}(?!\w)", text) else text


def labels_from(phrases: Sequence[Sequence[str]]) -> list[str]:
    """For each cluster, a label made of its first phrases, with more where two would be alike.

    >>> labels_from([["high pay", "few cars", "old"], ["high pay", "few cars", "young"], []])
    ['High pay, few cars, old', 'High pay, few cars, young', '']
    """
    taken = [2 if len(_joined(own[:2])) <= LABEL_LENGTH else 1 for own in phrases]
    for _ in range(2):
        said = [frozenset(own[:n]) for own, n in zip(phrases, taken, strict=True)]
        uses = Counter(said)
        taken = [n + (uses[own] > 1) for own, n in zip(said, taken, strict=True)]
    return [capitalised(_joined(own[:n])) for own, n in zip(phrases, taken, strict=True)]


def _joined(phrases: Sequence[str]) -> str:
    """The phrases as a list, in which "high pay, high age" becomes "high pay and age"."""
    by_lead = defaultdict(list)
    for phrase in phrases:
        lead = found[0] if (found := _LEAD.match(phrase)) else phrase
        by_lead[lead].append(phrase.removeprefix(lead))
    return ", ".join(lead + listed(rests, last=" and ") for lead, rests in by_lead.items())
