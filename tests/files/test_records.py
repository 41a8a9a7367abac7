"""Records and small frames are read in Python, and must be read as whole columns are."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from somlens import SOMClustering
from somlens.errors import InputError
from somlens.files.records import FEW_ROWS
from tests.kinds_of_column import OPTIONS, every_kind

ODD_TEXTS = [
    *(None, "", " NA ", "n/a", ":", "(X)", "none", "7", " 7.0", "-9", "1e3", "+.5", "1_000", "inf"),
    *("1,234", "1.234,5", "(12)", "5-", "$3", "€4", "12%"),
    *("<2", "3 mg", "4 kg", "2k", "3.5*", "１２"),
    *("male", "AGREE", "Don't know", "X", "yes", "bus;car", "Ferry", "5:48", "1h 20m", "1/2/2021"),
]
ODD_VALUES = {"i": [-9, 0, 25, 10**6], "f": [np.nan, -3.0, 1e9, np.inf], "b": [True], "M": [None]}


@pytest.fixture(scope="module")
def model():
    fitted = SOMClustering(3, weighting="equal", random_state=0, **OPTIONS).fit(every_kind(400))
    assert "skipped" not in fitted.columns_["role"]
    return fitted.name_clusters({0: "First"})


def outcomes(model, rows):
    """Each row's features and results, or the error."""
    try:
        features, table = model.encode(rows), pd.DataFrame(model.assign(rows))
    except InputError as error:
        return str(error)
    results = table.loc[:, "cluster":].to_numpy(object)
    return [
        (own.tobytes(), [None if pd.isna(cell) else cell for cell in cells])
        for own, cells in zip(features, results, strict=True)
    ]


def test_a_row_alone_is_read_as_in_a_large_frame(model):
    rng, clean, accepted = np.random.default_rng(0), every_kind(FEW_ROWS + 1), {}
    table = clean.copy()
    for at in range(40):
        for name in rng.choice(table.columns, rng.choice([1, 1, 2, 4]), replace=False):
            odd = ODD_VALUES.get(table[name].dtype.kind.replace("m", "M"), ODD_TEXTS)
            table.loc[at, name] = odd[rng.integers(len(odd))]
        row = table[at : at + 1]
        alone = outcomes(model, row)
        as_records = outcomes(model, pd.concat([row, clean[:2]]).to_dict("records"))
        if isinstance(alone, str):
            assert alone == as_records == outcomes(model, pd.concat([row, clean]))
        else:
            assert alone == as_records[:1]
            accepted[at] = alone[0]
    assert 10 < len(accepted) < 40
    together = outcomes(model, pd.concat([table.loc[list(accepted)], clean]))
    assert together[: len(accepted)] == list(accepted.values())


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_every_kind_of_small_table_is_scored_alike(model):
    table = every_kind(FEW_ROWS + 1, 1)
    expected, few = model.encode(table)[:9], table[:9]
    typed = few.convert_dtypes().astype({"town": "category"})
    for rows in pl.from_pandas(few), few.to_dict("list"), few.to_numpy(), typed:
        np.testing.assert_array_equal(model.encode(rows), expected)


@pytest.mark.parametrize(
    "cells",
    [
        np.float32([0.1, 0.2, 0.3]),
        [1e-5, 2.0, 1e16],
        pd.to_datetime(["2024-01-01 12:00"] * 2 + ["2024-02-01 00:00"], utc=True),
        [timedelta(days=1, hours=2), timedelta(seconds=1.5), timedelta(minutes=-5)],
    ],
)
def test_levels_are_found_however_python_writes_them(cells):
    table = pd.DataFrame({"x": cells}).iloc[np.arange(FEW_ROWS + 2) % 3]
    fitted = SOMClustering(1, method="kmeans", categorical="x").fit(table)
    np.testing.assert_array_equal(fitted.encode(table[:3]), fitted.encode(table)[:3])


@pytest.mark.parametrize("other", [[1.5, 2.5, 9.0], ["u", "v", "w"]])
@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_one_row_of_a_frame_keeps_its_single_precision(other, dtype):
    table = pd.DataFrame({"level": [0.1, 0.2, 0.3], "amount": [0.7, 0.1, 9.3]}, dtype=dtype)
    table = table.assign(other=other).iloc[np.arange(FEW_ROWS + 2) % 3]
    fitted = SOMClustering(1, method="kmeans", categorical="level").fit(table)
    np.testing.assert_array_equal(fitted.encode(table[1:2]), fitted.encode(table)[1:2])


@pytest.mark.parametrize("other", [np.float32([1.5, 2.5, 9]), [1.5, 2.5, 9.0], ["u", "v", "w"]])
@pytest.mark.parametrize("dtype", ["float32[pyarrow]", "category"])
@pytest.mark.parametrize("n_rows", [1, 3])
def test_levels_keep_their_single_precision_inside_other_types(other, dtype, n_rows):
    table = pd.DataFrame({"level": np.float32([0.1, 0.2, 0.3])}).astype(dtype)
    table = table.assign(other=other).iloc[np.arange(FEW_ROWS + 2) % 3]
    fitted = SOMClustering(1, method="kmeans", categorical="level").fit(table)
    np.testing.assert_array_equal(fitted.encode(table[:n_rows]), fitted.encode(table)[:n_rows])


@pytest.mark.parametrize("dtype", ["bool", "boolean"])
def test_one_row_of_a_frame_reads_a_flag_as_a_number(dtype):
    table = pd.DataFrame(
        {"flag": pd.array([True, False, True], dtype), "kg": np.float32([1, 2, 3])}
    )
    table = table.iloc[np.arange(FEW_ROWS + 2) % 3]
    fitted = SOMClustering(1, method="kmeans", numeric="flag").fit(table)
    np.testing.assert_array_equal(fitted.encode(table[:1]), fitted.encode(table)[:1])


PETS = [{"kg": kg, "pet": "cat" if kg < 9 else "dog"} for kg in (4, 5, 4.5, 6, 30, 32, 29)]


def test_records_are_fitted_scored_and_given_back_as_records():
    model = SOMClustering(2, random_state=0).fit(PETS).name_clusters(["Cats", "Dogs"])
    assert model.predict({"pet": "dog", "kg": 31, "tags": ["good"]}).tolist() == [1]
    assert model.predict([{"kg": 31}, {"pet": "cat"}, {}]).tolist() == [1, 0, -1]
    one = model.assign({"kg": 31, "pet": "eel", "note": "mine"})
    assert (one["cluster"], one["cluster_name"], one["note"]) == (1, "Dogs", "mine")
    assert one["note_2"] == "unseen value 'eel' in pet"
    _, empty = json.loads(json.dumps(model.assign([PETS[0], {}]), allow_nan=False))
    assert (empty["cluster"], empty["confidence"], empty["note"]) == (-1, None, "no usable values")
    for rows, cause in [
        ({"kg": 4, "pat": "cat"}, "lacks the column 'pet'"),
        ([PETS[0], [4, "cat"]], "Row 1 is not a dict"),
        ({"kg": 4, "pet": ["cat"]}, "'pet' must hold words or numbers"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.predict(rows)
