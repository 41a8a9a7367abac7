"""How well clusters agree with known classes."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.errors import InputError

# Only identifiers mistaken for classes come near this many cells, which take 400 MB.
MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Confusion:
    """Rows counted by class and cluster. Rows of unknown class are left out."""

    classes: tuple[Any, ...]
    clusters: tuple[Any, ...]
    counts: Ints
    """Shape (classes, clusters)."""
    unplaced: Ints
    """For each class, its rows that are in no cluster."""

    @property
    def accuracy(self) -> float:
        """Share of rows that are right once clusters are paired one to one with classes."""
        return float(_best_total(self.counts) / (self.counts.sum() + self.unplaced.sum()))

    @property
    def ari(self) -> float:
        """Adjusted Rand index: 1 for the same partition, about 0 for chance.

        A row in no cluster counts as a cluster of its own.
        """
        table = np.column_stack([self.counts, self.unplaced])
        return adjusted_rand(np.pad(table, [(0, 1), (0, 0)]))


def crosstab(
    first: Ints, second: Ints, shape: tuple[int, int], weights: Floats | None = None
) -> NDArray[Any]:
    """The count of rows, or with `weights` their float weight, for each pair of codes.

    `shape` says how many codes from 0 each side has. The table has one more row and one more
    column, which come last and hold the code -1: so `table[i, j]` is right for any two codes, and
    `table[:-1, :-1]` leaves out the rows that lack one.

    >>> crosstab(np.array([0, 0, 1, -1]), np.array([0, -1, 0, 0]), (2, 1)).tolist()
    [[1, 1], [1, 0], [1, 0]]
    """
    height, width = shape[0] + 1, shape[1] + 1
    cells = (first.astype(np.intp) + 1) * width + second + 1
    table = np.bincount(cells, weights, height * width).reshape(height, width)
    return np.roll(table if weights is None else table.astype(np.float64), (-1, -1), (0, 1))


def count_pairs(codes: Ints, clusters: Ints) -> Counter[tuple[int, int]]:
    """The rows by code and cluster, leaving out those whose code is negative."""
    width = int(clusters.max(initial=0)) + 2
    cells = (codes.astype(np.int64) * width + clusters + 1)[codes >= 0]
    pairs = zip(*(part.tolist() for part in np.unique(cells, return_counts=True)), strict=True)
    return Counter({(cell // width, cell % width - 1): n for cell, n in pairs})


def adjusted_rand(table: NDArray[Any]) -> float:
    """Hubert and Arabie's adjusted Rand index of a `crosstab`: 1 if the two sides agree fully.

    A row whose first code is -1 is left out, and one whose second is -1 is a cluster of its own.
    Integers count whole rows. Floats are weights, whose scale does not matter.
    """
    # A whole row makes no pair with itself. A weight stands for so many that this does not show.
    itself = int(table.dtype.kind in "iu")

    def pairs(sizes: NDArray[Any]) -> float:
        # Python's integers, because products of pair counts overflow 64 bits from 100,000 rows.
        count: float = sum(size * (size - itself) for size in sizes[sizes > itself].tolist())
        return count

    table = table[:-1] if itself else table[:-1] / (table.sum() or 1)
    placed, class_sizes = table[:, :-1], table.sum(axis=1)
    by_class, by_cluster = pairs(class_sizes), pairs(placed.sum(axis=0))
    by_both, total = pairs(placed), pairs(class_sizes.sum(keepdims=True))
    by_chance = by_class * by_cluster
    room = total * (by_class + by_cluster) - 2 * by_chance
    return 2 * (total * by_both - by_chance) / room if room else 1.0


def confusion(truth: NDArray[Any], labels: NDArray[Any]) -> Confusion:
    """The rows counted by class and cluster. Either may be text; a label of -1 means no cluster."""
    classes, class_of = number_groups(truth)
    clusters, cluster_of = number_groups(labels, no_group=-1)
    if not classes:
        raise InputError("No row has a known class, so there is nothing to score against.")
    if len(classes) * (len(clusters) + 1) > MAX_CELLS:
        raise InputError(
            f"{len(classes):,} classes and {len(clusters):,} clusters are too many to compare. "
            "Check that neither is an identifier or a measurement."
        )
    table = crosstab(class_of, cluster_of, (len(classes), len(clusters)))
    return Confusion(classes, clusters, counts=table[:-1, :-1], unplaced=table[:-1, -1])


def number_groups(values: NDArray[Any], no_group: object = None) -> tuple[tuple[Any, ...], Ints]:
    """The distinct values in order, and each row's place among them: -1 for a blank."""
    if values.dtype.kind in "biuf":
        distinct = np.unique(values)
        names, found = distinct.tolist(), np.searchsorted(distinct, values)
    else:
        seen: dict[Any, int] = {}
        found = np.array([seen.setdefault(value, len(seen)) for value in values.tolist()], np.intp)
        names = list(seen)
    kept = [at for at, name in enumerate(names) if not _is_blank(name) and name != no_group]
    kept.sort(key=lambda at: _sort_key(names[at]))
    places = np.full(len(names), -1)
    places[kept] = np.arange(len(kept))
    return tuple(names[at] for at in kept), places[found]


def best_matching(gains: Ints) -> tuple[Ints, Ints]:
    """The rows and columns, paired one to one, whose cells have the largest sum."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(gains, maximize=True)
    return rows, columns


def _best_total(counts: Ints) -> int:
    """The sum of the cells of the best matching."""
    counts = counts if len(counts) <= counts.shape[1] else counts.T
    # Often no two rows want one column. That saves importing SciPy, a third of a small job's time.
    if len(np.unique(counts.argmax(axis=1))) == len(counts):
        return int(counts.max(axis=1).sum())
    return int(counts[best_matching(counts)].sum())


def _is_blank(value: Any) -> bool:
    # NaN and NaT are not equal to themselves, and pandas.NA is neither equal nor unequal.
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def _sort_key(name: Any) -> tuple[float, str]:
    return (name if isinstance(name, int | float) else np.inf), str(name)
