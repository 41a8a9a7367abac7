"""Results handed back to Python, in the kind of frame or records that the rows came in."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somlens.arrays import Ints
from somlens.files.forks import check_threads
from somlens.files.frames import is_record, library_of, table_of
from somlens.files.table import Table, result_names


class Texts(NamedTuple):
    """A column of text: its different cells, and each row's place among them or -1 if blank."""

    texts: Sequence[str | None]
    which: Ints


Results = Mapping[str, NDArray[Any] | Texts]
"""Columns to add to a table. A blank is -1 among integers, and NaN among other numbers."""


def like(data: Any, frame: pl.DataFrame) -> Any:
    """`frame` in pandas or Arrow if `data` is, and otherwise as it is."""
    library = library_of(data)
    if library in ("pandas", "dask"):
        return to_pandas(frame)
    return frame.to_arrow() if library == "arrow" else frame


def to_pandas(frame: pl.DataFrame) -> Any:
    """The frame in pandas. It goes by way of NumPy, as Polars' own way needs pyarrow."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def frame_of(results: Results) -> pl.DataFrame:
    """The results in Polars, with null for each blank."""

    def series(name: str, column: NDArray[Any] | Texts) -> pl.Series:
        if isinstance(column, Texts):
            return pl.Series(name, [*column.texts, None], pl.String).gather(column.which)
        if column.dtype.kind == "f":
            return pl.Series(name, column, pl.Float64, nan_to_null=True)
        return pl.Series(name, column, pl.Int32).scatter(np.flatnonzero(column < 0), None)

    check_threads()
    return pl.DataFrame([series(name, column) for name, column in results.items()])


def beside(data: Any, table: Table, results: Results) -> Any:
    """The user's rows with `results` as further columns, none of which replaces one of its own."""
    names = result_names(table, list(results))
    results = {names.get(name, name): column for name, column in results.items()}
    if (library := library_of(data)) == "pandas":
        frame = data.to_frame() if data.ndim == 1 else data
        return frame.assign(**{name: _in_numpy(column) for name, column in results.items()})
    if is_record(data):
        return beside([data], table, results)[0]
    if isinstance(data, list | tuple) and table.is_named:
        rows = zip(*(_in_numpy(column).tolist() for column in results.values()), strict=True)
        # NaN is not valid in JSON, to which records are likely to go.
        added = ({n: c if c == c else None for n, c in zip(results, r, strict=True)} for r in rows)
        return [{**record, **own} for record, own in zip(data, added, strict=True)]
    frame = frame_of(results).with_columns(pl.col(pl.Int32).fill_null(-1))
    if library == "arrow":
        for column in frame:
            data = data.append_column(column.name, column.to_arrow())
        return data
    if not table.is_named:
        return frame
    if not isinstance(data, pl.DataFrame):
        data = (table if table.objects is None else table_of(data)).cells
    return data.hstack(frame)


def _in_numpy(column: NDArray[Any] | Texts) -> NDArray[Any]:
    if isinstance(column, Texts):
        return np.array([*column.texts, None], object)[column.which]
    return column
