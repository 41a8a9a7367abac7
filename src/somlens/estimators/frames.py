"""Taking a user's data as a table, and giving results back in the user's own kind of frame."""

from typing import Any

import polars as pl

from somlens.errors import InputError
from somlens.tables.frames import ArrayTable, table_of
from somlens.tables.names import free_name
from somlens.tables.table import Table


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


def like(data: Any, frame: pl.DataFrame) -> Any:
    """`frame` in pandas or Arrow if `data` is, and otherwise as it is."""
    if hasattr(data, "iloc"):
        return to_pandas(frame)
    return frame.to_arrow() if hasattr(data, "column_names") else frame


def to_pandas(frame: pl.DataFrame) -> Any:
    """By way of NumPy, because Polars' own conversion needs pyarrow."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def beside(data: Any, table: Table, results: pl.DataFrame) -> Any:
    """The user's frame with `results` as further columns, none of which replaces one of its own."""
    results = results.with_columns(pl.col(pl.Int32).fill_null(-1))
    if isinstance(table, ArrayTable):
        return results
    taken = set(table.names)
    results = results.rename({name: free_name(name, taken) for name in results.columns})
    if hasattr(data, "iloc"):
        frame = data.to_frame() if data.ndim == 1 else data
        return frame.assign(**{column.name: column.to_numpy() for column in results})
    if hasattr(data, "append_column"):
        for column in results:
            data = data.append_column(column.name, column.to_arrow())
        return data
    return (data if isinstance(data, pl.DataFrame) else table.cells).hstack(results)
