"""Fitting a self-organizing map."""

from collections.abc import Iterator

import numpy as np

from somlens.arrays import Floats
from somlens.learn.sampling import sample
from somlens.learn.som.grid import Grid, smooth
from somlens.learn.som.map import Map, survey
from somlens.learn.som.online import train_online
from somlens.learn.som.settings import SOMSettings, start_map
from somlens.progress import track
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally
from somlens.rows.search import Space


def fit_som(rows: Rows, space: Space, settings: SOMSettings, rng: np.random.Generator) -> Map:
    """Train a map. The metric picks the winners; under every metric, units move to means."""
    return fit_som_with_tally(rows, space, settings, rng)[0]


def fit_som_with_tally(
    rows: Rows, space: Space, settings: SOMSettings, rng: np.random.Generator
) -> tuple[Map, Tally]:
    """The map, and the sums of the rows by their unit on it, which the last pass finds anyway."""
    grid, codebook = start_map(rows, space, settings, rng)
    train = train_online if settings.online else train_batch
    codebook, errors = train(rows, space, settings, grid, codebook, rng)
    tally, error = survey(rows, codebook, space)
    return Map(grid, codebook, tally.mass.copy(), np.array([*errors[1:], error])), tally


# A unit averages the rows of all units within about sigma, so a wide epoch needs few rows.
# Each column adds noise to those averages, which wrinkles the map, so wide tables need more.
_ROWS_PER_NEIGHBOURHOOD = 100  # times the square root of the number of columns
_LEAST_SAMPLE = 2048
_NO_PULL = 1e-290  # below this a denominator has lost digits, and the unit stays where it is


def train_batch(
    rows: Rows,
    space: Space,
    settings: SOMSettings,
    grid: Grid,
    codebook: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, list[float]]:
    """The trained codebook, and the quantization error before each epoch."""
    progress = np.linspace(0, 1, settings.epochs) if settings.epochs > 1 else np.ones(1)
    sigmas, errors = settings.sigmas(grid, progress), []
    sizes = np.full(len(sigmas), rows.n_rows)
    if settings.subsample:
        sizes[:-1] = _sample_sizes(grid, sigmas[:-1], settings.neighborhood, rows.n_columns)
    epochs = zip(sigmas, _samples(rows, sizes.tolist(), rng), strict=True)
    for sigma, epoch_rows in track(epochs, "Training the map", len(sigmas)):
        tally, error = survey(epoch_rows, codebook, space)
        both = smooth(
            np.hstack([tally.sums, tally.denominators]), grid, settings.neighborhood, sigma
        )
        sums, denominators = both[:, : rows.n_columns], both[:, rows.n_columns :]
        pulled = denominators > _NO_PULL
        means = sums / np.where(pulled, denominators, 1)
        # Rounding can put a mean just outside the values that it is the mean of.
        codebook = np.where(pulled, means.clip(rows.summary.low, rows.summary.high), codebook)
        errors.append(error)
    return codebook, errors


def _sample_sizes(grid: Grid, sigmas: Floats, neighborhood: str, n_columns: int) -> Floats:
    units_in_reach = np.maximum((4 * np.pi if neighborhood == "gaussian" else 2) * sigmas**2, 1)
    sizes: Floats = _ROWS_PER_NEIGHBOURHOOD * np.sqrt(n_columns) * grid.n_units / units_in_reach
    return np.maximum(sizes, _LEAST_SAMPLE)


def _samples(rows: Rows, sizes: list[int], rng: np.random.Generator) -> Iterator[Rows]:
    """Each epoch's rows. Samples are stretches of one shuffled pool, so rows are fetched once."""
    wanted = [size for size in sizes if 2 * size <= rows.n_rows]
    if wanted:
        pool = sample(rows, 2 * max(wanted), rng)
        order = rng.permutation(pool.n_rows)
        values = pool.values.take(order, axis=0)
        weights = None if pool.weights is None else pool.weights[order]
    start = 0
    for size in sizes:
        if size not in wanted:
            yield rows
            continue
        start = start if start + size <= len(values) else 0
        part = slice(start, start := start + size)
        stretch = ArrayRows(values[part], None if weights is None else weights[part], rows.n_jobs)
        stretch.summary = rows.summary  # saves a pass: an epoch asks only whether there are blanks
        yield stretch
