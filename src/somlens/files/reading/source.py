"""What every kind of file offers once it is open."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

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
