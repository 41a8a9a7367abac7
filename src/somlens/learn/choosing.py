"""Choosing the number of clusters, and saying whether there are any."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from somlens.arrays import Floats
from somlens.learn.kmeans import KMeansSettings, fit_kmeans
from somlens.learn.separation import count_islands, davies_bouldin, silhouette
from somlens.learn.sketch import sketch_of
from somlens.learn.som import Map
from somlens.progress import track
from somlens.rows.interface import Rows
from somlens.rows.search import Search
from somlens.rows.space import Space

_SAMPLE = 2048
_SILHOUETTE_ROWS = 512
_MOST_CLUSTERS = 15
_WORTHWHILE = 0.025
_PLAIN = Space()


@dataclass(frozen=True)
class KScore:
    """The evidence for one number of clusters."""

    k: int
    evidence: float
    silhouette: float
    davies_bouldin: float


@dataclass(frozen=True)
class KChoice:
    """The number chosen, the next best, and whether any gap parts the rows at all."""

    k: int
    runners_up: tuple[int, ...]
    clear: bool
    scores: tuple[KScore, ...]


def choose_k(
    rows: Rows, space: Space, rng: np.random.Generator, som_map: Map | None = None
) -> KChoice:
    """Choose k."""
    prototypes = rows.summary.mean[None] if som_map is None else som_map.codebook
    search = Search(prototypes, Space(feature_weights=space.feature_weights))
    sketch = sketch_of(rows, search, _SAMPLE, rng)
    n = sketch.rows.n_rows
    some = np.sort(rng.permutation(n)[:_SILHOUETTE_ROWS])
    distances = np.sqrt(Search(sketch.points[some], _PLAIN).all_costs(sketch.points[some]))
    scores, islands = [], 1
    for k in track(range(2, min(_MOST_CLUSTERS, max(n // 4, 2), n) + 1), "Choosing k"):
        fit = fit_kmeans(sketch.rows, _PLAIN, KMeansSettings(n_clusters=k, n_init=2), rng)
        if not fit.mass.all():
            break
        left = fit.inertia / sketch.weights.sum() + sketch.blur.trace()
        gap = float(np.log(_flat_error(sketch.variances, k) / left))
        width = silhouette(distances, fit.labels[some], sketch.weights[some])
        ratio = davies_bouldin(sketch.points, fit.labels, sketch.weights, fit.centres)
        scores.append(KScore(k, gap, width, ratio))
        islands = max(islands, count_islands(sketch, fit.labels, fit.centres))
    if not scores:
        return KChoice(1, (), False, ())
    peaks = [a.k for a, b in pairwise(scores) if b.evidence - a.evidence < _WORTHWHILE]
    k = max([*peaks, scores[-1].k][0], islands)
    return KChoice(k, tuple(j for j in peaks if j != k)[:2], islands > 1, tuple(scores))


def _flat_error(variances: Floats, k: int) -> float:
    counts = np.arange(1, len(variances) + 1)
    level = np.exp(((np.log(variances).cumsum() - 2 * np.log(k)) / counts).max())
    return float(np.minimum(variances, level).sum())
