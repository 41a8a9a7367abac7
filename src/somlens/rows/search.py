"""How distance is measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.kernels import screen
from somlens.kernels.exact import COSINE, all_costs_kernel, settle_kernel, tiles_of
from somlens.kernels.lanes import WIDTH, aligned_empty
from somlens.kernels.packing import CENTRE, FRAME_ROWS, ORIGIN, SCALE
from somlens.kernels.sums import costs_kernel, padded
from somlens.rows.interface import as_values

METRICS = ("euclidean", "manhattan", "cosine")  # in the order in which the kernels number them


@dataclass(frozen=True, eq=False)
class Space:
    """A metric, and the weights on each column's squared (under Manhattan, absolute) difference."""

    metric: str = "euclidean"
    feature_weights: Floats | None = None

    def weights(self, n_columns: int) -> Floats:
        """The feature weights as a fresh float64 array; 1 where none were given."""
        if self.feature_weights is None:
            return np.ones(n_columns)
        return np.array(self.feature_weights, np.float64)

    def scales(self, n_columns: int) -> Floats:
        """What to multiply the columns by, to measure them with no weights."""
        weights = self.weights(n_columns)
        return weights if self.metric == "manhattan" else np.sqrt(weights)

    def distances(self, costs: Floats) -> Floats:
        """Costs as distances: only the Euclidean cost is a square."""
        return np.sqrt(costs) if self.metric == "euclidean" else costs

    def directions(self, points: Floats) -> Floats:
        """`points` at weighted length 1. A point of length 0 stays as it is."""
        squares = (points * points * self.weights(points.shape[1])).sum(axis=1, keepdims=True)
        directions: Floats = points / np.sqrt(np.where(squares > 0, squares, 1))
        return directions


_NONE_BARRED = np.empty(0, np.int32)
_LANES = np.arange(WIDTH)
_FEW_TILES = 2  # of prototypes: a close call between two may need as many anyway
_PROTOTYPES_PER_READ = 24  # scoring a cell against this many costs as much as reading it


class Search:
    """Prototypes made ready to be searched, from any number of threads.

    The nearest is the one that float64 brute force finds, with ties to the lower index. A blank is
    left out of the cost, which is scaled up by the share of the feature weights that it held.
    """

    def __init__(self, prototypes: Floats, space: Space) -> None:
        self.prototypes = points = np.array(prototypes, np.float64, order="C")
        self.space = space
        n_prototypes, n_columns = points.shape
        self.effort = 1 + n_prototypes / _PROTOTYPES_PER_READ
        self._metric = METRICS.index(space.metric)
        self._weights = space.weights(n_columns)
        if not n_prototypes or self._weights.shape != (n_columns,):
            raise InputError("The prototypes are empty, or do not match the feature weights.")
        self._frame = np.empty((FRAME_ROWS, n_columns))
        n_padded = n_prototypes + -n_prototypes % screen.BLOCK
        self._scaled = np.empty((n_padded, n_columns + screen.EXTRA_COLUMNS), np.float32)
        if self._metric == COSINE:
            self._aim_on_sphere()
        else:
            self._frame[SCALE] = space.scales(n_columns)
            self.zoom, self._reach = screen.aim(points, 0.0, self._frame, self._scaled)

    def __reduce__(self) -> tuple[Any, ...]:
        return Search, (self.prototypes, self.space)  # another processor lays tiles differently

    def nearest(self, values: Floats) -> Ints:
        """Each row's nearest prototype; -1 if the row is all blank, or infinitely far."""
        return self.rank(as_values(values))[0]

    def runner_up(self, values: Floats, labels: Ints) -> Ints:
        """Each row's nearest prototype other than that in `labels`; -1 if there is none."""
        return self.rank(as_values(values), barred=np.array(labels, np.int32))[0]

    def costs(self, values: Floats, labels: Ints) -> Floats:
        """Each row's cost to the prototype in `labels`; NaN for -1."""
        self._check(values)
        out = np.empty(len(values))
        labels = np.ascontiguousarray(labels, np.int32)
        costs_kernel(self._metric)(as_values(values), labels, self.prototypes, self._weights, out)
        return out

    def all_costs(self, values: Floats) -> Floats:
        """The rows x prototypes matrix of costs."""
        self._check(values)
        shape = len(values), len(self.prototypes)
        out = np.empty(shape[0] * shape[1] + WIDTH)
        all_costs_kernel(self._metric)(as_values(values), self._tiles, self._weights, shape[1], out)
        return out[:-WIDTH].reshape(shape)

    def rank(
        self, values: Floats, picked: Ints | None = None, barred: Ints = _NONE_BARRED
    ) -> tuple[Ints, Floats]:
        """The labels of a block's picked rows, and their gaps.

        A gap, divided by `zoom`, is a lower bound on how much farther the next prototype is.
        Under cosine that is measured straight between unit vectors.
        """
        self._check(values)
        if picked is None:
            picked = np.arange(len(values), dtype=np.int32)
        labels, gaps, any_unsure = self._screen(values, picked, barred)
        if any_unsure:
            unsure = np.flatnonzero(~(gaps > 0))
            barred = barred[unsure] if len(barred) else barred
            labels[unsure] = self._settle(values, picked[unsure], barred, labels[unsure])
            gaps[unsure] = 0
        return labels, gaps

    def _check(self, values: Floats) -> None:
        if values.shape[1] != len(self._weights):  # kernels would read past the prototypes
            raise InputError(
                f"X has {values.shape[1]} columns, and the model {len(self._weights)}."
            )

    def _screen(
        self, values: Floats, picked: Ints, barred: Ints, blanks: bool = False
    ) -> tuple[Ints, Floats, int]:
        size = len(picked)
        if 0 < size < WIDTH:  # the last row repeats to fill one tile
            picked = picked.take(_LANES, mode="clip")
            barred = barred.take(_LANES, mode="clip") if len(barred) else barred
        labels, gaps = np.empty(len(picked), np.int32), np.empty(len(picked), np.float32)
        tile = aligned_empty((2, padded(values.shape[1]), WIDTH), np.float32)
        kernel = screen.screen_kernel(self._metric, blanks)
        prototypes = self._frame, self._scaled, self._reach
        unsure = kernel(values, picked, *prototypes, barred, tile, labels, gaps)
        if unsure < 0:
            return self._screen(values, picked[:size], barred[:size], blanks=True)
        return labels[:size], gaps[:size], unsure

    def _settle(self, values: Floats, picked: Ints, barred: Ints, labels: Ints) -> Ints:
        rivals = np.full(len(picked), -1, np.int32)
        if len(self._tiles) > _FEW_TILES and not len(barred):
            # Most close calls are between two prototypes, and float32 can rule out all the others.
            seconds, gaps, _ = self._screen(values, picked, labels)
            rivals[gaps > 0] = seconds[gaps > 0]
        settle = settle_kernel(self._metric)
        settle(values, picked, self._tiles, self._weights, barred, rivals, labels)
        return labels

    @cached_property
    def _tiles(self) -> Floats:
        return tiles_of(self.prototypes)

    def _aim_on_sphere(self) -> None:
        frame, scales = self._frame, np.sqrt(self._weights)
        directions = self.space.directions(self.prototypes) * scales
        frame[SCALE] = 1
        self.zoom, self._reach = screen.aim(directions, 1.0, frame, self._scaled)
        frame[CENTRE] = frame[ORIGIN]
        frame[ORIGIN] = 0
        # A prototype of length 0 is not on the sphere: NaN then leaves every row to float64.
        frame[SCALE] = scales if directions.any(axis=1).all() else np.nan
