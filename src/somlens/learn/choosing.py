"""Choosing the number of clusters, and saying whether there are any.

Two views of k-means cuts are combined. Counting the *islands*, the groups with clear space between
them, is exact where clusters are far apart, and blind where they touch. The gap statistic
(Tibshirani, Walther and Hastie, 2001) sees those that touch, but drifts upwards on skewed or small
tables. So k follows the gap statistic, at a price for each step away from the number of islands.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.cohesion import davies_bouldin, occupied, silhouette
from somlens.learn.kmeans.stages import KMeansFit, KMeansSettings, fit_kmeans
from somlens.learn.projection import Projection, project
from somlens.learn.som.map import Map
from somlens.progress import track
from somlens.rows.interface import Rows
from somlens.rows.search import Search, Space

# The choice is made on a sample of this many rows.
_SAMPLE = 2048
# K-means can stop early, since only the size of a cut's error matters here.
_TOL = 1e-3
# The silhouette costs the square of its rows, so it gets only this many.
_SILHOUETTE_ROWS = 512
# These numbers of clusters are always scored, if there are rows enough.
_USUAL_CUTS = range(2, 15)
# These cuts are made only to count islands, in case there are many.
_FINE_CUTS = (25, 40, 60)
# The finest cut that is scored has this many rows a cluster, on average.
_ROWS_PER_CLUSTER = 4
# With fewer rows a cluster than this, a cut finds islands in any noise.
_ROWS_PER_ISLAND = 12
# One more cluster must shrink the squared error by this share more than it would in flat noise.
_STEP_PRICE = 0.035
# A few rows are easier to fit, so this over the number of rows is added to that price.
_CHANCE_PRICE = 2.0
# A clear gap statistic exceeds 0 by this many standard errors.
_CHANCE_ERRORS = 3.0
# K-means gives no further centres to an island below this share of the largest.
_SMALL_ISLAND = 0.2
# A runner-up's evidence is at most this far below the best.
_RIVALRY = 0.15

# Two clusters are apart if their means are more than this many summed deviations apart. For the
# halves of a flat stretch that number is sqrt(3), and for those of a Gaussian it is 1.3.
_FLAT_SEPARATION = 1.75
# Chance can add this times sqrt(1 / rows of one cluster + 1 / rows of the other).
_CHANCE = 3.0
# A cluster borrows this many rows of the pair's pooled variance, so a few rows never look tight.
_BORROWED_ROWS = 3
# So few rows are no island, unless they are a tenth of the table.
_STRAY_ROWS = 3
# Where rounding makes up this share of the variance, rows are equal by chance and are not copies.
_COARSE = 1e-3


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
    """The number chosen, at most two close rivals, and whether the clusters are clear."""

    k: int
    runners_up: tuple[int, ...]
    clear: bool
    scores: tuple[KScore, ...]


@dataclass(frozen=True)
class _Islands:
    """How many islands there are, not counting stray rows, and each row's island."""

    count: int
    labels: Ints


def choose_k(
    rows: Rows, space: Space, rng: np.random.Generator, som_map: Map | None = None
) -> KChoice:
    """The most useful number of clusters: at least 2, unless all rows are alike."""
    projection = project(rows, space, som_map.codebook if som_map else None, _SAMPLE, rng)
    n_distinct = len(projection.copies)
    if n_distinct < 2:
        return KChoice(1, (), False, ())
    cut = cache(partial(_cut, projection, rng))
    n_rows = projection.rows.n_rows
    most = min(max(n_rows // _ROWS_PER_CLUSTER, 3), max(n_rows - 1, 2), n_distinct)
    finest = min(max(n_rows // _ROWS_PER_ISLAND, 3), most)
    ks = [k for k in (*_USUAL_CUTS, *_FINE_CUTS) if k <= finest]
    islands = _agreed_islands(
        {k: _find_islands(projection, cut(k)) for k in track(ks, "Choosing k", len(ks))}
    )
    cuts = [cut(k) for k in range(2, min(max(_USUAL_CUTS[-1], islands.count + 2), most) + 1)]
    return _choice(projection, cuts, islands, rng)


def _cut(projection: Projection, rng: np.random.Generator, k: int) -> KMeansFit:
    starts = 2 if k in _USUAL_CUTS else 1
    return fit_kmeans(projection.rows, Space(), KMeansSettings(k, n_init=starts, tol=_TOL), rng)


def _agreed_islands(found: dict[int, _Islands]) -> _Islands:
    """The most islands that two cuts agree on: one alone can show an island by luck."""
    many = _USUAL_CUTS[-1] // 2
    ranked = [islands for k, islands in found.items() if k in _USUAL_CUTS or islands.count > many]
    ranked.sort(key=lambda islands: islands.count)
    return ranked[-2 if len(ranked) > 2 else -1]


def _choice(
    projection: Projection, cuts: list[KMeansFit], islands: _Islands, rng: np.random.Generator
) -> KChoice:
    ks, gaps = np.arange(2, len(cuts) + 2), _gap_statistics(projection, cuts, islands)
    price = np.full(len(ks), _STEP_PRICE + _CHANCE_PRICE / projection.rows.n_rows)
    if islands.count > 1:
        # Far-apart islands leave so little error that halving the widest removes a large share.
        price[ks > islands.count] *= max(gaps[islands.count - 2], 1) ** 2
    evidence = gaps - price * np.abs(ks - islands.count)
    # A k that merely halves one cluster of the cut before it is no rival, however close it scores.
    rival = (np.diff(gaps, prepend=-np.inf) > price) & (evidence >= evidence.max() - _RIVALRY)
    best, *others = np.argsort(-evidence, kind="stable")
    runners_up = tuple(int(ks[other]) for other in others if rival[other])[:2]
    some = rng.permutation(projection.rows.n_rows)[:_SILHOUETTE_ROWS]
    distances = np.sqrt(Search(projection.points[some], Space()).all_costs(projection.points[some]))
    scores = tuple(
        KScore(
            k,
            score,
            silhouette(distances, cut.labels[some], projection.weights[some]),
            davies_bouldin(projection.points, cut.labels, projection.weights, cut.centres),
        )
        for k, score, cut in zip(ks.tolist(), evidence.tolist(), cuts, strict=True)
    )
    clear = islands.count > 1 or bool(gaps[best] > _chance_gap(projection, int(ks[best])))
    return KChoice(int(ks[best]), runners_up, clear, scores)


def _chance_gap(projection: Projection, k: int) -> float:
    """The highest gap statistic that so many rows of flat noise would plausibly show."""
    n_rows, variances = projection.weights.sum(), projection.variances
    dimensions = variances.sum() ** 2 / np.square(variances).sum()
    return float(_CHANCE_PRICE * (k - 1) / n_rows + _CHANCE_ERRORS / np.sqrt(n_rows * dimensions))


def _gap_statistics(projection: Projection, cuts: list[KMeansFit], islands: _Islands) -> Floats:
    """The gap statistic for k from 2: the log of flat noise's squared error over the cut's.

    Beyond the number of islands, that noise fills the islands only. Otherwise each would look
    worth cutting just for being long.
    """
    total, ks, at = projection.weights.sum(), range(2, len(cuts) + 2), islands.count - 2
    errors = np.array([cut.inertia for cut in cuts]) / total + projection.rounding.trace()
    gaps: Floats = np.log([flat_error(projection.variances, k) for k in ks] / errors)
    if islands.count == 1:
        return gaps
    tally = projection.tally(islands.labels)
    offsets = projection.points - tally.means()[islands.labels]
    within = product(offsets.T * projection.weights, offsets) / total + projection.rounding
    variances = np.linalg.eigvalsh(within)[::-1]
    n_large = np.count_nonzero(tally.mass >= _SMALL_ISLAND * tally.mass.max())
    flat = [flat_error(variances, 1 + more / n_large) for more in range(1, len(cuts) - at)]
    gaps[at + 1 :] = gaps[at] + np.log(flat / errors[at + 1 :])
    # Joining two islands is never the better cut.
    gaps[:at] = np.minimum(gaps[:at], gaps[at])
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


def _find_islands(projection: Projection, cut: KMeansFit) -> _Islands:
    """The groups that remain once clusters with no clear space between them are joined.

    Each pair is judged along the line through its centres. Lengths along a line are left
    multiplied by the line's own length, which cancels.
    """
    (labels, centres), weights = occupied(cut.labels, cut.centres), projection.weights
    offsets = projection.points - centres[labels]
    along = product(centres, offsets.T)
    along -= along[labels, np.arange(len(labels))]
    members = (labels == np.arange(len(centres))[:, None]) * weights
    scatters, mass = product(members, np.square(along).T), members.sum(axis=1, keepdims=True)
    pooled = (scatters + scatters.T) / (mass + mass.T)
    # A cluster of tiny weight is still as well measured as the number of its sampled rows says.
    n_rows = np.maximum(
        mass**2 / np.bincount(labels, weights**2)[:, None] / _repeats(projection), 1
    )
    variances = (scatters / mass * n_rows + _BORROWED_ROWS * pooled) / (n_rows + _BORROWED_ROWS)
    lines = centres - centres[:, None]
    roundings = (
        product(lines.reshape(-1, centres.shape[1]), projection.rounding).reshape(lines.shape)
    ) * lines
    deviations = np.sqrt(variances + np.maximum(roundings.sum(axis=2), 0))
    needed = _FLAT_SEPARATION + _CHANCE * np.sqrt(1 / n_rows + 1 / n_rows.T)
    errors = np.bincount(labels, weights * np.square(offsets).sum(axis=1))[:, None] / mass
    apart = np.square(lines).sum(axis=2) - _chance_distances(errors, n_rows)
    joined = apart <= needed * (deviations + deviations.T)
    for _ in range(len(joined).bit_length()):
        joined = joined @ joined
    groups = joined.argmax(axis=1)[labels]
    large = np.bincount(groups) > min(_STRAY_ROWS, len(groups) // 10)
    return _Islands(max(int(large.sum()), 1), groups)


def _repeats(projection: Projection) -> int:
    """How often even the rarer rows were copied. Equal flags or counts are evidence, not copies."""
    coarse = projection.rounding.trace() > _COARSE * projection.variances.sum()
    return 1 if coarse else int(projection.copies[len(projection.copies) // 4])


def _chance_distances(errors: Floats, n_rows: Floats) -> Floats:
    """The squared distance that chance puts between each pair's means, from their mean errors.

    With few rows and many columns it is nearly all of the distance between two parts of one cloud.
    """
    sums = errors * n_rows
    pooled = (sums + sums.T) / np.maximum(n_rows + n_rows.T - 2, 1)
    distances: Floats = pooled * (1 / n_rows + 1 / n_rows.T)
    return distances
