"""How distance is measured."""

from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats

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
