"""Open a file of any supported kind as a table."""

import os

import polars as pl

from somlens.tables.options import ReadOptions
from somlens.tables.table import Table


def read_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a whole file."""
    separator = (options and options.separator) or ","
    return Table(pl.read_csv(os.fspath(path), infer_schema=False, separator=separator), str(path))
