"""The text of options, turned into settings."""

import re
from dataclasses import replace
from typing import Any

from somlens.cli.options import Columns, Preparing, Roles
from somlens.columns.overrides import ByPattern, Overrides
from somlens.columns.weights import WEIGHTINGS
from somlens.errors import InputError
from somlens.learn.som.settings import SOMSettings
from somlens.model.recipe import ClusterCount, Recipe


def cluster_count(text: str) -> ClusterCount:
    """What -k asks for.

    >>> cluster_count("4"), cluster_count("3-7"), cluster_count("auto")
    (4, (3, 7), 'auto')
    """
    if text == "auto":
        return "auto"
    try:
        bounds = re.fullmatch(r"(\d+) *- *(\d+)", text)
        return (int(bounds[1]), int(bounds[2])) if bounds else int(text)
    except ValueError:
        raise InputError(
            f"-k takes a whole number, bounds as 3-7, or auto; got {text!r}."
        ) from None


def byte_count(text: str | None) -> int | None:
    """The bytes that --memory allows, if it is given.

    >>> byte_count("1.5GB"), byte_count("2 KiB"), byte_count("500m")
    (1500000000, 2048, 500000000)
    """
    if text is None:
        return None
    if not (size := re.fullmatch(r"(\d{1,20}(?:\.\d*)?) ?(?:([kmgt])(i?))?b?", text.lower())):
        raise InputError(f"--memory takes a size, as in 500MB or 2GB; got {text!r}.")
    factor: int = (1024 if size[3] else 1000) ** " kmgt".index(size[2] or " ")
    return int(float(size[1]) * factor)


def weighting(text: str) -> str | dict[str | int, float | str]:
    """The name of a weighting, weights by column, or the name and then such weights.

    >>> weighting("cv"), weighting("age=2, Mnt*=0.5"), weighting("auto,age=2")
    ('cv', {'age': 2.0, 'Mnt*': 0.5}, {'*': 'auto', 'age': 2.0})
    """
    if "=" not in text:
        return text
    first, *rest = parts = [part.strip() for part in text.split(",")]
    base: dict[str | int, float | str] = {"*": first} if first in WEIGHTINGS else {}
    try:
        pairs = (part.rsplit("=", 1) for part in (rest if base else parts))
        return base | {column.strip(): float(weight) for column, weight in pairs}
    except ValueError:
        raise InputError(
            f"Cannot read the weights {text!r}. Write them as in --weighting 'age=2,income=0.5',"
            " or as in 'auto,age=2' to change the automatic ones."
        ) from None


def map_settings(
    method: str, shape: str | None, topology: str | None, shrinkage: float | None
) -> SOMSettings | None:
    """The method's own map with these changes, if there are any."""
    if shape is None and topology is None and shrinkage is None:
        return None
    own = Recipe(method=method).map_settings or SOMSettings()
    own = replace(own, shape=_shape(shape or "auto"), topology=topology or own.topology)
    return replace(own, shrinkage=shrinkage or 0)


def _shape(text: str) -> str | tuple[int, int]:
    if text in ("auto", "grow"):
        return text
    try:
        rows, columns = map(int, text.lower().split("x"))
    except ValueError:
        raise InputError(
            f"--shape takes rows x columns, as in 12x8, or 'grow'; got {text!r}."
        ) from None
    return rows, columns


def recipe(given: Preparing, **others: Any) -> Recipe:
    """The recipe of these options, with the `others` of its fields."""
    columns = overrides(given.columns, given.roles)
    weights = weighting(given.weighting)
    return Recipe(
        method=given.method,
        weighting=weights,
        metric=given.metric,
        columns=columns,
        seed=given.seed,
        **others,
    )


def overrides(columns: Columns, roles: Roles) -> Overrides:
    parsed: dict[str, Any] = {
        "missing": tuple(pair for text in columns.missing or () for pair in missing_codes(text)),
        "ordinal": tuple(map(scale, columns.ordinal or ())),
    }
    return Overrides(**columns._asdict() | roles._asdict() | parsed)


def missing_codes(text: str) -> ByPattern:
    """The codes of one --missing, by the columns that they are for.

    >>> missing_codes("-999,(X)"), missing_codes("Q1,Q2=8,9,age=none")
    ((('*', ('-999', '(X)')),), (('Q1,Q2', ('8', '9')), ('age', (False,))))
    """
    first, *others = re.split(r"(?<=[^,<>=])=", text)
    patterns, lists = ([first], others) if others else (["*"], [first])
    for at in range(len(lists) - 1):
        lists[at], _, pattern = lists[at].rpartition(",")
        patterns.append(pattern)
    # A comma with a space after it may part two codes, or belong to one such as "no, never".
    codes = [dict.fromkeys([*own.split(","), *re.split(",(?! )", own)]) for own in lists]
    return tuple(
        (pattern, tuple(False if code == "none" else code for code in own))
        for pattern, own in zip(patterns, codes, strict=True)
    )


def scale(text: str) -> tuple[str, tuple[str, ...]]:
    """The columns and the answers of one --ordinal. An answer may itself start with "<".

    >>> scale("Q*=Never<Often"), scale("age=<18<18-65<>65")
    (('Q*', ('Never', 'Often')), ('age', ('<18', '18-65', '>65')))
    """
    pattern, _, answers = text.partition("=")
    if "<" not in answers:
        raise InputError(f"--ordinal takes columns and answers, as in 'Q*=Low<High'; got {text!r}.")
    return pattern, tuple(re.split("(?<=[^<])<", answers))
