"""Everything there is to say about a clustering, found once and kept as plain data."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from somlens.arrays import Ints
from somlens.columns.levels import in_natural_order
from somlens.errors import InputError
from somlens.explain.contrasts import Contrast, contrasts_of
from somlens.explain.observations import Observations
from somlens.explain.picture import Picture, component_scores, map_picture, scatter_picture
from somlens.explain.profiles import Profile, bin_columns, profiles_of
from somlens.explain.sample import Sample
from somlens.explain.stability import Stability, border_share, stability_of
from somlens.explain.unusual import Unusual, unusual_of
from somlens.explain.verdict import verdict_on, warnings_on
from somlens.learn.agreement import Confusion
from somlens.learn.choosing import KChoice, choose_k
from somlens.learn.som.map import quantization_error, topographic_error
from somlens.model.model import Model
from somlens.rows.local import ArrayRows

# What refits, the scatter and the map's measures work on: rows, but fewer of a wide table.
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 2_000, 500, 50_000


@dataclass(frozen=True)
class MapQuality:
    shape: tuple[int, ...]
    topology: str
    quantization_error: float
    topographic_error: float
    empty_units: float
    """The share of units that no row falls in."""


@dataclass(frozen=True)
class Findings:
    model: Model
    source: str
    n_rows: int
    n_sampled: int
    """The rows behind profiles, rules and contrasts. Sizes and `confusion` count every row."""
    weighted: bool
    """Whether sample weights count in the shares and medians."""
    profiles: tuple[Profile, ...]
    contrasts: tuple[Contrast, ...]
    unusual: Unusual
    near_border: float
    stability: Stability | None
    choice: KChoice | None
    map: MapQuality | None
    confusion: Confusion | None
    picture: Picture
    verdict: str
    warnings: tuple[str, ...]
    """The gravest first."""

    def to_json(self) -> dict[str, Any]:
        """All but the model and the picture, in plain numbers, strings, lists and dicts."""
        plan, weights = self.model.plan, self.model.feature_weights
        return {
            "n_rows": self.n_rows,
            "n_clusters": len(self.profiles),
            "sizes": [profile.size for profile in self.profiles],
            "names": [profile.name for profile in self.profiles],
            "columns_used": [column.name for column in plan.fitted],
            "feature_weights": plan.column_weights(weights),
            **(_scored(self.confusion) if self.confusion else {}),
            "verdict": self.verdict,
            "warnings": list(self.warnings),
            "n_sampled": self.n_sampled,
            "profiles": [asdict(profile) for profile in self.profiles],
            "contrasts": [asdict(contrast) for contrast in self.contrasts],
            "unusual": asdict(self.unusual),
            "near_border": self.near_border,
            "stability": self.stability and asdict(self.stability),
            "k_scores": self.choice and [asdict(score) for score in self.choice.scores],
            "map": self.map and asdict(self.map),
        }


def findings_from(model: Model, rows: Observations, refits: bool = True) -> Findings:
    """`refits=False` leaves out stability, the map's quality and the evidence for a given k."""
    sample = _checked(rows.sample)
    fitted, described = (bin_columns(c, sample) for c in (model.plan.fitted, model.plan.described))
    profiles = profiles_of(sample, fitted, described, model.names)
    contrasts = contrasts_of([*fitted, *described])
    unusual = unusual_of(rows.ends, sample)

    few = _few(sample)
    scores = component_scores(model, few)
    near_border = border_share(scores, few)
    stability = stability_of(model, few) if refits else None
    choice = model.choice or (evidence_for_k(model, sample) if refits else None)

    order = [contrast.column for contrast in contrasts]
    if model.som is None:
        picture = scatter_picture(model, few, scores, order)
    else:
        picture = map_picture(model, rows.hits, order)
    return Findings(
        model=model,
        source=rows.source,
        n_rows=rows.n_rows,
        n_sampled=len(sample.clusters),
        weighted=not np.array_equal(sample.mass, sample.sizes),
        profiles=profiles,
        contrasts=contrasts,
        unusual=unusual,
        near_border=near_border,
        stability=stability,
        choice=choice,
        map=_quality(model, few, rows.hits) if refits and model.som else None,
        confusion=_confusion(rows.classes, model.n_clusters),
        picture=picture,
        verdict=verdict_on(model.n_clusters, near_border, stability, choice),
        warnings=warnings_on(model, rows.n_rows, profiles, unusual, stability),
    )


def profile_frame(model: Model, rows: Observations) -> pl.DataFrame:
    """A line for each cluster: its size, traits and rule, in words."""
    sample = _checked(rows.sample)
    fitted, described = (bin_columns(c, sample) for c in (model.plan.fitted, model.plan.described))
    return pl.DataFrame(
        {
            "cluster": profile.cluster,
            "name": profile.name,
            "size": profile.size,
            "share": profile.share,
            "traits": "; ".join(map(str, profile.traits + profile.described)),
            "rule": profile.rule and str(profile.rule),
            "rule_precision": profile.rule and profile.rule.precision,
            "rule_coverage": profile.rule and profile.rule.coverage,
        }
        for profile in profiles_of(sample, fitted, described, model.names)
    )


def evidence_for_k(model: Model, sample: Sample) -> KChoice:
    few, rng = _few(_checked(sample)), np.random.default_rng(model.recipe.seed)
    return choose_k(ArrayRows(few.features, few.weights), model.space, rng, model.som)


def _checked(sample: Sample) -> Sample:
    if not len(sample.clusters):
        raise InputError("No row has a cluster, so there is nothing to describe. Check the cells.")
    return sample


def _few(sample: Sample) -> Sample:
    return sample.thinned_to(MOST_CELLS, FEWEST_ROWS, MOST_ROWS)


def _quality(model: Model, sample: Sample, hits: Ints | None) -> MapQuality:
    assert model.som is not None
    rows, grid = ArrayRows(sample.features, sample.weights), model.som.grid
    return MapQuality(
        tuple(map(int, grid.shape)),
        grid.topology,
        float(quantization_error(rows, model.som, model.space)),
        float(topographic_error(rows, model.som, model.space)),
        float(np.mean(hits == 0)),
    )


def _confusion(classes: Counter[tuple[str, int]], n_clusters: int) -> Confusion | None:
    if not classes:
        return None
    names = {name: at for at, name in enumerate(in_natural_order(list({n for n, _ in classes})))}
    counts = np.zeros((len(names), n_clusters + 1), np.int64)
    for (name, cluster), count in classes.items():
        counts[names[name], cluster] = count
    return Confusion(tuple(names), tuple(range(n_clusters)), counts[:, :-1], counts[:, -1])


def _scored(confusion: Confusion) -> dict[str, Any]:
    table = dict(zip(confusion.classes, confusion.counts.tolist(), strict=True))
    return {"accuracy": confusion.accuracy, "ari": confusion.ari, "confusion": table}
