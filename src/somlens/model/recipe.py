"""What the user asked for: the settings of one clustering, checked once."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal, get_args

import numpy as np

from somlens.columns.overrides import Overrides
from somlens.columns.plan import WEIGHTINGS
from somlens.errors import InputError
from somlens.learn.som.settings import SOMSettings
from somlens.rows.search import METRICS

METHODS = ("refined", "two-stage", "chen2017", "kmeans")
MOST_REFINED = 1000  # clusters; each has a matrix of its own, which every row is multiplied by

Stage = Literal["weights", "map", "k", "clusters"]


@dataclass(frozen=True)
class Recipe:
    """The settings of one clustering. `som` replaces the method's own map settings."""

    n_clusters: int | Literal["auto"] = "auto"
    method: str = "refined"
    weighting: str | dict[str | int, float] = "auto"
    metric: str = "euclidean"
    som: SOMSettings | None = None
    columns: Overrides = field(default_factory=Overrides)
    seed: int = 0

    def __post_init__(self) -> None:
        _check_count(self.n_clusters)
        _check_choice("method", self.method, METHODS)
        _check_choice("metric", self.metric, METRICS)
        if not isinstance(self.weighting, dict):
            _check_choice("weighting", self.weighting, WEIGHTINGS, ", or give weights by column")
        if self.metric != "euclidean" and self.method not in ("two-stage", "kmeans"):
            raise InputError(
                f"The method {self.method!r} works with Euclidean distance only. "
                f"For {self.metric} distance, use the method 'two-stage' or 'kmeans'."
            )
        if (
            self.method == "refined"
            and self.n_clusters != "auto"
            and self.n_clusters > MOST_REFINED
        ):
            raise InputError(
                f"Cannot make {self.n_clusters:,} clusters by the method 'refined', which allows "
                f"{MOST_REFINED:,}. Ask for fewer, or use the method 'kmeans'."
            )
        if self.method == "kmeans" and self.som is not None:
            raise InputError(
                "The method 'kmeans' fits no map. Drop the map settings, or use another method."
            )

    def rng(self, stage: Stage) -> np.random.Generator:
        """A stream of its own for each stage, so that skipping one stage changes no other.

        Choosing k, being given the same k, and cutting the map again at k therefore all agree.
        """
        return np.random.default_rng([self.seed, get_args(Stage).index(stage)])


def _check_count(k: object) -> None:
    if isinstance(k, str) and k == "auto":
        return
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1:
        raise InputError(
            f"The number of clusters must be a whole number from 1 up, or 'auto'; got {k!r}."
        )


def _check_choice(name: str, value: object, choices: tuple[str, ...], more: str = "") -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from {', '.join(choices)}{more}.")
