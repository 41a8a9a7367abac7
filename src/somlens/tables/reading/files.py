"""Open a file of any supported kind as a table."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from somlens.errors import InputError
from somlens.tables.reading.delimited import DelimitedFile
from somlens.tables.reading.options import ReadOptions
from somlens.tables.reading.parquet import ParquetFiles
from somlens.tables.reading.source import Source
from somlens.tables.table import Table

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# These have commas and lines too, and would be read as a table of nonsense.
_MARKUP = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:(?:\[\s*)?\{\s*"|<\?xml|<html|<!doctype)', re.I)


def read_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a whole file. `-` is standard input."""
    with open_table(path, options) as source:
        return source.read()


@contextmanager
def open_table(
    path: str | os.PathLike[str], options: ReadOptions | None = None
) -> Iterator[Source]:
    """Open a file, or a folder of Parquet files, to be read whole or in batches."""
    is_stdin = os.fspath(path) == "-"
    file, name = Path(path), "standard input" if is_stdin else os.fspath(path)
    with ExitStack() as stack:
        try:
            if is_stdin or not (file.is_file() or file.is_dir()):
                # A pipe can be read only once, and a table is read several times.
                pipe = sys.stdin.buffer if is_stdin else stack.enter_context(file.open("rb"))
                file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
                with file.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
            source = _source(file, name, (options or ReadOptions()).checked())
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
        yield source


def _source(file: Path, name: str, options: ReadOptions) -> Source:
    """A file's first bytes say what it is. Its name often does not."""
    signature = b"PAR1"
    if not file.is_dir():
        with file.open("rb") as opened:
            signature = opened.read(64)
    if _MARKUP.match(signature):
        raise InputError(f"{name} is JSON, XML or HTML. Save its table as CSV, Parquet or .xlsx.")
    if signature[:4] in _WORKBOOK_SIGNATURES:
        # Only workbooks pay for importing calamine.
        from somlens.tables.reading.workbook import Workbook

        return Workbook(file, name, options)
    if options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    is_parquet = signature[:4] == b"PAR1" and signature[4:5] not in (b",", b";", b"\t")
    return (ParquetFiles if is_parquet else DelimitedFile)(file, name, options)
