import json

import numpy as np
import polars as pl
import pytest

from somlens import InputError
from tests.columns.planned import fit

TABLE = pl.DataFrame({name: [1, 5, 2] for name in ["age", "area", "size [cm]", "x, y", "class"]})
USES = {"number": "fit", "skipped": "skip", "described": "describe"}


def uses(table=TABLE, **options):
    return " ".join(USES[role] for role in fit(table, **options).columns_["role"])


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
    ],
)
def test_names_globs_and_positions(options, expected):
    assert uses(**options) == expected


def test_a_number_is_a_name_before_it_is_a_position():
    assert uses({"1": [1, 5, 2], "0": [1, 5, 2]}, ignore=1) == "skip fit"


def test_the_truth_and_the_weights_outrank_a_glob(somlens, refused):
    TABLE.write_csv("t.csv")
    shown = somlens("inspect t.csv --use '*' --truth class --sample-weight area --json").out
    roles = [column["role"] for column in json.loads(shown)["columns"]]
    assert roles == ["number", "weights", "number", "number", "truth"]
    assert "(--truth). Did you mean 'class'" in refused("inspect t.csv --truth clas")
    assert "(--use). Did you mean 'age'" in refused("inspect t.csv --use Agee")
    assert "both" in refused("inspect t.csv --truth age --sample-weight age")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"use": "Agee"}, r"'Agee' \(`use=`\). Did you mean 'age'"),
        ({"categorical": "zz*"}, "The columns are 'age', 'area'"),
        ({"use": "age", "ignore": "age"}, "Name it in one"),
        ({"ignore": 5}, "0 to 4"),
        ({"ignore": [True, False]}, "names, globs or positions"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        uses(**options)
