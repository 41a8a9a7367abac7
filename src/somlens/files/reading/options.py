"""What a user can say about a file, where it cannot be worked out."""

import string
from dataclasses import dataclass, replace
from typing import Self

from somlens.errors import InputError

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
