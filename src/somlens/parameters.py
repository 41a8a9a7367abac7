"""Checks on the parameters that users give. Each returns the value in its plain Python type."""

import math
import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from somlens.arrays import Floats
from somlens.errors import InputError

_LARGEST = sys.float_info.max


def is_auto(value: Any) -> bool:
    """Whether a parameter that may also be an array is left to us."""
    return isinstance(value, str) and value == "auto"


def one_of(name: str, value: Any, choices: Collection[str], otherwise: str = "") -> str:
    """`value`, if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise _refusal(name, value, ", ".join(map(repr, choices)) + otherwise)
    return value


def count(name: str, value: Any, otherwise: str = "", most: float = math.inf) -> int:
    """`value`, if it is a whole number from 1 to `most`."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise _refusal(name, value, "a whole number" + otherwise)
    if value < 1:
        raise _refusal(name, value, "1 or more")
    if int(value) > most:
        raise _refusal(name, value, f"at most {most:,}")
    return int(value)


def number(name: str, value: Any, least: float, most: float = math.inf) -> float:
    """`value`, if it is a finite number from `least` to `most`."""
    if not (isinstance(value, float | Real) and least <= float(value) <= min(most, _LARGEST)):
        limit = f" to {most:g}" if most < math.inf else " up"
        raise _refusal(name, value, f"a number from {least:g}{limit}")
    return float(value)


def pair(name: str, value: Any, meaning: str) -> tuple[Any, Any]:
    """`value`, if it holds two things."""
    if not isinstance(value, tuple | list | np.ndarray) or np.shape(value) != (2,):
        raise _refusal(name, value, f"'auto' or {meaning}")
    return value[0], value[1]


def switch(name: str, value: Any, auto: bool = False) -> Any:
    """`value`, if it is True, False or, where that is allowed, "auto"."""
    if auto and is_auto(value):
        return value
    if not isinstance(value, bool | np.bool_):
        raise _refusal(name, value, "'auto' or False" if auto else "True or False")
    return bool(value)


def finite_array(name: str, value: Any, n_dimensions: int, meaning: str) -> Floats:
    """`value` as a new float64 array, if it is one of finite numbers with that many dimensions."""
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be {meaning}: {error}.") from None
    if array.ndim != n_dimensions:
        raise InputError(f"{name} must be {meaning}, but its shape is {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity. Give finite numbers only.")
    return array


def generator(random_state: Any) -> np.random.Generator:
    """A generator from None, a seed or another generator. NumPy's global one is never used."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise _refusal("random_state", random_state, "None, a seed from 0 or a generator") from None


def threads(n_jobs: Any) -> int | None:
    """`n_jobs`, if it is None or a whole number other than 0."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise _refusal("n_jobs", n_jobs, "None, a number of threads, or -1 for every core")
    return None if n_jobs is None else int(n_jobs)


def settle(record: Any, **checked: Any) -> None:
    """Replace fields of a frozen dataclass, while it is being made, by their checked values."""
    vars(record).update(checked)


def _refusal(name: str, value: Any, wanted: str) -> InputError:
    return InputError(f"`{name}={value!r}` is not allowed. Use {wanted}.")
