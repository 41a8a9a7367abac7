"""What a user can say about a file, where it cannot be worked out."""

from dataclasses import dataclass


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
