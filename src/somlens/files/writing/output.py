"""Write a table back as it was typed, with columns of results added."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import polars as pl

from somlens.errors import InputError
from somlens.files.atomic import atomic_write, part_names, remove
from somlens.files.batches import Batch, Batches, Merge
from somlens.files.reading.decimal_marks import clarified, unclear_columns
from somlens.files.table import NOT_CLUSTERED, Table, result_names
from somlens.files.writing.csv import stream_csv, write_csv
from somlens.files.writing.parquet_sink import write_parquet
from somlens.wording import listed

T = TypeVar("T")

Labelled = Iterable[tuple[Table, pl.DataFrame]]
"""Batches of a table, each with a frame of as many rows."""
_Writer = Callable[[Labelled, Path], list[str]]
_Notices = dict[str, str]
"""Each notice, with the name of the first file that gave it."""

NOTE = "note"
"""The added column that says why a row was not clustered."""
_MOST_NOTICES = 5  # Each of a thousand parts may have something to say.
_PIPE = Path("-")
_STAGE = "Writing the clusters"


def write_results(
    batches: Batches, task: Callable[[Batch], tuple[pl.DataFrame, T]], merge: Merge[T], path: Path
) -> tuple[T, list[str]]:
    """Write every batch with its results, or none. Returns the merged summaries, and notices.

    `task` gives the columns to add to a batch, and any summary of it. A table that is spread over
    workers becomes a folder at `path`, with a file for each partition.
    """

    def write_file(file: Path, name: Path, stream: Iterator[Batch]) -> tuple[T, _Notices]:
        so_far: list[T] = []

        def labelled() -> Labelled:
            for batch in stream:
                added, summary = task(batch)
                so_far[:] = [functools.reduce(merge, [*so_far, summary])]
                yield batch.table, added

        notices = write_batches(labelled(), file, name)
        return so_far[0], dict.fromkeys(notices, name.name)

    def merged(first: tuple[T, _Notices], second: tuple[T, _Notices]) -> tuple[T, _Notices]:
        return merge(first[0], second[0]), second[1] | first[1]

    if batches.n_partitions is None:
        summary, notices = batches.reduce_partitions(
            lambda _, stream: write_file(path, path, stream), merged, _STAGE
        )
        return summary, list(notices)
    names = part_names(path, batches.n_partitions)
    # The path is absolute because workers have current folders of their own.
    with atomic_write(path.absolute(), path) as folder:
        folder.mkdir()
        summary, notices = batches.reduce_partitions(
            lambda at, stream: write_file(folder / names[at], path / names[at], stream),
            merged,
            _STAGE,
        )
        for draft in list(folder.glob(".*")):  # A worker that is killed leaves its draft behind.
            remove(draft)
    return summary, sorted(f"{part}: {text}" for text, part in notices.items())[:_MOST_NOTICES]


def write_batches(batches: Labelled, path: Path, name: Path | None = None) -> list[str]:
    """Write batches to one file as they come, and return notices. Messages call it `name`.

    The path `-` stands for CSV on standard output.
    """
    write, separator = _format(path)
    renamed: dict[str, str] = {}
    respelled: dict[str, None] = {}

    def whole_rows() -> Labelled:
        unclear = None
        for table, added in batches:
            if unclear is None:
                unclear = unclear_columns(_with_marks_shown(table, write), separator)
            if columns := clarified(table, unclear):
                respelled.update(dict.fromkeys(column.name for column in columns))
                table = replace(table, data=table.cells.with_columns(columns))
            renamed.update(result_names(table, added.columns))
            yield table, _all_rows(table, added.rename(renamed), renamed.get(NOTE, NOTE))

    if path == _PIPE:
        notices = stream_csv(whole_rows(), sys.stdout.buffer, ",")
    else:
        with atomic_write(path, name) as draft:
            notices = write(whole_rows(), draft)
    if respelled:
        notices.append(
            f"In {listed(respelled, 5, quote=True)}, a number that could be misread is written "
            "without its thousands mark, or with one more 0 after its decimals."
        )
    clash = "The table already has a column {!r}, so the new one is {!r}."
    return [clash.format(*names) for names in renamed.items()] + notices


def _with_marks_shown(table: Table, write: _Writer) -> Table:
    """The table without the columns of text that become numbers, and so show no decimal mark."""
    if write is not _write_xlsx:
        return table
    from somlens.files.writing.xlsx import plain_numbers

    text = [c.name for c in table.cells if not plain_numbers(c, table.decimal_of(c.name)).count()]
    return replace(table, data=table.cells[text])


def check_output(path: str | os.PathLike[str], n_rows: int = 0, n_columns: int = 0) -> None:
    """Refuse, before any work is done, a format that is unknown or too small for the table."""
    if _format(Path(path))[0] is _write_xlsx:
        from somlens.files.writing.xlsx import check_size

        check_size(n_rows, n_columns)


def _format(path: Path) -> tuple[_Writer, str | None]:
    """The function that writes such a file, and its separator if it has one."""
    name = path.name.lower()
    if path == _PIPE or name.endswith((".csv", ".csv.gz")):
        return functools.partial(write_csv, separator=","), ","
    if name.endswith((".tsv", ".tsv.gz")):
        return functools.partial(write_csv, separator="\t"), "\t"
    if name.endswith(".parquet"):
        return write_parquet, None
    if name.endswith(".xlsx"):
        return _write_xlsx, None
    raise InputError(
        f"Cannot tell the format of {path}. End its name in .csv, .tsv, .csv.gz, .parquet or .xlsx."
    )


def _write_xlsx(batches: Labelled, path: Path) -> list[str]:
    from somlens.files.writing.xlsx import write_xlsx  # Only workbooks pay for XlsxWriter's import.

    return write_xlsx(batches, path)


def _all_rows(table: Table, results: pl.DataFrame, note: str) -> pl.DataFrame:
    """The table's cells and results, with the rows that are not data back in their places."""
    rows = table.cells.hstack(results)
    if not table.non_data:
        return rows
    columns = zip(*(row.cells for row in table.non_data), strict=True)
    others = pl.DataFrame(list(map(_in_type_of, table.cells, columns)))
    if note in results.columns:
        reasons = [NOT_CLUSTERED + row.reason for row in table.non_data]
        others = others.with_columns(pl.Series(note, reasons))
    places = pl.Series([row.before - 0.5 for row in table.non_data])
    order = pl.concat([pl.int_range(table.n_rows, eager=True).cast(pl.Float64), places])
    return pl.concat([rows, others], how="diagonal_relaxed").sort(order, maintain_order=True)


def _in_type_of(column: pl.Series, cells: Iterable[str | None]) -> pl.Series:
    """Cells in the type of a workbook's column if they fit it, and otherwise as text."""
    text = pl.Series(column.name, list(cells), pl.String)
    if text.null_count() == len(text):
        return text.cast(pl.Null)
    typed = text.cast(column.dtype, strict=False) if column.dtype.is_numeric() else text
    return typed if typed.null_count() == text.null_count() else text
