import datetime
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from somlens import SOMClustering
from somlens.errors import InputError
from tests.files.samples import table_of

WHOLE = np.array([[0, 10], [1, 30], [2, 20], [4, 50]])
SCALED = np.array([[0, 0], [0.25, 0.5], [0.5, 0.25], [1, 1]], np.float32)
MIXED = {
    "kg": [1.5, None, 3.5, 5.5],
    "legs": [2, 4, None, 6],
    "pet": ["cat", "dog", "cat", None],
    "tame": [True, None, False, True],
    "born": [datetime.datetime(2020, 1, day) for day in (1, 2, 3)] + [None],
}
MIXED_ENCODED = [[0, 0, 0, 1], [np.nan, 0.5, 1, np.nan], [0.5, np.nan, 0, 0], [1, 1, np.nan, 1]]


def encoded(make):
    """The features of the data that `make` gives. A stream can be read only once."""
    model = SOMClustering(1, method="kmeans", weighting="equal")
    return np.asarray(model.fit(make()).encode(make()))


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda x, kind=kind: x.astype(kind) for kind in ("u1", "i8", "f2", "f4", ">f8", "g")),
        lambda x: x.astype(object),
        lambda x: x.astype(str),
        lambda x: x.astype(bytes),
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.broadcast_to(x.astype(float), x.shape),
        lambda x: np.rec.fromarrays(x.T, names="a,b"),
        lambda x: [[decimal.Decimal(int(cell)) for cell in row] for row in x],
        np.asfortranarray,
        np.ma.array,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda x: pd.DataFrame(x).astype("Sparse[float]"),
        lambda x: pl.DataFrame(x).lazy(),
        lambda x: pl.DataFrame(x).cast(pl.Decimal(10, 2)),
        lambda x: pl.DataFrame(x).cast(pl.Int128),
        lambda x: pa.record_batch(list(x.T.copy()), names=["a", "a"]),
        lambda x: pa.table(list(x.T.copy()), names=["a", "b"]).to_reader(),
    ],
)
def test_every_container_of_the_same_numbers_encodes_alike(convert):
    np.testing.assert_array_equal(encoded(lambda: convert(WHOLE)), SCALED, strict=True)


@pytest.mark.parametrize(
    "convert",
    [
        dict,
        pl.DataFrame,
        pa.table,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
        lambda columns: pd.DataFrame(columns).astype({"pet": "category"}),
        lambda columns: pd.DataFrame(columns).to_numpy(),
        lambda columns: pd.DataFrame(columns).convert_dtypes().to_numpy(),
        lambda columns: list(zip(*columns.values(), strict=True)),
    ],
)
def test_mixed_columns_with_blanks_encode_alike(convert):
    np.testing.assert_array_equal(encoded(lambda: convert(MIXED)), MIXED_ENCODED)


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from tests.files.samples import table_of
frame = pd.DataFrame({
    "a": ["x", None], "b": pd.array([1, None]), "c": pd.Categorical([None, "y"]),
    "d": pd.array([None, True]), "e": pd.to_datetime(["2020-01-01", None], utc=True),
})
print(table_of(frame).cells.cast(str).rows())
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    expected = [
        ("x", "1", None, None, "2020-01-01 00:00:00.000000"),
        (None, None, "y", "true", None),
    ]
    assert printed.stdout.strip() == str(expected), printed.stderr


@pytest.mark.parametrize("kind", [int, float, object])
def test_masked_cells_are_blanks_whatever_they_hide(kind):
    masked = np.ma.array([[0], [999], [4], [2]], kind, mask=[[0], [1], [0], [0]])
    np.testing.assert_array_equal(encoded(lambda: masked)[:, 0], [0, np.nan, 1, 0.5])


def test_an_array_is_neither_copied_nor_changed():
    matrix = np.asfortranarray(WHOLE, float)
    assert table_of(matrix).matrix is matrix
    for data in (matrix, pl.DataFrame(matrix), pd.DataFrame(matrix, copy=False)):
        SOMClustering(1).fit(data).encode(data)
        np.testing.assert_array_equal(data, WHOLE)


def test_names_become_distinct_text():
    frame = pd.DataFrame([range(5)], columns=[0, "a", " a", ("b", 1), 2.5])
    assert table_of(frame).names == ["0", "a", "a_3", "b 1", "2.5"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_result_never_takes_a_name_of_the_tables_whatever_its_case(frame):
    data = frame({"kg": [1, 2, 8, 9], "Cluster": [0, 1, 1, 1]})
    assigned = SOMClustering(2, method="kmeans").fit(data).assign(data)
    assert table_of(assigned).names[:3] == ["kg", "Cluster", "cluster_2"]


def test_a_series_is_one_column():
    for series in (pd.Series([1, 2, 3], name="kg"), pl.Series("kg", [1, 2, 3])):
        assert table_of(series).cells.to_dict(as_series=False) == {"kg": [1, 2, 3]}


def test_an_array_gives_rows_and_columns():
    table = table_of(WHOLE).take(np.array([3, 1]))
    assert table.column("x1").to_list() == [50, 30]
    assert table.cells.rows() == [(4, 50), (1, 30)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2, 3], "Reshape your data"),
        ("iris.csv", "not a path"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        ([[1, 2], [3]], "rows differ in length"),
        ({"a": [1], "b": [1, 2]}, "columns differ in length"),
        ({"a": [[1, 2]]}, "one value a row"),
        (np.ones((2, 2), complex), "Complex data"),
        (pd.DataFrame({"z": [1j, 2j]}), "Complex data.*'z'"),
        (scipy.sparse.csr_array(WHOLE), "Sparse"),
        (scipy.sparse.dok_array(WHOLE), "Sparse"),
        (np.zeros((0, 3)), "0 sample"),
        (pd.DataFrame({"a": []}), "0 sample"),
        (np.zeros((3, 0)), "0 feature"),
        (np.zeros((2, 50_001)), "limit is 50,000"),
    ],
)
def test_what_is_not_a_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        SOMClustering(1).fit(data)


def test_a_fitted_column_that_a_frame_has_twice_is_refused():
    frame = pd.DataFrame({"kg": [1.0, 2, 8, 9], "cm": [3.0, 4, 20, 25], "other": 0})
    model = SOMClustering(2, random_state=0).fit(frame[["kg", "cm"]])
    with pytest.raises(InputError, match="Several columns are called 'kg'"):
        model.assign(frame.set_axis(["kg", "cm", "kg"], axis=1))
    assert model.predict(frame[["kg", "other", "cm", "other"]]).tolist() == model.labels_.tolist()
    twice = frame.set_axis(["kg", "kg", "other"], axis=1)
    assert model.fit(twice).assign(twice)["cluster"].tolist() == model.labels_.tolist()
