"""The model file's schema, and the upgrades to it from every older version.

The records in this folder are the format, and no other class is. Each is made from the classes of
the day by `of`, and gives them back by `build`, which checks all that a kernel would trust. A field
with a default may be absent from a file. Any other change to a released version needs an upgrade.
"""

from collections.abc import Callable
from typing import Any, Self

import msgspec
import numpy as np
from numpy import ndarray

from somlens.model.format import version1

UPGRADES: list[Callable[[dict[str, Any], dict[str, ndarray]], dict[str, Any]]] = [version1.upgraded]
"""Entry i takes a document of version i + 1, and gives the same model in the next version."""
VERSION = len(UPGRADES) + 1


class Record(msgspec.Struct):
    """A JSON object. An `ndarray` field holds the name of a member of the archive."""

    @classmethod
    def of(cls, source: Any, /, **given: Any) -> Self:
        """The record whose fields are as `given`, or else `source`'s attributes of their names."""
        names = (name for name in cls.__struct_fields__ if name not in given)
        return cls(**{name: getattr(source, name) for name in names}, **given)


def checked(
    name: str, array: Any, shape: tuple[int, ...], least: float = -np.inf, below: float = np.inf
) -> Any:
    """`array`, if it has this shape and range. With `below`, it must hold whole numbers."""
    if np.shape(array) != shape or not np.size(array):
        raise ValueError(f"wrong shape of {name}")
    whole = below == np.inf or np.asarray(array).dtype.kind in "iu"
    if not (whole and (np.isfinite(array) & (least <= array) & (array < below)).all()):
        raise ValueError(f"impossible values in {name}")
    return array
