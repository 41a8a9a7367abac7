"""Write a table back as it was typed, with columns of results added."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl

from somlens.errors import InputError
from somlens.files.atomic import atomic_write
from somlens.files.table import Table, free_name
from somlens.files.writing.csv import write_csv
from somlens.files.writing.parquet import write_parquet

NOTE = "note"
"""The added column that says why a row was set aside."""

Writer = Callable[[Iterable[tuple[Table, pl.DataFrame]], Path], list[str]]


def write_table(table: Table, added: pl.DataFrame, path: str | os.PathLike[str]) -> list[str]:
    """Write `table` beside `added`, in the format that `path` names. Returns notices."""
    return write_batches([(table, added)], path)


def write_batches(
    batches: Iterable[tuple[Table, pl.DataFrame]], path: str | os.PathLike[str]
) -> list[str]:
    """Write batches as they come. If any step fails, `path` is left as it was."""
    write = _writer(path)
    renamed: dict[str, str] = {}

    def whole_rows() -> Iterator[tuple[Table, pl.DataFrame]]:
        for table, added in batches:
            renamed.update(_clashes(table, added))
            results = added.rename(renamed)
            yield table, _with_asides(table, results, renamed.get(NOTE, NOTE))

    with atomic_write(path) as draft:
        notices = write(whole_rows(), draft)
    clash = "The table already has a column {!r}, so the new one is {!r}."
    return [clash.format(*names) for names in renamed.items()] + notices


def check_output(path: str | os.PathLike[str], n_rows: int = 0, n_columns: int = 0) -> None:
    """Refuse, before any work is done, a format that is unknown or too small for the table."""
    if _writer(path) is _write_xlsx:
        from somlens.files.writing.xlsx import check_size

        check_size(n_rows, n_columns)


def _writer(path: str | os.PathLike[str]) -> Writer:
    name = Path(path).name.lower()
    if name.endswith((".csv", ".tsv", ".csv.gz", ".tsv.gz")):
        separator = "," if name.endswith((".csv", ".csv.gz")) else "\t"
        return lambda batches, draft: write_csv(batches, draft, separator)
    if name.endswith(".parquet"):
        return write_parquet
    if name.endswith(".xlsx"):
        return _write_xlsx
    raise InputError(
        f"Cannot tell the format of {path}. End its name in .csv, .tsv, .csv.gz, .parquet or .xlsx."
    )


def _clashes(table: Table, added: pl.DataFrame) -> dict[str, str]:
    """Case is ignored, as spreadsheets and databases ignore it."""
    typed = {name.lower() for name in table.names}
    taken = typed | set(added.columns)
    return {name: free_name(name, taken) for name in added.columns if name.lower() in typed}


def _with_asides(table: Table, results: pl.DataFrame, note: str) -> pl.DataFrame:
    """The table's cells and results, with the rows that were set aside back in their places."""
    rows = table.cells.hstack(results)
    if not table.non_data:
        return rows
    cells = zip(
        table.names, zip(*(aside.cells for aside in table.non_data), strict=True), strict=True
    )
    asides = pl.DataFrame([_like(rows[name], typed) for name, typed in cells])
    if note in results.columns:
        reasons = [f"not clustered: {aside.reason}" for aside in table.non_data]
        asides = asides.with_columns(pl.Series(note, reasons))
    places = pl.Series([aside.before - 0.5 for aside in table.non_data])
    order = pl.concat([pl.int_range(table.n_rows, eager=True).cast(pl.Float64), places])
    return pl.concat([rows, asides], how="diagonal_relaxed").sort(order, maintain_order=True)


def _like(column: pl.Series, cells: Iterable[str | None]) -> pl.Series:
    """Cells in the type of a workbook's column if they fit it, and otherwise as text."""
    text = pl.Series(column.name, list(cells), pl.String)
    if text.null_count() == len(text):
        return text.cast(pl.Null)
    typed = text.cast(column.dtype, strict=False) if column.dtype.is_numeric() else text
    return typed if typed.null_count() == text.null_count() else text


def _write_xlsx(batches: Iterable[tuple[Table, pl.DataFrame]], draft: Path) -> list[str]:
    from somlens.files.writing.xlsx import write_xlsx  # only these pay for importing XlsxWriter

    return write_xlsx(batches, draft)
