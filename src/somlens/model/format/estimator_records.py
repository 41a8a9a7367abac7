"""The record of each estimator, which is the whole document of a model file."""

from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec.structs import asdict
from numpy import ndarray

from somlens.learn.coreset import Coreset, RunningSums
from somlens.model.format import Record, checked
from somlens.model.format.column_records import ColumnRecord, HistogramRecord, PlanRecord
from somlens.model.format.history_records import (
    ChoiceRecord,
    EditRecord,
    MigrationRecord,
    RecipeRecord,
)
from somlens.model.format.rule_records import MapRecord, RuleRecord, SpaceRecord
from somlens.model.history import Edit
from somlens.model.model import Model
from somlens.rows.local import ArrayRows


class EstimatorRecord(Record, tag_field="estimator"):
    @property
    def estimator(self) -> str:
        """The name of the public class."""
        return str(self.__struct_config__.tag)


class CoresetRecord(Record):
    points: ndarray
    weights: ndarray
    sums: ndarray
    denominators: ndarray
    mass: ndarray
    held: ndarray
    noise: float
    strain: float
    n_rows: Annotated[int, msgspec.Meta(ge=0)]

    @classmethod
    def of_coreset(cls, coreset: Coreset) -> Self:
        points, recent = coreset.points, coreset.recent._asdict()
        return cls.of(coreset, points=points.values, weights=points.weights, **recent)

    def build(self, count: int, n_features: int) -> Coreset:
        """The coreset of `count` prototypes."""
        size = len(self.points)
        if self.points.shape != (0, n_features) or self.weights.shape != (0,):
            checked("points", np.where(np.isnan(self.points), 0, self.points), (size, n_features))
            checked("weights", self.weights, (size,), least=0)
        denominators, held = (
            checked("weights", own, (count, n_features if own.shape[1] > 1 else 1), least=0)
            for own in (self.denominators, self.held)
        )
        sums = checked("sums", self.sums, (count, n_features))
        return Coreset(
            ArrayRows(self.points, self.weights),
            RunningSums(sums, denominators, checked("mass", self.mass, (count,), least=0)),
            held,
            checked("noise", self.noise, (), least=0),
            checked("strain", self.strain, (), least=0),
            self.n_rows,
        )


class PrototypesRecord(EstimatorRecord, kw_only=True):
    parameters: dict[str, bool | int | float | str | tuple[Any, ...] | None]
    array_parameters: dict[str, ndarray]
    n_features: int
    feature_names: list[str] | None
    space: SpaceRecord
    factor: float
    """The power of two by which rows are multiplied before they are measured."""
    blank_columns: list[int] = msgspec.field(default_factory=list)
    n_rows: Annotated[int, msgspec.Meta(ge=0)] = 0
    coreset: CoresetRecord | None = None


class KMeansRecord(PrototypesRecord, tag="KMeans"):
    centres: ndarray
    inertia: float | Literal["inf"]
    n_iter: int
    mass: ndarray | None = None
    lengths: ndarray | None = None


class SOMRecord(PrototypesRecord, tag="SOM"):
    som: MapRecord


class ClusteringRecord(EstimatorRecord, tag="SOMClustering"):
    recipe: RecipeRecord
    plan: PlanRecord
    space: SpaceRecord
    som: MapRecord | None
    rule: RuleRecord
    centres: ndarray
    sizes: ndarray
    n_rows: int
    unit_clusters: ndarray | None
    names: tuple[str, ...]
    baseline: list[HistogramRecord]
    choice: ChoiceRecord | None = None
    alternatives: tuple[RuleRecord, ...] = ()
    edits: tuple[EditRecord, ...] = ()
    origins: ndarray | None = None
    migration: MigrationRecord | None = None

    @classmethod
    def of_model(cls, model: Model) -> Self:
        columns = list(map(ColumnRecord.of_column, model.plan.columns))
        return cls.of(
            model,
            recipe=RecipeRecord.of_recipe(model.recipe),
            plan=PlanRecord.of(model.plan, columns=columns),
            space=SpaceRecord.of(model.space),
            som=model.som and MapRecord.of_map(model.som),
            rule=RuleRecord.of_rule(model.rule),
            alternatives=tuple(map(RuleRecord.of_rule, model.alternatives)),
            baseline=list(map(HistogramRecord.of_counts, model.baseline)),
            choice=model.choice and ChoiceRecord.of_choice(model.choice),
            edits=tuple(map(EditRecord.of, model.edits)),
            migration=model.migration and MigrationRecord.of_migration(model.migration),
        )

    def build(self) -> Model:
        plan, k = self.plan.build(), len(self.names)
        d = len(plan.features)
        space, som = self.space.build(d), self.som.build(d) if self.som else None
        if som:
            checked("unit clusters", self.unit_clusters, som.hits.shape, 0, k)
        sizes = checked("sizes", self.sizes, (k,), 0, self.n_rows + 1)
        # Format 1 has no counts of described columns.
        watched = plan.fitted + plan.described[: len(self.baseline) - len(plan.fitted)]
        pairs = zip(self.baseline, watched, strict=True)
        histograms = tuple(histogram.build(column) for histogram, column in pairs)
        if self.origins is not None:
            n_parts = self.rule.part_clusters.size
            checked("origins", self.origins, (n_parts,), 0, n_parts)
        return Model(
            recipe=self.recipe.build(),
            plan=plan.with_weights(space.weights(d)),
            rule=self.rule.build(space, som, d, k),
            centres=checked("centres", self.centres, (k, d)),
            sizes=sizes,
            n_rows=self.n_rows,
            unit_clusters=self.unit_clusters,
            names=self.names,
            choice=self.choice.build() if self.choice else None,
            alternatives=tuple(
                rule.build(self.space.build(d), som, d, len(np.unique(rule.part_clusters)))
                for rule in self.alternatives
            ),
            baseline=histograms,
            edits=tuple(Edit(**asdict(edit)) for edit in self.edits),
            origins=self.origins,
            migration=self.migration.build(k) if self.migration else None,
        )


AnyEstimator = KMeansRecord | SOMRecord | ClusteringRecord
