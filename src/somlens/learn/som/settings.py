"""The settings of a self-organizing map, and what "auto" means for each."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from somlens import parameters as p
from somlens.arrays import Floats
from somlens.errors import InputError
from somlens.learn.som.grid import TOPOLOGIES, Grid
from somlens.rows.interface import Rows

# More units than this show a reader nothing new, and every pass costs rows x units.
_MOST_AUTO_UNITS = 1024
# An automatic codebook may always have this many cells, and the second number of units.
_FREE_CELLS, _FREE_UNITS = 4_000_000, 25
# An automatic map's sides follow the two principal deviations, up to this ratio.
_MOST_AUTO_RATIO = 3.0
_EPOCHS = 20
# A map grows at this sigma, and its training goes on from there.
GROWING_SIGMA = 0.8
# A setting beyond these limits is a slip, and would exhaust precision, memory or time.
_LEAST_SIGMA, _MOST_SIGMA, _LEAST_RATE = 1e-6, 1e6, 1e-9
_MOST_EPOCHS, _MOST_STEPS = 10**6, 10**12
# Training ends at the least sigma at which each neighbourhood holds adjacent units together.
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
    shrinkage: float = 0.0

    def __post_init__(self) -> None:
        self._check_each()
        if not isinstance(self.shape, str):
            self.grid()  # An impossible grid is refused before any row is read.
        if not self.online and (self.n_steps is not None or self.learning_rate != "auto"):
            raise InputError(
                "`n_steps=` and `learning_rate=` belong to online training. "
                "Set `algorithm='online'`, or leave them out."
            )
        if self.online and self.shrinkage:
            raise InputError(
                "`shrinkage=` belongs to batch training, and this map is trained online, as by "
                "`algorithm='online'` or the paper's method. Leave it out."
            )
        if self.schedule == "chen2017" and self.sigma != "auto":
            raise InputError(
                "`schedule='chen2017'` sets sigma from the learning rate. Leave `sigma=` out."
            )

    def _check_each(self) -> None:
        given: dict[str, Any] = {
            "topology": p.one_of("topology", self.topology, TOPOLOGIES),
            "toroidal": p.switch("toroidal", self.toroidal),
            "algorithm": p.one_of("algorithm", self.algorithm, ("batch", "online")),
            "neighborhood": p.one_of("neighborhood", self.neighborhood, _LAST_SIGMA),
            "subsample": p.switch("subsample", self.subsample, auto=True),
            "schedule": p.one_of("schedule", self.schedule, ("geometric", "linear", "chen2017")),
            "shrinkage": p.number("shrinkage", self.shrinkage, 0),
        }
        if isinstance(self.init, str):
            starts = "pca", "sample", "random", "small"
            given["init"] = p.one_of("init", self.init, starts, " or a codebook")
        else:
            given["init"] = p.finite_array("init", self.init, 3, "(rows, columns, n_features)")
        if isinstance(self.shape, str):
            p.one_of("shape", self.shape, ("auto", "grow"), " or (rows, columns)")
        else:
            sides = p.pair("shape", self.shape, "(rows, columns)")
            given["shape"] = tuple(p.count("shape", side, " for each side") for side in sides)
        if not p.is_auto(self.n_epochs):
            given["n_epochs"] = p.count("n_epochs", self.n_epochs, " or 'auto'", _MOST_EPOCHS)
        if self.n_steps is not None:
            given["n_steps"] = p.count("n_steps", self.n_steps, " or None", _MOST_STEPS)
        if not p.is_auto(self.sigma):
            ends = p.pair("sigma", self.sigma, "(first, last)")
            given["sigma"] = tuple(p.number("sigma", s, _LEAST_SIGMA, _MOST_SIGMA) for s in ends)
        if isinstance(self.learning_rate, tuple | list):
            ends = p.pair("learning_rate", self.learning_rate, "(first, last)")
            given["learning_rate"] = tuple(
                p.number("learning_rate", r, _LEAST_RATE, 1) for r in ends
            )
        elif not p.is_auto(self.learning_rate):
            given["learning_rate"] = p.number("learning_rate", self.learning_rate, _LEAST_RATE, 1)
        p.settle(self, **given)

    @property
    def online(self) -> bool:
        """Whether rows come one at a time. The paper's schedule has no batch form."""
        return self.algorithm == "online" or self.schedule == "chen2017"

    @property
    def epochs(self) -> int:
        """The number of epochs."""
        return _EPOCHS if isinstance(self.n_epochs, str) else self.n_epochs

    def grid(self, n_units: int = 0, variances: Floats | None = None) -> Grid:
        """The first grid. Only an automatic shape needs a size and the two largest variances."""
        if not isinstance(self.shape, str):
            return Grid(self.shape, self.topology, self.toroidal)
        if not isinstance(self.init, str):
            return Grid(self.init.shape[:2], self.topology, self.toroidal)
        if self.shape == "grow":
            return Grid((2, 2), self.topology, self.toroidal)
        assert variances is not None
        first, second = np.append(variances, 0)[:2]
        ratio = math.sqrt(first / max(second, first / _MOST_AUTO_RATIO**2)) if first else 1
        rows = max(round(math.sqrt(n_units / ratio)), 1)
        rows += rows % 2 if self.toroidal else 0
        return Grid((rows, max(round(n_units / rows), 1)), self.topology, self.toroidal)

    def sigmas(self, grid: Grid, progress: Floats) -> Floats:
        """Sigma at each point of training, from 0 to 1."""
        if not isinstance(self.sigma, str):
            return self.between(*self.sigma, progress)
        # The other neighbourhoods end at sigma, where a Gaussian still has most of its weight.
        reach = 1 if self.neighborhood == "gaussian" else 2
        first = reach * (GROWING_SIGMA if self.shape == "grow" else max(max(grid.shape) / 4, 1))
        return self.between(first, _LAST_SIGMA[self.neighborhood], progress)

    def between(self, first: float, last: float, progress: Floats) -> Floats:
        """The scheduled value at each point of training, from `first` at 0 to `last` at 1."""
        if self.schedule == "linear":
            return first * (1 - progress) + last * progress
        values: Floats = first * (last / first) ** progress
        return np.where(progress < 1, values, last)


def automatic_units(n_rows: int) -> int:
    """How many units a map of `n_rows` rows gets, by Vesanto's rule of 5 sqrt(rows)."""
    return min(round(5 * math.sqrt(n_rows)), _MOST_AUTO_UNITS)


def affordable_units(rows: Rows) -> int:
    """The automatic number of units, or fewer if they would have more cells than sparse `rows`."""
    cells = max(rows.n_rows * rows.row_size, _FREE_CELLS)
    return min(automatic_units(rows.n_rows), max(cells // rows.n_columns, _FREE_UNITS))
