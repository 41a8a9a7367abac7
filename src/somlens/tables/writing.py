"""Write a table back as it was typed, with result columns added."""

import os

import polars as pl

from somlens.tables.atomic import atomic_write
from somlens.tables.table import Table


def write_table(table: Table, added: pl.DataFrame, path: str | os.PathLike[str]) -> list[str]:
    """Write `table` beside `added`, and return notices for the user."""
    with atomic_write(path) as draft:
        table.cells.hstack(added).write_csv(draft)
    return []
