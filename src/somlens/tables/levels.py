"""The distinct values of a category: naming them, counting them, and finding them again."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.tables.cells import blanks, parse_numbers

# Beyond this a column holds names or notes, not groups; and a model file stores every level.
MAX_LEVELS = 1000

BLANK = -1
UNSEEN = -2


class Levels(NamedTuple):
    """How the rows of a column divide among its values."""

    masses: dict[str, float]
    blanks: int

    def merge(self, other: "Levels") -> "Levels | None":
        """The levels of both sets of rows, or None if there are too many."""
        masses = self.masses | {
            level: mass + self.masses.get(level, 0) for level, mass in other.masses.items()
        }
        return Levels(masses, self.blanks + other.blanks) if len(masses) <= MAX_LEVELS else None


def holds_objects(dtype: pl.DataType) -> bool:
    return dtype.is_nested() or dtype in (pl.Binary, pl.Object)


def labels_of(cells: pl.Series) -> pl.Series:
    """Each cell as the name of a level, null if blank. A code is "7" whether typed 7 or 7.0."""
    if cells.dtype.is_float():
        labels = cells.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    else:
        labels = cells.cast(pl.String).str.strip_chars()
    return labels.set(blanks(cells), None)


def count_levels(cells: pl.Series, weights: Floats | None) -> Levels | None:
    """Count a column's levels exactly. None if there are over `MAX_LEVELS`, or it holds objects."""
    if holds_objects(cells.dtype):
        return None
    if weights is not None and not weights.all():
        cells, weights = cells.filter(weights > 0), weights[weights > 0]
    if labels_of(cells.head(2 * MAX_LEVELS)).drop_nulls().n_unique() > MAX_LEVELS:
        return None
    if weights is None:
        groups = cells.alias("cell").value_counts(name="rows").with_columns(mass="rows")
    else:
        frame = pl.DataFrame({"cell": cells, "mass": weights})
        groups = frame.group_by("cell").agg(pl.len().alias("rows"), pl.col("mass").sum())
    labels = labels_of(groups["cell"])
    if labels.drop_nulls().n_unique() > MAX_LEVELS:
        return None
    masses: dict[str, float] = {}
    n_blank = 0
    for label, rows, mass in zip(labels, groups["rows"], groups["mass"], strict=True):
        if label is None:
            n_blank += rows
        else:
            masses[label] = masses.get(label, 0.0) + mass
    return Levels(masses, n_blank)


def in_natural_order(labels: Sequence[str]) -> tuple[str, ...]:
    """Numeric codes by value, then words by the alphabet.

    >>> in_natural_order(["b", "10", "A", "9"])
    ('9', '10', 'A', 'b')
    """
    numbers = pl.Series(labels, dtype=pl.String).cast(pl.Float64, strict=False).fill_null(np.inf)
    keys = zip(numbers.fill_nan(np.inf), map(str.casefold, labels), labels, strict=True)
    return tuple(label for *_, label in sorted(keys))


def level_codes(cells: pl.Series, levels: Sequence[str], decimal: str = ".") -> Ints:
    """Each cell's position in `levels`, or `BLANK`, or `UNSEEN`.

    Another program may have saved TRUE for true or 7.0 for 7, so a cell that matches no level
    as typed takes the one level, if there is just one, that means the same.

    >>> level_codes(pl.Series(["7.0", " b", "B", "NA", "c"]), ["7", "b"])
    array([ 0,  1,  1, -1, -2], dtype=int32)
    """
    if cells.dtype != pl.String:
        cells = cells.cast(pl.String) if not cells.dtype.is_float() else cells.fill_nan(None)
    distinct = cells.drop_nulls().unique()
    labels = labels_of(distinct)
    positions: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
    codes = [(positions.get(label, UNSEEN) if label is not None else BLANK) for label in labels]
    if UNSEEN in codes:
        known = _meanings(pl.Series(levels, dtype=pl.String), decimal)
        uses = Counter(known)
        alike = {meaning: code for code, meaning in enumerate(known) if uses[meaning] == 1}
        codes = [
            alike.get(meaning, UNSEEN) if code == UNSEEN else code
            for code, meaning in zip(codes, _meanings(labels, decimal), strict=True)
        ]
    if not codes:
        return np.full(len(cells), BLANK, np.int32)
    return cells.replace_strict(distinct, codes, default=BLANK, return_dtype=pl.Int32).to_numpy()


def _meanings(labels: pl.Series, decimal: str) -> list[float | str]:
    words = labels.str.to_lowercase().replace(["false", "true"], ["0", "1"])
    numbers = parse_numbers(words, decimal).values
    return [word if number is None else number for word, number in zip(words, numbers, strict=True)]
