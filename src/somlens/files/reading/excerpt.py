"""A few rows of text, with the kind of each cell: the evidence for a table's layout."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from somlens.arrays import Flags, Floats
from somlens.files.cells import parse_numbers


@dataclass(frozen=True)
class Excerpt:
    """Every field has the shape (rows, columns). A spelling of "missing" is only `filled`."""

    cells: list[list[str]]
    """Without spaces around them, and "" if empty."""
    filled: Flags
    words: Flags
    values: Floats
    """NaN where the cell is no number under either decimal mark."""

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        text = pl.Series([cell for row in rows.rows() for cell in row], dtype=pl.String)
        text = text.str.strip_chars().fill_null("")
        values, invalid, *_ = parse_numbers(text, ".")
        with_comma = parse_numbers(text.gather(invalid), ",")
        words = np.zeros(len(text), dtype=bool)
        words[invalid.gather(with_comma.invalid).to_numpy()] = True
        return cls(
            np.array(text.to_list(), dtype=object).reshape(rows.shape).tolist(),
            (text != "").to_numpy().reshape(rows.shape),
            words.reshape(rows.shape),
            values.scatter(invalid, with_comma.values).to_numpy().reshape(rows.shape),
        )

    @property
    def numbers(self) -> Flags:
        return ~np.isnan(self.values)

    def numeric_columns(self, rows: slice) -> Flags:
        """Which columns hold more numbers than words in these rows."""
        flags: Flags = self.numbers[rows].sum(axis=0) > self.words[rows].sum(axis=0)
        return flags
