"""What the user asked for: the settings of one clustering, checked once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from somlens.learn.som import SOMSettings

METHODS = ("refined", "two-stage", "chen2017", "kmeans")
WEIGHTINGS = ("auto", "cv", "standard", "equal")
METRICS = ("euclidean", "manhattan", "cosine")


@dataclass(frozen=True)
class Recipe:
    """The settings of one clustering. `som` replaces the method's own map settings."""

    n_clusters: int | Literal["auto"] = "auto"
    method: str = "refined"
    weighting: str | dict[str, float] = "auto"
    metric: str = "euclidean"
    som: SOMSettings | None = None
    seed: int = 0
