"""The online map: rows come one at a time, in random order, and each moves the units near it."""

from collections.abc import Iterator

import numpy as np

from somlens.arrays import CACHED_CELLS, Floats, Ints
from somlens.kernels.kohonen import Layout, Pending, online_kernel
from somlens.kernels.lanes import WIDTH, aligned_empty
from somlens.kernels.tiles import tiles_of
from somlens.learn.sampling import (
    LEAST_SAMPLE,
    MOST_SAMPLE_CELLS,
    sample,
)
from somlens.learn.som.batch import tally_and_error
from somlens.learn.som.grid import NEIGHBORHOODS, Grid
from somlens.learn.som.settings import SOMSettings
from somlens.progress import track
from somlens.rows.interface import Rows, as_values
from somlens.rows.local import MOST_WORK, ArrayRows, is_resident
from somlens.rows.passes import Tally
from somlens.rows.search import METRICS, Search, Space
from somlens.rows.sparse import Sparse

# By default training takes this many steps for each unit, and at least the second number, which
# is also what the paper's schedule takes.
_STEPS_PER_UNIT, _LEAST_STEPS = 200, 10_000
# By default the learning rate starts at the first number, and ends the second many times lower.
_FIRST_RATE, _RATE_FALL = 0.5, 50


def train_online(
    rows: Rows,
    space: Space,
    settings: SOMSettings,
    grid: Grid,
    codebook: Floats,
    rng: np.random.Generator,
    final: Rows,
) -> tuple[Floats, list[float], Tally]:
    """What `train_batch` returns. An epoch here is an equal share of the steps."""
    n_steps = _step_count(settings, grid, rows.n_rows)
    pool = sample(
        rows, rows.n_rows if is_resident(rows) else MOST_SAMPLE_CELLS // rows.row_size, rng
    )
    order, tiles = _Order(pool, n_steps, rng), tiles_of(codebook)
    weights, errors = space.weights(rows.n_columns), list[float]()
    train = online_kernel(METRICS.index(space.metric), bool((weights != 1).any()))
    shared = NEIGHBORHOODS.index(settings.neighborhood), _layout(grid), weights
    pulls, costs = aligned_empty((2, (len(tiles) + 1) * WIDTH), np.float64)
    pulls.fill(0)
    pending = Pending(np.zeros((2, rows.n_columns)), pulls, costs)
    edges = np.arange(settings.epochs + 1) * n_steps // settings.epochs
    for epoch in track(range(settings.epochs), "Training the map", settings.epochs):
        for steps in _calls(edges[epoch], edges[epoch + 1], tiles.size):
            values, numbers = _reachable(pool.values, order.take(len(steps)))
            schedule, met = _schedule(settings, grid, steps, n_steps), np.empty(len(steps) + 1)
            train(values, numbers, *schedule, *shared, pending, tiles, met)
            # The costs that an epoch's first rows meet measure the map that the last one left.
            first = met[:-1][:LEAST_SAMPLE]
            if len(first := first[first < np.inf]):
                errors += [space.distances(first).mean()] * (epoch - len(errors))
    search = Search(tiles.swapaxes(1, 2).reshape(-1, rows.n_columns)[: grid.n_units], space)
    tally, error = tally_and_error(final, search, final.summary.has_blanks)
    return search.prototypes, errors + [error] * (settings.epochs - len(errors)), tally


def _reachable(values: Floats, numbers: Ints) -> tuple[Floats, Ints]:
    """An array that holds these rows, and their numbers in it. A step moves whole dense units."""
    if isinstance(values, Sparse):
        return as_values(np.asarray(values[numbers])), np.arange(len(numbers))
    return values, numbers


def _layout(grid: Grid) -> Layout:
    steps = np.arange(max(grid.shape) + -max(grid.shape) % WIDTH, dtype=np.float64)
    places = np.vstack(
        [steps + grid.places[: grid.phases * grid.shape[1] : grid.shape[1], :1], steps]
    )
    periods = np.array(grid.periods, np.float64)
    return Layout(*grid.shape, places, grid.squared_row_height, periods, np.empty_like(places))


def _step_count(settings: SOMSettings, grid: Grid, n_rows: int) -> int:
    if settings.n_steps is not None:
        return settings.n_steps
    if not isinstance(settings.n_epochs, str):
        return settings.n_epochs * n_rows
    if settings.schedule == "chen2017":
        return _LEAST_STEPS
    steps = max(_STEPS_PER_UNIT * grid.n_units, _LEAST_STEPS)
    return steps if settings.subsample else max(steps, settings.epochs * n_rows)


def _calls(first: int, stop: int, cells: int) -> Iterator[Ints]:
    """The numbers of the steps that each kernel call takes, for a codebook of so many cells."""
    size = min(max(MOST_WORK // cells, 1), CACHED_CELLS)
    return (np.arange(start, min(start + size, stop)) for start in range(first, stop, size))


def _schedule(
    settings: SOMSettings, grid: Grid, steps: Ints, n_steps: int
) -> tuple[Floats, Floats]:
    """The learning rate and sigma at each step, counted from 0."""
    rate = settings.learning_rate
    if settings.schedule == "chen2017":
        beta = 1.0 if isinstance(rate, str) else float(np.ravel(rate)[0])
        rates = beta * (1 - np.log(steps + 1) / np.log(max(n_steps, 2)))
        rates[steps == n_steps - 1] = 0
        return rates, np.sqrt(np.where(rates > 0, rates, 1))
    rate = _FIRST_RATE if isinstance(rate, str) else rate
    first, last = rate if isinstance(rate, tuple) else (rate, rate / _RATE_FALL)
    progress = steps / max(n_steps - 1, 1)
    return settings.between(first, last, progress), settings.sigmas(grid, progress)


class _Order:
    """An endless stream of row numbers: shuffled epochs, or with weights draws by weight."""

    def __init__(self, rows: ArrayRows, n_steps: int, rng: np.random.Generator) -> None:
        self._n_rows, self._rng, self._size = rows.n_rows, rng, min(n_steps, rows.n_rows)
        self._ends = None if rows.weights is None else rows.weights.cumsum()
        self._waiting = np.empty(0, np.int64)

    def take(self, count: int) -> Ints:
        if self._ends is not None:
            marks: Floats = self._rng.random(count) * self._ends[-1]
            return self._ends.searchsorted(marks, "right")
        if (epochs := -((len(self._waiting) - count) // self._size)) > 0:
            fresh = [
                self._rng.choice(self._n_rows, self._size, replace=False) for _ in range(epochs)
            ]
            self._waiting = np.concatenate([self._waiting, *fresh])
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken
