"""Give every column a name of its own."""

import re
from collections.abc import Sequence, Set

_PATTERN = re.compile(r"\*|\^.*\$", re.DOTALL)
"""Polars takes such a name for a selection of columns."""


def free_name(name: str, taken: Set[str]) -> str:
    """`name`, with a number if it is taken.

    >>> free_name("cluster", {"cluster", "cluster_2"})
    'cluster_3'
    """
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free


def unique_names(typed: Sequence[str], *, quiet: bool = False) -> tuple[list[str], tuple[str, ...]]:
    """Name the empty and the repeated, and return the names with a notice of what changed.

    >>> unique_names(["", "a", " a", "a_2"])[0]
    ['column_1', 'a', 'a_3', 'a_2']
    """
    wanted = [name.strip() for name in typed]
    taken, seen = set(wanted), set()
    names, made_up = [], []
    for position, name in enumerate(wanted, 1):
        is_first = name and name not in seen
        seen.add(name)
        if not is_first or _PATTERN.fullmatch(name):
            name = free_name(f"{name or 'column'}_{'' if is_first else position}", taken)
            taken.add(name)
            made_up.append(name)
        names.append(name)
    if quiet or not made_up:
        return names, ()
    listed = ", ".join(made_up[:5]) + (", ..." if len(made_up) > 5 else "")
    return names, (f"Columns with an empty, repeated or reserved name are now called {listed}.",)
