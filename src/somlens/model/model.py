"""The frozen result of a fit, and what it says about a table."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.columns.baseline import Baseline
from somlens.columns.encoding import Encoded
from somlens.columns.kinds import OddCells, Values
from somlens.columns.plan import Plan
from somlens.errors import InputError
from somlens.files.batches import Batch
from somlens.files.table import Table
from somlens.learn.choosing import KChoice
from somlens.learn.som.map import Map
from somlens.model.history import Edit, Migration
from somlens.model.recipe import Recipe
from somlens.model.rule import Placement, Rule
from somlens.rows import passes
from somlens.rows.interface import Block
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space


@dataclass(frozen=True)
class Model:
    """All that is needed to score new rows and to draw the map. It holds nothing per row."""

    recipe: Recipe
    plan: Plan
    rule: Rule
    centres: Floats
    """(clusters, features), encoded: unedited k-means' own centres, or else each cluster's mean."""
    sizes: Ints
    """The rows in each cluster."""
    n_rows: int
    """The rows fitted on, with those that got no cluster."""
    unit_clusters: Ints | None
    """The cluster that each unit shows: that of most of its rows, or else of its prototype."""
    names: tuple[str, ...]
    """One for each cluster; empty where the user has given none."""
    choice: KChoice | None = None
    """The evidence for each k, if k was ever chosen on this map."""
    baseline: Baseline = ()
    alternatives: tuple[Rule, ...] = ()
    """If k was chosen, the rules for the neighbouring k. `recut` to such a k divides rows alike."""
    edits: tuple[Edit, ...] = ()
    origins: Ints | None = None
    """Each part's cluster before the merges and splits since the last cut, if there were any."""
    migration: Migration | None = None
    """How the rows moved, if this model was made from another."""

    @property
    def n_clusters(self) -> int:
        return len(self.centres)

    @property
    def space(self) -> Space:
        return self.rule.space

    @property
    def som(self) -> Map | None:
        return self.rule.som

    @property
    def unmapped(self) -> "Model":
        """The model without its map, which gives rows their clusters and seeks no units."""
        return replace(self, rule=replace(self.rule, som=None), unit_clusters=None)

    @property
    def feature_weights(self) -> Floats:
        return self.space.weights(len(self.plan.features))

    @property
    def part_origins(self) -> Ints:
        """Each part's cluster as the method gave it."""
        return self.rule.part_clusters if self.origins is None else self.origins

    @property
    def shortfall(self) -> str:
        """Why there are not as many clusters as were asked for; empty if there are."""
        least, most = self.recipe.bounds
        if self.recipe.n_clusters == "auto" or least <= self.n_clusters <= most:
            return ""
        if not self.recipe.takes_k:
            return (
                f"The clusterer {self.recipe.clusterer} finds its own number of clusters, and "
                f"found {self.n_clusters}. Leave `n_clusters=` out."
            )
        hint = "" if self.som is None else " A larger map, or the method 'kmeans', may find more."
        return (
            f"Found only {self.n_clusters} distinct clusters of the {least} "
            f"asked for: too few rows differ enough.{hint}"
        )

    def apply(
        self,
        batch: Batch,
        rename: Mapping[str, str] | None = None,
        placement: Placement | None = None,
    ) -> "Applied":
        """The batch with its features and, unless that is given, each row's place.

        `rename` maps the batch's column names to the model's.
        """
        encoded = self.plan.encode(batch.table, rename, batch.n_jobs)
        if placement is None:
            placement = self.rule.place_rows(ArrayRows(encoded.values, n_jobs=batch.n_jobs))
        return Applied(self, batch.table, encoded, placement, batch.weights, rename)

    def encode(self, batch: Batch) -> Floats:
        """The batch's (rows, features) matrix."""
        return self.plan.encode(batch.table, n_jobs=batch.n_jobs).values

    def clusters(self, batch: Batch) -> Ints:
        """Each row's cluster; -1 for a row with nothing usable."""
        return self._each_block(batch, self.rule.clusters)

    def probabilities(self, batch: Batch) -> Floats:
        """The (rows, clusters) probabilities. The rule must be a mixture."""
        mixture, table = self.rule.mixture, self.rule.part_clusters
        assert mixture is not None
        return self._each_block(batch, lambda values: mixture.probabilities(values, table))

    def positions(self, batch: Batch) -> Floats:
        """Each row's x and y on the map or, without a map, its distance to each centre."""
        som, search = self.som, self.rule.map_search
        if som is None or search is None:
            return passes.distances(self._rows(batch), Search(self.centres, self.space))
        return self._each_block(batch, lambda values: som.grid.positions_of(search.nearest(values)))

    def inertia(self, batch: Batch) -> float:
        """The weighted sum of each row's cost to the centre of its cluster."""
        rule, centres = self.rule, Search(self.centres, self.space)

        def in_block(block: Block) -> float:
            return passes.block_inertia(block, rule.clusters(block.values), centres)[0].total

        return self._rows(batch).reduce(in_block, lambda a, b: a + b, rule.effort)

    def as_of(self, date: object) -> "Model":
        """The model that counts dates back from another day, if one is given."""
        return self if date is None else replace(self, plan=self.plan.as_of(date))

    def named(self, names: Mapping[int, str] | Sequence[str]) -> "Model":
        """The model with these names for its clusters. An empty name removes one."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise InputError("Give the names by cluster, as in {0: 'Big spenders'}, or as a list.")
        result = list(self.names)
        for cluster, name in names.items() if isinstance(names, Mapping) else enumerate(names):
            cluster = self.checked_cluster(cluster)
            # A lone surrogate stands for a byte that the terminal's encoding could not read.
            if not isinstance(name, str) or re.search("[\ud800-\udfff]", name):
                raise InputError(f"The name of cluster {cluster} must be text, not {name!r}.")
            result[cluster] = name.strip()
        for name in filter(None, result):
            if result.count(name) > 1:
                raise InputError(f"Two clusters would be named {name!r}. Give each its own name.")
        return replace(self, names=tuple(result))

    def checked_cluster(self, cluster: Any) -> int:
        """`cluster`, if the model has one of that number."""
        if not isinstance(cluster, Integral) or not 0 <= int(cluster) < self.n_clusters:
            raise InputError(
                f"There is no cluster {cluster!r}: they run from 0 to {self.n_clusters - 1}."
            )
        return int(cluster)

    def _rows(self, batch: Batch) -> ArrayRows:
        return ArrayRows(self.encode(batch), batch.weights, batch.n_jobs)

    def _each_block(self, batch: Batch, ask: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        return self._rows(batch).map(lambda block: ask(block.values), self.rule.effort)


@dataclass(frozen=True)
class Applied:
    """A table, or one batch of it, with its features and each row's place."""

    model: Model
    table: Table
    encoded: Encoded
    placement: Placement
    weights: Floats | None = None
    rename: Mapping[str, str] | None = None

    @cached_property
    def sources(self) -> dict[str, str]:
        """The table's name for each of the model's columns that it has."""
        return self.model.plan.match(self.table, self.rename)

    @cached_property
    def values(self) -> dict[str, Values]:
        """The parsed cells of the fitted and described columns."""
        return self.model.plan.parse(self.table, self.rename)

    @cached_property
    def unusual_cells(self) -> tuple[OddCells, ...]:
        """The amounts that lie far beyond the rest of a fitted or described column."""
        found = []
        for column in self.model.baseline:
            if column.usual and column.name in self.sources:
                values = self.values[column.name]
                if len(rows := column.usual.outside(values)):
                    found.append(OddCells(column.name, rows, values[rows], "unusual value {}"))
        return tuple(found)
