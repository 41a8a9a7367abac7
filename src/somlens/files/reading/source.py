"""What a user can say about a file, and what every kind of file offers once it is open."""

import string
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from somlens.errors import InputError
from somlens.files.table import Table, compacted

BYTES_PER_CELL = 16
"""What Polars spends on a cell of text, beside the characters of a long one."""


class Source(ABC):
    """A table in a file. Reading it whole is reading its batches, so the two always agree."""

    memory_size: int
    """Roughly how many bytes `read().cells` would take, judged from the first rows."""
    shape: tuple[int, int]
    """Roughly how many rows and columns it has."""

    @abstractmethod
    def batches(self) -> Iterator[Table]:
        """Read the rows in order, a few tens of megabytes at a time. Every call starts again."""

    def read(self) -> Table:
        table = Table.joined(list(self.batches()))
        return replace(table, data=compacted(table.cells))


class Snapshot:
    """A file as it was when it was opened. It is read several times, and they must all agree."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self._state = self._current_state()

    def check(self) -> None:
        """Raise if the file has since been changed, replaced or removed."""
        if self._current_state() != self._state:
            raise InputError(
                f"{self._name} changed while it was being read. Wait until it is complete, or "
                "work on a copy."
            )

    def _current_state(self) -> tuple[int, int] | None:
        try:
            state = self._path.stat()
        except FileNotFoundError:
            return None
        return state.st_size, state.st_mtime_ns


_SEPARATORS = {mark: mark for mark in string.punctuation + " \t" if mark != '"'}
_SEPARATORS |= {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name. None means: work it out."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    """Counted from 1, as a spreadsheet shows it. 0 says that there is no header."""
    sheet: str | None = None
    """A sheet's name, or its number counted from 1."""
    keep_all_rows: bool = False
    fitted_decimals: Mapping[str, str] = field(default_factory=dict)
    """This is no option, but the decimal marks of a model's columns, by their names in the file."""

    def checked(self) -> Self:
        """These options with the separator as one character, or an error that names the bad one."""
        if self.separator is not None and self.separator not in _SEPARATORS:
            raise InputError(
                f"--separator is one punctuation mark, 'tab' or 'space', not {self.separator!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise InputError("--header-row counts from 1, and 0 says that there is no header.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is unknown. Use a name such as utf-8 or cp1252."
            ) from None
        return replace(self, separator=self.separator and _SEPARATORS[self.separator])
