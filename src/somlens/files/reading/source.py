"""What a user can say about a file, and what every kind of file offers once it is open."""

import string
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from somlens.errors import InputError
from somlens.files.table import Table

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
        return Table.joined(list(self.batches()))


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
