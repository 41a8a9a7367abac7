"""Counting the rows of each cluster, block by block."""

from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.model.rule import Placement, Rule
from somlens.rows.block import Block
from somlens.rows.interface import Rows
from somlens.rows.tally import Tally


@dataclass(frozen=True)
class Census:
    """Each cluster's sums and row count, and its weight of rows in each map unit."""

    tally: Tally
    sizes: Ints
    votes: Floats
    """(units, clusters); no units without a map."""

    def __add__(self, other: "Census") -> "Census":
        return Census(self.tally + other.tally, self.sizes + other.sizes, self.votes + other.votes)

    def largest_first(self) -> Ints:
        """The clusters by falling weight. Equal ones go by their means, which no seed changes."""
        return np.lexsort((np.nansum(self.tally.means(), axis=1), -self.tally.mass))


def take_census(rows: Rows, rule: Rule, placed: Placement | None = None) -> Census:
    """Count `rows` by `rule`. `placed` saves searching again, where the caller has it."""
    n_clusters, blanks = len(rule.numbers), rows.summary.has_blanks
    n_units = 0 if rule.som is None else rule.som.grid.n_units

    def count(block: Block) -> Census:
        here = rule.place(block.values) if placed is None else placed[block.span]
        sizes = np.bincount(here.cluster + 1, minlength=n_clusters + 1)[1:]
        votes = np.zeros((1, n_clusters + 1))
        if here.unit is not None:
            # Shifted by one, so that rows with no place fall in a first row and column.
            cells = (here.unit.astype(np.intp) + 1) * (n_clusters + 1) + here.cluster + 1
            votes = np.bincount(cells, block.weights, (n_units + 1) * (n_clusters + 1))
        tally = Tally.of(block, here.cluster, n_clusters, blanks)
        return Census(tally, sizes, votes.reshape(-1, n_clusters + 1)[1:, 1:])

    return rows.reduce(count, Census.__add__, rule.effort if placed is None else 1)
