"""The records of a table's columns: their kinds, the plan, and the counts for drift."""

from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import msgspec
import numpy as np
from msgspec.structs import asdict

from somlens.columns import kinds
from somlens.columns.baseline import Counts
from somlens.columns.plan import Column, Plan
from somlens.columns.scale import Scale
from somlens.columns.usual import Usual
from somlens.files.meaning.notation import Notation
from somlens.model.format import Record, checked


class ScaleRecord(Record):
    low: float
    high: float
    floor: float
    ceiling: float
    log_shift: float | None
    least: float
    greatest: float
    capped: int = 0
    sampled: bool = False


class NotationRecord(Record, omit_defaults=True):
    form: Literal["amount", "duration", "date", "scale", "tick"] = "amount"
    decimal: Literal["", ".", ","] = ""
    symbol: str = ""
    multipliers: bool = False
    hours_first: bool = False
    months: bool = False
    day_first: bool | None = False
    as_of: Annotated[float, msgspec.Meta(ge=-719_162, lt=2_932_897)] = 0.0
    """Days since 1970, within the years 1 to 9999."""
    keeps_all_dates: bool = False
    labels: tuple[str, ...] = ()
    values: tuple[float, ...] = ()
    missing: tuple[str, ...] = ()
    codes: tuple[float, ...] = ()


class KindRecord(Record, tag_field="kind"):
    """The fields of a kind of column, under their own names."""

    builds: ClassVar[type[kinds.Kind]]

    def build(self) -> kinds.Kind:
        return self.builds(**asdict(self))


class SkippedRecord(KindRecord, tag="skipped"):
    builds = kinds.Skipped
    cause: Literal["identifier", "date", "text", "constant", "blank", "other", "unread", "result"]
    constant: float | None = None
    is_padded: bool = True


class NumberRecord(KindRecord, tag="number"):
    builds = kinds.Number
    scale: ScaleRecord
    cv: float | None = None
    notation: NotationRecord = msgspec.field(default_factory=NotationRecord)
    assumed: tuple[tuple[Literal["blank", "limit", "footnote"], str], ...] = ()

    def build(self) -> kinds.Kind:
        built: dict[str, Any] = {
            "scale": Scale(**asdict(self.scale)),
            "notation": Notation(**asdict(self.notation)),
        }
        return self.builds(**asdict(self) | built)


class TickRecord(NumberRecord, tag="tick"):
    builds = kinds.Tick


class OrdinalRecord(NumberRecord, tag="ordinal"):
    builds = kinds.Ordinal
    is_pair: bool = False


class DurationRecord(NumberRecord, tag="duration"):
    builds = kinds.Duration


class DateRecord(NumberRecord, tag="date"):
    builds = kinds.Date


class NumberFlagRecord(NumberRecord, tag="number_flag"):
    builds = kinds.NumberFlag


class CategoryRecord(KindRecord, tag="category"):
    builds = kinds.Category
    levels: tuple[str, ...]
    counts: tuple[float, ...]
    max_indicators: int = 30
    missing: tuple[str, ...] = ()
    has_numbers: bool = False


class FlagRecord(CategoryRecord, tag="flag"):
    builds = kinds.Flag


class OptionsRecord(KindRecord, tag="options"):
    builds = kinds.Options
    levels: tuple[str, ...]
    shares: tuple[float, ...]
    separator: str
    missing: tuple[str, ...] = ()


AnyKind = (
    SkippedRecord | NumberRecord | NumberFlagRecord | TickRecord | OrdinalRecord | DurationRecord
    | DateRecord | CategoryRecord | FlagRecord | OptionsRecord
)  # fmt: skip
_KIND_RECORDS = {record.builds: record for record in get_args(AnyKind)}


class ColumnRecord(Record):
    name: str
    kind: AnyKind
    use: Literal["fit", "describe", "skip", "truth", "weight", "label"]
    reason: str = ""
    blanks: int = 0
    repeats: tuple[str, ...] = ()

    @classmethod
    def of_column(cls, column: Column) -> Self:
        record = _KIND_RECORDS[type(column.kind)]
        return cls.of(column, kind=msgspec.convert(column.kind, record, from_attributes=True))

    def build(self) -> Column:
        return Column(
            self.name, self.kind.build(), self.use, self.reason, self.blanks, self.repeats
        )


class PlanRecord(Record):
    columns: list[ColumnRecord]
    n_rows: int
    named: bool
    variances: Annotated[tuple[float, ...], msgspec.Meta(min_length=1)]

    def build(self) -> Plan:
        columns = tuple(column.build() for column in self.columns)
        return Plan(columns, self.n_rows, self.named, self.variances)


class UsualRecord(Record):
    median: float
    ranges: Annotated[tuple[tuple[float, float], ...], msgspec.Meta(min_length=1)]


class HistogramRecord(Record):
    """The fitted rows of one column, by bin or by level, for drift."""

    name: str
    cuts: tuple[float, ...] | None
    counts: tuple[int, ...]
    mean: float | None
    usual: UsualRecord | None = None

    @classmethod
    def of_counts(cls, counts: Counts) -> Self:
        usual = counts.usual and UsualRecord.of(counts.usual)
        return cls.of(counts, counts=tuple(counts.counts.tolist()), usual=usual)

    def build(self, column: Column) -> Counts:
        if self.name != column.name or (self.cuts is None) != bool(column.kind.levels):
            raise ValueError("the baseline does not match its columns")
        bins = len(column.kind.levels if self.cuts is None else self.cuts) + 2
        checked("baseline", self.mean or 0, ())
        counts = checked("baseline", np.array(self.counts), (bins,), 0, 2**63)
        usual = Usual(**asdict(self.usual)) if self.usual and column.kind.is_amount else None
        return Counts(self.name, self.cuts, counts, self.mean, usual)
