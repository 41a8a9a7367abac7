"""What the user asks for, column by column, and the matching of names and globs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any, Literal, NamedTuple

from somlens.errors import InputError
from somlens.wording import listed

Use = Literal["fit", "describe", "skip", "truth", "weight"]
Patterns = tuple[str | int, ...]


class Request(NamedTuple):
    """What the overrides ask for one column."""

    use: Use = "fit"
    reason: str = ""
    named: bool = False
    """Whether it was asked for by its own name. That outranks any guess about the column."""
    categorical: bool = False


@dataclass(frozen=True)
class Overrides:
    """Choices that replace the automatic ones. Columns go by name, glob or position.

    The first four fields also take a lone pattern, a string of several with commas, or a list.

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

    def __post_init__(self) -> None:
        for option in ("use", "ignore", "describe", "categorical"):
            given = getattr(self, option)
            if given is not None or option != "use":
                object.__setattr__(self, option, _as_patterns(given, option))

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
        for name, named in select(self.categorical, names, "`categorical=`").items():
            requests[name] = requests[name]._replace(
                categorical=True, named=named or requests[name].named
            )
        if self.truth is not None:
            requests[find(self.truth, names, "--truth")] = _TRUTH
        if self.sample_weight is not None:
            name = find(self.sample_weight, names, "`sample_weight=`")
            if requests[name] is _TRUTH:
                raise InputError(f"Column {name!r} can't be both the truth and the sample weight.")
            requests[name] = _WEIGHT
        return requests


_OPTIONS = {
    "use": Request(),
    "describe": Request("describe", "profiled, not fitted on"),
    "ignore": Request("skip", "ignored on request"),
}
_TRUTH = Request("truth", "known classes: scored against, not fitted on")
_WEIGHT = Request("weight", "the rows' weights")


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
