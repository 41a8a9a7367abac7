"""Kohonen's batch map: each epoch sums the rows by unit, and smooths those sums over the grid."""

from collections.abc import Iterator

import numpy as np

from somlens.arrays import CACHED_CELLS, Floats, Ints
from somlens.kernels.dense import product
from somlens.kernels.sums import LEAST_WEIGHT
from somlens.learn.sampling import LEAST_SAMPLE, sample
from somlens.learn.som.grid import Grid
from somlens.learn.som.map import weighted_total
from somlens.learn.som.settings import SOMSettings
from somlens.progress import track
from somlens.rows.assigning.matcher import Matcher
from somlens.rows.interface import Block, Rows, Summary
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally, label_block
from somlens.rows.search import Search, Space

# A unit averages the rows of all units within about sigma, so a wide epoch needs few rows: this
# many for each neighbourhood that fits on the map. Each column adds noise to those averages, which
# wrinkles the map, so the number is multiplied by the square root of the number of columns.
_ROWS_PER_NEIGHBOURHOOD = 100
# More rows than this for each unit no longer lower the quantization error.
_ROWS_PER_UNIT = 250


def train_batch(
    rows: Rows,
    space: Space,
    settings: SOMSettings,
    grid: Grid,
    codebook: Floats,
    rng: np.random.Generator,
    final: Rows,
) -> tuple[Floats, list[float], Tally]:
    """The trained codebook, the quantization error after each epoch, and the sums of `final`."""
    progress = np.linspace(0, 1, settings.epochs) if settings.epochs > 1 else np.ones(1)
    sigmas, errors, summary = settings.sigmas(grid, progress), [], rows.summary
    sizes = np.full(len(sigmas), rows.n_rows)
    if settings.subsample:
        sizes[:-1] = _sample_sizes(grid, sigmas[:-1], settings.neighborhood, rows.n_columns)
        sizes[-1] = min(sizes[-1], max(_ROWS_PER_UNIT * grid.n_units, *sizes[:-1], 0))
    matcher = Matcher(rows, 1 + int(np.count_nonzero(2 * sizes > rows.n_rows)))
    epochs = zip(sigmas, _samples(rows, sizes.tolist(), rng), strict=True)
    for sigma, epoch_rows in track(epochs, "Training the map", len(sigmas)):
        search = Search(codebook, space)
        units = matcher.units(search) if epoch_rows is rows else None
        tally, error = tally_and_error(epoch_rows, search, summary.has_blanks, units)
        # On a sample, the prior weighs as much less as the rows do.
        prior = settings.shrinkage * min(tally.mass.sum() / summary.mass.max(), 1)
        neighborhood = settings.neighborhood
        codebook = smoothed_means(tally, codebook, summary, grid, neighborhood, sigma, prior)
        errors.append(error)
    search = Search(codebook, space)
    units = matcher.units(search) if final is rows else None
    tally, error = tally_and_error(final, search, summary.has_blanks, units)
    return codebook, [*errors[1:], error], tally


def smoothed_means(
    tally: Tally,
    codebook: Floats,
    summary: Summary,
    grid: Grid,
    neighborhood: str,
    sigma: float,
    prior: float = 0,
) -> Floats:
    """The next codebook: the mean of the rows in each unit's neighbourhood, where there are any.

    Each unit also counts rows of weight `prior` at the mean of a neighbourhood twice as wide.
    """

    def means(part: slice, sigma: float, start: Floats, prior: float) -> Floats:
        held = tally.denominators if tally.observed is None else tally.denominators[:, part]
        totals = smooth(np.hstack([tally.sums[:, part], held]), grid, neighborhood, sigma)
        sums, weights = np.hsplit(totals, [start.shape[1]])
        moves = (weights + prior > LEAST_WEIGHT) & (summary.mass[part] > 0)
        weights = np.where(moves, weights + prior, 1)
        found = sums / weights
        if prior:
            found += prior / weights * start
        # Rounding can put a mean just outside the values that it is the mean of.
        return np.where(moves, found.clip(summary.low[part], summary.high[part]), start)

    # Smoothing makes several copies, so a wide codebook is taken some columns at a time.
    out, step = np.empty(codebook.shape), max(CACHED_CELLS // grid.n_units, 64)
    for part in (slice(at, at + step) for at in range(0, tally.n_columns, step)):
        start = means(part, 2 * sigma, codebook[:, part], 0) if prior else codebook[:, part]
        out[:, part] = means(part, sigma, start, prior)
    return out


def error_rows(rows: Rows) -> Rows:
    """The evenly spaced rows on which `tally_and_error` measures the error."""
    step = rows.n_rows // LEAST_SAMPLE
    return rows.take(np.arange(0, rows.n_rows, step)) if step > 1 else rows


def tally_and_error(
    rows: Rows, search: Search, blanks: bool, known: Ints | None = None
) -> tuple[Tally, float]:
    """The rows' sums by their units, which may be `known`, and about their quantization error."""
    step = max(rows.n_rows // LEAST_SAMPLE, 1)

    def in_block(block: Block) -> tuple[Tally, Floats]:
        units = label_block(block, search) if known is None else known[block.span]
        some = slice(-block.start % step, None, step)
        weights = None if block.weights is None else block.weights[some]
        distances = search.space.distances(search.costs(block.values[some], units[some]))
        tally = Tally.of(block, units, len(search.prototypes), blanks)
        return tally, weighted_total(distances, units[some], weights)

    tally, sums = rows.reduce(in_block, lambda a, b: (a[0] + b[0], a[1] + b[1]), search.effort)
    return tally, float(sums[0] / sums[1]) if sums[1] else 0.0


def _sample_sizes(grid: Grid, sigmas: Floats, neighborhood: str, n_columns: int) -> Floats:
    units_in_reach = np.maximum((4 * np.pi if neighborhood == "gaussian" else 2) * sigmas**2, 1)
    sizes: Floats = _ROWS_PER_NEIGHBOURHOOD * np.sqrt(n_columns) * grid.n_units / units_in_reach
    return np.maximum(sizes, LEAST_SAMPLE)


def _samples(rows: Rows, sizes: list[int], rng: np.random.Generator) -> Iterator[Rows]:
    """Each epoch's rows: all of them, or where half will do, a stretch of one shuffled sample."""
    wanted = [size for size in sizes if 2 * size <= rows.n_rows]
    if wanted:
        pool = sample(rows, 2 * max(wanted), rng)
        order = rng.permutation(pool.n_rows)
        values = pool.values.take(order, axis=0)
        weights = None if pool.weights is None else pool.weights[order]
    stop = 0
    for size in sizes:
        if size not in wanted:
            yield rows
            continue
        start = stop if stop + size <= len(values) else 0
        stop = start + size
        part = slice(start, stop)
        yield ArrayRows(values[part], None if weights is None else weights[part], rows.n_jobs)


def smooth(values: Floats, grid: Grid, neighborhood: str, sigma: float) -> Floats:
    """For each unit, the sum of all units' `values` (units, m), weighted by the neighbourhood.

    No units x units matrix is made. A Gaussian is the product of one factor down and one across.
    The others reach only to `sigma`, and are a sum of such products, one for each distance down.
    """
    down = grid.squared_down(np.arange(grid.shape[0], dtype=np.float64)) / sigma**2
    across = grid.squared_across(np.arange(grid.shape[1] * grid.phases) / grid.phases) / sigma**2
    sheet = values.reshape(*grid.shape, -1)
    if neighborhood == "gaussian":
        return _convolved(sheet, np.exp(-down / 2), np.exp(-across / 2)).reshape(values.shape)
    out = np.zeros_like(sheet)
    for level in np.unique(down[down <= 1]):
        ratios = across + level
        if neighborhood == "bubble":
            # The rim belongs to the bubble, however it rounds.
            weights = ratios <= 1 + 1e-12
        else:
            weights = np.maximum(1 - (np.sqrt(ratios) if neighborhood == "triangle" else ratios), 0)
        out += _convolved(sheet, down == level, weights)
    return out.reshape(values.shape)


def _convolved(sheet: Floats, down: Floats, across: Floats) -> Floats:
    """A (rows, columns, m) sheet convolved with the weights `down`, and then those `across`.

    On a hexagonal grid even and odd rows use alternate places across, so they go in two phases.
    """
    n_rows, n_columns, depth = sheet.shape
    phases = len(across) // n_columns
    down, across = _between_pairs(down), _between_pairs(across)
    by_place, out = np.zeros((len(across), n_rows, depth)), np.empty_like(sheet)
    turns = [slice(phase, None, phases) for phase in range(min(phases, n_rows))]
    for turn in turns:
        by_place[turn] = product(down[:, turn], sheet[turn]).swapaxes(0, 1)
    for turn in turns:
        out[turn] = product(across[turn], by_place[:, turn]).swapaxes(0, 1)
    return out


def _between_pairs(by_offset: Floats) -> Floats:
    """The matrix whose [i, j] is `by_offset[|i - j|]`."""
    places = np.arange(len(by_offset))
    return by_offset.take(abs(places[:, None] - places), axis=0)
