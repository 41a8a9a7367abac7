"""Frozen records to JSON values plus arrays, and back.

Reading is led by the records' own type annotations. A file can therefore only ever produce the
types that the code expects in each place, and never names a class or a function to call.
"""

import math
import reprlib
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

Arrays = dict[str, np.ndarray]

# What an estimator's parameter can be; their constructors' annotations are too wide to read by.
Plain = None | bool | int | float | str | np.ndarray | tuple[Any, ...]


class MismatchError(Exception):
    """A stored value is not of the type that its place calls for."""


def pack(value: Any, arrays: Arrays) -> Any:
    """Return `value` as strict JSON, moving its arrays into `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if is_dataclass(value):
        members = {field.name: pack(getattr(value, field.name), arrays) for field in fields(value)}
        return {"$record": type(value).__name__, **members}
    if isinstance(value, dict):
        return {"$mapping": pack(list(value.items()), arrays)}
    if isinstance(value, tuple | list):
        return [pack(item, arrays) for item in value]
    name = f"{len(arrays)}.npy"
    arrays[name] = np.asarray(value)
    return {"$array": name}


def unpack(stored: Any, kind: Any, arrays: Arrays) -> Any:
    """Rebuild what `pack` stored as a value of the annotated type `kind`."""
    kind = Plain if kind is Any else kind
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if hasattr(origin, "__value__"):  # made by a `type` statement, as NDArray is from NumPy 2.5
        return unpack(stored, origin.__value__[arguments], arrays)
    if origin in (Union, UnionType):
        return _unpack_first_match(stored, arguments, arrays)
    if origin is np.ndarray:
        return _unpack_array(arrays[_tagged(stored, "$array")], arguments)
    if origin is dict:
        pairs = _tagged(stored, "$mapping")
        return dict(_unpack_tuple(pair, arguments, arrays) for pair in pairs)
    if origin is tuple:
        return _unpack_tuple(stored, arguments, arrays)
    if is_dataclass(origin):
        return _unpack_record(stored, origin, arrays)
    return _unpack_scalar(stored, kind)


def _unpack_first_match(stored: Any, kinds: tuple[Any, ...], arrays: Arrays) -> Any:
    for kind in kinds:
        try:
            return unpack(stored, kind, arrays)
        except MismatchError:
            continue
    raise _unexpected(stored)


def _unpack_tuple(stored: Any, kinds: tuple[Any, ...], arrays: Arrays) -> tuple[Any, ...]:
    if not isinstance(stored, list) or (... not in kinds and len(stored) != len(kinds)):
        raise _unexpected(stored)
    kinds = kinds[:1] * len(stored) if ... in kinds else kinds
    return tuple(unpack(item, kind, arrays) for item, kind in zip(stored, kinds, strict=True))


def _unpack_array(array: np.ndarray, arguments: tuple[Any, ...]) -> np.ndarray:
    scalar = get_args(arguments[1])[0] if arguments else np.generic
    if array.dtype.kind not in "fiub" or not np.issubdtype(
        array.dtype, get_origin(scalar) or scalar
    ):
        raise MismatchError(f"unexpected array of {array.dtype}")
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)


def _unpack_record(stored: Any, kind: Any, arrays: Arrays) -> Any:
    if _tagged(stored, "$record") != kind.__name__:
        raise MismatchError(f"expected a {kind.__name__}")
    return kind(**{name: unpack(stored[name], hint, arrays) for name, hint in _hints(kind).items()})


def _unpack_scalar(stored: Any, kind: Any) -> Any:
    if type(stored) is kind or (get_origin(kind) is Literal and stored in get_args(kind)):
        return stored
    if kind is float:
        return float(stored if type(stored) is int else _tagged(stored, "$float"))
    raise _unexpected(stored)


def _tagged(stored: Any, tag: str) -> Any:
    if not isinstance(stored, dict) or tag not in stored:
        raise _unexpected(stored)
    return stored[tag]


def _unexpected(stored: Any) -> MismatchError:
    return MismatchError(f"unexpected value {reprlib.repr(stored)}")


@cache
def _hints(record: Any) -> dict[str, Any]:
    hints = get_type_hints(record)
    return {field.name: hints[field.name] for field in fields(record)}
