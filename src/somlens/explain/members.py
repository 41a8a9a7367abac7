"""Rows by name, where a column labels them: the most typical of each cluster, and a directory."""

from dataclasses import dataclass

import numpy as np

from somlens.arrays import Ints
from somlens.explain.observations import StratifiedSample
from somlens.model.model import Model

MOST_TYPICAL = 5


@dataclass(frozen=True)
class Members:
    """The sample's labelled rows, by cluster and then from the most typical to the least."""

    labels: tuple[str, ...]
    rows: tuple[int, ...]
    clusters: tuple[int, ...]
    marks: tuple[int, ...]
    """Where each lies in the picture; -1 if it is not drawn."""

    def typical(self, cluster: int) -> list[str]:
        first = self.clusters.index(cluster) if cluster in self.clusters else len(self.clusters)
        near = zip(self.labels[first : first + MOST_TYPICAL], self.clusters[first:], strict=False)
        return [label for label, own in near if own == cluster]


def members_of(model: Model, sample: StratifiedSample, marks: Ints) -> Members | None:
    """The rows in order of their distance from their cluster's centre; None if none has a label."""
    named = np.flatnonzero(sample.labels != "")
    if not len(named):
        return None
    squares = (sample.features[named] - model.centres[sample.clusters[named]]) ** 2
    # A blank is as far off as the column's usual spread, so that no empty row passes for typical.
    squares = np.where(np.isnan(squares), model.plan.variances, squares)
    distances = (squares * model.feature_weights).sum(axis=1)
    order = named[np.lexsort((distances, sample.clusters[named]))]
    fields = sample.labels, sample.rows, sample.clusters, marks
    return Members(*(tuple(field[order].tolist()) for field in fields))
