"""What the user asks for, column by column, and the matching of names and globs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from math import isfinite
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from somlens.errors import InputError
from somlens.files.meaning.dates import days_in
from somlens.files.meaning.notation import Notation
from somlens.files.meaning.quantities import amount_in
from somlens.wording import listed

Use = Literal["fit", "describe", "skip", "truth", "weight", "label"]
Patterns = tuple[str | int, ...]
ByPattern = tuple[tuple[str | int, tuple[str | int | float | bool, ...]], ...]
"""Some cells' values, for the columns that each pattern matches."""


class Request(NamedTuple):
    """What the overrides ask for one column."""

    use: Use = "fit"
    reason: str = ""
    named: bool = False
    """Whether it was asked for by its own name. That outranks any guess about the column."""
    categorical: bool = False
    numeric: bool = False
    scale: tuple[str, ...] = ()
    """The answers of an ordered scale, lowest first."""
    missing: tuple[str, ...] = ()
    """Further cells that mean "missing"."""
    finds_codes: bool = True
    """Whether -999, 9999-12-31 and the like may be taken for "missing" without being declared."""
    earlier: Notation | None = None
    """In a refit, how the column was read. That stands unless a cell speaks against it."""

    def guessed(self, codes: Iterable[float]) -> list[float]:
        """Those of a column's codes that were not declared."""
        declared = {amount.value for amount in map(amount_in, self.missing) if amount}
        return [code for code in codes if code not in declared]


@dataclass(frozen=True)
class Overrides:
    """Choices that replace the automatic ones. Columns go by name, glob or position.

    A field of patterns also takes a lone one, a string of several with commas, or a list.
    `missing` and `ordinal` also take a mapping, and `missing` a list for every column. Among its
    codes, False turns off the search for others.

    >>> requests = Overrides(use=("a*",), describe=("ab",)).requests(["aa", "ab", "b"])
    >>> [request.use for request in requests.values()]
    ['fit', 'describe', 'skip']
    """

    use: Patterns | None = None
    ignore: Patterns = ()
    describe: Patterns = ()
    categorical: Patterns = ()
    truth: str | None = None
    sample_weight: str | None = None
    numeric: Patterns = ()
    missing: ByPattern = ()
    ordinal: ByPattern = ()
    as_of: str | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        for option in ("use", "ignore", "describe", "categorical", "numeric"):
            given = getattr(self, option)
            if given is not None or option != "use":
                object.__setattr__(self, option, _as_patterns(given, option))
        object.__setattr__(self, "missing", _by_pattern(self.missing, "missing"))
        object.__setattr__(self, "ordinal", _by_pattern(self.ordinal, "ordinal"))
        if self.as_of is not None:
            day_of(self.as_of)
            object.__setattr__(self, "as_of", str(self.as_of))

    @property
    def missing_as_given(self) -> Any:
        """`missing` in the simplest form that means it: None, False, a list or a dict of lists."""
        lists: dict[str | int, list[Any]] = {}
        for pattern, codes in self.missing:
            lists.setdefault(pattern, []).extend(codes)
        if list(lists) != ["*"]:
            return lists or None
        return False if [code is False for code in lists["*"]] == [True] else lists["*"]

    def requests(self, names: Sequence[str]) -> dict[str, Request]:
        """The request for each column. A name outranks a glob; among globs, `ignore` wins."""
        unasked = Request() if self.use is None else Request("skip", "not among the columns to use")
        requests = dict.fromkeys(names, unasked)
        for option, request in _OPTIONS.items():
            for name, named in select(getattr(self, option) or (), names, f"`{option}=`").items():
                if named and requests[name].named:
                    raise InputError(
                        f"Column {name!r} is named in `{option}=` and in another of `use=`,"
                        " `describe=` and `ignore=`. Name it in one of them."
                    )
                if not requests[name].named:
                    requests[name] = request._replace(named=named)
        for name, (named, fields) in self._kinds(names).items():
            requests[name] = requests[name]._replace(named=named or requests[name].named, **fields)
        for pattern, codes in self.missing:
            texts = [_as_cell(code) for code in codes if code is not False]
            for name in select([pattern], names, "`missing=`"):
                old = requests[name]
                finds_codes = old.finds_codes and len(texts) == len(codes)
                missing = tuple(dict.fromkeys([*old.missing, *texts]))
                requests[name] = old._replace(missing=missing, finds_codes=finds_codes)
        if self.truth is not None:
            requests[find(self.truth, names, "--truth")] = _TRUTH
        if self.sample_weight is not None:
            name = find(self.sample_weight, names, "`sample_weight=`")
            if requests[name] is _TRUTH:
                raise InputError(f"Column {name!r} can't be both the truth and the sample weight.")
            requests[name] = _WEIGHT
        if self.label is not None:
            name = find(str(self.label), names, "`label=`")
            if requests[name].use in ("truth", "weight"):
                raise InputError(
                    f"Column {name!r} names the rows (`label=`), so it can't also be their"
                    " classes or weights. Choose another column."
                )
            requests[name] = _LABEL
        return requests

    def _kinds(self, names: Sequence[str]) -> dict[str, tuple[bool, dict[str, Any]]]:
        """For each column given a kind: whether by its name, and the fields of its request."""
        asked: list[tuple[str, Patterns, dict[str, Any]]] = [
            ("numeric", self.numeric, {"numeric": True}),
            ("categorical", self.categorical, {"categorical": True}),
            *(("ordinal", (p,), {"scale": tuple(map(_as_cell, own))}) for p, own in self.ordinal),
        ]
        kinds: dict[str, tuple[bool, dict[str, Any]]] = {}
        for option, patterns, fields in asked:
            for name, named in select(patterns, names, f"`{option}=`").items():
                if not kinds.get(name, (False,))[0]:
                    kinds[name] = named, fields
                elif named:
                    raise InputError(
                        f"Column {name!r} is named twice among `numeric=`, `categorical=` and"
                        " `ordinal=`. Give it one kind."
                    )
        return kinds


_OPTIONS = {
    "use": Request(),
    "describe": Request("describe", "profiled, not fitted on"),
    "ignore": Request("skip", "ignored on request"),
}
_TRUTH = Request("truth", "known classes: scored against, not fitted on")
_WEIGHT = Request("weight", "the rows' weights")
_LABEL = Request("label", "names the rows: not fitted on, and not kept in the model")


def select(patterns: Iterable[str | int], names: Sequence[str], option: str) -> dict[str, bool]:
    """The columns that `patterns` match, each with whether it was named outright.

    A pattern that is a column's name means that column, whatever commas or stars it holds.
    `option` is what an error calls the source of the patterns.

    >>> select(["size [cm]", "a*, 2"], ["age", "size [cm]", "2", "area"], "`use=`")
    {'size [cm]': True, 'age': False, 'area': False, '2': True}
    """
    known = set(names)
    chosen: dict[str, bool] = {}
    for pattern in patterns:
        if str(pattern).strip() in known:
            chosen[str(pattern).strip()] = True
        elif isinstance(pattern, int):
            chosen[_at_position(pattern, names, option)] = True
        else:
            for part in filter(None, map(str.strip, pattern.split(","))):
                matches = [] if part in known else [n for n in names if fnmatchcase(n, part)]
                chosen |= {name: chosen.get(name, False) for name in matches}
                if not matches:
                    chosen[find(part, names, option)] = True
    return chosen


def find(name: str, names: Sequence[str], option: str) -> str:
    """The column of this name, or an error that suggests the closest."""
    if name.strip() in names:
        return name.strip()
    if nearest := closest(name, names):
        raise InputError(f"No column matches {name!r} ({option}). Did you mean {nearest!r}?")
    known = listed(names, 8, quote=True)
    raise InputError(f"No column matches {name!r} ({option}). The columns are {known}.")


def closest(name: str, names: Iterable[str], likeness: float = 0.6) -> str | None:
    """The most similar of `names`, whatever its case, if any has the given likeness (0..1)."""
    folded = {other.casefold(): other for other in names}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def _at_position(position: int, names: Sequence[str], option: str) -> str:
    if not -len(names) <= position < len(names):
        raise InputError(
            f"There is no column {position} ({option}): positions run from 0 to {len(names) - 1}."
        )
    return names[position]


def _as_patterns(given: object, option: str) -> Patterns:
    if given is None:
        return ()
    items: list[Any] = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    for item in items:
        if isinstance(item, bool) or not isinstance(item, str | Integral):
            raise InputError(f"`{option}=` takes column names, globs or positions, not {item!r}.")
    return tuple(str(item) if isinstance(item, str) else int(item) for item in items)


def _by_pattern(given: Any, option: str) -> ByPattern:
    """`missing` or `ordinal` as pairs of a pattern and some values."""
    if given is None:
        return ()
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, tuple) and all(isinstance(pair, tuple) for pair in given):
        pairs = list(given)
    elif option == "missing":
        pairs = [("*", given)]
    else:
        raise InputError(
            "`ordinal=` takes the answers by column: `ordinal={'Q*': ['Low', 'High']}`."
        )
    return tuple((_as_patterns([key], option)[0], _as_values(own, option)) for key, own in pairs)


def _as_values(given: Any, option: str) -> tuple[str | int | float | bool, ...]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in items:
        is_number = isinstance(item, Real) and isfinite(item) and not isinstance(item, bool)
        if not (is_number or isinstance(item, str) or (item is False and option == "missing")):
            raise InputError(f"`{option}=` takes words and finite numbers, not {item!r}.")
    values = tuple(item.item() if isinstance(item, np.generic) else item for item in items)
    if option == "ordinal" and not 2 <= len(values) == len(set(map(_as_cell, values))):
        raise InputError(f"A scale in `ordinal=` needs two or more different answers: {items!r}.")
    return values


def _as_cell(value: object) -> str:
    """A value as a file would hold it."""
    return value.strip() if isinstance(value, str) else f"{value:.15g}"


def day_of(as_of: object) -> float:
    """The days since 1970 of the parameter `as_of`: a date, or its text with the year first."""
    text = str(as_of).strip()
    if not re.match(r"\d{4}\D", text) or (day := days_in(text)) is None:
        raise InputError(
            f"`as_of=` takes a date with the year first, as in 2024-01-31: not {text!r}."
        )
    return day
