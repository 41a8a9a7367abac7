"""The map from a column's own units to 0..1, and back."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """Clip to `floor`..`ceiling`, perhaps take a logarithm, and send `low` to 0 and `high` to 1."""

    low: float
    high: float
    floor: float
    ceiling: float
    log_shift: float | None
    """Added before the logarithm; None for no logarithm."""
    least: float
    greatest: float
    """The range of the fitted rows before clipping."""
    capped: int = 0
    """How many fitted rows were clipped; an estimate if `sampled`."""
    sampled: bool = False
