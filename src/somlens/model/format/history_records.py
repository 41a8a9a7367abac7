"""The records of where a model came from: its recipe, choice of k, edits and migration."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta, convert
from msgspec.structs import asdict
from numpy import ndarray

from somlens.columns.overrides import Overrides
from somlens.learn.choosing import KChoice, KScore
from somlens.learn.som.settings import SOMSettings
from somlens.model.clusterers import Borrowed
from somlens.model.drift import Drift
from somlens.model.format import Record, checked
from somlens.model.history import Change, Migration
from somlens.model.recipe import Recipe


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


class ShiftRecord(Record):
    subject: str
    then: Annotated[float, Meta(ge=0)]
    now: Annotated[float, Meta(ge=0)]
    flagged: bool


class ColumnDriftRecord(Record):
    column: str
    shift: ShiftRecord
    mean_then: float | None
    mean_now: float | None
    new_values: tuple[str, ...]
    spread: tuple[ShiftRecord, ...]


class DriftRecord(Record):
    n_rows: int
    clusters: tuple[ShiftRecord, ...]
    mix_p_value: float
    columns: tuple[ColumnDriftRecord, ...]
    verdict: str

    def build(self, n_clusters: int) -> Drift:
        checked("drift", np.array([own.now for own in self.clusters]), (n_clusters,))
        return convert(self, Drift, from_attributes=True)


class MigrationRecord(Record):
    moves: ndarray
    old_names: tuple[str, ...]
    is_refit: bool
    changes: tuple[ChangeRecord, ...]
    drift: DriftRecord | None = None

    @classmethod
    def of_migration(cls, migration: Migration) -> Self:
        return convert(migration, cls, from_attributes=True)

    def build(self, n_clusters: int) -> Migration:
        moves = checked("moves", self.moves, (len(self.moves), 3), 0, 2**63)
        clusters = np.array([*moves[:, 1], *(change.cluster for change in self.changes)])
        checked("moves", moves[:, 0], (len(moves),), 0, len(self.old_names))
        checked("moves", clusters, clusters.shape, 0, n_clusters)
        changes = tuple(Change(**asdict(change)) for change in self.changes)
        drift = self.drift.build(n_clusters) if self.drift else None
        return Migration(moves, self.old_names, n_clusters, self.is_refit, changes, drift)
