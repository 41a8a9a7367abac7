"""What a survey found out about one column, in the forms that detection asks for."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from somlens.arrays import Floats
from somlens.columns.levels import Levels
from somlens.columns.overrides import Request
from somlens.columns.survey import Survey
from somlens.files.cells import as_text, blanks, mark_beside_thousands, parse_numbers, undecorated
from somlens.files.meaning.vocabulary import Vocabulary

# This share counts as all the cells, which leaves room for a few duplicates or typos.
NEARLY_ALL = 0.9
# This few values make a category even where few of them repeat, as in a tiny table.
FEW_LEVELS = 10
# This many cells are enough to tell dates, words and digits apart.
TEXT_ROWS = 1000

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#|[^\W\d_]+")


@dataclass(frozen=True)
class Evidence:
    """One surveyed column. Nothing here uses Polars unless the column has text."""

    survey: Survey
    name: str

    @property
    def request(self) -> Request:
        return self.survey.requests[self.name]

    @property
    def dtype(self) -> pl.DataType:
        return self.survey.dtypes[self.name]

    @property
    def position(self) -> int:
        return self.survey.positions[self.name]

    @property
    def numbers(self) -> Floats:
        return self.survey.sampled_numbers(self.name)

    @property
    def ends(self) -> tuple[float, float]:
        moments = self.survey.moments
        return float(moments.low[self.position]), float(moments.high[self.position])

    @cached_property
    def decimal(self) -> str:
        """The decimal mark. Python's text has a comma if its cells show that, and no point."""
        if (given := self.survey.decimals.get(self.name)) or self.name not in self.survey.irregular:
            return given or "."
        marked = self.filled.filter(self.filled.str.contains("[0-9][.,][0-9]"))
        cells = undecorated(marked.head(TEXT_ROWS))
        point, comma = (parse_numbers(cells, mark).values.is_not_null() for mark in ".,")
        if (point & ~comma).any():
            return "."
        if (comma & ~point).any():
            return ","
        return mark_beside_thousands(self.filled, cells.filter(point)) or "."

    @property
    def shown_decimal(self) -> str:
        """The decimal mark for a model to keep; empty if it is a point merely by default."""
        if self.name not in self.survey.decimals:
            return ""
        return self.decimal if self.name in self.survey.marked or self.decimal != "." else ""

    @property
    def is_insisted_on(self) -> bool:
        """Whether the user named the column or its kind, which outranks any guess at its role."""
        return self.request.named or self.request.numeric or bool(self.request.scale)

    @property
    def is_declared_category(self) -> bool:
        """Whether the column's type says category, even if its values look like numbers."""
        is_typed = self.dtype in (pl.Categorical, pl.Enum) and not self.request.numeric
        return is_typed and self.levels is not None

    @cached_property
    def words(self) -> list[str]:
        """The words of the name: "PassengerId" and "passenger_id" both end in "id"."""
        return [word.lower() for word in _WORD.findall(self.name)] or [""]

    @cached_property
    def levels(self) -> Levels | None:
        """The column's values with spellings merged, unless there are too many."""
        levels = self.survey.levels.get(self.name)
        return levels and levels.settled(self._marks_blanks, self.request.missing)

    @property
    def is_few(self) -> bool:
        return self.levels is not None and len(self.levels.masses) <= FEW_LEVELS

    @property
    def repeats(self) -> bool:
        """Whether the values repeat often enough to be a category."""
        if self.levels is None:
            return False
        count, filled = len(self.levels.masses), self.survey.n_rows - self.levels.blanks
        return count <= max(2, filled / 2) or count <= min(FEW_LEVELS, filled - 1)

    @cached_property
    def cells(self) -> pl.Series:
        """The sampled text. Batches from Python may hold as numbers what others hold as text."""
        cells = self.survey.sample.text[self.name]
        if cells.has_nulls() and not np.isnan(self.numbers).all():
            return cells.fill_null(as_text(pl.Series(self.numbers)))
        return cells

    @cached_property
    def filled(self) -> pl.Series:
        """The sampled text without its blanks."""
        cells = self.cells.filter(~blanks(self.cells)).str.strip_chars()
        if not self.request.missing:
            return cells
        missing = Vocabulary(self.request.missing)
        return cells.filter(~cells.is_in([c for c in cells.unique() if missing.code(c) >= 0]))

    @cached_property
    def some(self) -> pl.Series:
        """Some filled cells from all over the sample."""
        return self.filled.gather_every(max(1, len(self.filled) // TEXT_ROWS))

    def share_like(self, pattern: str) -> float:
        """The share of the filled cells that match a pattern."""
        return int(self.some.str.contains(pattern).sum()) / max(len(self.some), 1)

    def _marks_blanks(self, word: str) -> bool:
        """Whether a word stands for "missing" in the table's columns of numbers."""
        survey = self.survey
        filled, positions = survey.moments.filled, survey.positions
        worded = {name for name, own in survey.notations.items() if own.labels} | survey.irregular
        numeric = (cells for cells in survey.sample.text if cells.name not in worded)
        return any((cells == word).any() for cells in numeric if filled[positions[cells.name]])
