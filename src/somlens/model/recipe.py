"""What the user asked for: the settings of one clustering, checked once."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from somlens import parameters as p
from somlens.columns.overrides import Overrides
from somlens.columns.weights import WEIGHTINGS, base_and_changes
from somlens.errors import InputError
from somlens.learn.som.settings import SOMSettings
from somlens.model.clusterers import Borrowed, Clusterer, checked_clusterer
from somlens.model.methods import METHODS, Mapped, Method
from somlens.model.rule import Rule
from somlens.rows.search import METRICS

Stage = Literal["weights", "map", "k", "clusters"]
ClusterCount = int | Literal["auto"] | tuple[int, int]
"""A number of clusters, or one to be chosen: freely, or within bounds."""


@dataclass(frozen=True)
class Recipe:
    """The settings of one clustering. `som` replaces the method's own map settings."""

    n_clusters: ClusterCount = "auto"
    method: str = "refined"
    weighting: str | dict[str | int, float | str] = "auto"
    metric: str = "euclidean"
    som: SOMSettings | None = None
    columns: Overrides = field(default_factory=Overrides)
    seed: int = 0
    clusterer: Clusterer = "kmeans"

    def __post_init__(self) -> None:
        p.settle(self, n_clusters=checked_count(self.n_clusters))
        p.settle(self, clusterer=checked_clusterer(self.clusterer))
        p.one_of("method", self.method, METHODS)
        p.one_of("metric", self.metric, METRICS)
        base = base_and_changes(self.weighting)[0]
        p.one_of("weighting", base, WEIGHTINGS, ", or weights by column")
        own = self.own
        if self.metric not in own.metrics:
            others = " or ".join(repr(n) for n, m in METHODS.items() if self.metric in m.metrics)
            raise InputError(
                f"The method {self.method!r} works with Euclidean distance only. "
                f"For {self.metric} distance, use the method {others}."
            )
        if self.bounds[1] > own.most_clusters:
            raise InputError(
                f"Cannot make {self.bounds[1]:,} clusters by the method {self.method!r}, which "
                f"allows {own.most_clusters:,}. Ask for fewer, or use the method 'kmeans'."
            )
        if own.som is None and self.som is not None:
            raise InputError(
                f"The method {self.method!r} fits no map. "
                "Drop the map settings, or use another method."
            )
        if self.clusterer != "kmeans" and not own.takes_clusterer:
            raise InputError(
                f"The method {self.method!r} has no second stage. "
                "Add `method='two-stage'`, or leave `clusterer=` out."
            )
        if self.clusterer == "ward" and self.metric == "manhattan":
            raise InputError(
                "Ward's method adds up squared distances. With `metric='manhattan'`, "
                "use `clusterer='pam'`."
            )

    @property
    def own(self) -> Method:
        """The method's record."""
        return METHODS[self.method]

    @property
    def bounds(self) -> tuple[int, float]:
        """The least and the most clusters that there may be."""
        k = self.n_clusters
        return (2, self.own.most_clusters) if k == "auto" else (k, k) if isinstance(k, int) else k

    @property
    def map_settings(self) -> SOMSettings | None:
        """The given settings of the map, or else the method's own."""
        return self.som or self.own.som

    @property
    def takes_k(self) -> bool:
        """Whether the number of clusters is ours to set. Some borrowed clusterers find theirs."""
        return not isinstance(self.clusterer, Borrowed) or self.clusterer.takes_k

    @property
    def can_recut(self) -> bool:
        """Whether `divide` can give another number of clusters."""
        return self.takes_k and not (
            isinstance(self.clusterer, Borrowed) and self.clusterer.is_lost
        )

    def divide(self, mapped: Mapped, k: int) -> Rule:
        """The method's rule of at most `k` clusters, if it `takes_k`."""
        return self.own.divide(mapped, k, self.rng("clusters"), self.clusterer)

    def rng(self, stage: Stage) -> np.random.Generator:
        """A stream of its own for each stage, so that skipping one stage changes no other.

        Choosing k, being given the same k, and cutting the map again at k therefore all agree.
        """
        return np.random.default_rng([self.seed, get_args(Stage).index(stage)])


def checked_count(value: Any) -> ClusterCount:
    """A user's `n_clusters` in its plain form."""
    if p.is_auto(value):
        return "auto"
    if not isinstance(value, tuple | list):
        return p.count("n_clusters", value, ", 'auto', or bounds")
    bounds = p.pair("n_clusters", value, "the least and the most")
    low, high = (p.count("n_clusters", bound, " for each bound") for bound in bounds)
    if low > high:
        raise InputError(f"The bounds of `n_clusters=` must rise, but {low} is above {high}.")
    return low, high
