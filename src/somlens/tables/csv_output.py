"""CSV that a spreadsheet opens safely and in the right encoding."""

import codecs
import gzip
import io
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from somlens.tables.atomic import atomic_write
from somlens.tables.cells import parse_numbers
from somlens.tables.table import Table

_FORMULA = r"^(?:\s*[=+\-@]|[\t\r]\s*\S)"
_CELLS_AT_ONCE = 2_000_000
_FAST_GZIP = 4


def write_csv(
    batches: Iterable[tuple[Table, pl.DataFrame]], path: Path, separator: str
) -> list[str]:
    """Write each table's finished rows, and return notices."""
    is_packed = path.suffix.lower() == ".gz"
    n_guarded, is_ascii = 0, True
    with gzip.open(path, "wb", _FAST_GZIP) if is_packed else path.open("wb") as file:
        for number, (table, rows) in enumerate(batches):
            header = [] if number else [_guarded(pl.Series(rows.columns))]
            columns = [_guarded(as_text(column), _suspects(table, column)) for column in rows]
            n_guarded += sum(count for _, count in header + columns)
            frames = [names.to_frame().transpose() for names, _ in header]
            frames.append(pl.DataFrame([column for column, _ in columns]))
            for data in _encoded(frames, separator):
                is_ascii = is_ascii and data.isascii()
                file.write(data)
    if not (is_ascii or is_packed):
        _mark_as_utf8(path)
    if not n_guarded:
        return []
    cells = "1 cell" if n_guarded == 1 else f"{n_guarded:,} cells"
    return [
        f"Put an apostrophe before {cells} that a spreadsheet would run as a formula. "
        "Parquet and xlsx output keep such text unchanged."
    ]


def as_text(column: pl.Series) -> pl.Series:
    """Spell out the types that neither CSV nor a spreadsheet has."""
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype.is_nested():
        text = [json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_list()]
        return pl.Series(column.name, text, pl.String).set(column.is_null(), None)
    return column


def _suspects(table: Table, column: pl.Series) -> pl.Series | None:
    """The only rows that can hold a formula, if it is already known which are numbers."""
    is_known = table.is_parsed(column.name) and not table.asides
    return table.numbers(column.name).misfits if is_known else None


def _guarded(column: pl.Series, suspects: pl.Series | None = None) -> tuple[pl.Series, int]:
    """The column with an apostrophe before each formula, and how many there were."""
    if column.dtype != pl.String or (suspects is not None and suspects.is_empty()):
        return column, 0
    rows = column.str.contains(_FORMULA).arg_true()
    for decimal in ".,":
        if rows.is_empty():
            break
        rows = rows.gather(parse_numbers(column.gather(rows), decimal).misfits)
    if rows.is_empty():
        return column, 0
    return column.clone().scatter(rows, "'" + column.gather(rows)), len(rows)


def _encoded(frames: Iterable[pl.DataFrame], separator: str) -> Iterator[bytes]:
    for frame in frames:
        for rows in frame.iter_slices(_CELLS_AT_ONCE // frame.width + 1):
            data = io.BytesIO()
            rows.write_csv(data, include_header=False, separator=separator)
            yield data.getvalue()


def _mark_as_utf8(path: Path) -> None:
    """Excel needs a byte-order mark, but other programs trip on one, so ASCII goes without."""
    with atomic_write(path) as draft, path.open("rb") as plain, draft.open("wb") as marked:
        marked.write(codecs.BOM_UTF8)
        shutil.copyfileobj(plain, marked)
