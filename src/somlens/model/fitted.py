"""The frozen result of a fit, and what it says about each row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from somlens.arrays import Floats, Ints
from somlens.model.recipe import Recipe

if TYPE_CHECKING:
    from somlens.learn.choosing import KChoice
    from somlens.learn.som import Map
    from somlens.rows.space import Space
    from somlens.tables.plan import Plan


@dataclass(frozen=True)
class Placement:
    """Where each row belongs. A row with nothing usable has -1 or NaN throughout."""

    cluster: Ints
    unit: Ints | None  # None without a map
    runner_up: Ints | None  # this and `confidence` come from the refined method only
    confidence: Floats | None


@dataclass(frozen=True)
class Model:
    """All that is needed to score new rows and to draw the map. It holds nothing per row."""

    recipe: Recipe
    plan: Plan
    space: Space
    som: Map | None
    unit_clusters: Ints | None  # the cluster that each unit shows, empty units included
    centres: Floats  # (clusters, features): the mean of each cluster's scaled rows
    sizes: Ints  # rows in each cluster
    n_rows: int  # rows fitted on, those that got no cluster included
    choice: KChoice | None  # the evidence for each k, where k was chosen automatically
    names: tuple[str, ...]  # one for each cluster; "" where the user has given none

    @property
    def n_clusters(self) -> int:
        return len(self.centres)
