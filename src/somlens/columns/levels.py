"""The distinct values of a category: naming them, counting them, and finding them again."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.columns.overrides import find
from somlens.errors import InputError
from somlens.files.cells import as_text, labels_of
from somlens.files.forks import check_threads
from somlens.files.meaning.objects import code_of
from somlens.files.meaning.vocabulary import DOUBTFUL, TRUTHS, Vocabulary, lowered, tidied
from somlens.files.table import Objects, Table

# With more levels than this a column holds names or notes, and its model file would be large.
MAX_LEVELS = 1000

# Beside more other values than this, None stands for "no remark" and counts as a blank.
_MOST_BESIDE_NONE = 30
# Each spelling of NA is a value (North America, sodium) beside other values of this form.
_LIKE_NA = {"NA": "[A-Z]{2}|EMEA|APAC|LATAM|Europe|Asia", "Na": "[A-Z][a-z]", "na": "[a-z]{2}"}
_NO_CELLS = frozenset([list, tuple, set, dict, bytes, complex, np.ndarray])
# The index by which one cell gives one row. Scoring a single record asks for it in every column.
_ONLY = np.zeros(1, np.intp)


class Levels(NamedTuple):
    """How the rows of a column divide among its values."""

    masses: dict[str, float]
    blanks: int
    rows: Counter[str]
    """The number of rows at each level, since any may turn out to mean "missing"."""

    @property
    def mass(self) -> float:
        """The weight of the rows that are not blank."""
        return sum(self.masses.values())

    def merge(self, other: "Levels") -> "Levels | None":
        """The levels of both sets of rows, or None if there are too many."""
        masses = self.masses | {
            level: mass + self.masses.get(level, 0) for level, mass in other.masses.items()
        }
        merged = Levels(masses, self.blanks + other.blanks, self.rows + other.rows)
        return merged if len(masses) <= MAX_LEVELS else None

    def settled(self, marks_blanks: Callable[[str], bool], missing: Sequence[str] = ()) -> "Levels":
        """The levels with spellings merged, and each doubtful one kept or counted as blank.

        `marks_blanks` says whether the table uses a word for "missing" elsewhere. The levels that
        the user calls `missing` are blanks too.
        """
        declared = Vocabulary(tuple(missing))
        lost = {level for level in self.masses if declared.code(level) >= 0}
        others = [level for level in self.masses if level not in lost and not _is_doubtful(level)]
        lost |= {
            w for w in self.masses if _is_doubtful(w) and not _is_value(w, others, marks_blanks)
        }
        masses = {level: mass for level, mass in self.masses.items() if level not in lost}
        n_blank = self.blanks + sum(self.rows[level] for level in lost)
        return Levels(_merge_spellings(masses), n_blank, self.rows)


def _is_doubtful(level: str) -> bool:
    return level.lower() in DOUBTFUL


def _is_value(word: str, others: list[str], marks_blanks: Callable[[str], bool]) -> bool:
    """Whether a doubtful word is a value: `None` beside a few others, `NA` beside codes like it."""
    if not word[0].isalpha():
        return any(re.fullmatch(r"\+[-+/]*|±", level) for level in others)
    is_yes_or_no = {TRUTHS.get(level.lower()) for level in others} == {0, 1}
    if not others or is_yes_or_no or marks_blanks(word):
        return False
    if word.lower() == "na":
        return any(re.fullmatch(_LIKE_NA.get(word, word), level) for level in others)
    return len(others) <= _MOST_BESIDE_NONE


def holds_objects(dtype: pl.DataType) -> bool:
    """Whether cells of this type are lists, bytes or the like, which cannot be levels."""
    return dtype.is_nested() or dtype in (pl.Binary, pl.Object)


def count_levels(cells: pl.Series, weights: Floats | None) -> Levels | None:
    """A column's exact levels, or None if there are over `MAX_LEVELS` or it holds objects."""
    if holds_objects(cells.dtype):
        return None
    check_threads()
    if weights is not None and not weights.all():
        cells, weights = cells.filter(weights > 0), weights[weights > 0]
    if labels_of(cells.head(2 * MAX_LEVELS)).drop_nulls().n_unique() > MAX_LEVELS:
        return None
    levels = _all_levels(cells, weights)
    return levels if len(levels.masses) <= MAX_LEVELS else None


def _all_levels(cells: pl.Series, weights: Floats | None = None) -> Levels:
    """A column's levels, however many there are."""
    if weights is None:
        groups = cells.alias("cell").value_counts(name="rows").with_columns(mass="rows")
    else:
        frame = pl.DataFrame({"cell": cells, "mass": weights})
        groups = frame.group_by("cell").agg(pl.len().alias("rows"), pl.col("mass").sum())
    labels = labels_of(groups["cell"])
    masses: dict[str, float] = {}
    n_blank, counts = 0, Counter[str]()
    for label, rows, mass in zip(labels, groups["rows"], groups["mass"], strict=True):
        if label is None:
            n_blank += rows
        else:
            masses[label] = masses.get(label, 0.0) + mass
            counts[label] += rows
    return Levels(masses, n_blank, counts)


def in_natural_order(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels sorted: numeric codes by value, and then words by the alphabet.

    >>> in_natural_order(["b", "10", "A", "9"])
    ('9', '10', 'A', 'b')
    """
    numbers = pl.Series(labels, dtype=pl.String).cast(pl.Float64, strict=False).fill_null(np.inf)
    words = (label.casefold().replace("+", "\uffff") for label in labels)  # Plus follows minus.
    keys = zip(numbers.fill_nan(np.inf), words, labels, strict=True)
    return tuple(label for *_, label in sorted(keys))


def _merge_spellings(masses: Mapping[str, float]) -> dict[str, float]:
    """The masses with all the spellings of one value counted under the commonest of them.

    Case matters only in a column of short codes, such as the genotypes AA, Aa and aa, and not
    even there if ignoring it leaves a pair, such as m and f, or a tick.

    >>> _merge_spellings({"male": 1, "Male": 7, "MALE.": 1, "Female": 8})
    {'Female': 8, 'Male': 9}
    """
    labels = sorted(masses, key=lambda label: (-masses[label], label))
    keys = list(map(lowered, labels))
    # Two letters for one truth, as in T, F and N, show that the letters mean something else.
    letters = [TRUTHS.get(key) for key in set(keys) if len(key) == 1]
    if {TRUTHS.get(key) for key in keys} == {0, 1} and len(letters) == len(set(letters)):
        keys = [str(TRUTHS[key]) for key in keys]
    elif len(set(keys)) != 2 and set(keys) != {"x"} and all(len(key) <= 2 for key in keys):
        keys = list(map(tidied, labels))
    commonest: dict[str, str] = {}
    merged: dict[str, float] = {}
    for label, key in zip(labels, keys, strict=True):
        level = commonest.setdefault(key, label)
        merged[level] = merged.get(level, 0) + masses[label]
    return merged


def truth_labels(table: Table, name: str) -> tuple[Ints, tuple[str, ...]]:
    """Each row's known class as a position among the classes' names (-1 if blank), and those."""
    cells = plain_column(table, find(name, table.names, "--truth"))
    classes = in_natural_order(list(_all_levels(cells).settled(lambda word: False).masses))
    return level_codes(cells, Vocabulary(classes)), classes


def plain_column(table: Table, name: str) -> pl.Series:
    """A column's cells, which must not be lists or other objects."""
    cells = table.column(name)
    if holds_objects(cells.dtype):
        raise _objects_error(name)
    return cells


def cells_to_read(table: Table, name: str) -> pl.Series | Objects:
    """`plain_column` for any table, whether it keeps its cells in Polars or outside it."""
    if table.objects is None:
        return plain_column(table, name)
    cells = table.objects[name]
    if isinstance(cells, list) and not _NO_CELLS.isdisjoint(map(type, cells)):
        raise _objects_error(name)
    return cells


def _objects_error(name: str) -> InputError:
    return InputError(f"Column {name!r} must hold words or numbers, not lists or other objects.")


def level_codes(cells: pl.Series | Objects, vocabulary: Vocabulary, decimal: str = ".") -> Ints:
    """Each cell's position among the levels, or `BLANK`, or `UNSEEN`."""
    distinct, which = distinct_cells(cells)
    return np.array([code_of(cell, vocabulary, decimal) for cell in distinct], np.int32)[which]


def distinct_cells(cells: pl.Series | Objects) -> tuple[Sequence[object], Ints]:
    """Some cells, and the index that gives all the rows' cells from them."""
    if isinstance(cells, pl.Series):
        texts, which = distinct_texts(cells)
        return [*texts, None], which
    if len(cells) == 1:
        return [cells[0]], _ONLY
    if isinstance(cells, np.ndarray):
        numbers, which = np.unique(cells, return_inverse=True)
        return list(numbers), which
    # True equals 1, but is written otherwise.
    places: dict[tuple[object, bool], int] = {}
    found = [places.setdefault((cell, type(cell) is bool), len(places)) for cell in cells]
    return [cell for cell, _ in places], np.array(found, np.intp)


def distinct_texts(cells: pl.Series) -> tuple[list[str], Ints]:
    """The different cells as text in the order met, and each row's place among them; -1 if null.

    >>> distinct_texts(pl.Series([7.0, None, 2.5, 7.0]))
    (['7', '2.5'], array([ 0, -1,  1,  0], dtype=int32))
    """
    check_threads()
    cells = cells.fill_nan(None) if cells.dtype.is_float() else as_text(cells)
    distinct = cells.drop_nulls().unique(maintain_order=True)
    if distinct.is_empty():
        return [], np.full(len(cells), -1, np.int32)
    places = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
    which = cells.replace_strict(distinct, places, default=-1, return_dtype=pl.Int32)
    return as_text(distinct).to_list(), which.to_numpy()
