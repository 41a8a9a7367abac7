"""Tables whose cells stay Python objects, for scoring without Polars.

Polars takes longer to start on a column than Python takes to read a few cells, and its threads are
lost in a forked process, such as a web server's worker.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from somlens.files.forks import polars_runs
from somlens.files.frames import array_of, library_of, matrix_of, name_of, named_table, records_in
from somlens.files.table import Objects, Table, positional_names

# Up to this many rows, reading each cell in Python is the quicker way.
FEW_ROWS = 100


def table_to_score(data: Any) -> Any:
    """A table of objects if `data` is records, or has few rows, or Polars cannot run; else `data`.

    >>> table_to_score([{"kg": 4}, {"kg": 30, "pet": "dog"}]).data
    {'kg': [4, 30], 'pet': [None, 'dog']}
    """
    if (columns := records_in(data)) is not None:
        return named_table(list(map(name_of, columns)), list(columns.values()), dict)
    if library_of(data) == "pandas":
        frame = data.to_frame() if data.ndim == 1 else data
        if _suits_objects(frame):
            return named_table(list(map(name_of, frame.columns.tolist())), _of_pandas(frame), dict)
    elif isinstance(data, pl.DataFrame):
        if _suits_objects(data) and not any(own.is_object() for own in data.dtypes):
            cells = [c.to_numpy() if c.dtype.is_float() else c.to_list() for c in data]
            return named_table(data.columns, cells, dict)
    elif isinstance(data, Mapping) and not hasattr(data, "toarray"):
        arrays = list(map(array_of, data.values()))
        if all(own.ndim == 1 and _suits_objects(own) for own in arrays):
            return named_table(list(map(name_of, data)), list(map(_of_array, arrays)), dict)
    elif isinstance(data, list) or (type(data) is np.ndarray and not data.dtype.names):
        matrix = matrix_of(data)
        if not polars_runs() or (matrix.dtype.kind in "OU" and _suits_objects(matrix)):
            pairs = zip(positional_names(matrix.shape[1]), map(_of_array, matrix.T), strict=True)
            return Table(dict(pairs), is_named=False)
        return matrix
    return data


def _suits_objects(rows: Sequence[Any] | Any) -> bool:
    return len(rows) <= FEW_ROWS or not polars_runs()


def _of_pandas(frame: Any) -> list[Objects]:
    # Making a series of each column would take most of the time for one row. A float32 must stay
    # one, or the level 0.1 would become 0.10000000149. It does in a row of objects, unless Arrow
    # has made it a Python float.
    row = frame.iloc[0] if len(frame) == 1 else None
    if row is not None and row.dtype == object and float not in map(type, row.values):
        return [[cell] for cell in row.values]
    if len(frame) <= FEW_ROWS and not any(map(_holds_float32, frame.dtypes.tolist())):
        rows = frame.to_numpy(object) if row is None else row.to_numpy(object)[None]
        return list(rows.T.tolist())
    return [_of_array(column.to_numpy()) for _, column in frame.items()]


def _holds_float32(dtype: Any) -> bool:
    own = dtype.categories.dtype if hasattr(dtype, "categories") else dtype
    return getattr(own, "numpy_dtype", own).type is np.float32


def _of_array(cells: Any) -> Objects:
    kind = cells.dtype.kind
    if kind in "iuf" and not np.ma.isMaskedArray(cells):
        return np.asarray(cells)
    typed = cells.astype(f"{kind}8[us]" if kind in "Mm" else str) if kind in "MmS" else cells
    return list(typed.tolist())
