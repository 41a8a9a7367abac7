"""The kinds of column. Each is one class that parses, encodes, decodes, describes and bins.

A kind holds every choice that was made in reading its cells, so new rows are read as the fitted
ones were. A new kind is a class here, a branch in `detection/` and a record in the model format.
"""

from somlens.columns.kinds.base import Cuts, Feature, Kind, OddCells, Skipped, Target, Values
from somlens.columns.kinds.ordered import Date, Duration, Number, NumberFlag, Ordinal, Tick
from somlens.columns.kinds.unordered import Category, Flag, Options

__all__ = [
    "Category", "Cuts", "Date", "Duration", "Feature", "Flag", "Kind", "Number", "NumberFlag",
    "OddCells", "Options", "Ordinal", "Skipped", "Target", "Tick", "Values",
]  # fmt: skip
