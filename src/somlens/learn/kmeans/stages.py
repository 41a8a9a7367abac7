"""K-means: seed and warm up on growing samples, then finish on all rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import isqrt

import numpy as np

from somlens import parameters as p
from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.learn.kmeans.lloyd import MANY_CLUSTERS, KMeansFit, lloyd
from somlens.learn.kmeans.relocation import (
    WORTHWHILE,
    borrow_unseen,
    rescue_far_rows,
    split_and_merge,
)
from somlens.learn.kmeans.seeding import greedy_by_region, greedy_plus_plus, random_rows
from somlens.learn.sampling import (
    LEAST_SAMPLE,
    MOST_SAMPLE_CELLS,
    ROWS_TO_PLACE,
    ROWS_TO_SETTLE,
    sample,
)
from somlens.progress import track
from somlens.rows.assigning.assigner import Assigner
from somlens.rows.assigning.bounded import assigner_for
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space

__all__ = [
    "RANDOM_STARTS",
    "ROUGH_TOL",
    "KMeansFit",
    "KMeansSettings",
    "fit_kmeans",
    "improve_kmeans",
    "rough_labels",
]

# Clusters are roughly round after this many iterations.
_ROUGH_ITERATIONS = 4
# Each sample is this many times larger than the one before.
_GROWTH = 8
# Random seeds get as many starts as in scikit-learn.
RANDOM_STARTS = 10
# Centres that later rows will move anyway need settle no closer than this.
ROUGH_TOL = 1e-3
# This bounds the memory of the search for small far groups.
_MOST_FAR_ROWS = 65_536


@dataclass(frozen=True)
class KMeansSettings:
    """What steers the algorithm. All but the last are parameters of `somlens.KMeans`."""

    n_clusters: int = 8
    init: str | Floats = "k-means++"
    subsample: str | bool = "auto"
    n_init: str | int = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    has_heats: bool = False
    """Whether only one start, the best after Lloyd's iteration, goes on to merge and split."""

    def __post_init__(self) -> None:
        init: str | Floats
        if isinstance(self.init, str):
            init = p.one_of("init", self.init, ("k-means++", "random"), " or centres")
        else:
            init = p.finite_array("init", self.init, 2, "an array of centres")
        starts = self.n_init
        p.settle(
            self,
            n_clusters=p.count("n_clusters", self.n_clusters),
            init=init,
            subsample=p.switch("subsample", self.subsample, auto=True),
            n_init=starts if p.is_auto(starts) else p.count("n_init", starts, " or 'auto'"),
            max_iter=p.count("max_iter", self.max_iter),
            tol=p.number("tol", self.tol, 0),
        )


def fit_kmeans(
    rows: Rows, space: Space, settings: KMeansSettings, rng: np.random.Generator
) -> KMeansFit:
    """The fitted centres. From given ones, this is plain Lloyd iteration on all rows."""
    if settings.n_clusters > rows.n_rows:
        raise InputError(
            f"n_samples={rows.n_rows} should be >= n_clusters={settings.n_clusters}: there are "
            "more clusters than rows of positive weight. Ask for fewer clusters."
        )
    if not isinstance(settings.init, str):
        assigner = assigner_for(rows, space, settings.init)
        return lloyd(assigner, settings.max_iter, settings.tol, plain=True)
    run = _Run(rows, space, settings, rng)
    samples = run.samples() if settings.subsample else []
    pilot = samples[0] if samples else rows
    if isinstance(n_init := settings.n_init, str):
        # Starts run on the pilot, so one for each larger sample hardly shows.
        n_init = RANDOM_STARTS if settings.init == "random" else max(len(samples) - 1, 1)
    starts: Iterable[Floats] = track(islice(run.seeds(pilot), n_init), "Trying starts", n_init)
    if settings.has_heats:
        heats = (run.iterate(assigner_for(pilot, space, centres)) for centres in starts)
        starts = [min(heats, key=lambda fit: fit.inertia).centres]
    fits = (run.improve(pilot, centres) for centres in starts)
    fit = min(fits if samples else map(run.rescue, fits), key=lambda fit: fit.inertia)
    for stage in samples[1:]:
        fit = run.improve(stage, fit.centres)
    return run.rescue(run.iterate(assigner_for(rows, space, fit.centres))) if samples else fit


def rough_labels(rows: Rows, space: Space, count: int, rng: np.random.Generator) -> Ints:
    """Each row's group, of up to `count` that are compact but have not settled."""
    settings = KMeansSettings(count, n_init=1, max_iter=_ROUGH_ITERATIONS)
    return fit_kmeans(rows, space, settings, rng).labels


def improve_kmeans(
    rows: Rows, space: Space, centres: Floats, rng: np.random.Generator
) -> KMeansFit:
    """A rough fit from given centres, with merges and splits where they lower the inertia."""
    return _Run(rows, space, KMeansSettings(len(centres), tol=ROUGH_TOL), rng).improve(
        rows, centres
    )


@dataclass(frozen=True)
class _Run:
    """The steps of one fit.

    `max_iter` only cuts their path short, and never changes it. As the inertia falls all along
    that path, more iterations cannot end worse.
    """

    rows: Rows
    space: Space
    settings: KMeansSettings
    rng: np.random.Generator

    @property
    def seeding_size(self) -> int:
        """Seeding costs rows x clusters x log(clusters), so it sees the fewest rows."""
        return max(ROWS_TO_PLACE * self.settings.n_clusters, LEAST_SAMPLE)

    @property
    def pilot_size(self) -> int:
        """The size of the first sample that is iterated on."""
        # Among too few sparse rows, each alone has most of its columns, and holds its centre fast.
        sparsity = max(self.rows.n_columns // self.rows.row_size, 1)
        return max(ROWS_TO_SETTLE * sparsity * self.settings.n_clusters, LEAST_SAMPLE)

    def sample(self, rows: Rows, size: int) -> ArrayRows:
        return sample(rows, size, self.rng, tails=self.space)

    def samples(self) -> list[ArrayRows]:
        """Samples to warm up on, smallest first. Each is drawn from the next."""
        # All the rows take the place of the sample whose size is nearest to theirs, by ratio.
        most = min(self.rows.n_rows / _GROWTH**0.5, MOST_SAMPLE_CELLS // self.rows.row_size)
        sizes = [self.pilot_size]
        while sizes[-1] <= most:
            sizes.append(sizes[-1] * _GROWTH)
        samples: list[ArrayRows] = []
        for size in reversed(sizes[:-1]):
            samples.insert(0, self.sample(samples[0] if samples else self.rows, size))
        return [part for part in samples if part.summary.mass.any()]

    def seeds(self, rows: Rows) -> Iterator[Floats]:
        """Endless starts, all from one sample."""
        few, count = self.sample(rows, self.seeding_size), self.settings.n_clusters
        while self.settings.init == "random":
            yield random_rows(few, count, self.rng)
        while count >= MANY_CLUSTERS:
            # Finding the regions costs by their number, and seeding in them by their size.
            regions = rough_labels(few, self.space, isqrt(count), self.rng)
            yield greedy_by_region(few, regions, self.space, count, self.rng)
        yield from greedy_plus_plus(few, self.space, count, self.rng)

    def most_iterations(self, rows: Rows) -> int:
        """`max_iter` on all rows, and its default on a sample."""
        return (self.settings if rows is self.rows else KMeansSettings).max_iter

    def iterate(self, assigner: Assigner) -> KMeansFit:
        return lloyd(assigner, self.most_iterations(assigner.rows), self.settings.tol, plain=False)

    def improve(self, rows: Rows, centres: Floats) -> KMeansFit:
        """The fit from `centres`, after merging and splitting while that lowers the inertia."""
        assigner = assigner_for(rows, self.space, centres)
        fit = self.iterate(assigner)
        if (moved := borrow_unseen(fit, rows)) is not None:
            assigner.move_to(moved)
            fit = self.iterate(assigner)
        if len(centres) < 3:  # A move takes two clusters to merge and a third to split.
            return fit
        few = self.sample(rows, _GROWTH * self.pilot_size)
        while fit.n_iter < self.most_iterations(rows):
            if (moved := split_and_merge(fit, few, few is rows)) is None:
                break
            # The bounds outlive the move, so only the moved centres are searched again.
            assigner.move_to(moved)
            trial = self.iterate(assigner)
            if trial.inertia >= fit.inertia:
                assigner.move_to(fit.centres)  # The fit shares its labels with the assigner.
                break
            fit, gain = trial, 1 - trial.inertia / fit.inertia
            if gain < WORTHWHILE:
                break
        return fit

    def rescue(self, fit: KMeansFit) -> KMeansFit:
        """The fit with centres for far groups so small that the samples may have missed them."""
        # A group of this many rows escapes the seeding sample once in e^8 times.
        rows, count = self.rows, min(8 * self.rows.n_rows // self.seeding_size, _MOST_FAR_ROWS)
        for _ in range(len(fit.centres) - 1 if rows.n_rows > self.seeding_size else 0):
            if fit.n_iter == self.settings.max_iter:
                break
            if (moved := rescue_far_rows(fit, rows, count)) is None:
                break
            trial = self.iterate(assigner_for(rows, self.space, moved))
            if trial.inertia >= fit.inertia:
                break
            fit = trial
        return fit
