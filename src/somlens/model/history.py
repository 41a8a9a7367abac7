"""Where a model came from: the edits made to it, and how rows moved from the model before it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from somlens.arrays import Ints
from somlens.model.drift import Drift
from somlens.wording import counted, figure_within, listed, shortened

# This many changed clusters get a sentence each.
_MOST_CHANGES = 6


@dataclass(frozen=True)
class Edit:
    """One edit, in the numbers that the clusters had when it was made.

    >>> print(Edit("merge", (1, 4), 5), Edit("split", (0, 5), 6), Edit("recut", (), 3), sep="; ")
    merged 1 and 4; split 0 into 0 and 5; recut into 3 clusters
    """

    action: Literal["merge", "split", "recut"]
    clusters: tuple[int, ...]
    """Those merged, or the one split and then the new ones."""
    n_clusters: int
    """How many there were afterwards."""

    def __str__(self) -> str:
        clusters = listed(self.clusters, last=" and ")
        if self.action == "recut":
            return f"recut into {counted(self.n_clusters, 'cluster')}"
        if self.action == "merge":
            return f"merged {clusters}"
        return f"split {listed(self.clusters[:1])} into {clusters}"


def described(edits: Sequence[Edit]) -> str:
    """A sentence that lists the edits."""
    numbering = ", each in the numbers of its time" if len(edits) > 1 else ""
    return f"Edited by hand{numbering}: {'; '.join(map(str, edits))}."


@dataclass(frozen=True)
class Change:
    """The feature in which a cluster's centre moved most in a refit, in its column's own terms."""

    cluster: int
    feature: str
    then: float
    now: float

    def __str__(self) -> str:
        then, now = (figure_within(v, abs(self.now - self.then)) for v in (self.then, self.now))
        return (
            f"Cluster {self.cluster} has changed its character: at its centre, "
            f"{shortened(self.feature)} went from {then} to {now}."
        )


@dataclass(frozen=True)
class Migration:
    """The fitted rows, by their cluster under the model before and under this one."""

    moves: Ints
    """A row for each pair that occurs: the old cluster, the new one, and the count of rows."""
    old_names: tuple[str, ...]
    n_clusters: int
    """How many there are now."""
    is_refit: bool = False
    """Whether a number stands for the same cluster on both sides."""
    changes: tuple[Change, ...] = ()
    drift: Drift | None = None
    """After a refit, how these rows differ from those that the model before was fitted on."""

    def sizes(self, side: Literal[0, 1]) -> Ints:
        """The rows in each old cluster (side 0), or in each new one (side 1)."""
        least = self.n_clusters if side else len(self.old_names)
        return np.bincount(self.moves[:, side], self.moves[:, 2], least).astype(np.int64)

    @property
    def emptied(self) -> list[int]:
        """The new clusters that have no rows."""
        return np.flatnonzero(self.sizes(1) == 0).tolist()

    def table(self, most: int) -> Ints:
        """The (old, new) counts of rows, for the first `most` clusters on each side."""
        table = np.zeros(np.minimum([len(self.old_names), self.n_clusters], most), np.int64)
        old, new, counts = self.moves[(self.moves[:, :2] < most).all(axis=1)].T
        table[old, new] = counts
        return table

    @property
    def stayed(self) -> float | None:
        """After a refit, the share of the rows that kept their cluster."""
        old, new, counts = self.moves.T
        return float(counts[old == new].sum() / counts.sum()) if self.is_refit else None

    def remarks(self) -> list[str]:
        """After a refit, sentences on who stayed, who moved, and which clusters have changed."""
        if self.stayed is None:
            return []
        moved = self.moves[self.moves[:, 0] != self.moves[:, 1]]
        if not len(moved):
            return ["Every row is in the cluster that the earlier model gives it.", *self._changes]
        old, new, count = moved[moved[:, 2].argmax()]
        return [
            f"{min(self.stayed, 0.999):.1%} of the rows are in the cluster that the earlier model "
            f"gives them, and {counted(moved[:, 2].sum(), 'row')} moved. The largest move is of "
            f"{count:,}, from cluster {old} to cluster {new}.",
            *self._changes,
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "stayed": self.stayed,
            "moves": [
                dict(zip(("old", "new", "rows"), m, strict=True)) for m in self.moves.tolist()
            ],
            "emptied": self.emptied,
            "old_names": list(self.old_names),
            "changes": list(map(asdict, self.changes)),
        }

    @property
    def _changes(self) -> list[str]:
        others = [change.cluster for change in self.changes[_MOST_CHANGES:]]
        more = [f"Also changed: {listed(others)}."] if others else []
        if self.emptied:
            more.append(
                f"Emptied: no row is in cluster {listed(self.emptied, last=' or ')}. An empty "
                "cluster keeps its number, its name and its place, for any rows that come back."
            )
        return [*map(str, self.changes[:_MOST_CHANGES]), *more]
