"""The records of what places a row: the space, the map, and the rule with its kinds of part."""

from typing import Any, Literal, Self

import numpy as np
from msgspec.structs import asdict
from numpy import ndarray

from somlens.learn.mixture import Mixture
from somlens.learn.refined import Basis
from somlens.learn.som.grid import Grid
from somlens.learn.som.map import Map
from somlens.model.format import Record, checked
from somlens.model.rule import Rule
from somlens.rows.search import Search, Space


class SpaceRecord(Record):
    metric: Literal["euclidean", "manhattan", "cosine"]
    feature_weights: ndarray | None

    def build(self, n_features: int) -> Space:
        space = Space(self.metric, self.feature_weights)
        checked("feature weights", space.weights(n_features), (n_features,), least=0)
        return space


class MapRecord(Record):
    shape: tuple[int, int]
    topology: str
    toroidal: bool
    codebook: ndarray
    hits: ndarray
    errors: ndarray

    @classmethod
    def of_map(cls, som: Map) -> Self:
        grid = som.grid
        return cls.of(som, shape=grid.shape, topology=grid.topology, toroidal=grid.toroidal)

    def build(self, n_features: int) -> Map:
        grid = Grid(self.shape, self.topology, self.toroidal)
        return Map(
            grid,
            checked("codebook", self.codebook, (grid.n_units, n_features)),
            checked("hits", self.hits, (grid.n_units,), least=0),
            checked("errors", self.errors, (self.errors.size,), least=0),
        )


class PartsRecord(Record, tag_field="kind"):
    pass


class UnitsRecord(PartsRecord, tag="units"):
    """The parts are the map's units."""

    def build(self, space: Space, som: Map, n_features: int) -> Search:
        return Search(som.codebook, space)


class CentresRecord(PartsRecord, tag="centres"):
    centres: ndarray

    def build(self, space: Space, som: Map | None, n_features: int) -> Search:
        return Search(checked("centres", self.centres, (len(self.centres), n_features)), space)


class GaussiansRecord(PartsRecord, tag="gaussians"):
    origin: ndarray
    axes: ndarray
    log_shares: ndarray
    means: ndarray
    precisions: ndarray
    sharpness: ndarray | None = None

    def build(self, space: Space, som: Map | None, n_features: int) -> Mixture:
        mixture = Mixture(space.weights(n_features), **asdict(self))
        if self.sharpness is not None:
            checked("sharpness", self.sharpness, (len(self.sharpness), mixture.n_parts), least=0)
        with np.errstate(all="ignore"):
            odds = mixture.probabilities(self.origin[None], np.arange(mixture.n_parts))
        checked("mixture", odds, (1, mixture.n_parts))
        return mixture


class BasisRecord(Record):
    kind: Literal["kmeans", "mixture", "density"]
    crossings: dict[Literal["kmeans", "mixture", "density"], float]


class RuleRecord(Record):
    parts: UnitsRecord | CentresRecord | GaussiansRecord
    part_clusters: ndarray
    basis: BasisRecord | None = None

    @classmethod
    def of_rule(cls, rule: Rule) -> Self:
        if isinstance(rule.parts, Mixture):
            basis = rule.basis and BasisRecord.of(rule.basis)
            return cls.of(rule, parts=GaussiansRecord.of(rule.parts), basis=basis)
        centres = CentresRecord(centres=rule.parts.prototypes)
        return cls.of(rule, parts=UnitsRecord() if rule.parts_are_units else centres)

    def build(self, space: Space, som: Any, n_features: int, n_clusters: int) -> Rule:
        parts = self.parts.build(space, som, n_features)
        n_parts = parts.n_parts if isinstance(parts, Mixture) else len(parts.prototypes)
        table = checked("the parts' clusters", self.part_clusters, (n_parts,), 0, n_clusters)
        if len(np.unique(table)) < n_clusters:
            raise ValueError("a cluster has no part")
        return Rule(space, som, parts, table, Basis(**asdict(self.basis)) if self.basis else None)
