"""Choosing the number of clusters, and saying whether there are any.

Two views of k-means cuts are combined. Counting the islands that clear gaps part is exact where
clusters are far apart, and blind where they touch. The gap statistic sees those that touch, but
drifts upwards on skewed or small tables. So k follows the gap statistic, at a price for each step
away from the number of islands.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from somlens.arrays import Floats
from somlens.kernels.dense import product
from somlens.learn.kmeans.stages import KMeansFit, KMeansSettings, fit_kmeans
from somlens.learn.projection import Sketch, sketch_of
from somlens.learn.separation import Islands, davies_bouldin, find_islands, silhouette
from somlens.learn.som.map import Map
from somlens.progress import track
from somlens.rows.interface import Rows
from somlens.rows.search import Search, Space

_SAMPLE = 2048  # rows
_TOL = 1e-3  # of k-means: only the size of a cut's error matters here
_SILHOUETTE_ROWS = 512  # it costs their square
_USUAL_CUTS = range(2, 15)  # always scored, if the rows are enough
_FINE_CUTS = (25, 40, 60)  # made only to count islands, in case there are many
_ROWS_PER_CLUSTER = 4  # on average, in the finest cut that is scored
_ROWS_PER_ISLAND = 12  # likewise for counting islands: finer cuts find gaps in any noise
_STEP_PRICE = 0.035  # a step must shrink the squared error by this share more than in flat noise
_CHANCE_PRICE = 2.0  # over the number of rows: more, since a few rows are easier to fit
_CHANCE_ERRORS = 3.0  # standard errors by which a clear gap statistic exceeds 0
_SMALL_ISLAND = 0.2  # of the largest: k-means gives a smaller one none of the further centres
_RIVALRY = 0.15  # a runner-up's evidence is at most this far below the best


@dataclass(frozen=True)
class KScore:
    """One number of clusters, judged on a k-means cut of a sample.

    The highest `evidence` is chosen. The two classic scores are only shown.
    """

    k: int
    evidence: float
    silhouette: float
    davies_bouldin: float


@dataclass(frozen=True)
class KChoice:
    """The number chosen, at most two close rivals, and whether any clear gap parts the rows."""

    k: int
    runners_up: tuple[int, ...]
    clear: bool
    scores: tuple[KScore, ...]


def choose_k(
    rows: Rows, space: Space, rng: np.random.Generator, som_map: Map | None = None
) -> KChoice:
    """The most useful number of clusters: at least 2, unless all rows are alike."""
    sketch = sketch_of(rows, space, som_map.codebook if som_map else None, _SAMPLE, rng)
    n_distinct = len(sketch.copies)
    if n_distinct < 2:
        return KChoice(1, (), False, ())
    cut = cache(partial(_cut, sketch, rng))
    n_rows = sketch.rows.n_rows
    most = min(max(n_rows // _ROWS_PER_CLUSTER, 3), max(n_rows - 1, 2), n_distinct)
    finest = min(max(n_rows // _ROWS_PER_ISLAND, 3), most)
    ks = [k for k in (*_USUAL_CUTS, *_FINE_CUTS) if k <= finest]
    islands = _islands({k: find_islands(sketch, cut(k)) for k in track(ks, "Choosing k", len(ks))})
    cuts = [cut(k) for k in range(2, min(max(_USUAL_CUTS[-1], islands.count + 2), most) + 1)]
    return _choice(sketch, cuts, islands, rng)


def _cut(sketch: Sketch, rng: np.random.Generator, k: int) -> KMeansFit:
    starts = 2 if k in _USUAL_CUTS else 1
    return fit_kmeans(sketch.rows, Space(), KMeansSettings(k, n_init=starts, tol=_TOL), rng)


def _islands(found: dict[int, Islands]) -> Islands:
    """The most islands that two cuts agree on: one alone can show a gap by luck."""
    many = _USUAL_CUTS[-1] // 2
    ranked = [islands for k, islands in found.items() if k in _USUAL_CUTS or islands.count > many]
    ranked.sort(key=lambda islands: islands.count)
    return ranked[-2 if len(ranked) > 2 else -1]


def _choice(
    sketch: Sketch, cuts: list[KMeansFit], islands: Islands, rng: np.random.Generator
) -> KChoice:
    ks, gaps = np.arange(2, len(cuts) + 2), _gaps(sketch, cuts, islands)
    price = np.full(len(ks), _STEP_PRICE + _CHANCE_PRICE / sketch.rows.n_rows)
    if islands.count > 1:
        # Far-apart islands leave so little error that halving the widest removes a large share.
        price[ks > islands.count] *= max(gaps[islands.count - 2], 1) ** 2
    evidence = gaps - price * np.abs(ks - islands.count)
    # A k that merely halves one cluster of the cut before it is no rival, however close it scores.
    rival = (np.diff(gaps, prepend=-np.inf) > price) & (evidence >= evidence.max() - _RIVALRY)
    best, *others = np.argsort(-evidence, kind="stable")
    runners_up = tuple(int(ks[other]) for other in others if rival[other])[:2]
    some = rng.permutation(sketch.rows.n_rows)[:_SILHOUETTE_ROWS]
    distances = np.sqrt(Search(sketch.points[some], Space()).all_costs(sketch.points[some]))
    scores = tuple(
        KScore(
            k,
            score,
            silhouette(distances, cut.labels[some], sketch.weights[some]),
            davies_bouldin(sketch.points, cut.labels, sketch.weights, cut.centres),
        )
        for k, score, cut in zip(ks.tolist(), evidence.tolist(), cuts, strict=True)
    )
    clear = islands.count > 1 or bool(gaps[best] > _chance_gap(sketch, int(ks[best])))
    return KChoice(int(ks[best]), runners_up, clear, scores)


def _chance_gap(sketch: Sketch, k: int) -> float:
    """The highest gap statistic that so many rows of flat noise would plausibly show."""
    n_rows, variances = sketch.weights.sum(), sketch.variances
    dimensions = variances.sum() ** 2 / np.square(variances).sum()
    return float(_CHANCE_PRICE * (k - 1) / n_rows + _CHANCE_ERRORS / np.sqrt(n_rows * dimensions))


def _gaps(sketch: Sketch, cuts: list[KMeansFit], islands: Islands) -> Floats:
    """For k from 2, the log of how many times smaller the squared error is than in flat noise.

    Beyond the number of islands, that noise fills the islands only. Otherwise each would look
    worth cutting just for being long.
    """
    total, ks, at = sketch.weights.sum(), range(2, len(cuts) + 2), islands.count - 2
    errors = np.array([cut.inertia for cut in cuts]) / total + sketch.blur.trace()
    gaps: Floats = np.log([flat_error(sketch.variances, k) for k in ks] / errors)
    if islands.count == 1:
        return gaps
    tally = sketch.tally(islands.labels)
    offsets = sketch.points - tally.means()[islands.labels]
    within = product(offsets.T * sketch.weights, offsets) / total + sketch.blur
    variances = np.linalg.eigvalsh(within)[::-1]
    n_large = np.count_nonzero(tally.mass >= _SMALL_ISLAND * tally.mass.max())
    flat = [flat_error(variances, 1 + more / n_large) for more in range(1, len(cuts) - at)]
    gaps[at + 1 :] = gaps[at] + np.log(flat / errors[at + 1 :])
    gaps[:at] = np.minimum(gaps[:at], gaps[at])  # joining two islands is never the better cut
    return gaps


def flat_error(variances: Floats, k: float) -> float:
    """The mean squared error of `k` centres in an evenly filled box with these falling variances.

    Cutting an axis in n leaves 1 / n^2 of its variance. The best grid cuts the longest axes down
    to one level, and allowing it fractional n gives a closed form, where simulation would be noisy.

    >>> round(flat_error(np.array([16.0, 1.0]), 2), 9), round(flat_error(np.ones(2), 4), 9)
    (5.0, 0.5)
    """
    n_cut = np.arange(1, len(variances) + 1)
    level = np.exp(((np.log(variances).cumsum() - 2 * np.log(k)) / n_cut).max())
    return float(np.minimum(variances, level).sum())
