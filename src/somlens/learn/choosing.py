"""Choosing the number of clusters, on two ideas.

The best k has the highest modularity: its clusters are many and even, and their borders cross few
links between neighbouring rows. That finds groups of any shape that gaps part. Round groups that
touch have no gaps, but they show as an elbow in the error of k-means, and at an elbow the borders
between groups are free.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.cohesion import davies_bouldin, silhouette
from somlens.learn.em import LEAST_ROWS
from somlens.learn.kmeans.lloyd import KMeansFit
from somlens.learn.kmeans.seeding import greedy_plus_plus
from somlens.learn.kmeans.stages import ROUGH_TOL, KMeansSettings, fit_kmeans
from somlens.learn.projection import Projection
from somlens.learn.refined import Sketch
from somlens.progress import track
from somlens.rows.search import Search, Space

# Every k up to this is tried, and beyond it as far as rough cuts suggest.
_USUAL = 20
# At an elbow, the last centre lowered the error this many times more than any later one does, and
# the gap statistic is at least this.
_SHARPNESS, _LEAST_GAP = 3.0, 0.15
# The halves of one Gaussian lie at a squared Mahalanobis distance of 7, and two groups beyond this.
_APART = 8
# An elbow is only seen with this many more k beyond it.
_BEYOND = 3
# Where links are long, as in many columns, modularity changes little with k. The eigengap settles
# such near ties, and weighs this many times the graph's resolution.
_EIGENGAP_WEIGHT = 20
# A runner-up's evidence falls short of 1 by no more than this many times the best's.
_RIVALRY = 1.1
# The silhouette costs the square of its rows.
_SILHOUETTE_ROWS = 512


@dataclass(frozen=True)
class KScore:
    """One number of clusters. The highest `evidence` is chosen, and the rest is only shown."""

    k: int
    evidence: float
    silhouette: float
    davies_bouldin: float


@dataclass(frozen=True)
class KChoice:
    """The number chosen, at most two close rivals, and the score of each number."""

    k: int
    runners_up: tuple[int, ...]
    scores: tuple[KScore, ...]


def choose_k(
    sketch: Sketch, rng: np.random.Generator, low: int = 2, high: float = np.inf
) -> KChoice:
    """The best number of clusters from `low` to `high`, or fewer if too few rows differ."""
    projection = sketch.projection
    n_distinct = len(np.unique(projection.points, axis=0))
    if n_distinct < max(low, 2):
        return KChoice(n_distinct, (), ())
    graph = sketch.graph
    # A cluster should have four rows on average, but even a tiny table may have a few clusters.
    most = int(min(max(projection.rows.n_rows // 4, 3), high, n_distinct))
    ks = range(low, max(min(most, _likely_most(sketch, most, *rng.spawn(1))), low) + 1)
    fits = [*_shrinking(projection, min(ks[-1] + _BEYOND, n_distinct), rng)][::-1]
    elbows = _elbows(projection, np.array([fit.inertia for fit in fits]))
    best_cuts = []
    for k in ks:
        cuts = [fits[k - 1].labels]
        cuts += [h.labels(k) for h in (sketch.hierarchy, sketch.fine_hierarchy) if k <= len(h.cuts)]
        scores = [graph.modularity(graph.cut_by_mass(labels)) for labels in cuts]
        if elbows[k - 1]:
            free = graph.diversity(cuts[0]) - _share_in_no_group(sketch, cuts[0])
            scores[0] = max(scores[0], free)
        evidence = _evidence(max(scores), graph.resolution * sketch.spectrum.eigengap(k))
        best_cuts.append((k, evidence, cuts[np.argmax(scores)]))
    (best, highest, _), *others = sorted(best_cuts, key=lambda cut: -cut[1])
    rivals = tuple(k for k, evidence, _ in others[:2] if 1 - evidence < _RIVALRY * (1 - highest))
    shown = [cut for cut in best_cuts if cut[0] <= max(_USUAL, best + _BEYOND)]
    return KChoice(best, rivals, _scores(projection, shown, rng))


def _evidence(modularity: float, eigengap: float) -> float:
    """The modularity, raised towards 1 by an eigengap unless the cut is worth nothing."""
    return float(1 - (1 - modularity) * np.exp(-_EIGENGAP_WEIGHT * eigengap * max(modularity, 0)))


def _likely_most(sketch: Sketch, most: int, rng: np.random.Generator) -> int:
    """A k well above the one at which rough cuts are best, by either idea."""
    projection, hierarchy = sketch.projection, sketch.hierarchy
    likely = hierarchy.best_k
    ks = np.unique(np.geomspace(1, len(hierarchy.cuts), 2 * _USUAL).astype(int))
    errors = np.array([projection.inertia(hierarchy.labels(k)) for k in ks])
    if (gaps := gap_statistics(projection, ks, errors)).max() > 0:
        likely = max(likely, ks[gaps.argmax()])
    if most > _USUAL:
        # Groups of a few rows share a peak of density, but greedy seeding gives each a centre.
        count = min(4 * max(likely, _USUAL), most + _BEYOND)
        seeds = Search(next(greedy_plus_plus(projection.rows, Space(), count, rng)), Space())
        costs = np.minimum.accumulate(seeds.all_costs(projection.points), axis=1)
        sharp = _is_sharp(product(projection.weights[None], costs)[0])[:-_BEYOND]
        likely = np.flatnonzero(sharp).max(initial=likely - 1) + 1
    return max(_USUAL, 4 * likely // 3)


def _shrinking(projection: Projection, k: int, rng: np.random.Generator) -> Iterator[KMeansFit]:
    """K-means for `k` clusters and each lower number, started by Ward's merge of the last."""
    fit = fit_kmeans(projection.rows, Space(), KMeansSettings(k, n_init=1, tol=ROUGH_TOL), rng)
    yield fit
    for left in track(range(k - 1, 0, -1), "Choosing k", k - 1):
        centres, mass = fit.centres.copy(), np.maximum(fit.mass, 1e-300)
        losses = fit.search.all_costs(centres) / (1 / mass + 1 / mass[:, None])
        np.fill_diagonal(losses, np.inf)
        pair = list(np.unravel_index(losses.argmin(), losses.shape))
        centres[pair[0]] = np.average(centres[pair], axis=0, weights=mass[pair])
        start = np.delete(centres, pair[1], axis=0)
        fit = fit_kmeans(projection.rows, Space(), KMeansSettings(left, start, tol=ROUGH_TOL), rng)
        yield fit


def _elbows(projection: Projection, errors: Floats) -> Flags:
    """For each k from 1, whether the inertia of k-means has an elbow there."""
    gaps = gap_statistics(projection, np.arange(1, len(errors) + 1), errors)
    peaks = gaps >= np.maximum.accumulate(np.append(gaps, -np.inf))[1:]
    # Curves have mild elbows all along, so only one that is sharp twice over needs no peak.
    elbows: Flags = _is_sharp(errors, np.where(peaks, 1, 2)) & (gaps > _LEAST_GAP)
    return elbows


def _is_sharp(errors: Floats, times: Ints | int = 1) -> Flags:
    """For each k from 1, whether the last centre gained far more than any later one does."""
    gains = -np.diff(errors, prepend=errors[0], append=errors[-1])
    return gains[:-1] > _SHARPNESS**times * np.maximum.accumulate(gains[::-1])[::-1][1:]


def _share_in_no_group(sketch: Sketch, labels: Ints) -> float:
    """The share of the rows whose cluster is only half of a long one, or a few strays.

    Halving several long clusters makes an elbow too, as does giving each outlier a centre.
    """
    log_shares, means, precisions = sketch.fitter.gaussians(labels)
    shares = np.exp(log_shares)
    nearest = Search(means, Space()).runner_up(means, np.arange(len(means)))
    scatters = np.linalg.inv(precisions) * shares[:, None, None]
    pooled = (scatters + scatters[nearest]) / (shares + shares[nearest])[:, None, None]
    steps = (means[nearest] - means)[..., None]
    apart = (steps * np.linalg.solve(pooled, steps)).sum(axis=(1, 2))
    is_stray = np.unique(labels, return_counts=True)[1] < LEAST_ROWS
    return float(shares[(apart < _APART) | is_stray].sum())


def gap_statistics(projection: Projection, ks: Ints, errors: Floats) -> Floats:
    """The log of how many times smaller each inertia is than that of evenly spread rows.

    This is the gap statistic (Tibshirani et al., 2001), less what k centres gain by chance:
    they are both placed and given their rows to fit, which matters where each has only a few.
    """
    n_rows = projection.weights.sum()
    flat = np.array([flat_error(projection.variances, k) for k in ks])
    gaps: Floats = np.log(flat / (errors / n_rows + projection.rounding.trace())) - 4 * ks / n_rows
    return gaps


def _scores(
    projection: Projection, cuts: list[tuple[int, float, Ints]], rng: np.random.Generator
) -> tuple[KScore, ...]:
    points, weights = projection.points, projection.weights
    some = rng.permutation(len(points))[:_SILHOUETTE_ROWS]
    distances = np.sqrt(Search(points[some], Space()).all_costs(points[some]))
    return tuple(
        KScore(
            k,
            evidence,
            silhouette(distances, labels[some], weights[some]) if k > 1 else 0.0,
            davies_bouldin(points, labels, weights, projection.means(labels)),
        )
        for k, evidence, labels in cuts
    )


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
