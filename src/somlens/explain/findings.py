"""Everything there is to say about a clustering, found once and kept as plain data.

A new finding is a module that computes it, a field of `Findings`, and a section in
`views/templates`. It then reaches `--json` and the file that `somlens name` redraws from.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

from somlens.explain.bins import bin_columns
from somlens.explain.contrasts import Contrast, contrasts_of
from somlens.explain.distributions import Distribution, Pair, distributions_of, pairs_of
from somlens.explain.members import Members, members_of
from somlens.explain.observations import Observations
from somlens.explain.picture import Picture, component_scores, picture_of
from somlens.explain.profiles import Profile, profiles_of
from somlens.explain.separation import separation_of
from somlens.explain.solutions import Recutter, Solution, solutions_of
from somlens.explain.trust import (
    MapQuality,
    ScoredConfusion,
    Stability,
    confusion_of,
    evidence_for_k,
    map_quality,
    sketch_of,
    stability_of,
)
from somlens.explain.unusual import Unusual
from somlens.explain.verdict import advice_on, confirmed, reason_for, verdict_on, warnings_on
from somlens.learn.choosing import KChoice
from somlens.model.model import Model

T = TypeVar("T")

# These fields are left out of `--json`, or appear there in another form.
_NOT_IN_JSON = {
    "source",
    "weighted",
    "choice",
    "confusion",
    "picture",
    "distributions",
    "members",
    "solutions",
}
# A report has room for this many clusters, and compares them on this many columns of each use.
MOST_CLUSTERS, MOST_COMPARED = 48, 40
# Each rule of thumb costs many passes over the sample, so only the first clusters get one.
MOST_RULES = 100


@dataclass(frozen=True)
class Findings:
    """What a table's rows show about a model. What the model holds, such as names, is not here."""

    source: str
    n_rows: int
    verdict: str
    advice: str
    """What to do about the verdict."""
    separation: str
    """The verdict in a word: "separate", "overlapping", "cloud" or "column"."""
    reason: str
    """Which kind of answer the refined method took, and why."""
    warnings: tuple[str, ...]
    """The gravest first."""
    n_sampled: int
    """The rows behind profiles and contrasts. Sizes and `confusion` count every row."""
    weighted: bool
    """Whether sample weights count in the shares and medians."""
    profiles: tuple[Profile, ...]
    contrasts: tuple[Contrast, ...]
    distributions: tuple[Distribution, ...]
    pairs: tuple[Pair, ...]
    members: Members | None
    unusual: Unusual
    near_border: float
    stability: Stability | None
    choice: KChoice | None
    map: MapQuality | None
    confusion: ScoredConfusion | None
    picture: Picture
    solutions: tuple[Solution, ...]
    """This and the neighbouring numbers of clusters. Only a report has them."""

    def to_json(self, model: Model) -> dict[str, Any]:
        """The findings in plain numbers, strings, lists and dicts, as `--json` prints them."""
        data: dict[str, Any] = {
            "n_rows": self.n_rows,
            "n_clusters": model.n_clusters,
            "sizes": [profile.size for profile in self.profiles],
            "names": list(model.names),
            "basis": _plain(model.rule.basis),
            "edits": [asdict(edit) | {"clusters": list(edit.clusters)} for edit in model.edits],
            "migration": model.migration and model.migration.to_json(),
            "columns_used": model.plan.used,
            "feature_weights": model.plan.column_weights(model.feature_weights),
        }
        if drift := model.migration and model.migration.drift:
            data["drift"] = drift.to_json(model)
        if scored := self.confusion:
            table = dict(zip(scored.classes, map(list, scored.counts), strict=True))
            data |= {"accuracy": scored.accuracy, "ari": scored.ari, "confusion": table}
        for field in fields(self):
            if field.name not in _NOT_IN_JSON:
                data[field.name] = _plain(getattr(self, field.name))
        data["profiles"] = [
            {"cluster": cluster, "name": name}
            | data["profiles"][cluster]
            | {"typical": self.members.typical(cluster) if self.members else []}
            for cluster, name in enumerate(model.names)
        ]
        data["unusual"]["complete"] = True  # Every row is looked at.
        return data | {"k_scores": self.choice and _plain(self.choice.scores)}


class Start(Protocol):
    """Takes a task, which it may begin elsewhere, and returns what gives the task's result."""

    def __call__(self, task: Callable[[], T], /) -> Callable[[], T]: ...


def later(task: Callable[[], T], /) -> Callable[[], T]:
    """The `Start` that leaves a task until its result is asked for."""
    return task


def findings_from(
    model: Model,
    observed: Observations,
    refits: bool = True,
    other_k: bool = False,
    start: Start = later,
) -> Findings:
    """The findings. `refits=False` skips stability, map quality and the evidence for a given k."""
    sample, small = observed.checked_sample, observed.small_sample
    refitting = start(lambda: stability_of(model, small)) if refits else None
    recutter = Recutter(model, observed) if other_k and model.recipe.can_recut else None
    neighbours = start(recutter.neighbours) if recutter else list
    sketch = sketch_of(model, observed)
    choice = model.choice or (evidence_for_k(model, sketch) if refits else None)
    favoured = recutter.favoured(choice) if recutter else []

    fitted, described = bin_columns(model.plan, sample)
    profiles = profiles_of(sample, fitted, described, MOST_RULES)
    contrasts = contrasts_of([*fitted, *described])
    ranks = {name: at for at, name in enumerate(dict.fromkeys(line.column for line in contrasts))}
    fitted, described = (
        sorted((column for column in own if column.name in ranks), key=lambda c: ranks[c.name])
        for own in (fitted, described)
    )
    n_shown = min(model.n_clusters, MOST_CLUSTERS)
    compared = fitted[:MOST_COMPARED] + described[:MOST_COMPARED]

    # Once clusters are merged or split by hand, their number is no longer a method's to judge.
    rivals = choice if model.origins is None and model.recipe.takes_k else None

    scores = component_scores(model, small)
    picture, marks = picture_of(model, observed, scores, list(ranks), described)
    separation = separation_of(model, small, sketch)
    stability = refitting() if refitting else None
    separation = confirmed(separation, stability)
    steadiness = stability.clusters if stability else (None,) * model.n_clusters
    own = Solution(profiles, steadiness, replace(picture, planes=()), ())
    return Findings(
        source=observed.source,
        n_rows=observed.n_rows,
        verdict=verdict_on(model.n_clusters, separation, stability, rivals),
        advice=advice_on(model.n_clusters, separation, stability, rivals),
        separation=separation.kind,
        reason=reason_for(model.rule.basis),
        warnings=warnings_on(model, observed.n_rows, profiles, observed.unusual, stability),
        n_sampled=len(sample.clusters),
        weighted=not np.array_equal(sample.mass, sample.sizes),
        profiles=profiles,
        contrasts=contrasts,
        distributions=distributions_of(compared, n_shown),
        pairs=pairs_of(compared, scores, small, n_shown),
        members=members_of(model, sample, marks),
        unusual=observed.unusual,
        near_border=separation.near_border,
        stability=stability,
        choice=choice,
        map=map_quality(model, small, picture.counts) if refits else None,
        confusion=confusion_of(observed.classes, model.n_clusters),
        picture=picture,
        solutions=solutions_of(model, sample, own, marks, neighbours() + favoured),
    )


def profile_frame(model: Model, observed: Observations) -> pl.DataFrame:
    """A row for each cluster: its name, its size, and its traits and rule in words."""
    sample = observed.checked_sample
    return pl.DataFrame(
        {
            "cluster": profile.cluster,
            "name": model.names[profile.cluster],
            "size": profile.size,
            "share": profile.share,
            "traits": "; ".join(map(str, profile.traits + profile.described)),
            "rule": profile.rule and str(profile.rule),
            "rule_precision": profile.rule and profile.rule.precision,
            "rule_coverage": profile.rule and profile.rule.coverage,
            "label": profile.label,
        }
        for profile in profiles_of(sample, *bin_columns(model.plan, sample))
    )


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
