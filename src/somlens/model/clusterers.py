"""The second stage: which of a map's units go together, by our own clusterers or a borrowed one."""

from contextlib import suppress
from dataclasses import dataclass, field
from inspect import signature
from typing import Any

import numpy as np
from numpy.random import Generator

from somlens import parameters as p
from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.pairwise import pam, ward
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space
from somlens.wording import counted

CLUSTERERS = ("kmeans", "ward", "pam")
# K-means is started this many times, as in the paper.
STARTS = 10
# The distances between this many units take 800 MB.
MOST_PAIRED = 10_000
_WEIGHT = "sample_weight"

Plain = bool | int | float | str | None


@dataclass(frozen=True)
class Borrowed:
    """A clusterer with scikit-learn's interface. A model file keeps all but the `estimator`."""

    name: str
    takes_k: bool
    """Whether it is told the number of clusters. If not, it finds its own."""
    parameters: dict[str, Plain] | None
    """Those that are not at their defaults, if all are plain and it is of `sklearn.cluster`."""
    estimator: Any = field(default=None, compare=False)

    @classmethod
    def of(cls, estimator: Any) -> "Borrowed":
        from sklearn.base import clone

        name, given = type(estimator).__name__, estimator.get_params()
        # A threshold stands in for the number, and scikit-learn refuses both together.
        takes_k = bool(_named(given, "n_clusters")) and given.get("distance_threshold") is None
        plain = {
            key: given[key].item() if isinstance(given[key], np.generic) else given[key]
            for key, own in signature(type(estimator)).parameters.items()
            if key in given and repr(given[key]) != repr(own.default)
        }
        is_kept = type(estimator) is _maker(name, plain)
        return cls(name, takes_k, plain if is_kept else None, clone(estimator))

    def __str__(self) -> str:
        return self.name

    @property
    def is_lost(self) -> bool:
        """Whether it came from a file that could not hold it."""
        return self.estimator is None and self.parameters is None

    def unfitted(self) -> Any:
        """A fresh copy of the estimator."""
        from sklearn.base import clone

        if self.estimator is not None:
            return clone(self.estimator)
        if self.parameters is not None and (maker := _maker(self.name, self.parameters)):
            with suppress(TypeError):  # Another release of scikit-learn has other parameters.
                return maker(**self.parameters)
        raise InputError(
            f"The clusterer {self.name} is not in the model file, which holds no code. In Python, "
            "give it to the loaded model again, as in set_params(clusterer=...)."
        )

    def labels(self, units: ArrayRows, space: Space, k: int, rng: Generator) -> Ints:
        """Each unit's label, which is negative for noise."""
        from sklearn.utils.validation import has_fit_parameter

        estimator = self.unfitted()
        given, seed = estimator.get_params(), int(rng.integers(2**31))
        settings = {key: seed for key in _named(given, "random_state") if given[key] is None}
        settings |= {key: k for key in _named(given, "n_clusters") if self.takes_k}
        weights = {_WEIGHT: units.weights} if has_fit_parameter(estimator, _WEIGHT) else {}
        if given.get("metric") == "precomputed":
            points = space.distances(_costs(units.values, space))
        else:
            points = space.directions(units.values) if space.metric == "cosine" else units.values
            scales = space.scales(units.n_columns)
            points = (points * scales)[:, scales > 0]
        subject = f"The clusterer {self.name}, given the map's {counted(units.n_rows, 'unit')},"
        try:
            labels = np.asarray(estimator.set_params(**settings).fit_predict(points, **weights))
        except ValueError as error:
            raise InputError(f"{subject} failed: {error}") from error
        if labels.shape != (units.n_rows,) or labels.dtype.kind not in "iu":
            raise InputError(f"{subject} did not give a whole number for each from fit_predict.")
        if self.takes_k and len(np.unique(labels[labels >= 0])) > k:
            raise InputError(f"{subject} made more than the {k} clusters that it was asked for.")
        if labels.max() < 0:
            raise InputError(
                f"{subject} took all for noise. Loosen its parameters: it sees the columns scaled "
                "to 0..1 and weighted."
            )
        return labels


Clusterer = str | Borrowed


def checked_clusterer(value: Any) -> Clusterer:
    """A user's `clusterer`, as a name or as a record."""
    if isinstance(value, Borrowed):
        return value
    if isinstance(value, type):
        raise InputError(f"`clusterer=` takes an instance, as in {value.__name__}(), not a class.")
    if hasattr(value, "fit_predict") and hasattr(value, "get_params"):
        return Borrowed.of(value)
    return p.one_of("clusterer", value, CLUSTERERS, ", or in Python a scikit-learn clusterer")


def as_given(clusterer: Clusterer) -> Any:
    """The parameter `clusterer` again. One that is lost stays a record, which says so when used."""
    with suppress(InputError):
        return clusterer if isinstance(clusterer, str) else clusterer.unfitted()
    return clusterer


def grouped(
    points: Floats, mass: Floats, space: Space, clusterer: Clusterer, k: int, rng: Generator
) -> Ints:
    """Each unit's cluster, found on those that have mass. The others, and noise, go to the nearest.

    `points` has each unit's place in `space`.
    """
    units = ArrayRows(points[mass > 0], mass[mass > 0])
    k = min(k, units.n_rows)
    if clusterer == "kmeans" or units.n_rows == 1:
        centres = best_centres(units, space, k, rng)
        used = np.unique(Search(centres, space).nearest(units.values))
        return Search(centres[used], space).nearest(points)
    if isinstance(clusterer, Borrowed):
        labels = clusterer.labels(units, space, k, rng)
    elif clusterer == "ward":  # The cosine cost is half of the square between directions.
        labels = ward(_costs(units.values, space), mass[mass > 0], k)
    else:
        labels = pam(space.distances(_costs(units.values, space)), mass[mass > 0], k)
    nearest = Search(units.values[labels >= 0], space).nearest(points)
    return np.unique(labels[labels >= 0][nearest], return_inverse=True)[1].astype(np.int32)


def best_centres(rows: Rows, space: Space, k: int, rng: Generator) -> Floats:
    """The centres of the best of several runs of k-means."""
    return fit_kmeans(rows, space, KMeansSettings(k, n_init=STARTS, has_heats=True), rng).centres


def _costs(points: Floats, space: Space) -> Floats:
    """The cost between each two points."""
    if len(points) > MOST_PAIRED:
        raise InputError(
            f"The map has {len(points):,} units with rows, and this clusterer takes at most "
            f"{MOST_PAIRED:,}. Give a smaller `shape=`, or use `clusterer='kmeans'`."
        )
    costs = Search(points, space).all_costs(points)
    # Rounding leaves a cosine unequal in its two directions, and a little off 0 on the diagonal.
    for at, row in enumerate(costs):
        row[:at], row[at] = costs[:at, at], 0
    return costs.clip(0, out=costs)


def _named(parameters: dict[str, Any], name: str) -> list[str]:
    """The keys for the parameter `name`, also of the steps of a pipeline."""
    return [key for key in parameters if key.rpartition("__")[2] == name]


def _maker(name: str, parameters: dict[str, Any]) -> type | None:
    """The class in `sklearn.cluster`, if these parameters may go into a file and come out again.

    `memory` may not, since it names a folder from which scikit-learn would unpickle.
    """
    from sklearn import cluster

    maker = getattr(cluster, name, None)
    is_plain = all(isinstance(v, Plain) and v not in (np.inf, -np.inf) for v in parameters.values())
    is_safe = is_plain and parameters.get("memory") is None
    return maker if is_safe and isinstance(maker, type) and hasattr(maker, "fit_predict") else None
