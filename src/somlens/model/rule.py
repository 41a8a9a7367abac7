"""How a row of features gets its cluster: it goes to a part, and a table gives the part's cluster.

A part is a centre, a unit of the map, or a Gaussian. A cluster can have any number of them.
"""

import operator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.learn.mixture import Mixture
from somlens.learn.refined import Basis
from somlens.learn.som.map import Map
from somlens.rows.interface import Block, Rows
from somlens.rows.local import is_resident
from somlens.rows.search import Search, Space
from somlens.rows.spool import SpooledResults, SpooledRows


@dataclass(frozen=True)
class Placement:
    """Where each row belongs. A row with nothing usable has -1 or NaN throughout."""

    cluster: Ints
    unit: Ints | None = None
    """The best-matching unit; None without a map."""
    runner_up: Ints | None = None
    """The next likeliest cluster. Like `confidence`, it is None unless the parts are Gaussians."""
    confidence: Floats | None = None

    @classmethod
    def joined(cls, blocks: list["Placement"]) -> "Placement":
        """The placement of consecutive blocks of rows."""
        columns = [[getattr(block, field.name) for block in blocks] for field in fields(cls)]
        return cls(*(None if c[0] is None else np.concatenate(c) for c in columns))  # type: ignore[arg-type]

    def __getitem__(self, rows: slice) -> "Placement":
        columns = (getattr(self, field.name) for field in fields(self))
        return Placement(*(None if c is None else c[rows] for c in columns))  # type: ignore[arg-type]

    def records(self) -> NDArray[Any]:
        """The columns that it has, as one array with a record for each row."""
        columns = {name: own for name, own in vars(self).items() if own is not None}
        dtype = [(name, own.dtype) for name, own in columns.items()]
        return np.rec.fromarrays(list(columns.values()), dtype)

    def renumbered(self, numbers: Ints) -> "Placement":
        """The same, with cluster i called `numbers[i]`."""
        runner_up = None if self.runner_up is None else look_up(numbers, self.runner_up)
        return replace(self, cluster=look_up(numbers, self.cluster), runner_up=runner_up)


@dataclass(frozen=True)
class SpooledPlacement:
    """The placement of spooled rows, which waits in a file too."""

    records: SpooledResults
    n_rows: int
    numbers: Ints
    """What each cluster in the file has since come to be called."""

    @property
    def cluster(self) -> Ints:
        return look_up(self.numbers, self.records.read(0, self.n_rows)["cluster"])

    def __getitem__(self, rows: slice) -> Placement:
        records = self.records.read(rows.start, rows.stop)
        columns = {name: records[name].copy() for name in records.dtype.names or ()}
        return Placement(**columns).renumbered(self.numbers)

    def renumbered(self, numbers: Ints) -> "SpooledPlacement":
        return replace(self, numbers=numbers[self.numbers])


KeptPlacement = Placement | SpooledPlacement | None


@dataclass(frozen=True)
class Rule:
    """The parts into which a space is divided, the cluster of each, and the map, if any.

    A row goes to the nearest prototype of a `Search`, or to the likeliest Gaussian of a `Mixture`.
    """

    space: Space
    som: Map | None
    parts: Search | Mixture
    part_clusters: Ints
    """Each part's cluster. Every number from 0 to the highest has at least one part."""
    basis: Basis | None = None
    """What the refined method chose, and why."""

    @property
    def n_clusters(self) -> int:
        return int(self.part_clusters.max()) + 1

    @property
    def mixture(self) -> Mixture | None:
        """The parts, if they are Gaussians and so give probabilities."""
        return self.parts if isinstance(self.parts, Mixture) else None

    @property
    def places(self) -> Floats:
        """The (parts, features) at the middle of each part."""
        parts = self.parts
        return parts.prototypes if isinstance(parts, Search) else parts.features_at(parts.means)

    @cached_property
    def parts_are_units(self) -> bool:
        """Whether the parts are the map's units, so that one search finds both."""
        if self.som is None or isinstance(self.parts, Mixture):
            return False
        return np.array_equal(self.parts.prototypes, self.som.codebook)

    @cached_property
    def map_search(self) -> Search | None:
        """The search for each row's best-matching unit."""
        return None if self.som is None else Search(self.som.codebook, self.space)

    @property
    def effort(self) -> float:
        """The `effort` of a pass that places rows."""
        return (self.map_search or self.parts).effort

    def clusters(self, values: Floats) -> Ints:
        """Each row's cluster, and nothing else of its place."""
        return look_up(self.part_clusters, self.parts.nearest(values))

    def place(self, values: Floats, confidence: bool = True) -> Placement:
        """Each row's place. Without `confidence` there is no runner-up either, which is quicker."""
        if self.map_search is None:
            return Placement(self.clusters(values))
        units = self.map_search.nearest(values)
        if self.parts_are_units:
            return Placement(look_up(self.part_clusters, units), units)
        if not (confidence and self.mixture):
            return Placement(self.clusters(values), units)
        clusters, runner_up, probability = self.mixture.classify(values, self.part_clusters)
        return Placement(clusters, units, runner_up, probability)

    def place_rows(self, rows: Rows, confidence: bool = True) -> Placement:
        """`place` for all rows, on threads."""
        if not rows.n_rows:
            return self.place(np.empty((0, rows.n_columns), np.float32), confidence)
        blocks = rows.reduce(
            lambda block: [self.place(block.values, confidence)], operator.add, self.effort
        )
        return Placement.joined(blocks)

    def place_to_keep(self, rows: Rows, confidence: bool) -> KeptPlacement:
        """`place` for all rows, kept where they are: in memory or in a file. Otherwise None."""
        if not isinstance(rows, SpooledRows):
            return self.place_rows(rows, confidence) if is_resident(rows) else None
        example = self.place(np.empty((0, rows.n_columns), np.float32), confidence)
        kept = SpooledResults(example.records().dtype, rows.folder)

        def in_block(block: Block) -> None:
            kept.write(block.start, self.place(block.values, confidence).records())

        rows.reduce(in_block, lambda *_: None, self.effort)
        return SpooledPlacement(kept, rows.n_rows, np.arange(self.n_clusters))

    def renumbered(self, numbers: Ints) -> "Rule":
        """The rule with cluster i called `numbers[i]`. Clusters of one number are merged.

        Only the table changes. Reordering the parts could break ties differently, and move rows.
        """
        return replace(self, part_clusters=numbers[self.part_clusters])

    def keeping(self, clusters: Ints) -> "Rule":
        """The rule with only these rising `clusters`. Other rows go to the next best part."""
        kept = np.flatnonzero(np.isin(self.part_clusters, clusters))
        table = np.searchsorted(clusters, self.part_clusters[kept])
        if isinstance(self.parts, Mixture):
            return replace(self, parts=self.parts.subset(kept), part_clusters=table)
        return replace(
            self, parts=Search(self.parts.prototypes[kept], self.space), part_clusters=table
        )


def look_up(entries: Ints, positions: Ints) -> Ints:
    """`entries[positions]` as int32, where position -1 gives -1.

    >>> look_up(np.array([7, 8]), np.array([1, -1, 0])).tolist()
    [8, -1, 7]
    """
    return np.append(entries, -1).astype(np.int32)[positions]
