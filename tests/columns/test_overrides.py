import numpy as np
import pytest

from somlens.columns.overrides import Overrides
from somlens.errors import InputError

NAMES = ["age", "area", "size [cm]", "x, y", "class"]


def uses(**options):
    return " ".join(wish.use for wish in Overrides(**options).wishes(NAMES).values())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "fit fit fit fit fit"),
        ({"use": "a*"}, "fit fit skip skip skip"),
        ({"ignore": "age, class"}, "skip fit fit fit skip"),
        ({"ignore": ["size [cm]", "x, y"]}, "fit fit skip skip fit"),
        ({"ignore": "age,size [cm]"}, "skip fit skip fit fit"),
        ({"ignore": np.array([0, -1])}, "skip fit fit fit skip"),
        ({"use": "age", "ignore": "*"}, "fit skip skip skip skip"),
        ({"use": "*", "describe": "a*", "ignore": "ar*"}, "describe skip fit fit fit"),
        ({"use": "age", "describe": "class"}, "fit skip skip skip describe"),
        ({"use": "*", "truth": "class", "sample_weight": "area"}, "fit weight fit fit truth"),
    ],
)
def test_names_globs_and_positions(options, expected):
    assert uses(**options) == expected


def test_a_number_is_a_name_before_it_is_a_position():
    assert Overrides(ignore=1).wishes(["1", "0"])["1"].use == "skip"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"use": "Agee"}, r"'Agee' \(use\). Did you mean 'age'"),
        ({"categorical": "zz*"}, "The columns are 'age', 'area'"),
        ({"truth": "clas"}, "Did you mean 'class'"),
        ({"use": "age", "ignore": "age"}, "Name it in one"),
        ({"truth": "age", "sample_weight": "age"}, "both"),
        ({"ignore": 5}, "0 to 4"),
        ({"ignore": [True, False]}, "names, globs or positions"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        uses(**options)
