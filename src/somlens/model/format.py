"""The model file's schema, and the upgrades to it from every older version.

The records here are the format, and no other class is. Each is made from the classes of the day by
`of`, and gives them back by `build`, which checks all that a kernel would trust. A field with a
default may be absent from a file. Any other change to a released version needs an upgrade.
"""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import msgspec
import numpy as np
from msgspec.structs import asdict
from numpy import ndarray

from somlens.columns import kinds
from somlens.columns.baseline import Counts
from somlens.columns.overrides import Overrides
from somlens.columns.plan import Column, Plan
from somlens.columns.scale import Scale
from somlens.columns.usual import Usual
from somlens.files.notation import Notation
from somlens.learn.choosing import KChoice, KScore
from somlens.learn.mixture import Mixture
from somlens.learn.refined import Basis
from somlens.learn.sketch import Sketch, Sums
from somlens.learn.som.grid import Grid
from somlens.learn.som.map import Map
from somlens.learn.som.settings import SOMSettings
from somlens.model import version1
from somlens.model.clusterers import Borrowed
from somlens.model.history import Change, Edit, Migration
from somlens.model.model import Model
from somlens.model.recipe import Recipe
from somlens.model.rule import Rule
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

UPGRADES: list[Callable[[dict[str, Any], dict[str, ndarray]], dict[str, Any]]] = [version1.upgraded]
"""Entry i takes a document of version i + 1, and gives the same model in the next version."""
VERSION = len(UPGRADES) + 1


class Record(msgspec.Struct):
    """A JSON object. An `ndarray` field holds the name of a member of the archive."""

    @classmethod
    def of(cls, source: Any, /, **given: Any) -> Self:
        """The record whose fields are as `given`, or else `source`'s attributes of their names."""
        names = (name for name in cls.__struct_fields__ if name not in given)
        return cls(**{name: getattr(source, name) for name in names}, **given)


def checked(
    name: str, array: Any, shape: tuple[int, ...], least: float = -np.inf, below: float = np.inf
) -> Any:
    """`array`, if it has this shape and range. With `below`, it must hold whole numbers."""
    if np.shape(array) != shape or not np.size(array):
        raise ValueError(f"wrong shape of {name}")
    whole = below == np.inf or np.asarray(array).dtype.kind in "iu"
    if not (whole and (np.isfinite(array) & (least <= array) & (array < below)).all()):
        raise ValueError(f"impossible values in {name}")
    return array


# What all estimators share.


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


# The kinds of column.


class ScaleRecord(Record):
    low: float
    high: float
    floor: float
    ceiling: float
    log_shift: float | None
    least: float
    greatest: float
    capped: int = 0
    sampled: bool = False


class NotationRecord(Record, omit_defaults=True):
    form: Literal["amount", "duration", "date", "scale", "tick"] = "amount"
    decimal: Literal["", ".", ","] = ""
    symbol: str = ""
    multipliers: bool = False
    day_first: bool | None = False
    as_of: Annotated[float, msgspec.Meta(ge=-719_162, lt=2_932_897)] = 0.0
    """Days since 1970, within the years 1 to 9999."""
    labels: tuple[str, ...] = ()
    values: tuple[float, ...] = ()
    missing: tuple[str, ...] = ()
    codes: tuple[float, ...] = ()


class KindRecord(Record, tag_field="kind"):
    """The fields of a kind of column, under their own names."""

    builds: ClassVar[type[kinds.Kind]]

    def build(self) -> kinds.Kind:
        return self.builds(**asdict(self))


class SkippedRecord(KindRecord, tag="skipped"):
    builds = kinds.Skipped
    cause: Literal["identifier", "date", "text", "constant", "blank", "other", "unread", "result"]
    constant: float | None = None
    is_padded: bool = True


class NumberRecord(KindRecord, tag="number"):
    builds = kinds.Number
    scale: ScaleRecord
    cv: float | None = None
    notation: NotationRecord = msgspec.field(default_factory=NotationRecord)
    assumed: tuple[tuple[Literal["blank", "limit", "footnote"], str], ...] = ()

    def build(self) -> kinds.Kind:
        built: dict[str, Any] = {
            "scale": Scale(**asdict(self.scale)),
            "notation": Notation(**asdict(self.notation)),
        }
        return self.builds(**asdict(self) | built)


class TickRecord(NumberRecord, tag="tick"):
    builds = kinds.Tick


class OrdinalRecord(NumberRecord, tag="ordinal"):
    builds = kinds.Ordinal
    is_pair: bool = False


class DurationRecord(NumberRecord, tag="duration"):
    builds = kinds.Duration


class DateRecord(NumberRecord, tag="date"):
    builds = kinds.Date


class NumberFlagRecord(NumberRecord, tag="number_flag"):
    builds = kinds.NumberFlag


class CategoryRecord(KindRecord, tag="category"):
    builds = kinds.Category
    levels: tuple[str, ...]
    counts: tuple[float, ...]
    max_indicators: int = 30
    missing: tuple[str, ...] = ()
    has_numbers: bool = False


class FlagRecord(CategoryRecord, tag="flag"):
    builds = kinds.Flag


class OptionsRecord(KindRecord, tag="options"):
    builds = kinds.Options
    levels: tuple[str, ...]
    shares: tuple[float, ...]
    separator: str
    missing: tuple[str, ...] = ()


AnyKind = (
    SkippedRecord | NumberRecord | NumberFlagRecord | TickRecord | OrdinalRecord | DurationRecord
    | DateRecord | CategoryRecord | FlagRecord | OptionsRecord
)  # fmt: skip
_KIND_RECORDS = {record.builds: record for record in get_args(AnyKind)}


class ColumnRecord(Record):
    name: str
    kind: AnyKind
    use: Literal["fit", "describe", "skip", "truth", "weight", "label"]
    reason: str = ""
    blanks: int = 0
    repeats: tuple[str, ...] = ()

    @classmethod
    def of_column(cls, column: Column) -> Self:
        record = _KIND_RECORDS[type(column.kind)]
        return cls.of(column, kind=msgspec.convert(column.kind, record, from_attributes=True))

    def build(self) -> Column:
        return Column(
            self.name, self.kind.build(), self.use, self.reason, self.blanks, self.repeats
        )


class PlanRecord(Record):
    columns: list[ColumnRecord]
    n_rows: int
    named: bool
    variances: Annotated[tuple[float, ...], msgspec.Meta(min_length=1)]

    def build(self) -> Plan:
        columns = tuple(column.build() for column in self.columns)
        return Plan(columns, self.n_rows, self.named, self.variances)


class UsualRecord(Record):
    median: float
    ranges: Annotated[tuple[tuple[float, float], ...], msgspec.Meta(min_length=1)]


class HistogramRecord(Record):
    """The fitted rows of one column, by bin or by level, for drift."""

    name: str
    cuts: tuple[float, ...] | None
    counts: ndarray
    mean: float | None
    usual: UsualRecord | None = None

    @classmethod
    def of_counts(cls, counts: Counts) -> Self:
        return cls.of(counts, usual=counts.usual and UsualRecord.of(counts.usual))

    def build(self, column: Column) -> Counts:
        if self.name != column.name or (self.cuts is None) != bool(column.kind.levels):
            raise ValueError("the baseline does not match its columns")
        bins = len(column.kind.levels if self.cuts is None else self.cuts) + 2
        checked("baseline", self.mean or 0, ())
        counts = checked("baseline", self.counts, (bins,), 0, 2**63)
        usual = Usual(**asdict(self.usual)) if self.usual and column.kind.is_amount else None
        return Counts(self.name, self.cuts, counts, self.mean, usual)


# The rule, and its kinds of part.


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


# What was asked for, and what was found on the way.


class MapSettingsRecord(Record):
    shape: str | tuple[int, int]
    topology: str
    toroidal: bool
    algorithm: str
    neighborhood: str
    init: str | None
    """None where `init_codebook` was given."""
    init_codebook: ndarray | None
    n_epochs: str | int
    sigma: str | tuple[float, float]
    subsample: str | bool
    schedule: str
    n_steps: int | None
    learning_rate: str | float | tuple[float, float]
    shrinkage: float = 0.0

    @classmethod
    def of_settings(cls, settings: SOMSettings) -> Self:
        if isinstance(settings.init, str):
            return cls.of(settings, init_codebook=None)
        return cls.of(settings, init=None, init_codebook=settings.init)

    def build(self) -> SOMSettings:
        given = asdict(self)
        codebook = given.pop("init_codebook")
        given["init"] = self.init or codebook
        return SOMSettings(**given)


class OverridesRecord(Record):
    use: tuple[str | int, ...] | None = None
    ignore: tuple[str | int, ...] = ()
    describe: tuple[str | int, ...] = ()
    categorical: tuple[str | int, ...] = ()
    truth: str | None = None
    sample_weight: str | None = None
    numeric: tuple[str | int, ...] = ()
    missing: tuple[tuple[str | int, tuple[str | int | float | bool, ...]], ...] = ()
    ordinal: tuple[tuple[str | int, tuple[str | int | float | bool, ...]], ...] = ()
    as_of: str | None = None
    label: str | None = None


class BorrowedRecord(Record):
    name: str
    takes_k: bool
    parameters: dict[str, bool | int | float | str | None] | None


class RecipeRecord(Record):
    n_clusters: int | Literal["auto"] | tuple[int, int]
    method: str
    weighting: str | list[tuple[str | int, float | str]]
    metric: str
    som: MapSettingsRecord | None
    columns: OverridesRecord
    seed: int
    clusterer: str | BorrowedRecord = "kmeans"

    @classmethod
    def of_recipe(cls, recipe: Recipe) -> Self:
        weighting, clusterer = recipe.weighting, recipe.clusterer
        return cls.of(
            recipe,
            weighting=weighting if isinstance(weighting, str) else list(weighting.items()),
            som=recipe.som and MapSettingsRecord.of_settings(recipe.som),
            columns=OverridesRecord.of(recipe.columns),
            clusterer=clusterer if isinstance(clusterer, str) else BorrowedRecord.of(clusterer),
        )

    def build(self) -> Recipe:
        built: dict[str, Any] = {
            "weighting": self.weighting
            if isinstance(self.weighting, str)
            else dict(self.weighting),
            "som": self.som and self.som.build(),
            "columns": Overrides(**asdict(self.columns)),
        }
        if not isinstance(self.clusterer, str):
            built["clusterer"] = Borrowed(**asdict(self.clusterer))
        return Recipe(**asdict(self) | built)


class ChoiceRecord(Record):
    k: int
    runners_up: tuple[int, ...]
    scores: ndarray
    """A row for each k: k, its evidence, its silhouette and its Davies-Bouldin index."""

    @classmethod
    def of_choice(cls, choice: KChoice) -> Self:
        scores = [(s.k, s.evidence, s.silhouette, s.davies_bouldin) for s in choice.scores]
        return cls.of(choice, scores=np.reshape(scores, (-1, 4)))

    def build(self) -> KChoice:
        scores = tuple(KScore(int(k), *map(float, rest)) for k, *rest in self.scores.tolist())
        return KChoice(self.k, self.runners_up, scores)


class EditRecord(Record):
    action: Literal["merge", "split", "recut"]
    clusters: tuple[int, ...]
    n_clusters: int


class ChangeRecord(Record):
    cluster: int
    feature: str
    then: float
    now: float


class MigrationRecord(Record):
    moves: ndarray
    old_names: tuple[str, ...]
    is_refit: bool
    changes: tuple[ChangeRecord, ...]

    @classmethod
    def of_migration(cls, migration: Migration) -> Self:
        return cls.of(migration, changes=tuple(map(ChangeRecord.of, migration.changes)))

    def build(self, n_clusters: int) -> Migration:
        moves = checked("moves", self.moves, (len(self.moves), 3), 0, 2**63)
        clusters = np.array([*moves[:, 1], *(change.cluster for change in self.changes)])
        checked("moves", moves[:, 0], (len(moves),), 0, len(self.old_names))
        checked("moves", clusters, clusters.shape, 0, n_clusters)
        changes = tuple(Change(**asdict(change)) for change in self.changes)
        return Migration(moves, self.old_names, n_clusters, self.is_refit, changes)


# The estimators.


class EstimatorRecord(Record, tag_field="estimator"):
    @property
    def estimator(self) -> str:
        """The name of the public class."""
        return str(self.__struct_config__.tag)


class SketchRecord(Record):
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
    def of_sketch(cls, sketch: Sketch) -> Self:
        points, recent = sketch.points, sketch.recent._asdict()
        return cls.of(sketch, points=points.values, weights=points.weights, **recent)

    def build(self, count: int, n_features: int) -> Sketch:
        """The sketch of `count` prototypes."""
        size = len(self.points)
        if self.points.shape != (0, n_features) or self.weights.shape != (0,):
            checked("points", np.where(np.isnan(self.points), 0, self.points), (size, n_features))
            checked("weights", self.weights, (size,), least=0)
        denominators, held = (
            checked("weights", own, (count, n_features if own.shape[1] > 1 else 1), least=0)
            for own in (self.denominators, self.held)
        )
        sums = checked("sums", self.sums, (count, n_features))
        return Sketch(
            ArrayRows(self.points, self.weights),
            Sums(sums, denominators, checked("mass", self.mass, (count,), least=0)),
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
    sketch: SketchRecord | None = None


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
