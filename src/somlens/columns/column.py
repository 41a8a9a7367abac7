"""What was decided about one column, as a record and in words."""

from dataclasses import dataclass
from math import inf
from typing import Literal

from somlens.columns.cuts import roundest
from somlens.columns.overrides import Use
from somlens.columns.scale import Scale

Kind = Literal[
    "number", "flag", "category",
    "identifier", "date", "text", "constant", "blank", "other", "unread",
]  # fmt: skip


@dataclass(frozen=True)
class Feature:
    """One column of the encoded matrix: a scaled number, or the indicator of one level."""

    name: str
    column: str
    level: str | None
    variance: float
    """Of the encoded values."""
    cv: float | None
    """The coefficient of variation of the raw values; None where their mean is zero."""

    def __post_init__(self) -> None:
        if not all(0 <= value < inf for value in (self.variance, self.cv or 0)):
            raise ValueError(f"the spread of feature {self.name!r} must be finite and not negative")


@dataclass(frozen=True)
class Column:
    """What a column holds (`kind`), what is done with it (`use`), and why (`reason`).

    A column that is fitted or described has a `scale` if it is read as numbers, and otherwise
    `levels`, with the weight of the rows at each in `counts`. Only a fitted one has `features`.
    """

    name: str
    kind: Kind
    use: Use
    reason: str = ""
    blanks: int = 0
    scale: Scale | None = None
    levels: tuple[str, ...] = ()
    counts: tuple[float, ...] = ()
    features: tuple[Feature, ...] = ()
    constant: float | None = None
    """The one value of a constant column of numbers."""
    unit: str = ""
    """What the cells of a column of numbers carried, such as "mm", "$" or "%"."""

    def __post_init__(self) -> None:
        indicated = {feature.level for feature in self.features}
        readable = (self.scale is None) != (len(self.levels) < 2)
        if (
            readable != (self.use in ("fit", "describe"))
            or bool(self.features) != (self.use == "fit")
            or len(self.counts) != len(set(self.levels))
            or len(self.counts) != len(self.levels)
            or len(indicated) < len(self.features)
            or not indicated <= ({None} if self.scale else set(self.levels))
            or any(feature.column != self.name for feature in self.features)
        ):
            raise ValueError(f"the parts of column {self.name!r} don't agree")

    @property
    def role(self) -> str:
        """One or two words: the kind of a fitted column, or else its use."""
        words = {"fit": self.kind, "describe": "described", "skip": "skipped", "weight": "weights"}
        return words.get(self.use, self.use)

    @property
    def treatment(self) -> str:
        """How the cells become features, or why they don't."""
        if self.use != "fit":
            return self.reason
        if self.scale and self.kind == "flag":
            if (self.scale.low, self.scale.high) == (0, 1):
                return "0 or 1, as it is"
            return f"{spell(self.scale.low)} as 0, {spell(self.scale.high)} as 1"
        if self.scale:
            unit = {"": [], "%": ["100% as 1"]}.get(self.unit, [f"in {self.unit}"])
            return ", ".join(unit + _steps(self.scale))
        if self.kind == "flag":
            return f"{self.levels[0]} as 0, {self.levels[1]} as 1"
        if len(self.features) < len(self.levels):
            return f"indicators for the commonest {len(self.features)} of {len(self.levels)} values"
        return f"an indicator for each of {len(self.levels)} values"

    @property
    def remark(self) -> str:
        """What a reader should know about the cells of a fitted column; often nothing."""
        if self.use != "fit":
            return ""
        parts = [_count(self.blanks, "blank")] if self.blanks else []
        if self.scale and self.scale.capped:
            parts.append(_capping(self.scale))
        return "; ".join(parts)


def spell(value: float) -> str:
    """A number as a person would write it: 666,666 or 0.1235."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _steps(scale: Scale) -> list[str]:
    """A fence may be one row's value, which a report must not hold, so it is rounded outwards."""
    steps, margin = [], scale.high / 100 - scale.low / 100
    if scale.least < scale.low:
        steps.append(f"floored at {spell(0.0 - roundest(-scale.low, margin - scale.low))}")
    if scale.greatest > scale.high:
        steps.append(f"capped at {spell(roundest(scale.high, scale.high + margin))}")
    if scale.log_shift is not None:
        steps.append(f"log(x + {spell(scale.log_shift)})" if scale.log_shift else "log")
    return [*steps, "scaled to 0..1"]


def _capping(scale: Scale) -> str:
    above, below = scale.greatest - scale.high, scale.low - scale.least
    farthest = spell(scale.greatest if above >= below else scale.least)
    which = farthest if scale.capped == 1 else f"as far as {farthest}"
    about = "about " if scale.sampled else ""
    return f"{about}{_count(scale.capped, 'extreme value')} ({which}) capped"
