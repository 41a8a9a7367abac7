"""Limits far above real use, which stop a damaged file before it uses up time or memory."""

import os
from pathlib import Path

import polars as pl

from somlens.errors import InputError

MAX_COLUMNS = 50_000
MAX_CELL_BYTES = 1_000_000
MAX_ROW_LENGTH = 16_000_000
MAX_PADDED_CELLS = 20_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000
"""The most that a workbook may unpack to. It cannot be read in batches."""
MAX_PACKING = 500
"""How many times larger gzip data may grow. Tables give 3 to 30, and one repeated byte 1,030."""
FREE_UNPACKED_BYTES = 50_000_000
"""Data smaller than this is harmless however tightly it was packed."""


def check_width(n_columns: int, source: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Each row must be on a line of its own."
        )


def check_cell_lengths(cells: pl.DataFrame, first_row: int, source: str) -> None:
    stacked = pl.concat(cells.get_columns(), rechunk=False)
    for place in (stacked.str.len_bytes() > MAX_CELL_BYTES).arg_true().head(1):
        column, row = divmod(place, cells.height)
        raise InputError(
            f"{source}, row {first_row + row}, column {column + 1} is longer than the limit of "
            f"{MAX_CELL_BYTES:,} bytes. Shorten it, or look for a stray quotation mark."
        )


def check_padding(n_cells: int, n_characters: int, source: str) -> None:
    """Refuse text whose short rows would be filled up with far more cells than it has bytes."""
    if n_cells > MAX_PADDED_CELLS + n_characters:
        raise InputError(
            f"Nearly all rows of {source} are far shorter than its header. "
            "Check --separator and --header-row."
        )


def check_workbook(unpacked: int, source: str) -> None:
    if unpacked > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{source} unpacks to {unpacked:,} bytes, and the limit is {MAX_WORKBOOK_BYTES:,}. "
            "Save its table as CSV, which can be of any size."
        )


def check_packing(packed: int, unpacked: int, source: str) -> None:
    if unpacked > max(FREE_UNPACKED_BYTES, MAX_PACKING * packed):
        raise InputError(
            f"{source} unpacks to over {MAX_PACKING} times its size, which is the limit. "
            "If it really is a table, unpack it first."
        )


def check_parquet_path(path: Path) -> None:
    """Refuse a path that is not UTF-8. Polars needs that, whatever the system's own encoding."""
    try:
        os.fsencode(path).decode("utf-8")
    except UnicodeDecodeError:
        raise InputError(f"Parquet needs a path in UTF-8, and {path} is not. Rename it.") from None
