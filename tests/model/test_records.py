import json
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pytest

from somlens.arrays import Floats, Ints
from somlens.model.records import MismatchError, pack, unpack


@dataclass(frozen=True)
class Leaf:
    weight: float


@dataclass(frozen=True)
class Twig:
    weight: float


def stored(value, kind):
    arrays = {}
    text = json.dumps(pack(value, arrays), allow_nan=False)
    return unpack(json.loads(text), kind, arrays)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (0.1 + 0.2, float),
        (-math.inf, float),
        ("inf", float | str),
        (np.int64(3), int | Literal["auto"]),
        ("auto", int | Literal["auto"]),
        ((1, "a"), tuple[int, str]),
        ((Twig(1), Leaf(2), None), tuple[Leaf | Twig | None, ...]),
        ({"$array": 1.5, 3: 2.0, "3": 4.0}, dict[str | int, float]),
        ({"shape": (3, 4), "tol": 1e-4, "on": True}, dict[str, Any]),
    ],
)
def test_values_come_back_equal(value, kind):
    assert stored(value, kind) == value


def test_arrays_come_back_in_the_layout_that_kernels_take():
    array = stored(np.asfortranarray(np.arange(6, dtype=">f8").reshape(2, 3)), Floats)
    assert array.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert array.flags.c_contiguous
    assert array.dtype.isnative


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("3", int),
        (True, int),
        (None, float),
        ("other", Literal["auto"]),
        (Twig(1), Leaf),
        (Leaf("heavy"), Leaf),
        (Leaf(1), Any),
        ((1, 2, 3), tuple[int, int]),
        (np.ones(2), Ints),
        (np.array(["a"]), Any),
    ],
)
def test_a_value_of_another_type_is_refused(value, kind):
    with pytest.raises(MismatchError):
        stored(value, kind)
