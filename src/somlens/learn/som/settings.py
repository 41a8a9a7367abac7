"""The settings of a self-organizing map, and what "auto" means for each."""

import math
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats
from somlens.errors import InputError
from somlens.learn.kmeans.seeding import random_rows
from somlens.learn.pca import principal_components
from somlens.learn.sampling import sample
from somlens.learn.som.grid import Grid
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space

_MOST_AUTO_UNITS = 1024  # more show a reader nothing new, and every pass costs rows x units
_MOST_AUTO_RATIO = 3.0
_EPOCHS = 20
# The last sigma at which each neighbourhood still holds adjacent units together.
_LAST_SIGMA = {"gaussian": 0.5, "bubble": 1.0, "triangle": 1.2, "epanechnikov": 1.1}


@dataclass(frozen=True)
class SOMSettings:
    """The parameters of `somlens.SOM` that shape and train the map."""

    shape: str | tuple[int, int] = "auto"
    topology: str = "hexagonal"
    toroidal: bool = False
    algorithm: str = "batch"
    neighborhood: str = "gaussian"
    init: str | Floats = "pca"
    n_epochs: str | int = "auto"
    sigma: str | tuple[float, float] = "auto"
    subsample: str | bool = "auto"
    schedule: str = "geometric"
    n_steps: int | None = None
    learning_rate: str | float | tuple[float, float] = "auto"

    def __post_init__(self) -> None:
        if not self.online and (self.n_steps is not None or self.learning_rate != "auto"):
            raise InputError(
                "`n_steps=` and `learning_rate=` belong to online training. "
                "Set `algorithm='online'`, or leave them out."
            )
        if self.schedule == "chen2017" and self.sigma != "auto":
            raise InputError(
                "`schedule='chen2017'` sets sigma from the learning rate. Leave `sigma=` out."
            )

    @property
    def online(self) -> bool:
        """Whether rows come one at a time. The paper's schedule has no batch form."""
        return self.algorithm == "online" or self.schedule == "chen2017"

    @property
    def epochs(self) -> int:
        """The number of epochs."""
        return _EPOCHS if isinstance(self.n_epochs, str) else self.n_epochs

    def grid(self, n_rows: int, variances: Floats | None) -> Grid:
        """The grid. Only an automatic shape needs the rows' two largest variances."""
        if not isinstance(self.shape, str):
            return Grid(self.shape, self.topology, self.toroidal)
        if not isinstance(self.init, str):
            return Grid(self.init.shape[:2], self.topology, self.toroidal)
        assert variances is not None
        first, second = np.append(variances, 0)[:2]
        ratio = math.sqrt(first / max(second, first / _MOST_AUTO_RATIO**2)) if first else 1
        units = automatic_units(n_rows)
        rows = max(round(math.sqrt(units / ratio)), 1)
        rows += rows % 2 if self.toroidal else 0
        return Grid((rows, max(round(units / rows), 1)), self.topology, self.toroidal)

    def sigmas(self, grid: Grid, progress: Floats) -> Floats:
        """Sigma at each point of training, from 0 to 1."""
        if not isinstance(self.sigma, str):
            return self.between(*self.sigma, progress)
        # The other neighbourhoods end at sigma, where a Gaussian still has most of its weight.
        reach = 1 if self.neighborhood == "gaussian" else 2
        first = reach * max(max(grid.shape) / 4, 1)
        return self.between(first, _LAST_SIGMA[self.neighborhood], progress)

    def between(self, first: float, last: float, progress: Floats) -> Floats:
        """The schedule's way from `first` to `last`."""
        if self.schedule == "linear":
            return first * (1 - progress) + last * progress
        values: Floats = first * (last / first) ** progress
        return np.where(progress < 1, values, last)


def automatic_units(n_rows: int) -> int:
    """How many units a map of `n_rows` rows gets."""
    return min(round(5 * math.sqrt(n_rows)), _MOST_AUTO_UNITS)


_COMPONENT_ROWS = 2048  # enough for two axes that the first epoch redraws anyway
_SMALL = 0.01  # the range of the paper's "small random values"


def start_map(
    rows: Rows, space: Space, settings: SOMSettings, rng: np.random.Generator
) -> tuple[Grid, Floats]:
    """The grid, and its starting codebook of shape (units, columns)."""
    if not isinstance(settings.init, str):
        grid = settings.grid(rows.n_rows, None)
        if settings.init.shape != (*grid.shape, rows.n_columns):
            raise InputError(
                f"The codebook in init has the shape {settings.init.shape}, but this map on these "
                f"rows needs {(*grid.shape, rows.n_columns)}."
            )
        return grid, np.array(settings.init, np.float64).reshape(grid.n_units, -1)
    few = sample(rows, _COMPONENT_ROWS, rng)
    variances = axes = None
    if settings.init == "pca" or settings.shape == "auto":
        variances, axes = principal_components(few, space, 2)
    grid = settings.grid(rows.n_rows, variances)
    low, high = rows.summary.low, rows.summary.high
    size = grid.n_units, rows.n_columns
    if settings.init == "sample":
        return grid, random_rows(
            sample(rows, max(4 * grid.n_units, _COMPONENT_ROWS), rng), grid.n_units, rng
        )
    if settings.init == "random":
        return grid, _within(low + rng.random(size) * np.maximum(high - low, 0), low, high)
    if settings.init == "small":
        return grid, rng.random(size) * _SMALL
    assert variances is not None
    assert axes is not None
    return grid, _within(_plane(few, space, grid, np.sqrt(variances)[:, None] * axes), low, high)


def _plane(rows: ArrayRows, space: Space, grid: Grid, spans: Floats) -> Floats:
    """Units spread over the mean plus and minus each span, the first along the longer side."""
    offsets = grid.positions - (grid.positions.min(axis=0) + grid.positions.max(axis=0)) / 2
    offsets /= np.maximum(offsets.max(axis=0), 1e-9)
    if grid.shape[0] > grid.shape[1]:
        offsets = offsets[:, ::-1]
    scales = space.scales(rows.n_columns)
    spans = spans / np.where(scales > 0, scales, np.inf)
    plane: Floats = rows.summary.mean + (offsets[:, : len(spans), None] * spans).sum(axis=1)
    return plane


def _within(codebook: Floats, low: Floats, high: Floats) -> Floats:
    """The codebook kept inside the data's range; 0 in a column that is all blank."""
    return np.where(low <= high, np.clip(codebook, low, high), 0)
