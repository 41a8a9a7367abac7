"""Python's arrays, lists, records and frames as a Table."""

import os
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl
from narwhals import dependencies as nw
from numpy.typing import NDArray

from somlens.errors import InputError
from somlens.files.cells import labels_of
from somlens.files.forks import check_threads
from somlens.files.table import (
    Table,
    index_names,
    positional_names,
    real_series,
    unique_names,
)

_REAL = "biuf"


class _SparseError(InputError, TypeError):
    """scikit-learn's own estimators refuse a sparse matrix with a TypeError."""


def table_of(data: Any, start: int = 0) -> Table:
    """Any two-dimensional data as a table. `start` counts the rows of earlier batches, if any.

    >>> table_of([[1, "a"], [2, None]]).cells.rows()
    [(1.0, 'a'), (2.0, None)]
    """
    if isinstance(data, Table):
        return data
    columns = _named_columns(data)
    if columns is None:
        matrix = matrix_of(data)
        if matrix.dtype.kind in _REAL or not matrix.shape[1]:
            return Table(matrix, start=start, is_named=False)
        check_threads()
        cells = pl.DataFrame(list(map(_series, positional_names(matrix.shape[1]), matrix.T)))
        return Table(cells, start=start, is_named=False)
    if not all(column.dtype.is_numeric() for column in columns):
        check_threads()
    table = named_table([column.name for column in columns], columns, pl.DataFrame)
    names = table.names
    orders = orders_of(data, names)
    metadata = data.schema.metadata if library_of(data) == "arrow" else None
    index = index_names(names, (metadata or {}).get(b"pandas"))
    return replace(table, start=start, orders=orders, index=index)


def named_table(
    typed: Sequence[str], columns: Sequence[Sized], kind: Callable[[Any], Any]
) -> Table:
    """The table of these columns under unique names. `kind` makes its data from a dict of them."""
    if len(set(map(len, columns))) > 1:
        raise InputError("The columns differ in length. Give each one value for every row.")
    names, notices = unique_names(typed)
    pairs = zip(names, map(str.strip, typed), strict=True)
    repeats = {name: own for name, own in pairs if name != own}
    return Table(kind(dict(zip(names, columns, strict=True))), notices=notices, repeats=repeats)


def is_record(data: Any) -> bool:
    """Whether `data` is a mapping of one row's cells, and not of columns."""
    return (
        isinstance(data, Mapping)
        and not hasattr(data, "toarray")
        and any(isinstance(cell, str) or not isinstance(cell, Sized) for cell in data.values())
    )


def records_in(data: Any) -> dict[Any, list[Any]] | None:
    """The columns of a record or a list of them, or else None. A key that some lack is blank."""
    if is_record(data):
        return {key: [cell] for key, cell in data.items()}
    if not (isinstance(data, list | tuple) and data and isinstance(data[0], Mapping)):
        return None
    if strays := [at for at, record in enumerate(data) if not isinstance(record, Mapping)]:
        raise InputError(f"Row {strays[0]} is not a dict, as row 0 is. Give each row as a dict.")
    keys = dict.fromkeys(key for record in data for key in record)
    return {key: [record.get(key) for record in data] for key in keys}


def orders_of(data: Any, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The values of each ordered categorical of a frame whose columns have these names."""
    return {names[at]: tuple(labels_of(own).drop_nulls()) for at, own in _orders(data).items()}


def _orders(data: Any) -> dict[int, pl.Series]:
    """The values of each ordered categorical of a pandas or Arrow frame, by its position."""
    library = library_of(data)
    if library == "arrow":
        kept = (at for at, own in enumerate(data.schema.types) if getattr(own, "ordered", False))
        return {
            at: pl.Series(data.combine_chunks()[at].chunks[0].dictionary)
            for at in kept
            if len(data)
        }
    dtypes = enumerate(data.dtypes) if library == "pandas" and data.ndim == 2 else ()
    ordered = {at: own for at, own in dtypes if getattr(own, "ordered", False)}
    return {at: _from_pandas("", own.categories.to_series()) for at, own in ordered.items()}


def library_of(data: Any) -> Literal["pandas", "dask", "arrow"] | None:
    """Whose frame `data` is, of the libraries that results go back to. None is imported."""
    if isinstance(data, np.ndarray | pl.DataFrame | list):
        return None
    if nw.is_pandas_like_dataframe(data) or nw.is_pandas_like_series(data):
        return "pandas"
    if (arrow := nw.get_pyarrow()) and isinstance(data, arrow.Table | arrow.RecordBatch):
        return "arrow"
    return "dask" if nw.is_dask_dataframe(data) else None


def _named_columns(data: Any) -> list[pl.Series] | None:
    """The columns of a frame, a mapping or a structured array. None if `data` has no names."""
    if isinstance(data, pl.LazyFrame):
        check_threads()
        data = data.collect()
    if hasattr(data, "to_frame"):  # A series or an index is one column.
        data = data.to_frame()
    if isinstance(data, pl.DataFrame):
        return data.get_columns()
    match library_of(data):
        case "pandas" | "dask":
            return [_from_pandas(name_of(label), column) for label, column in data.items()]
        case "arrow":
            return list(map(_from_arrow, data.column_names, data.columns))
    if hasattr(data, "__arrow_c_stream__"):
        return pl.DataFrame(data).get_columns()
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if (columns := records_in(data)) is not None:
        check_threads()
        return [_from_objects(name_of(label), cells) for label, cells in columns.items()]
    if isinstance(data, Mapping) and not hasattr(data, "toarray"):
        return [_series(name_of(label), array_of(column)) for label, column in data.items()]
    return None


def name_of(label: object) -> str:
    """A column's label as its name."""
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _from_arrow(name: str, column: Any) -> pl.Series:
    # Polars panics on a time zone such as +05:30.
    if (getattr(column.type, "tz", None) or "").startswith(("+", "-")):
        column = column.cast(nw.get_pyarrow().timestamp(column.type.unit, "UTC"))
    return pl.Series(name, column)


def _from_pandas(name: str, column: Any) -> pl.Series:
    """A pandas column in Polars. It goes by way of NumPy, as Polars' own way needs pyarrow."""
    dtype = column.dtype
    if not isinstance(dtype, np.dtype) or dtype.kind not in _REAL:
        check_threads()
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(name, column.array.__arrow_array__())
    if hasattr(dtype, "categories"):
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        labels = labels_of(_from_pandas(name, dtype.categories.to_series()))
        return labels.cast(pl.Categorical).gather(codes)
    if dtype.kind == "M":
        return _series(name, column.to_numpy("datetime64[us]"))
    if dtype.kind == "O":
        return _series(name, column.to_numpy(object, na_value=None))
    if isinstance(dtype, np.dtype):
        return _series(name, column.to_numpy())
    return _blanked(_series(name, column.to_numpy(dtype.type, na_value=0)), column.isna())


def _series(name: str, values: NDArray[Any]) -> pl.Series:
    """A 1-D array of any type as a column."""
    kind = values.dtype.kind
    if values.ndim != 1:
        raise InputError(f"Column {name!r} must hold one value a row, not shape {values.shape}.")
    if np.ma.isMaskedArray(values):
        return _blanked(_series(name, np.ma.getdata(values)), np.ma.getmaskarray(values))
    if kind == "c":
        raise InputError(f"Complex data not supported: split column {name!r} into two real ones.")
    if kind in "Mm":
        return pl.Series(name, values.astype(f"{kind}8[us]"))
    if kind in _REAL:
        return real_series(name, values)
    return _from_objects(name, (values.astype(str) if kind == "S" else values).tolist())


def _from_objects(name: str, cells: Sequence[Any]) -> pl.Series:
    """Python objects as a column of their type. A mixture becomes text, as in a file."""
    types = set(map(type, cells)) - {type(None)}
    if not types:
        return pl.Series(name, cells)
    if types <= {str}:
        return pl.Series(name, cells, pl.String)
    if types <= {bool, np.bool_}:
        return pl.Series(name, [None if cell is None else bool(cell) for cell in cells])
    if all(issubclass(kind, int | float | np.integer | np.floating) for kind in types):
        return pl.Series(name, np.array(cells, np.float64))
    text = [None if cell is None else str(cell) for cell in cells]
    if all(issubclass(kind, list | tuple | set | dict | bytes | np.ndarray) for kind in types):
        return pl.Series(name, text).cast(pl.Binary)
    return pl.Series(name, text).replace("NaT", None)


def _blanked(column: pl.Series, blank: Any) -> pl.Series:
    return pl.select(pl.when(pl.Series(~np.asarray(blank))).then(column)).to_series()


def array_of(data: Any) -> NDArray[Any]:
    """`data` as an array of any type, which is masked only if some cell is."""
    if isinstance(data, np.ndarray):
        return data if np.ma.is_masked(data) else np.asarray(data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError("The rows differ in length. Give each one value a column.") from error
    # NumPy turns the numbers of a mixed list into text.
    return np.asarray(data, object) if array.dtype.kind == "U" else array


def matrix_of(data: Any) -> NDArray[Any]:
    """`data` as a 2-D array, with NaN for masked numbers."""
    if isinstance(data, str | os.PathLike):
        raise InputError("Expected data, not a path. Read the file first, as by polars.read_csv.")
    if hasattr(data, "toarray"):
        raise _SparseError("Sparse data is not supported. Make it dense with X.toarray().")
    matrix = array_of(data)
    if matrix.ndim != 2:
        raise InputError(
            f"Expected a 2D array or a data frame, got {type(data).__name__} of shape"
            f" {matrix.shape}. Reshape your data: X.reshape(-1, 1) is one column, and"
            " X.reshape(1, -1) one row."
        )
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported: split each column into two real ones.")
    if np.ma.isMaskedArray(matrix) and matrix.dtype.kind in _REAL:
        return np.where(np.ma.getmaskarray(matrix), np.nan, np.ma.getdata(matrix))
    return matrix


def table_to_fit(data: Any) -> Table:
    """`data` as a table, if it has enough in it. The wording is scikit-learn's."""
    table = table_of(data)
    shape = table.n_rows, len(table.names)
    for size, least, what in (shape[1], 1, "feature"), (shape[0], 2, "sample"):
        if size < least:
            raise InputError(
                f"Found {size} {what}(s) (shape={shape}) while a minimum of {least} is required."
            )
    return table
