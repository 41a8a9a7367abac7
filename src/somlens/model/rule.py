"""How a row of features gets its cluster."""

import operator
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.learn.mixture import Mixture
from somlens.learn.som.map import Map
from somlens.rows.interface import Rows
from somlens.rows.search import Search, Space


@dataclass(frozen=True)
class Placement:
    """Where each row belongs. A row with nothing usable has -1 or NaN throughout."""

    cluster: Ints
    unit: Ints | None = None
    """None without a map."""
    runner_up: Ints | None = None
    """This and `confidence` come from the refined method only."""
    confidence: Floats | None = None

    @classmethod
    def joined(cls, parts: list["Placement"]) -> "Placement":
        """The placement of consecutive blocks of rows."""
        columns = [[getattr(part, field.name) for part in parts] for field in fields(cls)]
        return cls(*(None if c[0] is None else np.concatenate(c) for c in columns))  # type: ignore[arg-type]

    def __getitem__(self, rows: slice) -> "Placement":
        columns = (getattr(self, field.name) for field in fields(self))
        return Placement(*(None if c is None else c[rows] for c in columns))  # type: ignore[arg-type]

    def renumbered(self, numbers: Ints) -> "Placement":
        """The same, with cluster i called `numbers[i]`."""
        runner_up = None if self.runner_up is None else look_up(numbers, self.runner_up)
        return replace(self, cluster=look_up(numbers, self.cluster), runner_up=runner_up)


@dataclass(frozen=True)
class ByCentre:
    """A row belongs to the part with the nearest centre."""

    centres: Floats


@dataclass(frozen=True)
class ByUnit:
    """A row belongs to the part of its map unit."""

    parts: Ints


Partition = ByCentre | ByUnit | Mixture


@dataclass(frozen=True)
class Rule:
    """A partition of the space, and the cluster number of each of its parts.

    Clusters are numbered by size once the rows have been counted. Renumbering the parts themselves
    could break ties differently, and so change the sizes.
    """

    space: Space
    som: Map | None
    partition: Partition
    numbers: Ints

    def place(self, values: Floats, brief: bool = False) -> Placement:
        """Place each row of `values`. `brief` saves the time of runners-up and confidence."""
        if isinstance(self.partition, ByCentre):
            return Placement(self.clusters(values))
        units = self.search.nearest(values)
        if isinstance(self.partition, ByUnit):
            return Placement(look_up(self.numbers[self.partition.parts], units), units)
        if brief:
            return Placement(self.clusters(values), units)
        found = self.partition.assign(values)
        placement = Placement(found.labels, units, found.runner_up, found.confidence)
        return placement.renumbered(self.numbers)

    def place_rows(self, rows: Rows, brief: bool = False) -> Placement:
        """`place`, on threads."""
        if not rows.n_rows:
            return self.place(np.empty((0, rows.n_columns), np.float32), brief)
        parts = rows.reduce(
            lambda block: [self.place(block.values, brief)], operator.add, self.effort
        )
        return Placement.joined(parts)

    def clusters(self, values: Floats) -> Ints:
        """Each row's cluster alone, which can be quicker to find."""
        if isinstance(self.partition, Mixture):
            return look_up(self.numbers, self.partition.nearest(values))
        if isinstance(self.partition, ByUnit):
            return look_up(self.numbers[self.partition.parts], self.search.nearest(values))
        return look_up(self.numbers, self.search.nearest(values))

    def keeping(self, parts: Ints) -> "Rule":
        """The rule with these parts only. The others' rows go to the next best."""
        partition = self.partition
        assert not isinstance(partition, ByUnit), "its parts are made of occupied units"
        if isinstance(partition, ByCentre):
            partition = ByCentre(partition.centres[parts])
        else:
            partition = partition.reordered(parts)
        return replace(self, partition=partition, numbers=np.arange(len(parts)))

    @cached_property
    def search(self) -> Search:
        """The search of the map's units or, without a map, of the centres."""
        if isinstance(self.partition, ByCentre):
            return Search(self.partition.centres, self.space)
        assert self.som is not None
        return Search(self.som.codebook, self.space)

    @property
    def effort(self) -> float:
        return float(self.search.effort)


def look_up(entries: Ints, positions: Ints) -> Ints:
    """`entries[positions]` as int32, where position -1 gives -1.

    >>> look_up(np.array([7, 8]), np.array([1, -1, 0])).tolist()
    [8, -1, 7]
    """
    return np.append(entries, -1).astype(np.int32)[positions]
